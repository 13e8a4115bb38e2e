"""What `teammate` notes of its partner, and how it allows for that in its bids and its cards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.network import pretrained
from spades_agents.policy import NEAR_TIE, near_ties
from spades_env.cards import CARDS, NIL, RANKS, SPADES, SUITS
from spades_env.engine.deal import begin_hand
from spades_env.engine.jit import kernel, stack
from spades_env.engine.past import action_taken
from spades_env.engine.step import step
from spades_env.engine.table import NOBODY, TABLE, Ints, Rulebooks, Tables, new_tables, rulebook
from spades_env.rules import Rules

Floats = NDArray[Any]

NOTES, TRUNK = 19, 512
_OVER_USUAL = 4
"""The note of how far a bid was over `pretrained-v1`'s. The first note counts the hands."""
_CLEAR_BIAS = 0.55
_LIKELY = -3
"""A bid whose logit is within this of `champion`'s best is always weighed."""
_SEATS, _BIDS = np.arange(4), np.arange(RANKS + 1)
_TURNS = 1 + RANKS
_TABLE_FACTS, _BID_FACTS = 12, 10


def noted(rules: Rules, ended: Tables, seats: Ints) -> Floats:
    """Return (n, NOTES) facts about one seat in each of some scored hands, whose cards are by then public.

    Its bid and tricks are set against a plain count of its cards, and its moves against `pretrained-v1`'s.
    """
    rows = np.arange(len(ended))
    cards, bids, tricks = (ended[name][rows, seats] for name in ("played", "bids", "tricks"))
    turns, moves = new_tables(len(rows) * _TURNS), np.empty(len(rows) * _TURNS, np.int64)
    _replay(ended, rulebook(rules), seats, turns, moves)
    values = pretrained(1).scores_batch(rules, turns, np.arange(len(turns))).clip(-500)
    regrets, height = -values[np.arange(len(turns)), moves], np.arange(CARDS + len(_BIDS))
    height = height % RANKS + RANKS * (height // RANKS == SPADES)
    is_higher = np.sign(height[moves] - height[values.argmax(1)])
    regrets, is_higher = (each.reshape(-1, _TURNS)[:, 1:] for each in (regrets, is_higher))

    nil, counts = values[::_TURNS, NIL], values[::_TURNS, NIL + 1 :]
    chances = np.exp((counts - counts.max(1, keepdims=True)) / 4)
    usual, count = chances @ _BIDS[1:] / chances.sum(1), _plain_count(cards)
    nil_is_sound = 1 / (1 + np.exp((counts.max(1) - nil) / 15))
    is_nil, covers = bids == 0, ended["bids"][rows, (seats + 2) % len(_SEATS)] == 0

    errors = [bids - count, abs(bids - count), bids - usual, abs(bids - usual), tricks - bids, tricks - count]
    of_counts = [each.clip(-2.5, 2.5) * ~is_nil for each in errors]  # one wild bid says little of the next
    of_nils = [2 * is_nil, 3 * is_nil * (tricks > 0), is_nil * count, 4 * is_nil * (1 - nil_is_sound)]
    of_nils_passed = [3 * ~is_nil * (1.5 - count).clip(0), 4 * ~is_nil * nil_is_sound]
    slips = np.sqrt(regrets.clip(max=25))
    of_cards = [slips.sum(1) / 4 - 1, (regrets > 8).sum(1) - 0.5, (slips * is_higher).sum(1) / 3]
    of_cover = [2 * covers, covers * regrets.clip(max=40).sum(1) / 15]
    return np.column_stack(
        [np.ones(len(rows)), 2 * (tricks < bids), *of_counts, *of_nils, *of_nils_passed, *of_cards, *of_cover]
    )


def _plain_count(cards: Ints) -> Floats:
    dealt = (cards[:, None] >> np.arange(CARDS) & 1).reshape(-1, SUITS, RANKS)
    sides, spades = dealt[:, :SPADES], dealt[:, SPADES]
    trumps, short = spades.sum(1), (2 - sides.sum(2)).clip(0).sum(1)
    honours = (sides[..., -3:] @ [0.25, 0.65, 0.95]).sum(1) + spades[:, -4:] @ [0.2, 0.5, 0.75, 1]
    return honours + 0.85 * (trumps - 3).clip(0) + 0.4 * np.minimum(short, trumps - 1).clip(0)


@kernel
def _replay(ended: Tables, books: Rulebooks, seats: Ints, turns: Tables, moves: Ints) -> None:
    """Play each hand again, and keep the table and the move at each of one seat's turns."""
    rules, table, found = books[0], stack(1, TABLE), 0
    for row in range(len(ended)):
        table[0] = end = ended[row]
        now, dealt = table[0], 0
        for seat in range(rules.players):
            for play in range(CARDS):
                if end.play_seats[play] == seat:
                    now.deck[dealt] = end.play_cards[play]
                    dealt += 1
        for team in range(rules.teams):
            now.scores[team], now.bags[team] = end.scores[team] - end.points[team], end.bags_before[team]
        now.hands, now.winner = end.hands - 1, NOBODY
        begin_hand(now, rules)
        for _ in range(rules.players + CARDS):
            move = action_taken(now, end)
            if now.turn == seats[row]:
                turns[found], moves[found] = now, move
                found += 1
            step(now, rules, move)


def recalled(memory: Floats) -> Floats:
    """Return the means of (..., NOTES) sums of notes, shrunk towards 0 while they are of few hands."""
    return 2 * memory / (memory[..., :1] + 1.5)


def as_if_usual(tables: Tables, memory: Floats) -> None:
    """Move a trick of the contract between the seat to act and a partner who always bids high, or low.

    The contract stays the same, and the networks then read the partner's bid as they would read their own.
    """
    rows, own = np.arange(len(tables)), tables["turn"]
    bids, partner = tables["bids"], (own + 2) % len(_SEATS)
    bias = memory[:, _OVER_USUAL] / (memory[:, 0] + 1)
    shift = np.sign(bias).astype(bids.dtype) * (abs(bias) > _CLEAR_BIAS)
    mine, theirs = bids[rows, own], bids[rows, partner]
    shift *= np.min([mine, theirs, mine + shift, theirs - shift], axis=0) > 0  # both have bid, and not nil
    bids[rows, own], bids[rows, partner] = mine + shift, theirs - shift


class Bidding(NamedTuple):
    """What the network is told of n decisions to bid, apart from the notes."""

    table: Floats
    """(n, facts): the bids so far."""
    trunk: Floats
    """(n, units): what `champion` makes of the position."""
    bids: Floats
    """(n, 14, facts): what each bid is, and how the two networks rate it."""
    is_option: NDArray[np.bool_]
    """(n, 14): the bids worth weighing."""
    logits: Floats
    """(n, 14): `champion`'s own, with minus infinity for illegal bids."""

    @classmethod
    def of(cls, tables: Tables, values: Floats, logits: Floats, trunk: Floats) -> "Bidding":
        """Take `pretrained-v2`'s (n, 66) values, and `champion`'s logits and trunk."""
        values, logits = (each[:, NIL:] - each.max(1, keepdims=True) for each in (values, logits))
        others = np.take_along_axis(tables["bids"], (tables["turn"][:, None] + _SEATS[1:]) % len(_SEATS), 1)
        counts = others.clip(0) / 3
        against = counts[:, :1] + counts[:, 2:]
        spare = (RANKS / 3 - counts.sum(1, keepdims=True)).clip(-1, 3)
        table = np.hstack([others < 0, others == 0, counts, against.clip(max=3), against > 0, spare])

        steps = (_BIDS - 1 - logits[:, 1:].argmax(1, keepdims=True)) * (_BIDS > 0)
        is_near = (abs(steps) <= 1) & (_BIDS > 0)
        is_option = np.isfinite(logits) & (
            is_near | (logits > _LIKELY) | ((abs(steps) <= 2) & (values > -60))
        )
        ratings = [logits.clip(-30) / 5, values.clip(-100) / 10, np.tanh(logits / 2), np.tanh(values / 3)]
        kinds = [steps, steps > 0, steps < 0, abs(steps) > 1, _BIDS == 0, _BIDS / 3]
        return cls(table, trunk, np.stack(np.broadcast_arrays(*ratings, *kinds), -1), is_option, logits)

    def near_limits(self) -> NDArray[np.bool_]:
        """(n,): the rows whose options or facts the rounding of `champion`'s logits could change."""
        return near_ties(self.logits[:, 1:]) | (abs(self.logits - _LIKELY) < NEAR_TIE).any(1)


def shapes(traits: int, width: int, summary: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of the network's tensors."""
    return {
        "traits": (NOTES, traits),
        "traits_bias": (traits,),
        "summary": (TRUNK, summary),
        "summary_bias": (summary,),
        "context": (traits + summary + _TABLE_FACTS, width),
        "context_bias": (width,),
        "bid": (_BID_FACTS, width),
        "out": (width,),
        "leaning": (traits, _BID_FACTS),
        "leaning_bias": (_BID_FACTS,),
    }


def bid_logits(xp: Any, weights: Any, notes: Any, bidding: Bidding) -> Any:
    """Return (n, 14) logits, in numpy or torch. One is worth about five points, among the options."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    traits = xp.tanh(layer("traits", notes))
    context = layer("context", xp.hstack([traits, layer("summary", bidding.trunk), bidding.table]))
    hidden = (context[:, None] + bidding.bids @ weights["bid"]).clip(min=0)
    return (bidding.bids * layer("leaning", traits)[:, None]).sum(-1) + hidden @ weights["out"]
