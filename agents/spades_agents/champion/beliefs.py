"""Who holds each unseen card, by the head that a `slots` policy trains beside its actions."""

from collections.abc import Callable

import numpy as np

from spades_agents.belief.unseen import BatchedBeliefs, Matrix
from spades_agents.champion import network
from spades_env.cards import CARDS, RANKS, SUITS
from spades_env.encodings import as_encoding
from spades_env.engine.table import Ints, Tables
from spades_env.rules import Rules

_MOST_LOGIT = 12.0
_SEATS = 4


class SlotsBeliefs(BatchedBeliefs):
    """A belief model: call it with a view for what `spades_agents.beliefs` returns."""

    def __init__(self, tensors: network.Weights, check_rules: Callable[[Rules], None]) -> None:
        self._tensors, self.check_rules = tensors, check_rules

    def weights(self, rules: Rules, tables: Tables, rows: Ints, seats: Ints) -> Matrix:
        """Return (n, 4, 52) odds that each seat holds each card, as `seats` at `tables[rows]` judge."""
        self.check_rules(rules)
        encoding, every = as_encoding("slots", rules), np.arange(len(rows))
        observations = encoding.encode_batch(tables, rows, seats, "int8")[0]
        logits = network.policy(np, self._tensors, observations).holders
        by_slot = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-_MOST_LOGIT))
        seen = encoding.layout.split(observations)
        is_live = (seen["order"] == 0) | (seen["order"] > _SEATS * seen["tricks"].sum(1)[:, None, None])
        slots = (is_live[..., ::-1].cumsum(axis=2)[..., ::-1] - 1).clip(0).reshape(-1, 1, SUITS, RANKS)
        odds = np.zeros((len(rows), _SEATS, CARDS))
        others = (np.asarray(seats)[:, None] + np.arange(1, _SEATS)) % _SEATS
        odds[every[:, None], others] = np.take_along_axis(by_slot, slots, 3).reshape(-1, _SEATS - 1, CARDS)
        return odds
