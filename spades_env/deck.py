"""The deck as data: which cards are in play, the suit that each belongs to, and their order.

A *face* is what is printed on a card: `13 * suit + rank`, or a joker. A card's number is its face, except
that a joker has the number of a card that is left out.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from spades_env.errors import InputError

CLUBS, DIAMONDS, HEARTS, SPADES = range(4)
SUITS = 4
RANKS = 13
CARDS = SUITS * RANKS
TEN, JACK, QUEEN, KING, ACE = range(8, 13)
BIG_JOKER, LITTLE_JOKER = JOKERS = CARDS, CARDS + 1
QUEEN_OF_SPADES = RANKS * SPADES + QUEEN
NIL = CARDS
"""The action that bids nil. A bid of n is `NIL + n`."""

SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")
RANK_NAMES = ("2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A")
FACE_NAMES = (*(rank + suit for suit in SUIT_SYMBOLS for rank in RANK_NAMES), "BJ", "LJ")

_RANKS = {name.lower(): rank for rank, name in enumerate(RANK_NAMES)} | {"t": TEN}
_SUITS = {mark: suit for marks in (SUIT_SYMBOLS, "♧♢♡♤", "cdhs") for suit, mark in enumerate(marks)}
_JOKERS = {"bj": BIG_JOKER, "bigjoker": BIG_JOKER, "lj": LITTLE_JOKER, "littlejoker": LITTLE_JOKER}
_EMOJI_SELECTORS = "\ufe0e\ufe0f"  # phones add these, invisibly, after a suit symbol


def parse_face(text: str) -> int:
    """Return the face written as `qs`, `Q♠`, `♠Q`, `10h`, `th`, `BJ` or `big joker`, in either case."""
    word = re.sub(rf"[\s{_EMOJI_SELECTORS}]", "", text).lower()
    if word in _JOKERS:
        return _JOKERS[word]
    for rank, suit in ((word[:-1], word[-1:]), (word[1:], word[:1])):
        if rank in _RANKS and suit in _SUITS:
            return RANKS * _SUITS[suit] + _RANKS[rank]
    raise InputError(f"{text!r:.40} is not a card. Write the rank and then the suit, as in qs, 10h or A♦.")


@dataclass(frozen=True, eq=False)
class Pack:
    """The cards of one deck under some rules, with their suits, ranks and names. Get it from `Rules.pack`."""

    cards: tuple[int, ...]
    """The numbers of the cards in play, in ascending order."""
    suits: tuple[int, ...]
    """The suit that each card plays as, by card number. A high trump is a spade."""
    ranks: tuple[int, ...]
    """The rank by card number, from 0 for a two to 12 for an ace, and from 13 for the high trumps."""
    faces: tuple[int, ...]
    """What is printed on each card, by card number. The big and little jokers are 52 and 53."""

    def name(self, card: int) -> str:
        """Return the name of a card number, such as `Q♠` or `BJ`."""
        return FACE_NAMES[self.faces[card]]

    def rank_name(self, card: int) -> str:
        """Return a card's name within its suit, such as `Q`. Among spades, `2♦` and `BJ` stay whole."""
        return self.name(card).removesuffix(SUIT_SYMBOLS[self.suits[card]])

    def high_to_low(self, cards: Iterable[int]) -> list[int]:
        """Return `cards` sorted by suit, spades first, and within a suit from the highest."""
        return sorted(cards, key=lambda card: (self.suits[card], self.ranks[card]), reverse=True)

    def in_suit(self, cards: Iterable[int], suit: int) -> list[int]:
        """Return those of `cards` that play as `suit`, from the highest."""
        return self.high_to_low(card for card in cards if self.suits[card] == suit)

    @functools.cached_property
    def trumps(self) -> tuple[int, ...]:
        """The card numbers of all the spades and high trumps, from the highest."""
        return tuple(self.in_suit(self.cards, SPADES))

    @property
    def longest_suit(self) -> int:
        """An upper bound on a suit's length, which is 13 unless high trumps add to the spades."""
        return max(RANKS, len(self.trumps))

    @functools.cached_property
    def suits_in_play(self) -> tuple[int, ...]:
        """The suits that have any cards, spades first."""
        return tuple(sorted({self.suits[card] for card in self.cards}, reverse=True))


def decks_for(players: int) -> int:
    """Return how many decks a table of this many players uses."""
    return 2 if players >= 6 else 1


@functools.lru_cache(maxsize=256)
def make_pack(
    players: int, suits: int, ranks: int, high_trumps: tuple[str, ...], left_out: tuple[str, ...]
) -> Pack:
    """Build the pack for these fields of `Rules`. Raises `InputError` if they contradict each other."""
    high, out = (list(map(FACE_NAMES.index, names)) for names in (high_trumps, left_out))
    cut = {
        RANKS * suit + rank for suit in range(SUITS - suits, SUITS) for rank in range(RANKS - ranks, RANKS)
    }
    jokers = [face for face in JOKERS if face in high]
    for face in high:
        if face in out:
            raise InputError(f"{FACE_NAMES[face]} is in both high_trumps and left_out.")
        if face not in cut and face not in jokers:
            raise InputError(
                f"high_trumps has the {FACE_NAMES[face]}, which suits={suits} and ranks={ranks} leave out."
            )
    if len(jokers) > len(out):
        raise InputError(
            'Each joker in high_trumps takes the place of a card in left_out, as with left_out=["2♦", "2♥"].'
        )
    if not out and len(cut) == CARDS:
        twos = range(0, decks_for(players) * CARDS % players // decks_for(players) * RANKS, RANKS)
        out = [] if set(twos) & set(high) else list(twos)
    faces = list(range(CARDS))
    for joker, card in zip(jokers, out, strict=False):
        faces[card] = joker
    return Pack(
        cards=tuple(sorted(cut - set(out) | set(out[: len(jokers)]))),
        suits=tuple(SPADES if face in high else face // RANKS for face in faces),
        ranks=tuple(ACE + len(high) - high.index(face) if face in high else face % RANKS for face in faces),
        faces=tuple(faces),
    )


FULL_PACK = make_pack(4, SUITS, RANKS, (), ())
