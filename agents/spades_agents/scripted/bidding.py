"""The heuristic before the play: drawing, going blind, bidding and passing."""

import math

from spades_agents.scripted.counting import Tuning, bags_are_harmless, exposure
from spades_agents.scripted.greedy import nearest_bid
from spades_env.deck import QUEEN, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, lowest
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import outstanding
from spades_env.engine.legal import legal_bids, opens_exchange, team_bids
from spades_env.engine.score import TRICK_POINTS, contract_value, nil_score
from spades_env.engine.suits import above, rank_of, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import (
    NO_BID,
    NOBODY,
    SUICIDE,
    TABLE,
    WHIZ,
    Rulebook,
    Table,
    is_nil,
    partner_of,
    take,
)

_NEGLIGIBLE = 1e-3

# Fitted to self-play with four and six players. An unseen hand makes nil with a chance of exp(-risk).
_RISK_PER_TRICK = 0.46
"""For each trick of a seat's fair share."""
_RISK_LEFT_PER_PASS = 0.43
"""Each card passed multiplies the risk by this."""
_RISK_LEFT_PER_COVER = 0.76
"""So does each trick that the partner bid beyond its fair share."""
_LOST_PER_TRICK = 2.2
"""What a nil gives up, in tricks for each of its fair share: its own bid, sets, and a margin for error."""
_KEENNESS_PER_PASS = 0.17
"""A nil that passes cards also gets harmless ones back, and strengthens its partner."""


@inner
def keeps_offered_card(table: Table, rules: Rulebook) -> bool:
    """In the draw: spades, aces and kings, and a queen that has one of them above it."""
    card = table.deck[2 * table.draws]
    supported = table.hand[table.turn] & above(rules, card) != 0
    return suit_of(rules, card) == SPADES or rank_of(rules, card) + supported > QUEEN


@inner
def goes_blind(table: Table, rules: Rulebook, tuning: Tuning) -> bool:
    """Whether to bid blind nil: when passing cards makes it pay, or when the game is slipping away."""
    partner_bid = table.bids[partner_of(rules, table.turn)]
    if partner_bid == 0:
        return False
    if _blind_nil_gain(rules, partner_bid) > 0:
        return True
    leading = table.scores[_rival(table, rules)]
    deficit = leading - table.scores[rules.team[table.turn]]
    return deficit * (1 + max(partner_bid, 2) / 4) > tuning.blind_deficit * (rules.target - leading)


@inner
def _blind_nil_gain(rules: Rulebook, partner_bid: int) -> float:
    """The points that going blind can expect to gain over looking at the cards."""
    cover = 0.0 if partner_bid == NO_BID else partner_bid - fair_share(rules)
    risk = _RISK_PER_TRICK * fair_share(rules) * _RISK_LEFT_PER_COVER**cover
    blind = 2 * rules.nil_points * (2 * math.exp(-risk * _RISK_LEFT_PER_PASS**rules.blind_nil_pass) - 1)
    ordinary = rules.nil_points * (2 * math.exp(-risk * _RISK_LEFT_PER_PASS**rules.nil_pass) - 1)
    return blind - max(ordinary, 0.0) - TRICK_POINTS * _LOST_PER_TRICK * fair_share(rules)


@inner
def card_to_pass(table: Table, rules: Rulebook) -> int:
    """The nil gives up its most dangerous card, and its partner the most harmless."""
    cards, is_the_nil = table.hand[table.turn], opens_exchange(table, rules, table.turn)
    chosen, best = NOBODY, -1e9
    while cards:
        card = weakest(rules, cards)
        guards = (
            count(table.hand[table.turn] & suit_cards(rules, suit_of(rules, card)) & ~above(rules, card)) - 1
        )
        if suit_of(rules, card) == SPADES:
            danger = rank_of(rules, card) + 4.0 + guards
        else:
            danger = rank_of(rules, card) - (2.0 * guards if is_the_nil else 0.0)
        if (danger if is_the_nil else -danger) > best:
            chosen, best = card, danger if is_the_nil else -danger
        cards ^= bit(card)
    return chosen


