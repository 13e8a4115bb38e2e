"""Scoring one hand from its bids and tricks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spades_env.engine import single
from spades_env.engine.table import new_tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.setup import numbers_for, starting_bags


@dataclass(frozen=True)
class HandScore:
    """What a hand scores, by team. `points` is the sum of the last four fields."""

    points: tuple[int, ...]
    bags: tuple[int, ...]
    """The bags carried on to the next hand."""
    contract_points: tuple[int, ...]
    overtricks: tuple[int, ...]
    """In points: `overtrick_points` for each."""
    nil_points: tuple[int, ...]
    bag_penalties: tuple[int, ...]
    """Zero or negative."""


def score_hand(
    rules: RulesLike,
    bids: Sequence[int],
    tricks: Sequence[int],
    bags: Sequence[int] | None = None,
    blind: Iterable[int] = (),
) -> HandScore:
    """Score `bids` (0 is nil) and `tricks` by seat, from `bags` by team. `blind` lists blind-nil seats."""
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
