"""The deals of a record file or a PBN file, to be played again."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from spades_env import InputError, Rules
from spades_env.pbn import read_pbn
from spades_env.records import read_records

MAX_HANDS = 1_000_000


class GivenDeal(NamedTuple):
    """How a game starts, and the cards of as many of its hands as are known."""

    dealer: int
    scores: tuple[int, ...] | None
    bags: tuple[int, ...] | None
    hands: tuple[Any, ...]


def read_deals(path: str | os.PathLike[str], rules: Rules, one_hand: bool) -> tuple[GivenDeal, ...]:
    """The deals of a record file or a PBN file. Repeats, as in a duplicate match, count once.

    Args:
        path: A file of records, or one whose name ends in `.pbn`.
        rules: Those that the deals will be played by. The seats and cards must be the file's.
        one_hand: Give each hand as a deal of its own, from 0-0, rather than each game.

    Raises:
        InputError: If the file is empty, too long, or for other seats or cards.
    """
    if os.fspath(path).lower().endswith(".pbn"):
        boards = dict.fromkeys(read_pbn(path, rules))
        return tuple(GivenDeal(dealer, None, None, (deal,)) for dealer, deal in boards)
    deals: list[GivenDeal] = []
    openings: dict[GivenDeal, list[int]] = {}
    hands = 0
    for number, record in enumerate(read_records(path), 1):
        if _table(record.rules) != _table(rules):
            raise InputError(
                f"Game {number} in {path} has other seats or cards ({record.rules}) than these rules "
                f"({rules}). Give its rules with --rules."
            )
        if (hands := hands + len(record.hands)) > MAX_HANDS:
            raise InputError(
                f"{path} holds over {MAX_HANDS:,} hands, which is the limit for a file of deals."
            )
        if one_hand:
            found = [GivenDeal(hand.dealer, None, None, (hand.deal,)) for hand in record.hands]
        else:
            start = record.game(0)
            bags = tuple(count % rules.bag_limit for count in start.bags) if rules.bag_penalty else None
            found = [GivenDeal(start.dealer, start.scores, bags, tuple(hand.deal for hand in record.hands))]
        for deal in found:
            _add(deal, deals, openings.setdefault(deal._replace(hands=deal.hands[:1]), []))
    if not deals:
        raise InputError(f"{path} holds no games, so it has no deals to play.")
    return tuple(deals)


def digest_of(deals: Sequence[GivenDeal]) -> str:
    """A short digest of some deals, by which results and checkpoints tell one file's from another's."""
    return hashlib.sha256(repr([tuple(deal) for deal in deals]).encode()).hexdigest()[:12]


def _table(rules: Rules) -> tuple[Any, ...]:
    return rules.players, rules.teams, sorted(rules.deck)


def _add(deal: GivenDeal, deals: list[GivenDeal], alike: list[int]) -> None:
    """Add a deal, unless one of those at the places `alike` is the same game. Keep the longer playing."""
    for place in alike:
        shorter, longer = sorted((deal, deals[place]), key=lambda each: len(each.hands))
        if longer.hands[: len(shorter.hands)] == shorter.hands:
            deals[place] = longer
            return
    alike.append(len(deals))
    deals.append(deal)
