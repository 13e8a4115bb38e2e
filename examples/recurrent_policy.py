"""A recurrent torch policy at many tables. From this folder: spades eval recurrent_policy:Recurrent random

Its weights are random unless it is given some, as in recurrent_policy:Recurrent,path=gru.pt
"""

import torch
from torch import nn

from spades_env.encodings import as_encoding


class Recurrent:
    """A GRU policy that keeps one hidden state for each seat of each game, keyed by `turns.ids`."""

    def __init__(self, path=None, width=64):
        encoding = as_encoding("relative")
        with torch.random.fork_rng():
            torch.manual_seed(0)  # every process must make the same network
            self.network = nn.ModuleDict(
                {"cell": nn.GRUCell(encoding.size, width), "head": nn.Linear(width, encoding.num_actions)}
            )
        if path:
            self.network.load_state_dict(torch.load(path))
        self.blank, self.states = torch.zeros(width), {}

    @torch.no_grad()
    def act_many(self, turns):
        """Advance the hidden state of every seat to act, and return their likeliest legal actions."""
        observations, masks = map(torch.from_numpy, turns.encode("relative"))
        ids = turns.ids.tolist()
        before = [
            self.blank if first else self.states[id] for id, first in zip(ids, turns.first, strict=True)
        ]
        after = self.network["cell"](observations, torch.stack(before))
        self.states.update(zip(ids, after, strict=True))
        logits = self.network["head"](after).masked_fill(masks == 0, -torch.inf)
        return turns.to_game("relative", logits.argmax(1))

    def hand_ended(self, view):
        """Free a seat's hidden state once its game is over."""
        if view.phase == "over":
            del self.states[view.id]
