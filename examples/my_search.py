"""A search of your own, over sampled hidden cards. Usage: python examples/my_search.py [GAMES]"""

import sys

from measure import measure

import spades_agents
from spades_env import Game, View


class MySearch:
    """Determinized Monte Carlo search: it samples the hidden cards, and rolls each legal card out."""

    def __init__(self, samples: int = 8) -> None:
        self.samples, self.rollout_policy = samples, spades_agents.load("greedy")

    def act(self, view: View) -> int:
        """Return the card with the best total margin over the sampled deals."""
        # Bids take many more samples to tell apart, so this leaves them to the rollout policy.
        if view.phase != "play" or len(view.legal_actions) == 1:
            return self.rollout_policy.act(view)
        # All cards are tried on the same deals, which reduces variance. view.seed makes it repeatable.
        deals = [view.sample_game(view.seed ^ number) for number in range(self.samples)]
        return max(view.legal_actions, key=lambda card: sum(self.margin(deal, card) for deal in deals))

    def margin(self, deal: Game, card: int) -> float:
        """Return the margin of the team to act, if it plays `card` and the rollout policy plays on."""
        game, team = deal.copy(), deal.turn % deal.rules.teams
        game.step(card)
        while not game.history:
            game.step(self.rollout_policy.act(game.view(game.turn)))
        points = game.history[0].points
        return points[team] - (sum(points) - points[team]) / (len(points) - 1)


if __name__ == "__main__":
    measure("search", MySearch(), games=int(sys.argv[1]) if len(sys.argv) > 1 else 20)
