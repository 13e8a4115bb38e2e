"""A beginner: bids its high cards and takes every trick it can."""

from spades_agents.scripted.counting import ACES_AND_KINGS, by_rank
from spades_env.cards import NIL
from spades_env.engine.bits import bit, count, has, highest, lowest, span
from spades_env.engine.jit import inner
from spades_env.engine.legal import blind_action, keep_action, legal_bids, legal_cards
from spades_env.engine.suits import beaters
from spades_env.engine.table import BID, BLIND, DRAW, PASS, Rulebook, Table

_HIGH_TRUMPS = 3
_USUAL_SPADES = 3


@inner
def greedy_action(table: Table, rules: Rulebook) -> int:
    """The action of `greedy` for the seat to act, in any phase."""
    hand = table.hand[table.turn]
    if table.phase == DRAW:
        return keep_action(rules) + 1 - has(ACES_AND_KINGS | rules.trumps, table.deck[2 * table.draws])
    if table.phase == BLIND:
        return blind_action(rules) + 1
    if table.phase == BID:
        return NIL + nearest_bid(rules, legal_bids(table, rules), high_card_tricks(table, rules))
    if table.phase == PASS:
        return by_rank(rules, hand, table.bids[table.turn] == 0)
    legal = legal_cards(table, rules)
    if table.trick_size == 0:
        return by_rank(rules, legal, True)
    winners = legal & beaters(rules, table.led, table.best_card)
    return by_rank(rules, winners if winners else legal, False)


@inner
def high_card_tricks(table: Table, rules: Rulebook) -> int:
    """A trick for each side ace and king, each of the top three trumps, and each spade beyond the usual."""
    hand = table.hand[table.turn]
    tricks = count(hand & ACES_AND_KINGS & ~rules.trumps)
    for place in range(min(_HIGH_TRUMPS, rules.trump_count)):
        tricks += has(hand, rules.trump_order[place])
    tricks += max(0, count(hand & rules.trumps) - max(_USUAL_SPADES, round(rules.trump_count / 4)))
    return tricks // rules.decks


@inner
def nearest_bid(rules: Rulebook, bids: int, wanted: int) -> int:
    """The bid in a set that is nearest to `wanted`; nil only if there is no other."""
    numbers = bids & ~bit(0) if rules.nil else bids
    if not numbers:
        return 0
    at_most = numbers & span(0, max(wanted, 0))
    return highest(at_most) if at_most else lowest(numbers)
