"""OpenSpiel's CFR+ on `tiny`, then its policy as our agent: python examples/openspiel_cfr.py [ITERATIONS]"""

import sys

import pyspiel
from open_spiel.python.algorithms import cfr, exploitability

import spades_env.openspiel
from spades_agents.arena import evaluate
from spades_agents.exact import exploit

game = pyspiel.load_game("spades_env", {"rules": "tiny"})
solver = cfr.CFRPlusSolver(game)
print(f"untrained: exploitability {exploitability.exploitability(game, solver.average_policy()):.6f}")
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 5):
    solver.evaluate_and_update_policy()
policy = solver.average_policy()
print(f"trained: exploitability {exploitability.exploitability(game, policy):.6f}")

agent = spades_env.openspiel.as_agent(policy)
print(f"By spades_agents.exact: {exploit(agent, 'tiny').exploitability:.6f}")
match = evaluate(agent, "heuristic", games=2000, rules="tiny")
low, high = match.margin_per_hand_ci
print(f"Against heuristic: {match.margin_per_hand:+.2f} points a hand ({low:+.2f} to {high:+.2f})")
