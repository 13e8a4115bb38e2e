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
    """Name a card, as in `Q♠` or `10♥`.

    Args:
        card: A number from 0 to 51.
        rules: The rules, which are needed only to name the jokers `BJ` and `LJ`.

    Returns:
        The name, which `parse_card` reads back.
    """
    return _pack(rules).name(whole_number("A card", card, 0, CARDS - 1))


def card_names(cards: Iterable[int], rules: RulesLike | None = None) -> str:
    """Return the `card_name` of each of `cards` under `rules`, separated by spaces."""
    return " ".join(card_name(card, rules) for card in cards)


def parse_card(text: str, rules: RulesLike | None = None) -> int:
    """Read one card.

    Args:
        text: A card written as `qs`, `Q♠`, `♠Q`, `10h` or `th`, in either case, or a joker as `BJ` or `LJ`.
        rules: The rules, which are needed only for jokers.

    Returns:
        The card's number, from 0 to 51.

    Raises:
        InputError: The text is no card, or names one that these rules lack or replace with a joker.
    """
    face, faces = parse_face(text), _pack(rules).faces
    if face in faces:
        return faces.index(face)
    if face not in JOKERS:
        raise InputError(f"The {FACE_NAMES[face]} is not in this deck: a joker takes its place.")
    cause = "give the rules that have it" if rules is None else "these rules don't have it"
    raise InputError(f"{text!r:.40} is not a card here. It is a joker: {cause}.")


def parse_cards(text: str, rules: RulesLike | None = None) -> list[int]:
    """Return the numbers of the cards in `text`, separated by spaces or commas. See `parse_card`."""
    return [parse_card(word, rules) for word in text.replace(",", " ").split()]


def _pack(rules: RulesLike | None) -> Pack:
    return FULL_PACK if rules is None else as_rules(rules).pack
