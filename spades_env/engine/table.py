"""The two records that kernels work on: a table's state, and the rules it is played by."""

import functools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.deck import CARDS, QUEEN_OF_SPADES, RANKS, SPADES, SUITS
from spades_env.engine.bits import bit, has
from spades_env.engine.jit import inner
from spades_env.rules import Rules

MAX_SEATS = 8
MAX_CARDS = 2 * CARDS
CARD_SLOTS = 64
NO_BID = -1
NOBODY = -1

PHASES = ("draw", "blind", "bid", "pass", "play", "scored", "over")
DRAW, BLIND, BID, PASS, PLAY, SCORED, OVER = range(len(PHASES))
"""SCORED: the hand is done and the next isn't dealt yet. OVER: the game is done."""

TABLE = np.dtype(
    [
        # Public, and read at every step.
        ("phase", "u1"),
        ("turn", "u1"),
        ("dealer", "u1"),
        ("broken", "?"),  # spades may be led
        ("plays", "u1"),  # cards played in this hand
        ("trick_size", "u1"),  # cards in the current trick
        ("led", "u1"),  # this and the next two hold only while trick_size > 0
        ("best_card", "u1"),
        ("best_seat", "u1"),
        ("blind", "u1"),  # the set of seats that bid blind nil
        ("looked", "u1"),  # the set of seats that declined to
        ("draws", "u1"),  # turns taken in the two-player draw
        ("winner", "i1"),  # a team; NOBODY before the end, and after a tied game
        ("hands", "i4"),  # hands finished
        ("bids", "i1", MAX_SEATS),
        ("tricks", "i1", MAX_SEATS),
        ("voids", "u1", MAX_SEATS),  # the set of suits that each seat has shown it lacks
        ("passes", "u1", MAX_SEATS),  # how many cards each seat has passed
        ("gone", "i8"),  # cards played at least once
        ("gone_twice", "i8"),
        ("played", "i8", MAX_SEATS),  # cards that each seat has played
        # Private to each seat.
        ("hand", "i8", MAX_SEATS),  # cards held at least once
        ("twins", "i8", MAX_SEATS),  # cards held twice
        # Public, by team.
        ("scores", "i8", MAX_SEATS),
        ("bags", "i2", MAX_SEATS),
        ("points", "i4", MAX_SEATS),  # the change in score from the last hand finished
        ("bags_before", "i2", MAX_SEATS),  # bags when that hand began
        # Public: this hand's plays in order.
        ("play_cards", "u1", MAX_CARDS),
        ("play_seats", "u1", MAX_CARDS),
        # Private.
        ("deck", "u1", MAX_CARDS),  # each seat's cards in turn, then those not dealt; in the draw, the stock
        ("passed", "u1", (MAX_SEATS, RANKS)),  # cards that each seat has passed, in order
        ("discarded_top", "i8"),  # the set of draws in which the top card was discarded
        ("discards", "i8", 2),  # cards that each of two players has discarded
        ("deal_key", "i8"),  # decides every deal of the game
        ("agent_key", "i8"),  # the source of agents' randomness; the deals can't be worked out from it
    ],
    align=True,
)

FREE, WHIZ, MIRRORS, SUICIDE = range(4)
BY_SPADE, BY_HEART_OR_QUEEN, BY_NOTHING = range(3)
NEVER = 1 << 62

_RULE_FIELDS = (
    *("players", "teams", "team_size", "decks", "hand_size", "deck_size", "cards", "num_actions"),
    *("target", "floor", "max_hands", "nil_points", "failed_nil_helps_partner", "double_nil_bonus"),
    *("set_penalty", "bag_limit", "bag_penalty", "opponents_pay_bags", "spades_broken_by"),
    *("cap_team_bid", "min_team_bid", "ten_for_200", "bidding"),
    *("blind_nil", "blind_nil_behind", "blind_nil_pass", "later_twin_wins"),
    *("nil", "nil_pass", "failed_nil_bags", "overtrick_points", "boston", "lowest_club", "has_draw"),
    *("trumps", "high_trumps", "queen_of_spades"),  # sets of cards
    *("trump_count", "longest_suit"),  # in one deck; the second is never under 13
    "has_usual_shape",  # two pairs with 13 cards each, who neither go blind nor pass
)
RULEBOOK = np.dtype(
    [
        *((name, "i8") for name in _RULE_FIELDS),
        ("team", "u1", MAX_SEATS),
        ("deck", "u1", MAX_CARDS),
        # The order of the cards, which kernels read through `suits.py`.
        ("suit", "u1", CARD_SLOTS),
        ("rank", "u1", CARD_SLOTS),
        ("trump_order", "u1", CARD_SLOTS),  # from the highest
        ("suit_cards", "i8", SUITS),
        ("above", "i8", CARD_SLOTS),
        ("below", "i8", CARD_SLOTS),
        ("beaters", "i8", SUITS * CARD_SLOTS),  # by the suit led, and the card that is winning
    ],
    align=True,
)

Table: TypeAlias = Any
"""One TABLE record."""
Tables: TypeAlias = NDArray[Any]
"""(N,) TABLE records. Python passes kernels arrays, as single records are several times slower to pass."""
Rulebook: TypeAlias = Any
"""One RULEBOOK record."""
Rulebooks: TypeAlias = NDArray[Any]
"""(1,) RULEBOOK records."""
Ints: TypeAlias = NDArray[np.int64]

