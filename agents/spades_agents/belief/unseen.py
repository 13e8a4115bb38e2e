"""Where each unseen card can be, and probabilities that agree with the sizes of the hands."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS
from spades_env.engine.bits import bit, has
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import redact
from spades_env.engine.rng import derive
from spades_env.engine.sample import PLACE, STOCK, deal_unseen
from spades_env.engine.table import (
    MAX_CARDS,
    MAX_SEATS,
    TABLE,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    copies_held,
    join_tables,
    rulebook,
    take,
)
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules

MAX_GROUPS = 3 * MAX_SEATS + 1
LAYOUT = np.dtype(
    [
        ("known", TABLE),  # its hands have the cards that the seat has seen there, and no others
        ("unseen", "i8"),
        ("cards", "i8", MAX_CARDS),  # with two decks, each unseen copy
        ("groups", "i8"),
        ("holder", "i8", MAX_GROUPS),  # a seat, or STOCK
        ("size", "i8", MAX_GROUPS),
        ("allowed", "i8", MAX_GROUPS),  # the cards that no play or bid rules out
        ("possible", "i8", MAX_GROUPS),  # those of them that leave the other groups enough cards
        ("share", "f8", (MAX_GROUPS, MAX_CARDS)),  # the probability that a group has an unseen card
    ],
    align=True,
)
"""The unseen cards, and the groups of places that they fill.

A group is one hand, the stock, or the part of a hand that a Whiz or Mirrors bid shows to be spades or not.
"""
Layout: TypeAlias = Any
Layouts: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[np.float64]

_GUESSES = 48
_MOST_ROUNDS = 20_000
_TOLERANCE = 1e-9
_SOLVABLE = 0.25
"""In cards. If no deal has a positive weight, the hands' sizes are missed by 2 or more in all."""


class Unseen:
    """The cards that one seat hasn't seen, and who may hold them."""

    def __init__(self, view: View) -> None:
        rules = view.rules
        # Bids that count spades no longer tell their number after a hidden exchange, so it is guessed.
        is_guessed = rules.bidding in ("whiz", "mirrors") and view.tables["passes"].any()
        self.layouts = np.empty(_GUESSES if is_guessed else 1, LAYOUT)
        self.known = np.zeros((rules.players, CARDS))
        """(seats, 52): the copies that the seat has seen in each hand."""
        self.allowed = np.zeros((rules.players, CARDS), bool)
        """(seats, 52): whether a hand may have an unseen copy."""
        self.copies = np.zeros(CARDS)
        """(52,): how many copies are unseen."""
        tables, book = view.tables, rulebook(rules)
        _lay_out_all(tables, book, view.seat, self.layouts, self.known, self.allowed, self.copies)

    @property
    def has_stock(self) -> bool:
        """Whether some unseen cards are in no hand."""
        return STOCK in self.layouts["holder"][0, : self.layouts["groups"][0]]

    def fit(self, weights: Matrix) -> bool:
        """Scale (seats + 1, 52) weights to probabilities, the last row being the stock's.

        False if every deal that agrees with the view has a card of weight 0.
        """
        fitted = [_fit(self.layouts[n : n + 1], weights) < _SOLVABLE for n in range(len(self.layouts))]
        self.layouts = self.layouts if all(fitted) else self.layouts[fitted]
        return any(fitted)

    def probabilities(self) -> Matrix:
        """(seats, 52), after `fit`: the copies of each card that each seat is expected to hold."""
        total = np.zeros_like(self.known)
        _add_shares(self.layouts, total)
        return self.known + (total / len(self.layouts)).round(14)


class BatchedBeliefs:
    """The base of the built-in belief models, which judge many positions in one call of `weights`."""

    def weights(self, rules: Rules, tables: Tables, rows: Ints, seats: Ints) -> Matrix:
        """Return (n, seats, 52) odds that each seat holds each card, as `seats` at `tables[rows]` judge."""
        raise NotImplementedError

    def __call__(self, view: View) -> Matrix:
        """(seats, 52): the probability that each seat holds each card."""
        return self.fitted([view])[0].probabilities()

    def fitted(self, views: Sequence[View]) -> list[Unseen]:
        """Return each view's unseen cards with this model's probabilities, ready to be dealt."""
        rules, seats = views[0].rules, np.array([view.seat for view in views])
        odds = np.zeros((len(views), rules.players + 1, CARDS))
        tables = join_tables(view.tables for view in views)
        odds[:, :-1] = self.weights(rules, tables, np.arange(len(views)), seats)
        found = [Unseen(view) for view in views]
        if not (np.isfinite(odds).all() and all(map(Unseen.fit, found, odds))):
            raise InputError(
                "The belief network gives no usable probabilities here: its weights are too large."
            )
        return found


