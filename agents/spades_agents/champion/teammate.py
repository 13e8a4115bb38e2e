"""A `slots` policy that remembers how its partner bid and fared in the game's earlier hands."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.champion import SlotsNetwork, network, shipped
from spades_agents.loading.weights import Header, Tensors, read_weights
from spades_env.cards import CARDS, RANKS, SUITS
from spades_env.encodings import as_encoding
from spades_env.engine.table import Ints
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import deciding_table
from spades_env.seats.turns import Turns

_MOST_SEATS = 2**20
"""How many seats it remembers at once. It isn't told of a game that is abandoned."""
_NOTHING = np.zeros(network.MEMORY, np.float32)


class Teammate:
    """An agent that plays its likeliest action, given what it has `noted` of its partner in this game.

    It keeps a memory for each seat by the id of its views, so a view without an id is judged as in a first
    hand.

    Args:
        tensors: The weights of a policy that was trained with memory.
        header: What they are for.
    """

    skip_forced = True
    values_unit = SlotsNetwork.values_unit

    def __init__(self, tensors: Tensors, header: Header) -> None:
        self.tensors, self.header, self._policy = tensors, header, SlotsNetwork(tensors, header)
        self._memories: OrderedDict[int | None, NDArray[np.float32]] = OrderedDict()
        self._unread: list[tuple[int, int, int, int]] = []  # hands are noted together, which is faster

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if the network can't read these rules."""
        self._policy.check_rules(rules)

    def hand_ended(self, view: View) -> None:
        """Note the partner's cards, bid and tricks."""
        table, partner = view.tables[0], (view.seat + 2) % 4
        if view.id is not None:
            self._unread.append(
                (view.id, *(int(table[name][partner]) for name in ("played", "bids", "tricks")))
            )

    def act_many(self, turns: Turns) -> Ints:
        """Return the action for each of `turns`."""
        self.check_rules(turns.rules)
        observations, masks = turns.encode("slots")
        actions = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():
            actions[free] = self._logits(observations[free], masks[free], turns.ids[free].tolist()).argmax(
                axis=1
            )
        return turns.to_game("slots", actions)

    def act(self, view: View) -> int:
        """Return the action for one view."""
        values = self.values(view)
        return max(values, key=values.__getitem__)

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, the log of its probability over the likeliest one's: 0 or negative."""
        self.check_rules(view.rules)
        encoding = as_encoding("slots", view.rules)
        logits = self._logits(*encoding.encode_batch(deciding_table(view), np.zeros(1, np.int64)), [view.id])[
            0
        ]
        return {
            action: float(logits[encoding.from_game(view, action)] - logits.max())
            for action in view.legal_actions
        }

    def _logits(
        self, observations: NDArray[Any], masks: NDArray[Any], ids: Sequence[int | None]
    ) -> NDArray[Any]:
        if self._unread:
            self._read()
        memory = np.array([self._memories.get(each, _NOTHING) for each in ids])
        return self._policy.logits(np.hstack([observations, memory]), masks)

    def _read(self) -> None:
        ids, cards, bids, tricks = np.array(self._unread).T
        dealt = (cards[:, None] >> np.arange(CARDS) & 1).reshape(-1, SUITS, RANKS)
        for each, facts in zip(ids.tolist(), network.noted(np, dealt, bids, tricks), strict=True):
            self._memories[each] = self._memories.pop(each, _NOTHING) + facts
        self._unread.clear()
        while len(self._memories) > _MOST_SEATS:
            self._memories.popitem(last=False)


def built_in(name: str) -> Teammate:
    """Return a built-in policy with a memory of its own, by its name with its version."""
    return Teammate(*read_weights(shipped(name)))
