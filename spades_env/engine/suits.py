"""Suits and ranks, as the rules give them. A card's number tells neither: a high trump may have any.

Within a side suit the numbers do rise with rank, so there `highest` and `lowest` serve, and are faster.
"""

from spades_env.engine.bits import count, has, highest, lowest
from spades_env.engine.jit import inline, inner
from spades_env.engine.table import CARD_SLOTS, Rulebook

# Masking an index spares the test for a negative one, and makes "no card" (-1 or 64) harmless to look up.
_CARD, _SUIT = CARD_SLOTS - 1, 3


@inline
def suit_of(rules: Rulebook, card: int) -> int:
    """The suit that a card plays as. A high trump is a spade."""
    return rules.suit[card & _CARD] & _SUIT


@inline
def rank_of(rules: Rulebook, card: int) -> int:
    """0 for a two up to 12 for an ace, and from 13 for the high trumps."""
    return rules.rank[card & _CARD] & _CARD


@inline
def suit_cards(rules: Rulebook, suit: int) -> int:
    """The set of cards that play as `suit`."""
    return rules.suit_cards[suit & _SUIT]


@inline
def above(rules: Rulebook, card: int) -> int:
    """The higher cards of the same suit."""
    return rules.above[card & _CARD]


@inline
def below(rules: Rulebook, card: int) -> int:
    """The lower cards of the same suit."""
    return rules.below[card & _CARD]


@inline
def beaters(rules: Rulebook, led: int, best_card: int) -> int:
    """The cards that would take a trick from `best_card`, when the suit `led` counts as led."""
    return rules.beaters[(led & _SUIT) * CARD_SLOTS + (best_card & _CARD)]


@inline
def strongest(rules: Rulebook, cards: int) -> int:
    """The top card of a set's last suit, in the order ♣ ♦ ♥ ♠; -1 if it is empty."""
    if not cards & rules.high_trumps:
        return highest(cards)
    return _first_trump(rules, cards, 0, 1)


@inline
def weakest(rules: Rulebook, cards: int) -> int:
    """The bottom card of a set's first suit; 64 if it is empty."""
    if not cards & rules.high_trumps:
        return lowest(cards)
    if cards & ~rules.high_trumps:
        return lowest(cards & ~rules.high_trumps)
    return _first_trump(rules, cards, count(rules.high_trumps) - 1, -1)


@inner
def _first_trump(rules: Rulebook, cards: int, place: int, direction: int) -> int:
    while not has(cards, rules.trump_order[place & _CARD]):
        place += direction
    return rules.trump_order[place & _CARD] & _CARD
