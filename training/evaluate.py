"""Measure an agent from Python: `python training/evaluate.py [AGENT] [GAMES]`. It needs no torch."""

import sys

from spades_agents.arena import evaluate

agent = sys.argv[1] if len(sys.argv) > 1 else "runs/script"
games = int(sys.argv[2]) if len(sys.argv) > 2 else 2000
for opponent in ("random", "greedy", "heuristic"):
    match = evaluate(agent, opponent, games=games, seed=1)
    low, high = match.win_rate_ci
    print(
        f"against {opponent:<9} won {match.win_rate:.1%} ({low:.1%} to {high:.1%}) of {match.games:,} games, "
        f"by {match.margin_per_hand:+.1f} points a hand"
    )
