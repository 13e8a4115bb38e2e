"""The expert's margin and CPU time a move: against `expert-v1`, and on a small budget against `pretrained`.

python benchmarks/expert.py [A B] [--deals N] [--seed S]

Each deal is played twice, with the teams exchanged, from scores and bags that came up in `pretrained`'s own
games. A single hand leaves its bags unpaid, so each is charged its share of a penalty. Times are for
decisions with more than one legal action. Intervals are 95%, over deals.
"""

import argparse
import itertools
import math
import time

import numpy as np
from scipy.stats import t as student

from spades_agents import load
from spades_env import Game

MATCHES = [("expert", "expert-v1", 400), ("expert,samples=5", "pretrained", 1000)]
REPORT_EVERY = 100


class Timed:
    def __init__(self, name):
        self.name, self.agent, self.seconds, self.moves = name, load(name), 0.0, 0
        finish_hand(Game(seed=0), [self.agent] * 2)  # loads every kernel

    def act(self, view):
        if len(view.legal_actions) == 1:
            return view.legal_actions[0]
        start = time.process_time()
        action = self.agent.act(view)
        self.seconds, self.moves = self.seconds + time.process_time() - start, self.moves + 1
        return action

    def __str__(self):
        return f"{self.name} ({1000 * self.seconds / self.moves:.3g} ms a move)"


def finish_hand(game, teams):
    hands = game.hands_played
    while game.hands_played == hands:
        game.step(teams[game.turn % 2].act(game.view(game.turn)))


def starts(seed):
    """The first position of each hand, in game after game."""
    network = load("pretrained")
    for table in itertools.count():
        game = Game(seed=seed, table=table)
        while not game.is_over:
            yield game.copy()
            finish_hand(game, (network, network))


def margin(start, teams):
    """Team 0's, in one hand."""
    game, rules = start.copy(), start.rules
    finish_hand(game, teams)
    bags = np.subtract(game.bags, start.bags)
    points = np.array(game.history[-1].points) - bags * rules.bag_penalty / rules.bag_limit
    return points[0] - points[1]


def match(first, second, deals, seed):
    a, b, margins = Timed(first), Timed(second), []
    for played, start in enumerate(itertools.islice(starts(seed), deals), 1):
        margins.append((margin(start, (a, b)) - margin(start, (b, a))) / 2)
        if played % REPORT_EVERY == 0 or played == deals:
            mean = np.mean(margins)
            reach = student.ppf(0.975, played - 1) * np.std(margins, ddof=1) / math.sqrt(played)
            interval = f"{mean - reach:+.1f} to {mean + reach:+.1f}"
            print(f"{a} against {b}, {played:,} deals: {mean:+.1f} ({interval}) points a hand", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT")
    parser.add_argument("--deals", type=int)
    parser.add_argument("--seed", type=int, default=73_331)
    options = parser.parse_args()
    if len(options.agents) not in (0, 2):
        parser.error("Name two agents, or none.")
    for first, second, deals in [(*options.agents, 1000)] if options.agents else MATCHES:
        match(first, second, options.deals or deals, options.seed)
