"""A hash for each information state. Saved policies are indexed by it, so a change is a new `VERSION`."""

from spades_env.engine.bits import has
from spades_env.engine.jit import inner, kernel
from spades_env.engine.knowledge import drawer, offered_card, own_cards
from spades_env.engine.rng import derive
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables, seat_after

NAME = "information-state"
VERSION = 1


@inner
def state_key(table: Table, rules: Rulebook) -> int:
    """A 64-bit hash of all that the seat to act has seen and done in this hand, whoever dealt.

    It leaves out the score. Among ten million states, two share a key with a chance of 3 in a million.
    """
    me = table.turn
    hand, twins = own_cards(table, rules, me)
    key = derive(derive(derive(derive(0, hand), twins), offered_card(table, me)), table.draws)
    for turn in range(table.draws):
        if drawer(table, turn) == me:
            key = derive(derive(key, table.deck[2 * turn]), table.deck[2 * turn + 1])
            key = derive(key, has(table.discarded_top, turn))
    for place in range(rules.players):
        seat = seat_after(rules, table.dealer, place + 1)
        key = derive(derive(key, table.bids[seat]), 2 * has(table.blind, seat) + has(table.looked, seat))
        key = derive(key, table.passes[seat])
        for passed in range(table.passes[seat] if rules.team[seat] == rules.team[me] else 0):
            key = derive(key, table.passed[seat, passed])
    for play in range(table.plays):
        key = derive(key, table.play_cards[play])
    return key


@kernel
def state_keys(tables: Tables, rules: Rulebooks, rows: Ints, keys: Ints) -> None:
    """Write the `state_key` of each of `tables[rows]` to `keys`."""
    for index in range(len(rows)):
        keys[index] = state_key(tables[rows[index]], rules[0])
