"""Measure cross-play: python benchmarks/crossplay.py [coverage] [speed]

`coverage` simulates populations whose true gap is known. `speed` times eight fast agents, and resumes them.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from spades_agents.arena.statistics import cross_play

TRIALS = 1000
SEEDS = range(3, 11)
AGENTS = (
    *("pretrained-v1", "pretrained-v2", "heuristic", "greedy"),
    *("partner-ambitious", "partner-trick-hog", "partner-signaller", "partner-underbidder"),
)


def pairs(rng, seeds):
    """A standard normal for each pair."""
    upper = np.triu(rng.normal(size=(seeds, seeds)), 1)
    return upper + upper.T


def both(by_seed):
    return by_seed + by_seed[:, None]


def camps(rng, seeds, count):
    chosen = rng.integers(count, size=seeds)
    return chosen != chosen[:, None]


def apart(places):
    return np.square(places - places[:, None]).sum(axis=2)


POPULATIONS = {
    "no gap": (0, lambda rng, n: np.zeros((n, n))),
    "seeds differ": (4, lambda rng, n: both(rng.normal(2, 1.5, n))),
    "pairs differ": (4, lambda rng, n: 4 + 2 * pairs(rng, n)),
    "a few seeds get on badly": (6, lambda rng, n: both(rng.exponential(3, n)) + pairs(rng, n)),
    "conventions drift": (8, lambda rng, n: apart(rng.normal(size=(n, 4)))),
    "two conventions": (5, lambda rng, n: 10 * camps(rng, n, 2)),
    "four conventions": (7.5, lambda rng, n: 10 * camps(rng, n, 4)),
}
"""By name: the true gap, and a draw of what each pair of `n` seeds loses by being strangers."""


def coverage_of(population, seeds, trials, deals=50, seed=1230):
    """How often the gap's, self-play's and cross-play's intervals hold the truth, and the first's width.

    A cell's luck is that of 1,000 real games, about a point a hand, and the cells share half of it.
    """
    (truth, losses), rng, intervals = POPULATIONS[population], np.random.default_rng([seed, seeds]), []
    for _ in range(trials):
        cells = both(rng.normal(5, 2, seeds)) - losses(rng, seeds) * (1 - np.eye(seeds))
        own = rng.normal(size=(seeds, seeds, deals))
        own = np.where(np.tri(seeds, dtype=bool)[..., None], own, own.transpose(1, 0, 2))
        luck = 0.5 * np.sqrt(deals) * (rng.normal(size=deals) + own)
        hands = np.broadcast_to(rng.integers(12, 22, deals) * 500 / deals, luck.shape)
        found = cross_play((cells[..., None] + luck) * hands, hands)
        intervals.append((found.gap_ci, found.self_play_ci, found.cross_play_ci))
    (low, high), truths = np.moveaxis(intervals, 2, 0), np.array([truth, 10, 10 - truth])
    return *np.mean((low <= truths) & (truths <= high), axis=0), np.median((high - low)[:, 0])


def coverage():
    print(f"Gap/self/cross coverage (gap's median width) in {TRIALS:,} trials, by seeds", *SEEDS, sep=" | ")
    for name in POPULATIONS:
        cells = ("{:.1%}/{:.0%}/{:.0%} ({:.1f})".format(*coverage_of(name, n, TRIALS)) for n in SEEDS)
        print(name, *cells, sep=" | ", flush=True)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from spades_cli.main import main; main()", "crossplay", *AGENTS]
        command += ["--games", "1000", "--jobs", "2", "--json", "--checkpoint", f"{folder}/kept"]
        outputs = []
        for what in ("36 teams of 1,000 games", "the same again, from its checkpoint"):
            before, began = sum(psutil.Process().cpu_times()[2:4]), time.monotonic()
            outputs.append(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            spent = sum(psutil.Process().cpu_times()[2:4]) - before
            print(f"{what}: {spent:.0f} CPU-seconds, {time.monotonic() - began:.0f} s on the clock")
        assert outputs[0] == outputs[1]


if __name__ == "__main__":
    for section in sys.argv[1:] or ("coverage", "speed"):
        {"coverage": coverage, "speed": speed}[section]()
