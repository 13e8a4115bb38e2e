"""An agent that learns how its partner bids.

From this folder: spades eval partner_model:Adapting+greedy greedy
"""

from spades_agents import load
from spades_env.cards import NIL


class Adapting:
    """Plays as `heuristic`, but makes up for a partner who has been bidding too low or too high."""

    def __init__(self):
        self.base, self.surpluses = load("heuristic"), []

    def fresh(self):
        return type(self)()  # each seat of each game learns its own partner

    def hand_ended(self, view):
        partner = (view.seat + view.rules.teams) % view.rules.players
        if view.bids[partner]:
            self.surpluses.append(view.tricks[partner] - view.bids[partner])

    def act(self, view):
        action = self.base.act(view)
        if view.phase != "bid" or action == NIL:
            return action
        lean = round(sum(self.surpluses) / (len(self.surpluses) + 2))  # two imagined even hands
        return action + lean if action + lean > NIL and action + lean in view.legal_actions else action
