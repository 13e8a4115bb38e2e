"""What one seat knows. Encodings and agents read a table's private fields only through these functions.

A *run* is a set of cards of one suit in one hand that are equivalent, as no unseen card ranks between them.
"""

from spades_env.cards import RANKS, SUITS
from spades_env.engine.bits import bit, count, has
from spades_env.engine.jit import inline, inner
from spades_env.engine.legal import may_go_blind, opens_exchange
from spades_env.engine.rng import derive
from spades_env.engine.suits import above, below, strongest, weakest
from spades_env.engine.table import (
    BLIND,
    BY_HEART_OR_QUEEN,
    DRAW,
    MAX_CARDS,
    MAX_SEATS,
    PLAY,
    Rulebook,
    Table,
    partner_of,
)

_TWOS = sum(1 << RANKS * suit for suit in range(SUITS + 1))  # and a stop after the last ace
HIDDEN = 255
"""In place of a card that the seat hasn't seen."""


@inline
def own_cards(table: Table, rules: Rulebook, seat: int) -> tuple[int, int]:
    """The cards a seat can see that it holds, and those that it holds twice."""
    if rules.blind_nil and may_go_blind(table, rules, seat):
        return 0, 0
    return table.hand[seat], table.twins[seat]


@inner
def offered_card(table: Table, seat: int) -> int:
    """The top card of the stock, as a set; empty unless the seat is drawing."""
    return bit(table.deck[2 * table.draws]) if table.phase == DRAW and table.turn == seat else 0


@inner
def own_discards(table: Table, rules: Rulebook, seat: int) -> int:
    """The set of cards that a seat has discarded in the two-player draw."""
    return table.discards[seat] if rules.has_draw else 0


@inline
def outstanding(table: Table, rules: Rulebook, seat: int) -> tuple[int, int]:
    """The cards of which another seat may hold a copy, and those of which both copies are out."""
    hand, twins = own_cards(table, rules, seat)
    if rules.decks == 1:
        seen = hand | table.gone | own_discards(table, rules, seat) | offered_card(table, seat)
        return rules.cards & ~seen, 0
    both_seen = twins | table.gone_twice | hand & table.gone
    return rules.cards & ~both_seen, rules.cards & ~(hand | table.gone)


@inner
def passed_by(table: Table, seat: int) -> tuple[int, int]:
    """The cards a seat has passed, and those it passed twice. Known to that seat and its partner."""
    once = twice = 0
    for place in range(table.passes[seat]):
        twice |= once & bit(table.passed[seat, place])
        once |= bit(table.passed[seat, place])
    return once, twice


@inner
def known_with_partner(table: Table, rules: Rulebook, seat: int) -> tuple[int, int]:
    """The cards that a seat passed and that its partner must still hold: at least once, and twice."""
    if table.passes[seat] == 0:
        return 0, 0
    partner = partner_of(rules, seat)
    once, twice = passed_by(table, seat)
    returned = table.passes[partner] if opens_exchange(table, rules, seat) else 0
    for place in range(returned + table.plays):
        if place < returned:
            card = bit(table.passed[partner, place])
        elif table.play_seats[place - returned] == partner:
            card = bit(table.play_cards[place - returned])
        else:
            continue
        once &= ~card | twice
        twice &= ~card
    return once, twice


@inner
def cards_left(table: Table, rules: Rulebook, seat: int) -> int:
    """How many cards a seat holds, which everyone can see."""
    if table.phase == DRAW:
        return (table.draws + (seat != table.dealer)) // 2
    left = rules.hand_size - table.passes[seat] + table.passes[partner_of(rules, seat)]
    for place in range(table.plays):
        left -= table.play_seats[place] == seat
    return left


@inner
def tricks_left(table: Table, rules: Rulebook) -> int:
    """Tricks not yet won, the current one included."""
    return rules.hand_size - table.plays // rules.players


@inline
def run_breakers(table: Table, rules: Rulebook) -> int:
    """The cards that end a run of the seat to act: playing above or below one makes a difference."""
    breakers = outstanding(table, rules, table.turn)[0]
    if table.phase == PLAY and table.trick_size:
        breakers |= bit(table.best_card)
    if rules.spades_broken_by == BY_HEART_OR_QUEEN and not table.broken:
        breakers |= rules.queen_of_spades & table.hand[table.turn]
    return breakers


@inline
def lowest_of_runs(rules: Rulebook, cards: int, breakers: int) -> int:
    """The lowest card of each run of equivalent `cards`, given `run_breakers`."""
    if not rules.high_trumps:
        # Adding 1 just above a card carries through the gap beyond it, to the next card or breaker.
        plain, gaps = cards & ~breakers, ~(cards | breakers | _TWOS)
        return cards & ~(gaps + (plain << 1 & ~_TWOS) & plain & ~_TWOS)
    distinct, joined = 0, 0
    while cards:
        card = weakest(rules, cards)
        # `joined` is the last card and the higher ones of its suit.
        joins = has(joined, card) == 1 and breakers & joined & ~above(rules, card) == 0
        distinct |= 0 if joins else bit(card)
        joined, cards = above(rules, card) | bit(card), cards ^ bit(card)
    return distinct


@inner
def lowest_in_run(rules: Rulebook, distinct: int, card: int) -> int:
    """The lowest card of the run that holds `card`, given `lowest_of_runs`."""
    return strongest(rules, distinct & (below(rules, card) | bit(card)))


@inner
def run_of(rules: Rulebook, cards: int, distinct: int, card: int) -> int:
    """The run among `cards` that `card` is the lowest of, given `lowest_of_runs`."""
    run, later = cards & (above(rules, card) | bit(card)), distinct & above(rules, card)
    return run & below(rules, weakest(rules, later)) if later else run


@inner
def agent_bits(table: Table) -> int:
    """Random bits for the decision at hand. They depend on nothing that the seat to act can't see."""
    steps = table.draws + table.plays + count(table.looked)
    for seat in range(MAX_SEATS):
        steps += table.passes[seat] + (table.bids[seat] >= 0)
    moment = derive(table.agent_key, table.hands * 1024 + steps)
    return derive(moment, 0 if table.phase == BLIND else table.hand[table.turn])


@inner
def redact(table: Table, rules: Rulebook, seat: int) -> None:
    """Erase from a table everything that `seat` may not know."""
    hand, twins = own_cards(table, rules, seat)
    for other in range(MAX_SEATS):
        table.hand[other] = table.twins[other] = 0
        shown = table.passes[other] if other == seat or other == partner_of(rules, seat) else 0
        for place in range(shown, RANKS):
            table.passed[other, place] = HIDDEN
    table.hand[seat], table.twins[seat] = hand, twins
    table.deal_key = 0
    seen = 2 * table.draws + (offered_card(table, seat) != 0)
    for place in range(MAX_CARDS):
        turn = place // 2
        if place >= seen or drawer(table, turn) != seat:
            table.deck[place] = HIDDEN
            table.discarded_top &= ~bit(turn)
    if rules.has_draw:
        table.discards[1 - seat] = 0


@inner
def drawer(table: Table, turn: int) -> int:
    """Which of two players takes this turn of the draw."""
    return (table.dealer + 1 + turn) % 2