ONLY_ROW = np.zeros(1, np.int64)
"""The `rows` of a (1,) array of tables. It is shared: never write to it."""


def new_tables(n: int) -> Tables:
    """Return `n` zeroed tables, at which no game has started."""
    return np.zeros(n, TABLE)


def copy_tables(tables: Tables) -> Tables:
    """Copy contiguous tables. Numpy's own copy goes field by field, and takes many times as long."""
    return np.frombuffer(bytearray(tables.data.cast("B")), TABLE)


def join_tables(parts: Iterable[Tables]) -> Tables:
    """Concatenate contiguous arrays of tables into a new one, as fast as `copy_tables`."""
    return np.frombuffer(bytearray().join(part.view(np.uint8).data for part in parts), TABLE)


@functools.lru_cache(maxsize=256)
def rulebook(rules: Rules) -> Rulebooks:
    """Return the rules as kernels read them. The array is shared: never write to it."""
    pack = rules.pack
    coded = {
        "deck_size": len(rules.deck),
        "cards": _as_set(pack.cards),
        "floor": -NEVER if rules.floor is None else rules.floor,
        "max_hands": rules.max_hands or NEVER,
        "double_nil_bonus": -1 if rules.double_nil_bonus is None else rules.double_nil_bonus,
        "opponents_pay_bags": rules.bag_penalty_to == "opponents",
        "spades_broken_by": ("spade", "heart_or_queen", "nothing").index(rules.spades_broken_by),
        "bidding": ("free", "whiz", "mirrors", "suicide").index(rules.bidding),
        "later_twin_wins": rules.identical_card_wins == "later",
        "boston": -1 if rules.boston is None else rules.boston,
        "lowest_club": rules.first_trick == "lowest_club",
        "trumps": _as_set(pack.trumps),
        "high_trumps": _as_set(card for card in pack.trumps if pack.ranks[card] >= RANKS),
        "queen_of_spades": _as_set(card for card in pack.trumps if pack.faces[card] == QUEEN_OF_SPADES),
        "has_usual_shape": (rules.players, rules.teams, rules.hand_size) == (4, 2, RANKS)
        and not (rules.blind_nil or rules.nil_pass),
        "trump_count": len(pack.trumps),
        "longest_suit": pack.longest_suit,
    }
    books = np.zeros(1, RULEBOOK)
    for name in _RULE_FIELDS:
        books[name] = coded[name] if name in coded else getattr(rules, name)
    books["team"] = np.arange(MAX_SEATS) % rules.teams
    books["deck"][0, : len(rules.deck)] = rules.deck
    _write_order(books[0], rules)
    return books


def _as_set(cards: Iterable[int]) -> int:
    return sum(1 << card for card in cards)


def _write_order(book: Rulebook, rules: Rules) -> None:
    pack, bits = rules.pack, 1 << np.arange(CARDS)
    suit, rank = np.array(pack.suits), np.array(pack.ranks)
    book["suit"][:CARDS], book["rank"][:CARDS] = suit, rank
    book["trump_order"][: len(pack.trumps)] = pack.trumps
    book["suit_cards"] = suit_cards = (suit == np.arange(SUITS)[:, None]) @ bits
    same_suit = suit == suit[:, None]
    book["above"][:CARDS] = above = (same_suit & (rank > rank[:, None])) @ bits
    book["below"][:CARDS] = (same_suit & (rank < rank[:, None])) @ bits
    for led, beaters in enumerate(book["beaters"].reshape(SUITS, CARD_SLOTS)):
        # Only under `lowest_club` can a card be winning that is neither a spade nor of the suit led.
        other_suits = (suit != SPADES) * (suit_cards[SPADES] | (suit != led) * suit_cards[led])
        beaters[:CARDS] = above | other_suits | book["later_twin_wins"] * bits


@inner
def is_nil(table: Table, rules: Rulebook, seat: int) -> bool:
    """Whether a seat has bid nil."""
    return (table.bids[seat] == 0) & (rules.nil != 0)


@inner
def seat_after(rules: Rulebook, seat: int, steps: int) -> int:
    """The seat `steps` to the left, for `steps` up to one lap."""
    seat += steps
    return seat - rules.players if seat >= rules.players else seat


@inner
def partner_of(rules: Rulebook, seat: int) -> int:
    """The next seat of the same team: the seat itself, if it plays alone."""
    return seat_after(rules, seat, rules.teams)


@inner
def give(table: Table, seat: int, card: int) -> None:
    """Add a card to a seat's hand."""
    table.twins[seat] |= table.hand[seat] & bit(card)
    table.hand[seat] |= bit(card)


@inner
def take(table: Table, seat: int, card: int) -> None:
    """Remove one copy of a card from a seat's hand, which must hold it."""
    table.hand[seat] ^= bit(card) & ~table.twins[seat]
    table.twins[seat] &= ~bit(card)


@inner
def copies_held(table: Table, seat: int, card: int) -> int:
    """How many copies of a card a seat holds: 0, 1 or 2."""
    return has(table.hand[seat], card) + has(table.twins[seat], card)
