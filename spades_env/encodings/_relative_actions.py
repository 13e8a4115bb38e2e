"""The `relative` encoding's numbering of suits and actions.

Suits go in `suit_order`. Each has a slot for each run of equivalent cards in the hand, highest first.
Bids and other actions follow the slots, in the game's order.
"""

from spades_env.cards import CARDS, RANKS, SPADES, SUITS
from spades_env.encodings.write import USUAL
from spades_env.engine.bits import bit, count, highest, nth, pack
from spades_env.engine.jit import inline, inner, kernel
from spades_env.engine.knowledge import lowest_of_runs, outstanding, own_cards, run_breakers
from spades_env.engine.legal import is_legal
from spades_env.engine.suits import above, suit_cards, suit_of, weakest
from spades_env.engine.table import MAX_SEATS, Ints, Rulebook, Rulebooks, Table, Tables

NO_ACTION = -1


@inner
def most_runs(rules: Rulebook) -> int:
    """The most runs that a hand can have in one suit. With one deck, an unseen card must separate any two."""
    return rules.longest_suit if rules.decks == 2 else (rules.longest_suit + 1) // 2


@inner
def has_usual_deck(rules: Rulebook) -> bool:
    """Whether `USUAL` can stand in for the rules in all that concerns seats and cards."""
    return rules.has_usual_shape != 0 and rules.high_trumps == 0


@inline
def live_ranks(rules: Rulebook, cards: int, live: int, suit: int) -> int:
    """A suit of `cards` as a set of ranks among the `live` cards, the highest in bit `longest_suit - 1`."""
    if not rules.high_trumps:
        among = live >> RANKS * suit & bit(RANKS) - 1
        return pack(cards >> RANKS * suit, among) << RANKS - count(among)
    ranks, cards = 0, cards & suit_cards(rules, suit)
    while cards:
        card = highest(cards)
        ranks |= bit(rules.longest_suit - 1 - count(live & above(rules, card)))
        cards ^= bit(card)
    return ranks


@inline
def _precedence(table: Table, rules: Rulebook, hand: int, twins: int, out: int, suit: int) -> int:
    """A key to sort side suits by: led, longer, stronger, less played. The suit itself is the remainder."""
    cards = suit_cards(rules, suit)
    key = (table.trick_size != 0) & (table.led == suit)
    key = key * 32 + count(hand & cards) + (count(twins & cards) if rules.decks == 2 else 0)
    key = key << rules.longest_suit | live_ranks(rules, hand, hand | out, suit)
    return (key * 16 + count(out & cards)) * SUITS + suit


@inline
def suit_order(table: Table, rules: Rulebook, seat: int) -> int:
    """The side suits by `_precedence`, and then spades, in two bits each: see `suit_at` and `position_of`."""
    hand, twins = own_cards(table, rules, seat)
    out = outstanding(table, rules, seat)[0]
    first, last, total = 0, 1 << 62, 0
    for suit in range(SPADES):
        key = _precedence(table, rules, hand, twins, out, suit)
        first, last, total = max(first, key), min(last, key), total + key
    first, second, last = first & 3, total - first - last & 3, last & 3
    positions = 1 << 2 * second | 2 << 2 * last | 3 << 2 * SPADES
    return first | second << 2 | last << 4 | SPADES << 6 | positions << 8


@inner
def suit_at(order: int, position: int) -> int:
    """The suit in a position, from 0 to 3, of a `suit_order`."""
    return order >> 2 * position & 3


@inner
def position_of(order: int, suit: int) -> int:
    """The position of a suit in a `suit_order`."""
    return order >> 8 + 2 * suit & 3


@inline
def runs_on_turn(table: Table, rules: Rulebook) -> int:
    """The lowest card of each run that the seat to act holds."""
    return lowest_of_runs(rules, own_cards(table, rules, table.turn)[0], run_breakers(table, rules))


@inline
def _order_on_turn(table: Table, rules: Rulebook) -> int:
    if has_usual_deck(rules):
        return suit_order(table, USUAL[0], table.turn & MAX_SEATS - 1)
    return suit_order(table, rules, table.turn)


@inline
def _game_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = most_runs(rules)
    if action >= SUITS * depth:
        return action - SUITS * depth + CARDS
    if action < 0:
        return NO_ACTION
    position = (action >= depth) + (action >= 2 * depth) + (action >= 3 * depth)  # faster than dividing
    runs = runs_on_turn(table, rules) & suit_cards(rules, suit_at(_order_on_turn(table, rules), position))
    lower = count(runs) - 1 - (action - depth * position)
    if lower < 0:
        return NO_ACTION
    if not runs & rules.high_trumps:
        return nth(runs, lower)
    for _ in range(lower):
        runs ^= bit(weakest(rules, runs))
    return weakest(rules, runs)


@inline
def _slot_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = most_runs(rules)
    if action >= CARDS:
        return action - CARDS + SUITS * depth
    position = position_of(_order_on_turn(table, rules), suit_of(rules, action))
    return depth * position + count(runs_on_turn(table, rules) & above(rules, action))


@kernel
def to_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write the game's numbers for (n,) `actions` at `tables[rows]` to `out`; NO_ACTION for an empty slot."""
    for index in range(len(rows)):
        out[index] = _game_action(tables[rows[index]], rules[0], actions[index])


@kernel
def from_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write this encoding's numbers for the game's (n,) `actions` to `out`; NO_ACTION for an illegal one."""
    for index in range(len(rows)):
        table, action = tables[rows[index]], actions[index]
        out[index] = _slot_action(table, rules[0], action) if is_legal(table, rules[0], action) else NO_ACTION
