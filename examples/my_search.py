"""A search of your own, over sampled hidden cards. Usage: python examples/my_search.py [GAMES]"""

import sys

from measure import measure

import spades_agents
from spades_env import Game, View


class MySearch:
    def __init__(self, samples: int = 8) -> None:
        self.samples, self.guide = samples, spades_agents.load("greedy")

    def act(self, view: View) -> int:
        # Bids take many more samples to tell apart, so this leaves them to the guide.
        if view.phase != "play" or len(view.legal_actions) == 1:
            return self.guide.act(view)
        # Every action meets the same deals, so most of their luck cancels. view.seed makes it repeatable.
        worlds = [view.sample_game(view.seed ^ number) for number in range(self.samples)]
        return max(view.legal_actions, key=lambda card: sum(self.margin(world, card) for world in worlds))

    def margin(self, world: Game, card: int) -> float:
        """By how much the team to act wins this hand, if it plays `card` and the guide plays on."""
        game, team = world.copy(), world.turn % world.rules.teams
        game.step(card)
        while not game.history:
            game.step(self.guide.act(game.view(game.turn)))
        points = game.history[0].points
        return points[team] - (sum(points) - points[team]) / (len(points) - 1)


if __name__ == "__main__":
    measure("search", MySearch(), games=int(sys.argv[1]) if len(sys.argv) > 1 else 20)
