"""Habits: departures from `heuristic`'s play, which the scripted partners are made of.

A set of habits is an integer with one bit for each. Results name the partners, so no habit may change.
"""

from spades_agents.scripted._play import duck, lead_low, lead_to_win, try_to_win
from spades_agents.scripted.bidding import (
    expected_tricks,
    fair_share,
    nil_chance,
    partner_is_nil,
    usual_spades,
)
from spades_agents.scripted.counting import Situation, Tuning, assess, ruffers
from spades_agents.scripted.greedy import high_card_tricks, nearest_bid
from spades_env.cards import NIL
from spades_env.deck import QUEEN, SPADES
from spades_env.engine.bits import bit, count, has, highest, lowest, without_lowest
from spades_env.engine.jit import inner
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import blind_action, legal_bids, legal_cards, random_action
from spades_env.engine.rng import derive, pick
from spades_env.engine.suits import above, beaters, rank_of, suit_cards, suit_of
from spades_env.engine.table import BID, BLIND, NO_BID, NOBODY, PLAY, Rulebook, Table, is_nil, partner_of

UNDERBIDS = 1 << 0
"""Bids only its surest tricks: two fewer than it counts."""
OVERBIDS = 1 << 1
"""Bids one trick more than it counts."""
COUNTS_HIGH_CARDS = 1 << 2
"""Counts its tricks as `greedy` does, whatever the score and the other bids."""
EAGER_NIL = 1 << 3
"""Bids nil on a slim chance."""
NEVER_NIL = 1 << 4
"""Bids no nil, blind or not, while there is another bid."""
BIDS_SPADE_LENGTH = 1 << 5
"""A convention: a team's first bid shows its number of spades, and the second corrects the total."""
ECHOES = 1 << 6
"""A convention: high then low in a side suit shows a doubleton and a trump, and asks for a ruff."""
STOPS_AT_OWN_BID = 1 << 7
"""Dodges bags as soon as it has its own tricks, though its partner may be short."""
IGNORES_BAGS = 1 << 8
"""Plays for every trick, even when the contract is made."""
CARELESS = 1 << 9
"""Plays one card in five at random."""
NEVER_COVERS = 1 << 10
"""Plays for its own contract when its partner is on nil."""

_SLIM_CHANCE = 0.04
_MOST_TRICKS_FOR_NIL = 3.0
_TRICKS_PER_SPADE = 0.6
_CARELESS_ONE_IN = 5


@inner
def apply_habits(habits: int, table: Table, rules: Rulebook, tuning: Tuning, usual: int) -> int:
    """The action of a player with these `habits`, where `heuristic` would take the `usual` one."""
    if table.phase == PLAY and without_lowest(legal_cards(table, rules)):
        return _card(habits, table, rules, tuning, usual)
    if table.phase == BID:
        return NIL + _bid(habits, table, rules, tuning, usual - NIL)
    if table.phase == BLIND and habits & NEVER_NIL:
        return blind_action(rules) + 1
    return usual


@inner
def _bid(habits: int, table: Table, rules: Rulebook, tuning: Tuning, usual: int) -> int:
    bids, tricks = legal_bids(table, rules), expected_tricks(table, rules, tuning)
    if rules.nil and has(bids, 0) and not partner_is_nil(table, rules) and not habits & NEVER_NIL:
        is_eager = habits & EAGER_NIL and tricks < _MOST_TRICKS_FOR_NIL
        if usual == 0 or (is_eager and nil_chance(table, rules, tuning) > _SLIM_CHANCE):
            return 0
    bid = usual if usual else int(tricks)
    if habits & COUNTS_HIGH_CARDS:
        bid = high_card_tricks(table, rules)
    if habits & BIDS_SPADE_LENGTH:
        shown = table.bids[partner_of(rules, table.turn)]
        if shown == NO_BID:
            bid = count(table.hand[table.turn] & rules.trumps)
        elif shown > 0:
            partner_tricks = fair_share(rules) + _TRICKS_PER_SPADE * (shown - usual_spades(rules))
            bid = int(tricks + partner_tricks - shown)
    return nearest_bid(rules, bids, bid + (habits & OVERBIDS != 0) - 2 * (habits & UNDERBIDS != 0))


