"""What a search gains over its own network, against opponents that it isn't told of, and its time a move.

python benchmarks/expert.py [NETWORK SEARCH ...] [--against AGENT ...] [--hands N] [--seed S] [--last TRICKS]

The network and each search play the same single hands from 0-0, as a pair, with each bag charged its share of
a penalty. The opponents take turns. A gain is the difference on one deal, with a 95% interval over deals.
Times are CPU time for moves that aren't forced, in batches. With --last, the network plays the earlier
tricks for all, which leaves far less noise and takes less time.
"""

import argparse
import itertools
import math
import time

import numpy as np
from scipy.stats import t as student

from spades_agents import load
from spades_agents.partners import HELD_OUT
from spades_env import Game, Games

AT_ONCE = 50


class Timed:
    def __init__(self, name):
        self.name, self.agent, self.seconds, self.moves = name, load(name), 0.0, 0
        self.margins = []

    def ask(self, games):
        start = time.process_time()
        actions = games.ask(self.agent)
        self.seconds += time.process_time() - start
        self.moves += (games.turns().encode("flat", "int8")[1].sum(axis=1) > 1).sum()
        return actions


def play(games, ours, theirs, tricks=13):
    """Team 0 is `ours`. Each side waits for the other to have no moves, so that batches are large."""
    while (live := ~games.hand_over & (games.tables["plays"] < 4 * tricks)).any():
        mine = live & (games.seats % 2 == 0)
        if (others := live & ~mine).any():
            games.step(games[others].ask(theirs), others)
        else:
            games.step(ours.ask(games[mine]), mine)
    return games


def interval(gains):
    reach = student.ppf(0.975, len(gains) - 1) * np.std(gains, ddof=1) / math.sqrt(len(gains))
    return f"{gains.mean():+.1f} ({gains.mean() - reach:+.1f} to {gains.mean() + reach:+.1f})"


def report(sides, met):
    met, network = np.array(met), sides[0]
    print(f"{len(met):,} hands. {network.name}: {interval(np.array(network.margins))} points a hand")
    for before, side in itertools.pairwise(sides):
        gains = np.subtract(side.margins, network.margins)
        print(f"{side.name} gains {interval(gains)}, at {1000 * side.seconds / side.moves:.3g} ms a move")
        if before is not network:
            print(f"  over {before.name}: {interval(np.subtract(side.margins, before.margins))}")
        for name in dict.fromkeys(met) if len(set(met)) > 1 else ():
            print(f"  against {name}: {interval(gains[met == name])}")
    print(flush=True)


def compare(names, against, hands, seed, last):
    sides, opponents, met = list(map(Timed, names)), [(name, load(name)) for name in against], []
    for side, (_, theirs) in itertools.product(sides, opponents[:1]):  # loads every kernel
        play(Games.of([Game(seed=seed, episode=1)]), side, theirs)
        side.seconds = side.moves = 0
    for first, (name, theirs) in zip(range(0, hands, AT_ONCE), itertools.cycle(opponents)):
        games = Games.of(Game(seed=seed, table=table) for table in range(first, min(first + AT_ONCE, hands)))
        games = play(games, sides[0], theirs, 13 - last) if last else games
        for side in sides:
            side.margins += play(games[:], side, theirs).margins[:, 0].tolist()
        met += [name] * len(games)
        if len(met) % 600 == 0 or len(met) == hands:
            report(sides, met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT", default=["champion", "expert"])
    parser.add_argument("--against", nargs="+", metavar="AGENT", default=HELD_OUT)
    parser.add_argument("--hands", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=73_331)
    parser.add_argument("--last", type=int, metavar="TRICKS", choices=range(1, 13))
    options = parser.parse_args()
    if len(options.agents) < 2:
        parser.error("Name a network and at least one search, or none.")
    compare(options.agents, options.against, options.hands, options.seed, options.last)
