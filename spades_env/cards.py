"""Cards as numbers, `13 * suit + rank`, and as people write them."""

import re
from collections.abc import Iterable

from spades_env.errors import InputError, whole_number

__all__ = [
    "CLUBS",
    "DIAMONDS",
    "HEARTS",
    "NIL",
    "SPADES",
    "card_name",
    "card_names",
    "parse_card",
    "parse_cards",
]

CLUBS, DIAMONDS, HEARTS, SPADES = range(4)
SUITS = 4
RANKS = 13
CARDS = SUITS * RANKS
TEN, JACK, QUEEN, KING, ACE = range(8, 13)
NIL = CARDS
"""The action that bids nil. A bid of n is `NIL + n`."""

SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")
RANK_NAMES = ("2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A")

_RANKS = {name.lower(): rank for rank, name in enumerate(RANK_NAMES)} | {"t": TEN}
_SUITS = {mark: suit for marks in (SUIT_SYMBOLS, "♧♢♡♤", "cdhs") for suit, mark in enumerate(marks)}
_EMOJI_SELECTORS = "\ufe0e\ufe0f"  # phones add these, invisibly, after a suit symbol


def card_name(card: int) -> str:
    """As in `Q♠` or `10♥`."""
    suit, rank = divmod(whole_number("A card", card, 0, CARDS - 1), RANKS)
    return RANK_NAMES[rank] + SUIT_SYMBOLS[suit]


def card_names(cards: Iterable[int]) -> str:
    """The names, separated by spaces."""
    return " ".join(map(card_name, cards))


def parse_card(text: str) -> int:
    """The card written as `qs`, `Q♠`, `♠Q`, `10h` or `th`, in either case."""
    word = re.sub(rf"[\s{_EMOJI_SELECTORS}]", "", text).lower()
    for rank, suit in ((word[:-1], word[-1:]), (word[1:], word[:1])):
        if rank in _RANKS and suit in _SUITS:
            return RANKS * _SUITS[suit] + _RANKS[rank]
    raise InputError(f"{text!r:.40} is not a card. Write the rank and then the suit, as in qs, 10h or A♦.")


def parse_cards(text: str) -> list[int]:
    """The cards in a list separated by spaces or commas."""
    return [parse_card(word) for word in text.replace(",", " ").split()]
