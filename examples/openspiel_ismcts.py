"""OpenSpiel's information-set MCTS in our arena: python examples/openspiel_ismcts.py [GAMES] [RULES]"""

import sys

import numpy as np
from open_spiel.python.algorithms import ismcts, mcts

from spades_agents.arena import evaluate
from spades_env.openspiel import as_agent, load_game

games = int(sys.argv[1]) if len(sys.argv) > 1 else 100
rules = sys.argv[2] if len(sys.argv) > 2 else "small"

rng = np.random.RandomState(0)
rollouts = mcts.RandomRolloutEvaluator(random_state=rng)
# The Python bot: OpenSpiel's C++ one crashes on games written in Python. `uct_c` is in points.
bot = ismcts.ISMCTSBot(load_game(rules), rollouts, uct_c=30, max_simulations=100, random_state=rng)

for label, agent in ("random", "random"), ("ISMCTS", as_agent(bot)):
    match = evaluate(agent, "random", games=games, rules=rules, truncate_after=1)
    low, high = match.margin_per_hand_ci
    print(f"{label}: {match.margin_per_hand:+.1f} points a hand ({low:+.1f} to {high:+.1f}) against random")