@inner
def choose_bid(table: Table, rules: Rulebook, tuning: Tuning) -> int:
    """The bid of the seat to act, with 0 for nil."""
    bids, me = legal_bids(table, rules), table.turn
    if count(bids) == 1:
        return lowest(bids)
    tricks = expected_tricks(table, rules, tuning)
    bid = nearest_bid(rules, bids, int(tricks))
    contract, waiting = team_bids(table, rules, rules.team[me])
    keenness = 0.0  # added to the chance of making nil
    if waiting == 1:
        # The team's last bid: see what it would take to win the game, or to keep from losing it.
        theirs = _projected(table, rules, _rival(table, rules), 0)
        losing = theirs >= rules.target
        reach = tricks + (tuning.stretch_to_survive if losing else tuning.stretch_to_win)
        enough = _bid_to_reach(table, rules, bids, max(rules.target, theirs + 1))
        if enough != NO_BID and enough <= reach:
            return max(enough, nearest_bid(rules, bids, bid - 1))
        keenness = tuning.nil_when_desperate if losing else 0.0
    if not rules.nil or not has(bids, 0) or partner_is_nil(table, rules):
        return bid
    if waiting < rules.team_size:
        keenness += tuning.nil_per_partner_trick * (
            contract - fair_share(rules) * (rules.team_size - waiting)
        )
    if rules.bidding == WHIZ:
        keenness += 0.12 * max(0.0, bid - tricks)
    if rules.bidding == SUICIDE:
        # Someone has to bid nil: this seat does, unless its spades make it the worse choice of the two.
        spades = count(table.hand[me] & rules.trumps) + count(table.twins[me] & rules.trumps)
        keenness += 0.6 - 0.1 * (spades - usual_spades(rules))
        keenness -= 0.33 * has(table.hand[me], rules.trump_order[0])
    forgone = tuning.nil_per_trick * tricks * 100 / max(rules.nil_points, 1)
    if rules.nil_pass:
        chance = _nil_chance_after_passing(table, rules, tuning) + _KEENNESS_PER_PASS * rules.nil_pass
    else:
        chance = nil_chance(table, rules, tuning)
    return 0 if chance + keenness > tuning.nil_threshold + forgone else bid


@inner
def _nil_chance_after_passing(table: Table, rules: Rulebook, tuning: Tuning) -> float:
    after = stack(1, TABLE)
    after[0] = table
    after[0].bids[table.turn] = 0
    for _ in range(rules.nil_pass):
        take(after[0], table.turn, card_to_pass(after[0], rules))
    return nil_chance(after[0], rules, tuning)


@inner
def expected_tricks(table: Table, rules: Rulebook, tuning: Tuning) -> float:
    """The tricks that this hand should bid, before rounding down."""
    me = table.turn
    tricks = tuning.bid_scale * _count_tricks(table, rules, tuning) + tuning.bid_shift
    for seat in range(rules.players):
        friend = rules.team[seat] == rules.team[me]
        if is_nil(table, rules, seat):
            tricks += tuning.opposite_nil if friend else tuning.against_nil
        elif table.bids[seat] != NO_BID:
            heed = tuning.heed_partner if friend else tuning.heed_opponents
            tricks -= heed * (table.bids[seat] - fair_share(rules))
    if bags_are_harmless(rules):
        return tricks + tuning.without_bags
    return tricks + (tuning.near_bag_limit if table.bags[rules.team[me]] + 3 >= rules.bag_limit else 0.0)


@inner
def _count_tricks(table: Table, rules: Rulebook, tuning: Tuning) -> float:
    """The tricks to expect from high cards, long spades and ruffs, whatever the bids."""
    me = table.turn
    hand, twins = table.hand[me], table.twins[me]
    out, out_twice = outstanding(table, rules, me)
    # The chance that a given seat holds a given card. It stays under 1, as `_at_least` divides by the rest.
    share = min(rules.hand_size / (count(out) + count(out_twice)), 1 - _NEGLIGIBLE)
    spades = count(hand & rules.trumps) + count(twins & rules.trumps)
    tricks = honours = ruffs = 0.0
    for suit in range(SUITS):
        cards = hand & suit_cards(rules, suit)
        length = count(cards) + count(twins & cards)
        rivals = count(out & suit_cards(rules, suit)) + count(out_twice & suit_cards(rules, suit))
        for place in range(min(length, 4)):
            card = strongest(rules, cards)
            if not has(twins, card):
                cards ^= bit(card)
            twins &= ~bit(card)
            higher = count(out & above(rules, card)) + count(out_twice & above(rules, card)) + has(out, card)
            # With two decks the higher cards fall together more often.
            higher = (higher + (rules.decks - 1) * (place == 0)) // rules.decks
            guarded = place + higher < length
            if suit == SPADES and higher < 4:
                value = (1.0, tuning.spade_second, tuning.spade_third, tuning.spade_fourth)[higher]
                honours += value if guarded else value / 3
            elif suit != SPADES and higher < 3:
                value = (tuning.side_master, tuning.side_second, tuning.side_third)[higher]
                unruffed = _at_least(place + higher + 1, rivals, share) ** (rules.players - rules.team_size)
                tricks += unruffed * (value if guarded else value / 3)
        if suit != SPADES:
            for turn in range(length, 3):
                value = tuning.first_ruff if turn == length else tuning.later_ruff
                ruffs += value * _at_least(turn + 1, rivals, share) ** (1 + turn)
    usual = (count(out & rules.trumps) + count(out_twice & rules.trumps)) * share
    length_tricks = tuning.long_spade * max(0.0, spades - usual - 0.5)
    return tricks + min(
        honours + length_tricks + min(ruffs, 0.8 * max(0.0, spades - honours - length_tricks)), spades
    )


