"""Tune the heuristic's constants by self-play, and print them for `spades_agents/scripted/tuning.py`.

Each round plays the constants nudged one way against the constants nudged the other way, on duplicate
games, and moves toward the winner (SPSA).

    python scripts/tune_heuristic.py standard --rounds 1500
    python scripts/tune_heuristic.py six-player --only bid_scale bid_shift nil_threshold
"""

import argparse

import numpy as np

from spades_agents.scripted.counting import Tunings
from spades_agents.scripted.kernels import heuristic_action
from spades_agents.scripted.tuning import TUNING, tuning_for
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import kernel
from spades_env.engine.score import leader
from spades_env.engine.step import step
from spades_env.engine.table import OVER, Rulebooks, Tables, new_tables, rulebook
from spades_env.rules import Rules, as_rules

MAX_HANDS = 25


@kernel
def advantage(tables: Tables, books: Rulebooks, tunings: Tunings, seed: int, deals: int) -> float:
    """How much better `tunings[1]` does than `tunings[2]`, each as team 0 against `tunings[0]`."""
    table, rules, total = tables[0], books[0], 0.0
    for deal in range(deals):
        for side in (1, 2):
            new_game(table, rules, seed, deal, 0)
            while table.phase != OVER and table.hands < MAX_HANDS:
                tuning = tunings[0 if rules.team[table.turn] else side]
                if step(table, rules, heuristic_action(table, rules, tuning)) and table.phase != OVER:
                    next_hand(table, rules)
            # The final margin says much the same as the win, with less noise.
            margin = table.scores[0]
            for team in range(1, rules.teams):
                margin -= table.scores[team] // (rules.teams - 1)
            result = (leader(table, rules) == 0) + margin / rules.target / 2
            total += result if side == 1 else -result
    return total / deals


def tune(rules: Rules, names: list[str], rounds: int, deals: int, rate: float) -> dict[str, float]:
    rng = np.random.default_rng(0)
    tunings = np.repeat(tuning_for(rules), 3)
    values = tunings.view(np.float64).reshape(3, -1)
    nudges = np.where(np.isin(TUNING.names, names), 0.2 * np.abs(values[0]) + 0.03, 0)
    for done in range(rounds):
        direction = nudges * rng.choice((-1, 1), len(nudges))
        values[1:] = values[0] + direction, values[0] - direction
        gain = advantage(new_tables(1), rulebook(rules), tunings, int(rng.integers(2**62)), deals)
        values[0] += rate * (1 - done / rounds) * gain * direction
    return {name: round(float(tunings[name][0]), 2) for name in names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rules", type=as_rules)
    parser.add_argument("--only", nargs="+", default=list(TUNING.names), choices=TUNING.names, metavar="NAME")
    parser.add_argument("--rounds", type=int, default=1500)
    parser.add_argument("--deals", type=int, default=300)
    parser.add_argument("--rate", type=float, default=0.6)
    args = parser.parse_args()
    print(tune(args.rules, args.only, args.rounds, args.deals, args.rate))
