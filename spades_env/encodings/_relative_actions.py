"""The `relative` encoding's numbering of suits and actions.

Suits go in `suit_order`. Each has a slot for each run of equivalent cards in the hand, highest first.
Bids and other actions follow the slots, in the game's order.
"""

from spades_env.cards import CARDS, SPADES, SUITS
from spades_env.engine.bits import bit, count, highest, nth
from spades_env.engine.jit import inner, kernel
from spades_env.engine.knowledge import lowest_of_runs, outstanding, own_cards, run_breakers
from spades_env.engine.legal import is_legal
from spades_env.engine.suits import above, suit_cards, suit_of, weakest
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables

NO_ACTION = -1


@inner
def most_runs(rules: Rulebook) -> int:
    """In one suit. With one deck, it takes another seat's card to part two runs."""
    return rules.longest_suit if rules.decks == 2 else (rules.longest_suit + 1) // 2


@inner
def live_ranks(rules: Rulebook, cards: int, live: int, suit: int) -> int:
    """A suit of `cards` as a set of ranks among the `live` cards, the highest in bit `longest_suit - 1`."""
    ranks, cards = 0, cards & suit_cards(rules, suit)
    while cards:
        card = highest(cards)
        ranks |= bit(rules.longest_suit - 1 - count(live & above(rules, card)))
        cards ^= bit(card)
    return ranks


@inner
def _precedence(table: Table, rules: Rulebook, hand: int, twins: int, out: int, suit: int) -> int:
    """A key to sort side suits by: led, longer, stronger, less played. The suit itself is the remainder."""
    cards = suit_cards(rules, suit)
    key = 1 if table.trick_size and table.led == suit else 0
    key = key * 32 + count(hand & cards) + count(twins & cards)
    key = key << rules.longest_suit | live_ranks(rules, hand, hand | out, suit)
    return (key * 16 + count(out & cards)) * SUITS + suit


@inner
def suit_order(table: Table, rules: Rulebook, seat: int) -> tuple[int, int, int, int]:
    """The side suits by `_precedence`, and then spades."""
    hand, twins = own_cards(table, rules, seat)
    out = outstanding(table, rules, seat)[0]
    first, last, total = 0, 1 << 62, 0
    for suit in range(SPADES):
        key = _precedence(table, rules, hand, twins, out, suit)
        first, last, total = max(first, key), min(last, key), total + key
    return first % SUITS, (total - first - last) % SUITS, last % SUITS, SPADES


@inner
def runs_on_turn(table: Table, rules: Rulebook) -> int:
    """The lowest card of each run that the seat to act holds."""
    return lowest_of_runs(rules, own_cards(table, rules, table.turn)[0], run_breakers(table, rules))


@inner
def _game_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = most_runs(rules)
    if action >= SUITS * depth:
        return action - SUITS * depth + CARDS
    if action < 0:
        return NO_ACTION
    runs = runs_on_turn(table, rules) & suit_cards(
        rules, suit_order(table, rules, table.turn)[action // depth]
    )
    lower = count(runs) - 1 - action % depth
    if lower < 0:
        return NO_ACTION
    if not runs & rules.high_trumps:
        return nth(runs, lower)
    for _ in range(lower):
        runs ^= bit(weakest(rules, runs))
    return weakest(rules, runs)


@inner
def _slot_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = most_runs(rules)
    if action >= CARDS:
        return action - CARDS + SUITS * depth
    order, position = suit_order(table, rules, table.turn), 0
    while order[position] != suit_of(rules, action):
        position += 1
    return depth * position + count(runs_on_turn(table, rules) & above(rules, action))


@kernel
def to_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """NO_ACTION for an empty slot."""
    for index in range(len(rows)):
        out[index] = _game_action(tables[rows[index]], rules[0], actions[index])


@kernel
def from_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """NO_ACTION for an illegal action."""
    for index in range(len(rows)):
        table, action = tables[rows[index]], actions[index]
        out[index] = _slot_action(table, rules[0], action) if is_legal(table, rules[0], action) else NO_ACTION