@inner
def _card(habits: int, table: Table, rules: Rulebook, tuning: Tuning, usual: int) -> int:
    if habits & CARELESS:
        bits = agent_bits(table)
        if pick(derive(bits, 0), _CARELESS_ONE_IN) == 0:
            return random_action(table, rules, bits)
    situation, leading = assess(table, rules), table.trick_size == 0
    if habits & NEVER_COVERS and situation.nils & situation.partners and not has(situation.nils, table.turn):
        return _win_or_lose(table, rules, situation, tuning, situation.need > 0)
    for seat in range(rules.players):
        if is_nil(table, rules, seat):
            return usual  # a nil on the table comes before the other habits
    if habits & STOPS_AT_OWN_BID and table.tricks[table.turn] >= table.bids[table.turn]:
        return _win_or_lose(table, rules, situation, tuning, False)
    if habits & IGNORES_BAGS:
        return _win_or_lose(table, rules, situation, tuning, True)
    if habits & ECHOES:
        card = _answer_echo(table, rules, situation) if leading else _signal(table, rules, situation, usual)
        return usual if card == NOBODY else card
    return usual


@inner
def _win_or_lose(table: Table, rules: Rulebook, situation: Situation, tuning: Tuning, wins: bool) -> int:
    """The card with which `heuristic` would try to win this trick, or to lose it."""
    if table.trick_size:
        return try_to_win(table, rules, situation, tuning) if wins else duck(table, rules, situation)
    return lead_to_win(table, rules, situation, tuning) if wins else lead_low(table, rules, situation, 0)


@inner
def _signal(table: Table, rules: Rulebook, situation: Situation, usual: int) -> int:
    """A seat's first card in a side suit, when it follows without winning; NOBODY at other times.

    It is the lowest, except from two cards below the queen with a trump to ruff with.
    """
    suit = suit_cards(rules, table.led)
    cards = situation.legal & suit
    if table.led == SPADES or not cards or table.played[table.turn] & suit or has(situation.winners, usual):
        return NOBODY
    is_small_doubleton = count(cards) == 2 and rank_of(rules, highest(cards)) < QUEEN
    if is_small_doubleton and not situation.winners and situation.hand & rules.trumps:
        return highest(cards)
    return lowest(cards)


@inner
def _answer_echo(table: Table, rules: Rulebook, situation: Situation) -> int:
    """A lead that gives the partner the ruff it asked for, while tricks are needed; else NOBODY."""
    partner = partner_of(rules, table.turn)
    if not situation.need or has(table.voids[partner], SPADES):
        return NOBODY
    echoed = _echoed_suits(table, rules, partner)
    for suit in range(SPADES):
        cards = situation.legal & suit_cards(rules, suit)
        overruffed = ruffers(table, rules, situation.out, suit) & situation.opponents
        if has(echoed, suit) and cards and not overruffed:
            return lowest(cards)
    return NOBODY


@inner
def _echoed_suits(table: Table, rules: Rulebook, seat: int) -> int:
    """The set of suits in which a seat's first card followed without winning, and a later one was lower."""
    echoed = started = signals = led = winners = 0
    for play in range(table.plays):
        card = table.play_cards[play]
        suit = suit_of(rules, card)
        if play % rules.players == 0:
            led, winners = suit, bit(card)
        if table.play_seats[play] == seat:
            echoed |= (signals & above(rules, card) != 0) << suit
            if suit == led and not has(started, suit) and not has(winners, card):
                signals |= bit(card)
            started |= bit(suit)
        if has(winners, card):
            winners = beaters(rules, led, card)
    return echoed
