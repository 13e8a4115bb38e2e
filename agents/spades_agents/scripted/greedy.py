"""A beginner: bids its high cards and takes every trick it can."""

from spades_agents.scripted.counting import by_rank
from spades_env.cards import KING, NIL, QUEEN, RANKS, SPADES
from spades_env.engine.bits import ALL_SPADES, bit, count, has, highest, lowest, span
from spades_env.engine.jit import inner
from spades_env.engine.legal import blind_action, keep_action, legal_bids, legal_cards
from spades_env.engine.step import beaters
from spades_env.engine.table import BID, BLIND, DRAW, PASS, Rulebook, Table

_HIGH_CARDS = sum(3 << RANKS * suit + KING for suit in range(SPADES)) | 7 << RANKS * SPADES + QUEEN
_USUAL_SPADES = 3


@inner
def greedy_action(table: Table, rules: Rulebook) -> int:
    hand = table.hand[table.turn]
    if table.phase == DRAW:
        return keep_action(rules) + 1 - has(_HIGH_CARDS | ALL_SPADES, table.deck[2 * table.draws])
    if table.phase == BLIND:
        return blind_action(rules) + 1
    if table.phase == BID:
        tricks = count(hand & _HIGH_CARDS) + max(0, count(hand & ALL_SPADES) - _USUAL_SPADES)
        return NIL + nearest_bid(legal_bids(table, rules), tricks // rules.decks)
    if table.phase == PASS:
        return by_rank(hand, table.bids[table.turn] == 0)
    legal = legal_cards(table)
    if table.trick_size == 0:
        return by_rank(legal, True)
    winners = legal & beaters(rules, table.best_card)
    return by_rank(winners if winners else legal, False)


@inner
def nearest_bid(bids: int, wanted: int) -> int:
    """The bid in a set that is nearest to `wanted`; nil only if there is no other."""
    numbers = bids & ~bit(0)
    if not numbers:
        return 0
    at_most = numbers & span(0, max(wanted, 0))
    return highest(at_most) if at_most else lowest(numbers)
