"""Store a run of the playout learner as a new learned partner, in float16.

    spades train configs/partners/NAME.toml --out runs/NAME
    python scripts/freeze_partner.py runs/NAME partner-NAME

Then add the name to `spades_agents.partners`, and its checksum to tests/test_partners.py.
"""

import argparse
from pathlib import Path

import numpy as np

from spades_agents import partners
from spades_agents.weights import read_weights, save_weights

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    args = parser.parse_args()
    target = Path(partners.__file__).with_name(f"{args.name}.safetensors")
    if target.exists():
        parser.error(f"{args.name} exists, and partners are frozen. Choose another name.")
    tensors, header = read_weights(args.run / "weights.safetensors")
    save_weights(target, {name: tensor.astype(np.float16) for name, tensor in tensors.items()}, header)
