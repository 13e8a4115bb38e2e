"""Store a run's weights in float16, as the package ships them.

    python scripts/freeze_weights.py runs/NAME OUT.safetensors

A new partner goes in the folder of `spades_agents.partners`. Add its name there, and its checksum to
tests/test_partners.py.
"""

import argparse
from pathlib import Path

import numpy as np

from spades_agents.loading.weights import read_weights, save_weights

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists, and released weights never change. Choose another name.")
    tensors, header = read_weights(args.run / "weights.safetensors")
    save_weights(args.out, {name: tensor.astype(np.float16) for name, tensor in tensors.items()}, header)