@inner
def _at_least(wanted: int, cards: int, share: float) -> float:
    """The chance that a seat holds at least `wanted` of some `cards`, each with chance `share`."""
    exactly, fewer = (1 - share) ** cards, 0.0
    for held in range(wanted):
        fewer += exactly
        exactly *= max(cards - held, 0) / (held + 1) * share / (1 - share)
    return max(0.0, 1 - fewer)


@inner
def nil_chance(table: Table, rules: Rulebook, tuning: Tuning) -> float:
    """Roughly, the chance that this hand takes no trick."""
    hand, out = table.hand[table.turn], outstanding(table, rules, table.turn)[0]
    relief = 1.0
    for suit in range(SPADES):
        relief *= 1 - tuning.void_relief * max(0, 2 - count(hand & suit_cards(rules, suit))) / 2
    chance = 1.0
    for suit in range(SUITS):
        cards, place = hand & suit_cards(rules, suit), 0
        while cards and chance > _NEGLIGIBLE:
            exposed = exposure(rules, out, weakest(rules, cards))
            if suit != SPADES:
                weight = (tuning.risk_first, tuning.risk_second, tuning.risk_later / max(1, place - 1))[
                    min(place, 2)
                ]
                risk = relief * weight * exposed**tuning.risk_power
            elif exposed == 1 and rules.decks == 1:
                risk = 1.0
            else:
                risk = tuning.spade_risk * exposed**tuning.spade_risk_power + tuning.long_spade_risk * (
                    place >= 3
                )
            chance *= max(0.0, 1 - risk)
            cards, place = cards ^ bit(weakest(rules, cards)), place + 1
    return chance


@inner
def fair_share(rules: Rulebook) -> float:
    """The tricks that a seat with an average hand bids."""
    return 0.9 * rules.hand_size / rules.players


@inner
def usual_spades(rules: Rulebook) -> float:
    """The mean number of trumps in a hand."""
    return rules.decks * rules.trump_count * rules.hand_size / rules.deck_size


@inner
def partner_is_nil(table: Table, rules: Rulebook) -> bool:
    """Whether the partner of the seat to act has bid 0."""
    return table.bids[partner_of(rules, table.turn)] == 0


@inner
def _rival(table: Table, rules: Rulebook) -> int:
    """The other team that would be furthest ahead after this hand."""
    rival = NOBODY
    for team in range(rules.teams):
        ahead = rival == NOBODY or _projected(table, rules, team, 0) > _projected(table, rules, rival, 0)
        if team != rules.team[table.turn] and ahead:
            rival = team
    return rival


@inner
def _projected(table: Table, rules: Rulebook, team: int, extra: int) -> int:
    """A team's score if it makes its bids and `extra` more. Other teams' later seats bid their share."""
    contract, waiting = team_bids(table, rules, team)
    if team != rules.team[table.turn]:
        contract += int(waiting * fair_share(rules))
    return table.scores[team] + contract_value(rules, contract + extra) + nil_score(table, rules, team)


@inner
def _bid_to_reach(table: Table, rules: Rulebook, bids: int, score: int) -> int:
    """The lowest of `bids` that would bring the team to `score`; NO_BID if none would."""
    for bid in range(1, rules.hand_size + 1):
        if has(bids, bid) and _projected(table, rules, rules.team[table.turn], bid) >= score:
            return bid
    return NO_BID
