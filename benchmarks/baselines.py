"""The baselines for playing with strangers: `python benchmarks/baselines.py FOLDER... [--games N]`.

Each folder holds the seeds of one method. Every team plays a pair of `pretrained-v1`, and each figure is
its margin in points a hand, with a 95% interval over the seeds.
"""

import argparse
from pathlib import Path

from spades_agents.arena import crossplay, teamwork
from spades_training.compare import estimate

OPPONENTS = "pretrained-v1"


def cell(mean: float, interval: tuple[float, float] | None) -> str:
    return f"{mean:+.1f}" + (" ({:+.1f} to {:+.1f})".format(*interval) if interval else "")


def row(folder: Path, games: int, seed: int, trust: bool) -> str:
    pairs = crossplay(folder, games, seed, against=OPPONENTS, trust=trust)
    # Each run has its own deals, so that the interval covers their luck too. The reference goes unused.
    held_out = estimate(
        [
            teamwork(run, games // 4, seed + number, reference="heuristic", trust=trust).margin_per_hand
            for number, run in enumerate(pairs.agents, 1)
        ]
    )
    cells = (
        cell(pairs.self_play, pairs.self_play_ci),
        cell(pairs.cross_play, pairs.cross_play_ci),
        cell(pairs.gap, pairs.gap_ci),
        cell(held_out.mean, held_out.mean_ci),
    )
    return f"| {folder.name} | {len(pairs.agents)} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--games", type=int, default=1000, help="For each pair; a quarter for each partner.")
    parser.add_argument("--seed", type=int, default=2400)
    parser.add_argument("--trust", action="store_true", help="Allow runs that name code.")
    arguments = parser.parse_args()
    print("| baseline | seeds | self-play | cross-play | gap | beside held-out partners |")
    print("|---|--:|--:|--:|--:|--:|")
    for each in arguments.folders:
        print(row(each, arguments.games, arguments.seed, arguments.trust), flush=True)
