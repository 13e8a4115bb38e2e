"""The deals of a record file or a PBN file, to be played again."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from spades_env import InputError, Rules
from spades_env.pbn import boards_in
from spades_env.records.file import first_deal, numbered_records

MAX_HANDS = 1_000_000


class GivenDeal(NamedTuple):
    """How a game starts, and the cards of as many of its hands as are known."""

    dealer: int
    scores: tuple[int, ...] | None
    bags: tuple[int, ...] | None
    hands: tuple[Any, ...]


def read_deals(
    path: str | os.PathLike[str], rules: Rules, one_hand: bool, most: int | None = None, repeats: bool = False
) -> tuple[GivenDeal, ...]:
    """The deals of a record file or a PBN file, in order.

    Args:
        path: A file of records, or one whose name ends in `.pbn`.
        rules: Those that the deals will be played by. The seats and cards must be the file's.
        one_hand: Give each hand as a deal of its own, from 0-0, rather than each game.
        most: Give only the first so many, and read no more than they need.
        repeats: Keep a deal that repeats an earlier one. Otherwise, as in a duplicate match, it counts once.

    Raises:
        InputError: If the file is empty, too long, or for other seats or cards.
    """
    deals: list[GivenDeal] = []
    # By the cards of a first hand: the places in `deals` of those that begin with it.
    openings: dict[Any, list[int]] = {}

    def is_wanted(line: bytes) -> bool:
        return len(deals) != most or (cards := first_deal(line, rules)) is None or cards in openings

    found: Iterator[GivenDeal]
    if is_pbn := os.fspath(path).lower().endswith(".pbn"):
        found = (GivenDeal(dealer, None, None, (deal,)) for dealer, deal in boards_in(path, rules))
    else:
        found = _recorded_deals(path, rules, one_hand, is_wanted)
    for deal in found:
        alike = [] if repeats else openings.get(deal.hands[0], [])
        place = next((place for place in alike if _same_game(deal, deals[place])), None)
        if place is not None:
            deals[place] = max(deals[place], deal, key=lambda each: len(each.hands))
        elif len(deals) != most:
            openings.setdefault(deal.hands[0], []).append(len(deals))
            deals.append(deal)
        # A whole game may come again further on, played for longer, and then has more hands to give.
        if len(deals) == most and (is_pbn or one_hand or repeats):
            break
    if not deals:
        raise InputError(f"{path} holds no games, so it has no deals to play.")
    return tuple(deals)


def digest_of(deals: Sequence[GivenDeal]) -> str:
    """A short digest of some deals, by which results and checkpoints tell one file's from another's."""
    return hashlib.sha256(repr([tuple(deal) for deal in deals]).encode()).hexdigest()[:12]


def _recorded_deals(
    path: str | os.PathLike[str], rules: Rules, one_hand: bool, is_wanted: Callable[[bytes], bool]
) -> Iterator[GivenDeal]:
    hands = 0
    for number, record in numbered_records(path, is_wanted):
        if difference := _difference(record.rules, rules):
            raise InputError(
                f"Game {number} in {path} has other seats or cards ({record.rules}) than these rules "
                f"({rules}): {difference}. Give its rules with --rules."
            )
        if (hands := hands + len(record.hands)) > MAX_HANDS:
            raise InputError(
                f"{path} holds over {MAX_HANDS:,} hands, which is the limit for a file of deals."
            )
        if one_hand:
            yield from (GivenDeal(hand.dealer, None, None, (hand.deal,)) for hand in record.hands)
        else:
            _, scores, bags = record.start
            kept = tuple(count % rules.bag_limit for count in bags) if rules.bag_penalty else None
            cards = tuple(hand.deal for hand in record.hands)
            yield GivenDeal(record.hands[0].dealer, tuple(scores), kept, cards)


@functools.lru_cache(maxsize=16)
def _difference(theirs: Rules, ours: Rules) -> str | None:
    """Why a record's deals can't be played by our rules, if they can't."""
    if (theirs.players, theirs.teams) != (ours.players, ours.teams):
        return f"it has {theirs.players} seats in {theirs.teams} teams"
    if theirs.has_draw != ours.has_draw:
        return "its hands were " + ("drawn (draw=true)" if theirs.has_draw else "dealt (draw=false)")
    # A joker has the number of the card that it replaces, so numbers alone don't tell two decks apart.
    names = [{card: each.pack.name(card) for card in each.pack.cards} for each in (theirs, ours)]
    if names[0] != names[1]:
        had, has = (
            " ".join(name for card, name in one.items() if other.get(card) != name) or "nothing"
            for one, other in (names, names[::-1])
        )
        return f"its deck has {had} in place of {has}"
    if theirs.hand_size != ours.hand_size:
        return f"its hands have {theirs.hand_size} cards"
    return None


def _same_game(one: GivenDeal, other: GivenDeal) -> bool:
    """Whether two deals are the same for as long as both go on."""
    hands = min(len(one.hands), len(other.hands))
    return one._replace(hands=one.hands[:hands]) == other._replace(hands=other.hands[:hands])
