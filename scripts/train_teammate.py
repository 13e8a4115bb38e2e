"""Train `teammate`: `champion`, given a memory and tuned beside a population of other partners.

    python training/imitate_jax.py heuristic pretrained-v1 pretrained-v2 \\
        partner-{underbidder,nil-seeker,bag-dodger,signaller,ambitious,trick-hog} --out runs/imitations
    python scripts/train_teammate.py runs/imitations --out runs/teammate --minutes 7

Further options go to training/train_jax.py. No held-out partner is met, and nor are the teamwork test's
opponents, except as partners.
"""

import runpy
import sys
from pathlib import Path

import numpy as np

from spades_agents.loading.weights import read_weights, save_weights
from spades_agents.partners import TRAINING

SELF_PLAY, VARIANTS = ("pretrained-v1", "pretrained-v2"), 20
SETTINGS = "--memory --tables 32768 --minibatches 8 --rate 0.0007 --entropy 0.4 --winning 0.5 --trace 0.6"


def variant(source, path, rng):
    """A self-play network with random habits: its bids shift either way, and its card play drifts."""
    tensors, header = read_weights(source)
    tensors, shift = {name: np.float32(tensor) for name, tensor in tensors.items()}, rng.uniform(-1.2, 1.2)
    bids = np.arange(1, 14)
    shares = np.array([np.interp(bids - shift, bids, each) for each in np.eye(len(bids))])
    for name in "out", "out_bias":
        tensors[name][..., bids] = tensors[name][..., bids] @ shares
    tensors["out_bias"][0] += rng.normal(0, 3)
    tensors["out_bias"][1] -= 3 * max(shift, 0)
    tensors["head2"] += rng.uniform(0, 0.6) * rng.normal(0, tensors["head2"].std(), tensors["head2"].shape)
    save_weights(path, tensors, header)
    return path


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    copy = {name: folder / f"{name}.safetensors" for name in ("heuristic", *SELF_PLAY, *TRAINING)}
    variants = [
        variant(copy[SELF_PLAY[n % 2]], folder / f"variant-{n}.safetensors", rng) for n in range(VARIANTS)
    ]
    partners = [f"{path},epsilon=0" for path in (*copy.values(), *[copy["heuristic"]] * 3)]
    partners += [
        f"{path},epsilon={rng.choice([0, 0, 0.02, 0.05])},temperature={rng.choice([0, 1, 2])}"
        for path in (*copy.values(), *variants)
    ]
    partners += ["greedy", "greedy", "champion-v1", "champion-v1", "champion-v1"]
    opponents = [str(copy["heuristic"]), str(copy["pretrained-v2"]), "champion-v1"]
    main = runpy.run_path(str(Path(__file__).parent.parent / "training/train_jax.py"))["main"]
    main(
        [
            *SETTINGS.split(),
            "--init",
            "champion",
            "--partners",
            *partners,
            "--opponents",
            *opponents,
            *sys.argv[2:],
        ]
    )
