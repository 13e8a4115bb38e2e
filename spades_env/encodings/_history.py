"""The `history` encoding: the hand's actions in order, as tokens for an embedding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, NIL
from spades_env.encodings._layout import Field, Starts
from spades_env.encodings.write import (
    MAX_SIZE,
    Bytes,
    Floats,
    clear,
    common_fields,
    emit,
    place_of,
    put_cards,
    put_mask,
    write_common,
)
from spades_env.engine.bits import has
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import drawer, offered_card, own_cards
from spades_env.engine.legal import blind_action, keep_action, opens_exchange
from spades_env.engine.memory import canvas, fetch_ahead
from spades_env.engine.table import NO_BID, Ints, Rulebook, Rulebooks, Table, Tables, partner_of, seat_after
from spades_env.rules import Rules


def fields(rules: Rules) -> list[Field]:
    """Return the fields under these rules."""
    seats, unseen = rules.players, rules.num_actions + 1
    draws = rules.hand_size * rules.has_draw
    looks_and_passes = seats * (rules.blind_nil + rules.most_passed)
    events = (seats * (draws + 1 + rules.hand_size) + looks_and_passes,)
    return [
        *common_fields(rules),
        Field("hand", (CARDS,), "The observer's cards now.", rules.decks),
        Field("dealer", (seats,), "The dealer."),
        Field("seats", events, "1 + the seat that took each action of the hand; then 0.", seats),
        Field("actions", events, "1 + each action; the highest value for one not seen; then 0.", unseen),
        Field("drawn", (draws, 2), "1 + the top card and the next, in each of the observer's draws.", CARDS),
    ]


@kernel
def observe(
    tables: Tables,
    rules: Rulebooks,
    starts: NDArray[Any],
    scale: Floats,
    rows: Ints,
    seats: Ints,
    observations: NDArray[Any],
    masks: Bytes,
) -> None:
    """Write (n, D) `observations` and (n, A) `masks` for `seats` at `tables[rows]`."""
    spare = stack(MAX_SIZE, np.int8)
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table = tables[rows[index]]
        row = canvas(observations[index], spare)
        clear(row, len(scale))
        _write(row, starts[0], table, rules[0], seats[index])
        put_mask(masks[index], table, rules[0], seats[index])
        emit(row, scale, observations[index])


@inner
def _write(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    write_common(row, at, table, rules, rules, seat)
    hand, twins = own_cards(table, rules, seat)
    put_cards(row, at.hand, hand, twins)
    row[at.dealer + place_of(rules, seat, table.dealer)] = 1
    event = _write_draws(row, at, table, rules, seat)
    for steps in range(1, rules.players + 1):
        bidder = seat_after(rules, table.dealer, steps)
        if has(table.looked, bidder):
            event = _record(row, at, event, place_of(rules, seat, bidder), blind_action(rules) + 1)
        if table.bids[bidder] != NO_BID:
            bid = blind_action(rules) if has(table.blind, bidder) else NIL + table.bids[bidder]
            event = _record(row, at, event, place_of(rules, seat, bidder), bid)
    for steps in range(1, rules.players + 1 if table.blind or rules.nil_pass else 0):
        bidder = seat_after(rules, table.dealer, steps)
        if table.passes[bidder] and opens_exchange(table, rules, bidder):
            event = _write_passes(row, at, event, table, rules, seat, bidder)
            event = _write_passes(row, at, event, table, rules, seat, partner_of(rules, bidder))
    for play in range(table.plays):
        event = _record(row, at, event, place_of(rules, seat, table.play_seats[play]), table.play_cards[play])


@inner
def _record(row: Bytes, at: Starts, event: int, place: int, action: int) -> int:
    row[at.seats + event], row[at.actions + event] = 1 + place, 1 + action
    return event + 1


@inner
def _write_draws(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> int:
    for turn in range(table.draws):
        if drawer(table, turn) == seat:
            _record(row, at, turn, 0, keep_action(rules) + has(table.discarded_top, turn))
            for card in range(2):
                row[at.drawn + turn // 2 * 2 + card] = 1 + table.deck[2 * turn + card]
        else:
            _record(row, at, turn, 1, rules.num_actions)
    if offered_card(table, seat):
        row[at.drawn + table.draws // 2 * 2] = 1 + table.deck[2 * table.draws]
    return np.int64(table.draws)  # type: ignore[return-value]


@inner
def _write_passes(
    row: Bytes, at: Starts, event: int, table: Table, rules: Rulebook, seat: int, passer: int
) -> int:
    seen = rules.team[passer] == rules.team[seat]
    for place in range(table.passes[passer]):
        card = table.passed[passer, place] if seen else rules.num_actions
        event = _record(row, at, event, place_of(rules, seat, passer), card)
    return event
