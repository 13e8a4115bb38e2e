"""How the examples report their strength."""

from spades_agents.arena import evaluate
from spades_env import Agent


def measure(label: str, agent: Agent, games: int = 1000) -> None:
    """Play whole games against `greedy`, on deals that no example trains on, and print 95% intervals."""
    score = evaluate(agent, "greedy", games=games, seed=7001)
    (worst, best), (fewest, most) = score.margin_per_hand_ci, score.win_rate_ci
    print(
        f"{label}: {score.margin_per_hand:+.1f} points a hand ({worst:+.1f} to {best:+.1f}) against greedy, "
        f"winning {score.win_rate:.1%} of {score.games:,} games ({fewest:.1%} to {most:.1%})",
        flush=True,
    )
