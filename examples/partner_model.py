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
        """Note by how many tricks the partner beat its bid."""
        partner = (view.seat + view.rules.teams) % view.rules.players
        if view.bids[partner]:
            self.surpluses.append(view.tricks[partner] - view.bids[partner])

    def act(self, view):
        """Shift the base agent's bid by the partner's mean surplus."""
        action = self.base.act(view)
        if view.phase != "bid" or action == NIL:
            return action
        shift = round(sum(self.surpluses) / (len(self.surpluses) + 2))  # + 2 shrinks it toward 0
        return action + shift if action + shift > NIL and action + shift in view.legal_actions else action
