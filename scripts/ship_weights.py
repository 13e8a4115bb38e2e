"""Copy a run's weights at 16 bits each, as the package ships them.

python scripts/ship_weights.py RUN_FOLDER OUT.safetensors
"""

import sys
from pathlib import Path

import numpy as np

from spades_agents.weights import read_weights, save_weights

if __name__ == "__main__":
    folder, out = sys.argv[1:]
    tensors, header = read_weights(Path(folder, "weights.safetensors"))
    save_weights(out, {name: tensor.astype(np.float16) for name, tensor in tensors.items()}, header)
