"""Scoring one hand from its bids and tricks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spades_env.engine import single
from spades_env.engine.table import new_tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.game.setup import numbers_for, starting_bags
from spades_env.rules import RulesLike, as_rules


@dataclass(frozen=True)
class HandScore:
    """What a hand scores. Each field has a number for each team."""

    points: tuple[int, ...]
    """The change in score, which is the sum of the last four fields."""
    bags: tuple[int, ...]
    """The bags carried on to the next hand."""
    contract_points: tuple[int, ...]
    """The points won for making the contract, or lost for being set."""
    overtricks: tuple[int, ...]
    """The points for overtricks, at `Rules.overtrick_points` each."""
    nil_points: tuple[int, ...]
    """The points won or lost for nil bids."""
    bag_penalties: tuple[int, ...]
    """The points lost to bag penalties, as zero or a negative number."""


def score_hand(
    rules: RulesLike,
    bids: Sequence[int],
    tricks: Sequence[int],
    bags: Sequence[int] | None = None,
    blind: Iterable[int] = (),
) -> HandScore:
    """Score one hand from its bids and tricks, without playing it.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        bids: Each seat's bid. 0 is nil.
        tricks: The tricks that each seat won.
        bags: Each team's bags before the hand. By default, none.
        blind: The seats whose nil was blind.

    Returns:
        Each team's points, their parts, and its bags after the hand.

    Example:
        >>> score_hand("standard", bids=[3, 4, 2, 0], tricks=[4, 5, 4, 0]).points
        (53, 141)
    """
    rules = as_rules(rules)
    bids = numbers_for("bids", bids, rules.players, "seat", 0, rules.hand_size)
    tricks = numbers_for("tricks", tricks, rules.players, "seat", 0, rules.hand_size)
    if sum(tricks) > rules.hand_size:
        raise InputError(f"tricks add up to {sum(tricks)}, but a hand has only {rules.hand_size}.")
    tables = new_tables(1)
    tables["bids"][0, : rules.players] = bids
    tables["tricks"][0, : rules.players] = tricks
    if bags is not None:
        tables["bags"][0, : rules.teams] = starting_bags(rules, bags)
    for seat in blind:
        if bids[whole_number("A blind seat", seat, 0, rules.players - 1)] != 0 or not rules.blind_nil:
            raise InputError(f"Seat {seat} can be blind only with a bid of 0, under rules with blind_nil.")
        tables["blind"] |= 1 << int(seat)
    parts = np.zeros((rules.teams, 3), np.int64)
    single.settle_in_parts(tables, rulebook(rules), parts)
    points = tables["points"][0, : rules.teams]
    columns = (points, tables["bags"][0, : rules.teams], *parts.T, points - parts.sum(axis=1))
    return HandScore(*(tuple(column.tolist()) for column in columns))
