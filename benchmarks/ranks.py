"""How the playout learner scales over ranks: `python benchmarks/ranks.py [MINUTES] [RANKS]`.

Trains on one single-thread rank and then on several, on 127.0.0.1. From the bytes and seconds of a gradient
step, it then estimates how much of each rank's time would be left for training across a network.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from safetensors.numpy import load_file

from spades_training import Recipe

TORCHRUN = [sys.executable, Path(__file__).parent.parent / "scripts/torchrun_loopback.py"]
SPADES = Path(sys.executable).with_name("spades")
NETWORKS = {"1 Gbit/s": (1e9 / 8, 100e-6), "10 Gbit/s": (10e9 / 8, 50e-6)}
"""Bytes a second, and the seconds that a message takes to arrive. Assumed, not measured."""


def decisions_a_second(ranks: int, minutes: float, out: Path) -> float:
    launch = [*TORCHRUN, "--nproc-per-node", str(ranks), "--no-python", SPADES]
    command = [*launch, "train", "playout", "--minutes", str(minutes), "--set", "threads=1", "--out", out]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    checksums = re.findall(r"ends with weights (\w+)", output)
    tally = json.loads(load_file(out / "checkpoint.safetensors")["run"].tobytes())
    # The first round is made before the clock starts.
    speed = (tally["steps"] - tally["curve"][0][0]) / tally["seconds"]
    print(f"{ranks} rank(s): {speed:,.0f} decisions a second; weights {', '.join(checksums)}", flush=True)
    if len(checksums) != ranks or len(set(checksums)) != 1:
        sys.exit("The ranks did not end with the same weights.")
    return speed


def main(minutes: float, ranks: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        alone = decisions_a_second(1, minutes, Path(scratch, "alone"))
        together = decisions_a_second(ranks, minutes, Path(scratch, "together"))
        size = sum(tensor.nbytes for tensor in load_file(Path(scratch, "alone/weights.safetensors")).values())
    config = Recipe().playout
    seconds = config.batch_size / config.reuse / alone
    print(f"{ranks} ranks train {together / alone:.2f} times as fast as one.")
    print(f"A rank exchanges a gradient of {size:,} bytes every {1000 * seconds:.0f} ms.")
    for name, (bandwidth, latency) in NETWORKS.items():
        # A ring all-reduce passes 2 (n - 1) messages of 1/n of the gradient, one after another.
        waits = {n: 2 * (n - 1) * (latency + size / n / bandwidth) for n in (2, 8, 32, 128)}
        shares = (f"{seconds / (seconds + wait):.0%} at {n}" for n, wait in waits.items())
        print(f"Estimated efficiency over {name}: {', '.join(shares)} ranks.")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1, int(sys.argv[2]) if len(sys.argv) > 2 else 2)
