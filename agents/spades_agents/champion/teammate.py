"""`teammate`: `champion`, with bids that allow for how its partner bid and fared earlier in the game."""

import functools
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents import champion
from spades_agents.loading.weights import Header, Tensors, read_weights
from spades_env.cards import CARDS, NIL, RANKS, SPADES, SUITS
from spades_env.encodings import as_encoding
from spades_env.engine.table import BID, Ints, Tables
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import deciding_table
from spades_env.seats.turns import Turns

Floats = NDArray[Any]

KIND = "partner-bids"
OPTIONS, _NOTES, _INPUTS = 6, 8, 24
_SEATS = np.arange(4)
_MOST_SEATS = 2**20
"""How many seats it remembers at once. It isn't told of a game that is abandoned."""
_ILLEGAL = -1e4
_NOTHING = np.zeros(_NOTES)
_slots = functools.lru_cache(maxsize=16)(functools.partial(as_encoding, "slots"))


def noted(cards: Ints, bids: Ints, tricks: Ints) -> Floats:
    """Return (n, 8) facts about a seat's finished hands, from its (n,) sets of cards, bids and tricks."""
    dealt = (cards[:, None] >> np.arange(CARDS) & 1).reshape(-1, SUITS, RANKS)
    sides, spades = dealt[:, :SPADES], dealt[:, SPADES]
    trumps, short = spades.sum(1), (2 - sides.sum(2)).clip(0).sum(1)
    # A plain count of the hand's tricks, for the bid and the result to be set against.
    count = (sides[..., -3:] @ [0.25, 0.65, 0.95]).sum(1) + spades[:, -4:] @ [0.2, 0.5, 0.75, 1]
    count += 0.85 * (trumps - 3).clip(0) + 0.4 * np.minimum(short, trumps - 1).clip(0)
    is_nil, errors = bids == 0, [bids - count, tricks - bids, abs(bids - count), tricks - count]
    nils = [2 * is_nil, 3 * (is_nil & (tricks > 0)), count * is_nil]
    return np.stack([np.ones(len(bids)), *(each * ~is_nil for each in errors), *nils], 1)


def options(logits: Floats) -> Ints:
    """Return (n, 6) bids for `champion`'s (n, 14) logits: two either side of its best count, and nil."""
    best = 1 + logits[:, 1:].argmax(1, keepdims=True)
    return np.hstack([(best + np.arange(-2, 3)).clip(1, RANKS), 0 * best])


def bid_inputs(logits: Floats, bids: Ints, memory: Floats) -> tuple[Floats, Floats]:
    """Return how far each option's logit is below the best, and the network's other inputs.

    `bids` are (n, 4) clockwise from the bidder, with -1 for none yet. `memory` adds up what was `noted`.
    """
    tried = options(logits)
    gaps = (np.take_along_axis(logits, tried, 1) - logits.max(1, keepdims=True)).clip(_ILLEGAL)
    others, recalled = bids[:, 1:], memory / (memory[:, :1] + 1.5)
    facts = [gaps.clip(-30) / 10, tried[:, 2:3] / 3, others >= 0, others == 0, others.clip(0) / 3]
    return gaps, np.hstack([2 * recalled, *facts])


def bid_scores(weights: Any, gaps: Any, inputs: Any) -> Any:
    """Return the options' (n, 6) logits, in numpy or in torch."""
    hidden = (inputs @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    return weights["trust"] * gaps + hidden @ weights["out"]


class Teammate:
    """The agent. It keeps notes for each seat by the id of its views; one without an id is as a first hand.

    Args:
        tensors: The weights of the network that moves its bids.
        header: What they are for.

    Raises:
        InputError: If a tensor is missing or has the wrong shape.
    """

    skip_forced = True
    values_unit = champion.SlotsNetwork.values_unit

    def __init__(self, tensors: Tensors, header: Header) -> None:
        width = tensors["hidden_bias"].size if "hidden_bias" in tensors else 0
        wanted = {"hidden": (_INPUTS, width), "hidden_bias": (width,), "out": (width, OPTIONS), "trust": (1,)}
        if {name: tensor.shape for name, tensor in tensors.items()} != wanted:
            raise InputError(f"The tensors of this kind of network should have the shapes {wanted}.")
        self.tensors, self.header = tensors, header
        self._memories: OrderedDict[int | None, Floats] = OrderedDict()
        self._unread: list[tuple[int, ...]] = []  # hands are noted together, which is faster

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if `champion` can't read these rules."""
        champion.built_in("champion-v1").check_rules(rules)

    def hand_ended(self, view: View) -> None:
        """Note the partner's cards, bid and tricks."""
        table, partner = view.tables[0], (view.seat + 2) % len(_SEATS)
        if view.id is not None:
            self._unread.append(
                (view.id, *(table[name].item(partner) for name in ("played", "bids", "tricks")))
            )

    def act_many(self, turns: Turns) -> Ints:
        """Return the action for each of `turns`."""
        rules, is_bid = turns.rules, turns.tables["phase"] == BID
        actions, rows = np.empty(len(turns), np.int64), np.flatnonzero(is_bid)
        if not is_bid.all():
            actions[~is_bid] = champion.built_in("champion-v1").act_batch(
                rules, turns.tables, np.flatnonzero(~is_bid)
            )
        if len(rows):
            actions[rows] = NIL + self._bid_logits(
                rules, turns.tables, rows, turns.ids[rows].tolist()
            ).argmax(1)
        return actions

    def act(self, view: View) -> int:
        """Return the action for one view."""
        if view.phase != "bid":
            return champion.built_in("champion-v1").act(view)
        values = self.values(view)
        return max(values, key=values.__getitem__)

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, the log of its probability over the likeliest one's: 0 or negative."""
        if view.phase != "bid":
            return champion.built_in("champion-v1").values(view)
        logits = self._bid_logits(view.rules, deciding_table(view), np.zeros(1, np.int64), [view.id])[0]
        return {action: float(logits[action - NIL] - logits.max()) for action in view.legal_actions}

    def _bid_logits(self, rules: Rules, tables: Tables, rows: Ints, ids: list[int | None]) -> Floats:
        """(n, 14), with minus infinity for illegal bids."""
        self.check_rules(rules)
        self._read()
        own = champion.built_in("champion-v1").logits(*_slots(rules).encode_batch(tables, rows))[:, NIL:]
        bids = tables["bids"][rows[:, None], (tables["turn"][rows, None] + _SEATS) % len(_SEATS)]
        memory = np.array([self._memories.get(each, _NOTHING) for each in ids])
        scores = bid_scores(self.tensors, *bid_inputs(own, bids, memory))
        # Other bids keep their order, below the options. A bid that is two options gets the better score.
        logits = own - own.max(1, keepdims=True) + scores.clip(-50).min(1, keepdims=True) - 1
        np.maximum.at(logits, (np.arange(len(rows))[:, None], options(own)), scores)
        return np.where(np.isfinite(own), logits, -np.inf)

    def _read(self) -> None:
        if self._unread:
            ids, *hands = np.array(self._unread).T
            for each, facts in zip(ids.tolist(), noted(*hands), strict=True):
                self._memories[each] = self._memories.pop(each, _NOTHING) + facts
            self._unread.clear()
        while len(self._memories) > _MOST_SEATS:
            self._memories.popitem(last=False)


def built_in(name: str) -> Teammate:
    """Return a built-in teammate with a memory of its own, by its name with its version."""
    return Teammate(*read_weights(champion.shipped(name)))
