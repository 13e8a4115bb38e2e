"""The scripted players as kernels, for batches and for playouts."""

from spades_agents.scripted._play import choose_card
from spades_agents.scripted.bidding import card_to_pass, choose_bid, goes_blind, keeps_offered_card
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.greedy import greedy_action
from spades_env.cards import NIL
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import inner, kernel
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import blind_action, keep_action, legal_cards, random_action
from spades_env.engine.table import BID, BLIND, DRAW, PLAY, Ints, Rulebook, Rulebooks, Table, Tables


@inner
def heuristic_action(table: Table, rules: Rulebook, tuning: Tuning) -> int:
    """The action of `heuristic` for the seat to act, in any phase."""
    if table.phase == PLAY:
        legal = legal_cards(table, rules)
        return choose_card(table, rules, tuning) if without_lowest(legal) else lowest(legal)
    if table.phase == BID:
        return NIL + choose_bid(table, rules, tuning)
    if table.phase == DRAW:
        return keep_action(rules) + (not keeps_offered_card(table, rules))
    if table.phase == BLIND:
        return blind_action(rules) + (not goes_blind(table, rules, tuning))
    return card_to_pass(table, rules)


@kernel
def act_randomly(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints) -> None:
    """Fill `actions` with those of `random` at `tables[rows]`."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        actions[index] = random_action(table, rules[0], agent_bits(table))


@kernel
def act_greedily(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints) -> None:
    """Fill `actions` with those of `greedy` at `tables[rows]`."""
    for index in range(len(rows)):
        actions[index] = greedy_action(tables[rows[index]], rules[0])


@kernel
def act_by_heuristic(tables: Tables, rules: Rulebooks, tunings: Tunings, rows: Ints, actions: Ints) -> None:
    """Fill `actions` with those of `heuristic` at `tables[rows]`."""
    for index in range(len(rows)):
        actions[index] = heuristic_action(tables[rows[index]], rules[0], tunings[0])
