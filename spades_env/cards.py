"""Cards as numbers, `13 * suit + rank`, and as people write them.

A joker has the number of a card that the rules leave out, so naming or reading one takes the `rules`.
"""

from collections.abc import Iterable

from spades_env.deck import (
    CARDS,
    CLUBS,
    DIAMONDS,
    FACE_NAMES,
    FULL_PACK,
    HEARTS,
    JOKERS,
    NIL,
    RANK_NAMES,
    RANKS,
    SPADES,
    SUIT_NAMES,
    SUIT_SYMBOLS,
    SUITS,
    Pack,
    parse_face,
)
from spades_env.errors import InputError, whole_number
from spades_env.rules import RulesLike, as_rules

__all__ = [
    "CARDS",
    "CLUBS",
    "DIAMONDS",
    "HEARTS",
    "NIL",
    "RANKS",
    "RANK_NAMES",
    "SPADES",
    "SUITS",
    "SUIT_NAMES",
    "SUIT_SYMBOLS",
    "Pack",
    "card_name",
    "card_names",
    "parse_card",
    "parse_cards",
]


def card_name(card: int, rules: RulesLike | None = None) -> str:
    """As in `Q♠` or `10♥`; under `rules` with jokers, also `BJ` or `LJ`."""
    return _pack(rules).name(whole_number("A card", card, 0, CARDS - 1))


def card_names(cards: Iterable[int], rules: RulesLike | None = None) -> str:
    """The names, separated by spaces."""
    return " ".join(card_name(card, rules) for card in cards)


def parse_card(text: str, rules: RulesLike | None = None) -> int:
    """The card written as `qs`, `Q♠`, `♠Q`, `10h` or `th`, in either case; with `rules`, also a joker."""
    face, faces = parse_face(text), _pack(rules).faces
    if face in faces:
        return faces.index(face)
    if face not in JOKERS:
        raise InputError(f"The {FACE_NAMES[face]} is not in this deck: a joker takes its place.")
    cause = "give the rules that have it" if rules is None else "these rules don't have it"
    raise InputError(f"{text!r:.40} is not a card here. It is a joker: {cause}.")


def parse_cards(text: str, rules: RulesLike | None = None) -> list[int]:
    """The cards in a list separated by spaces or commas."""
    return [parse_card(word, rules) for word in text.replace(",", " ").split()]


def _pack(rules: RulesLike | None) -> Pack:
    return FULL_PACK if rules is None else as_rules(rules).pack
