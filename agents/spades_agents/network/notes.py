"""What the seat to act can work out from its cards and from the plays so far."""

import numpy as np

from spades_env.cards import CLUBS, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, highest
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.knowledge import outstanding, own_cards
from spades_env.engine.suits import above, beaters, below, suit_cards, suit_of
from spades_env.engine.table import MAX_SEATS, Rulebook, Table

_LED, _OVERTOOK, _UNDER_PARTNER, _UNDER_OPPONENT, _DISCARDED = range(5)
NOT_PLAYED = -1

NOTES = np.dtype(
    [
        ("hand", "i8"),
        ("twins", "i8"),
        ("out", "i8"),
        ("place", "i8", SUITS),  # of each suit, in the canonical order
        ("last_play", "i1", (MAX_SEATS, SUITS)),  # a value of LAST_PLAY
        ("passed_up", "i8", MAX_SEATS),  # cards that would have won a trick that the seat let go
        ("declined_ruff", "i8"),  # a set of seats
        ("lower", "i8", MAX_SEATS),  # cards below one with which the seat lost a trick
        ("closer", "i8", MAX_SEATS),  # cards between one that it followed with and the card then winning
        ("led", "i8", MAX_SEATS),  # cards that it led
        ("shed", "i8", MAX_SEATS),  # cards that it discarded
    ]
)
"""What the position's description works out, and the actions' descriptions need again."""


@inner
def take_notes(table: Table, rules: Rulebook, notes: Table) -> None:
    notes.hand, notes.twins = own_cards(table, rules, table.turn)
    notes.out = outstanding(table, rules, table.turn)[0]
    _order_suits(table, rules, notes)
    _review_plays(table, rules, notes)


@inline
def _order_suits(table: Table, rules: Rulebook, notes: Table) -> None:
    keys = stack(SUITS, np.int64)
    for suit in range(SPADES):
        cards = notes.hand & suit_cards(rules, suit)
        led = (table.trick_size > 0) & (table.led == suit)
        strength = 15 - count(notes.out & suit_cards(rules, suit) & -bit(highest(cards) + 1))
        keys[suit] = (
            ((led * 16 + count(cards)) * 16 + strength) * 16 + count(notes.out & suit_cards(rules, suit))
        ) * 4
        keys[suit] += suit
    for suit in range(SPADES):
        notes.place[suit] = (keys[0] > keys[suit]) + (keys[1] > keys[suit]) + (keys[2] > keys[suit])
    notes.place[SPADES] = SPADES


@inline
def _review_plays(table: Table, rules: Rulebook, notes: Table) -> None:
    """Go over the hand's plays for what each says about the cards that its seat has left."""
    notes.declined_ruff = 0
    for seat in range(MAX_SEATS):
        notes.passed_up[seat] = notes.lower[seat] = notes.closer[seat] = notes.led[seat] = notes.shed[
            seat
        ] = 0
        for suit in range(SUITS):
            notes.last_play[seat, suit] = NOT_PLAYED
    for start in range(0, table.plays, rules.players):
        card, best_seat = table.play_cards[start], table.play_seats[start]
        is_forced = (rules.lowest_club != 0) & (start == 0)
        led = CLUBS if is_forced else suit_of(rules, card)
        winners, best = beaters(rules, led, card), card
        notes.led[best_seat] |= bit(card)
        notes.last_play[best_seat, suit_of(rules, card)] = 4 * _LED + min(
            count(notes.out & below(rules, card)), 3
        )
        for play in range(start + 1, min(start + rules.players, table.plays)):
            card, seat = table.play_cards[play], table.play_seats[play]
            wins, follows = has(winners, card), suit_of(rules, card) == led
            lets_go = (1 - wins) & (rules.team[seat] != rules.team[best_seat]) & (not is_forced)
            how = wins * _OVERTOOK + (1 - wins) * (_UNDER_PARTNER + lets_go if follows else _DISCARDED)
            notes.last_play[seat, suit_of(rules, card)] = 4 * how + min(
                count(notes.out & below(rules, card)), 3
            )
            notes.passed_up[seat] |= winners & suit_cards(rules, led) & -(lets_go & follows)
            notes.declined_ruff |= (lets_go & (not follows) & (led != SPADES)) << seat
            notes.lower[seat] |= below(rules, card) & wins - 1
            between = above(rules, card) & below(rules, best) | below(rules, card) & above(rules, best)
            notes.closer[seat] |= between
            notes.shed[seat] |= bit(card) & -(how == _DISCARDED)
            winners = beaters(rules, led, card) if wins else winners
            best_seat, best = (seat, card) if wins else (best_seat, best)
