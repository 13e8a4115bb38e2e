"""`teammate`: `champion` and `pretrained` together, allowing for how its partner has bid and played."""

import functools
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents import champion
from spades_agents.champion import adapter
from spades_agents.champion.adapter import Bidding, Floats
from spades_agents.loading.weights import Header, Tensors, read_weights
from spades_agents.network import pretrained
from spades_agents.policy import near_ties
from spades_env.cards import NIL
from spades_env.encodings import as_encoding
from spades_env.engine.table import BID, ONLY_ROW, PLAY, Ints, Tables, join_tables
from spades_env.errors import InputError
from spades_env.game.games import Games
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import deciding_table
from spades_env.seats.answers import NO_ACTION
from spades_env.seats.turns import Turns

KIND = "teammate"
_LOGIT_A_POINT = 0.3
"""The weight of `pretrained`'s values beside `champion`'s logits, for cards."""
_CLEAR_LEAD, _LAST_CHOICE = 2.5, 44
"""`champion` adds little, and isn't asked, where one card leads by these points, or after these plays."""
_MOST_SEATS, _MOST_UNREAD = 2**18, 1024
"""How many seats it remembers, as it isn't told of a game that is abandoned, and hands it notes at once."""
_NOTHING = np.zeros(adapter.NOTES)
_slots = functools.lru_cache(maxsize=16)(functools.partial(as_encoding, "slots"))


def rated(rules: Rules, tables: Tables, dtype: Any = np.float32) -> tuple[Floats, Floats, Floats]:
    """Return `pretrained`'s values, `champion`'s logits and its trunk, by the actions of `slots`.

    Where `champion` isn't asked, its logits and trunk are 0.
    """
    encoding, rows = _slots(rules), np.arange(len(tables))
    observations, masks = encoding.encode_batch(tables, rows)
    values, (places, slots) = np.full(masks.shape, -np.inf), masks.nonzero()
    by_card = pretrained(2).scores_batch(rules, tables, rows)
    values[places, slots] = by_card[places, encoding.to_game_batch(tables, places, slots)]
    is_close = (np.count_nonzero(values >= -_CLEAR_LEAD, axis=1) > 1) & (tables["plays"] < _LAST_CHOICE)
    asked = is_close | (tables["phase"] == BID)
    logits, trunk = np.zeros(masks.shape), np.zeros((len(rows), adapter.TRUNK), dtype)
    logits[asked], trunk[asked] = champion.built_in("champion-v1").logits_and_trunk(
        observations[asked].astype(dtype, copy=False), masks[asked]
    )
    return values, logits, trunk


class Teammate:
    """The agent. It keeps notes for each seat by the id of its views; one without an id is as a first hand.

    Args:
        tensors: The weights of the network that bids.
        header: What they are for.

    Raises:
        InputError: If a tensor is missing or has the wrong shape.
    """

    skip_forced = True
    values_unit = champion.SlotsNetwork.values_unit

    def __init__(self, tensors: Tensors, header: Header) -> None:
        traits, width, summary = (
            np.size(tensors.get(f"{n}_bias", 0)) for n in ("traits", "context", "summary")
        )
        wanted = adapter.shapes(traits, width, summary)
        if {name: tensor.shape for name, tensor in tensors.items()} != wanted:
            raise InputError(f"The tensors of this kind of network should have the shapes {wanted}.")
        self.tensors, self.header = tensors, header
        self._memories: OrderedDict[int | None, Floats] = OrderedDict()
        self._unread: list[View] = []  # hands are noted together, which is faster

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if `champion` can't read these rules."""
        champion.built_in("champion-v1").check_rules(rules)

    def hand_ended(self, view: View) -> None:
        """Note how the partner bid and played. Raises `InputError` if the hand isn't over."""
        if view.phase not in ("scored", "over"):
            raise InputError("hand_ended takes the view of a finished hand, and this one is in progress.")
        if len(self._unread) >= _MOST_UNREAD or (self._unread and self._unread[0].rules is not view.rules):
            self._read()
        if view.id is not None:
            self._unread.append(view)

    def act_many(self, turns: Turns) -> Ints:
        """Return the action for each of `turns`, or -1 where a hand is over."""
        actions, rows = np.full(len(turns), NO_ACTION), np.flatnonzero(turns.tables["phase"] <= PLAY)
        best = self._logits(Games(turns.rules, turns.tables), rows, turns.ids[rows].tolist()).argmax(1)
        actions[rows] = _slots(turns.rules).to_game_batch(turns.tables, rows, best)
        return actions

    def act(self, view: View) -> int:
        """Return the action for one view."""
        if len(legal := view.legal_actions) == 1:
            return legal[0]
        best = self._logits_of(view).argmax(0, keepdims=True)
        return int(_slots(view.rules).to_game_batch(view.tables, ONLY_ROW, best)[0])

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, its logit less the best one's: 0 or negative."""
        logits, encoding = self._logits_of(view), _slots(view.rules)
        return {a: float(logits[encoding.from_game(view, a)] - logits.max()) for a in view.legal_actions}

    def _logits_of(self, view: View) -> Floats:
        return self._logits(Games(view.rules, deciding_table(view)), ONLY_ROW, [view.id])[0]

    def _logits(self, games: Games, rows: Ints, ids: list[int | None]) -> Floats:
        """(rows, 66) for the actions of `slots`, with minus infinity for illegal ones."""
        self.check_rules(games.rules)
        self._read()
        memory = np.reshape([self._memories.get(each, _NOTHING) for each in ids], (len(ids), adapter.NOTES))
        logits, close = self._computed(games[rows], memory, np.float32)
        if close.any():
            logits[close] = self._computed(games[rows[close]], memory[close], np.float64)[0]
        return logits

    def _computed(self, copies: Games, memory: Floats, dtype: Any) -> tuple[Floats, NDArray[np.bool_]]:
        """The logits, and the rows in which rounding, which varies with the batch, might decide."""
        adapter.as_if_usual(copies.tables, memory)
        ratings = values, own, _ = rated(copies.rules, copies.tables, dtype)
        logits, close = own + _LOGIT_A_POINT * values, np.zeros(len(memory), bool)
        if (bids := copies.tables["phase"] == BID).any():
            bidding = Bidding.of(copies[bids].tables, *(each[bids] for each in ratings))
            found = adapter.bid_logits(np, self.tensors, adapter.recalled(memory[bids]), bidding)
            worst = np.where(bidding.is_option, found, np.inf).min(1, keepdims=True)
            logits[bids, NIL:] = np.where(bidding.is_option, found, worst + bidding.logits)
            close[bids] = bidding.near_limits()
        return logits, close | near_ties(logits)

    def _read(self) -> None:
        if views := self._unread:
            self._unread = []
            self.check_rules(views[0].rules)
            partners = (np.array([view.seat for view in views]) + 2) % 4
            notes = adapter.noted(views[0].rules, join_tables(view.tables for view in views), partners)
            for view, facts in zip(views, notes, strict=True):
                memory = self._memories.pop(view.id, _NOTHING) + facts
                if view.phase != "over":
                    self._memories[view.id] = memory
        while len(self._memories) > _MOST_SEATS:
            self._memories.popitem(last=False)


def built_in(name: str) -> Teammate:
    """Return a built-in teammate with a memory of its own, by its name with its version."""
    return Teammate(*read_weights(champion.shipped(name)))
