"""Training a belief network: `python -m spades_training.beliefs configs/beliefs.toml OUT.safetensors`."""