@kernel
def _lay_out_all(
    tables: Tables,
    books: Rulebooks,
    seat: int,
    layouts: Layouts,
    known: Matrix,
    allowed: NDArray[np.bool_],
    copies: Matrix,
) -> None:
    rules, first = books[0], layouts[0]
    for number in range(len(layouts)):
        layout = layouts[number]
        lay_out(tables[0], rules, seat, derive(number, 0), layout)
        for group in range(layout.groups):
            for index in range(layout.unseen if layout.holder[group] != STOCK else 0):
                card = layout.cards[index]
                allowed[layout.holder[group], card] |= has(layout.allowed[group], card) == 1
    for index in range(first.unseen):
        copies[first.cards[index]] += 1
    for holder in range(rules.players):
        for card in range(CARDS):
            known[holder, card] = copies_held(first.known, holder, card)


@inner
def lay_out(table: Table, rules: Rulebook, seat: int, key: int, layout: Layout) -> None:
    """Fill in all of `layout` but its shares, from what `seat` knows. `key` decides any guess."""
    places, stream, dealt = stack(MAX_CARDS, PLACE), stack(1, np.int64), stack(1, TABLE)
    held = stack(MAX_GROUPS, np.int64)
    dealt[0], stream[0] = table, key
    redact(dealt[0], rules, seat)
    layout.unseen, group = deal_unseen(dealt[0], rules, seat, stream, places), -1
    for index in range(layout.unseen):
        place = places[index]
        if group < 0 or place.holder != layout.holder[group] or place.allowed != layout.allowed[group]:
            group += 1
            layout.holder[group], layout.allowed[group] = place.holder, place.allowed
            layout.size[group] = held[group] = 0
        layout.cards[index] = place.card
        layout.size[group] += 1
        held[group] |= bit(place.card)
        if place.holder != STOCK:
            take(dealt[0], place.holder, place.card)
    layout.groups, layout.known = group + 1, dealt[0]
    _find_possible(layout, held)


@inner
def _find_possible(layout: Layout, held: NDArray[np.int64]) -> None:
    """Given one deal, a group can take another's card only if a chain of such takings closes the circle."""
    groups, reaches = layout.groups, stack(MAX_GROUPS, np.int64)
    for group in range(groups):
        reaches[group] = 0
        for other in range(groups):
            reaches[group] |= (layout.allowed[group] & held[other] != 0) << other
    for between in range(groups):
        for group in range(groups):
            reaches[group] |= reaches[between] & -has(reaches[group], between)
    for group in range(groups):
        layout.possible[group] = 0
        for other in range(groups):
            layout.possible[group] |= layout.allowed[group] & held[other] & -has(reaches[other], group)


@kernel
def _fit(layouts: Layouts, weights: Matrix) -> float:
    layout = layouts[0]
    for group in range(layout.groups):
        row = min(layout.holder[group], len(weights) - 1)
        for index in range(layout.unseen):
            card = layout.cards[index]
            layout.share[group, index] = weights[row, card] * has(layout.possible[group], card)
    return balance(layout.share, layout.size, layout.groups, layout.unseen, _TOLERANCE)


@inner
def balance(share: Matrix, sizes: NDArray[np.int64], rows: int, columns: int, tolerance: float) -> float:
    """Scale the rows to their sizes and the columns to 1, by turns (Sinkhorn). Returns the rows' error."""
    totals, error = stack(MAX_CARDS, np.float64), 0.0
    for _ in range(_MOST_ROUNDS):
        for column in range(columns):
            totals[column] = 1e-300
        for row in range(rows):
            for column in range(columns):
                totals[column] += share[row, column]
        error, scales = 0.0, stack(MAX_GROUPS, np.float64)
        for row in range(rows):
            total = 1e-300
            for column in range(columns):
                share[row, column] /= totals[column]
            for column in range(columns):
                total += share[row, column]
            error, scales[row] = error + abs(total - sizes[row]), sizes[row] / total
        if error < tolerance:
            break
        for row in range(rows):
            for column in range(columns):
                share[row, column] *= scales[row]
    return error


@kernel
def _add_shares(layouts: Layouts, total: Matrix) -> None:
    for layout in layouts:
        for group in range(layout.groups):
            for index in range(layout.unseen if layout.holder[group] != STOCK else 0):
                total[layout.holder[group], layout.cards[index]] += layout.share[group, index]
