"""What the seat to act may do. Masks, agents and error messages all come from here."""

from spades_env.cards import CLUBS, NIL
from spades_env.engine.bits import bit, count, has, nth, span
from spades_env.engine.jit import inline, inner
from spades_env.engine.rng import pick
from spades_env.engine.suits import suit_cards, weakest
from spades_env.engine.table import (
    BID,
    BLIND,
    DRAW,
    MIRRORS,
    NO_BID,
    PASS,
    PLAY,
    SUICIDE,
    WHIZ,
    Rulebook,
    Table,
    partner_of,
)
from spades_env.rules import SUICIDE_BID


@inner
def keep_action(rules: Rulebook) -> int:
    """Keep the top card of the stock. The next action discards it."""
    return NIL + rules.hand_size + 1


@inner
def blind_action(rules: Rulebook) -> int:
    """Bid blind nil. The next action looks at the cards. No rules have both this and the draw."""
    return NIL + rules.hand_size + 1


@inline
def legal(table: Table, rules: Rulebook) -> tuple[int, int]:
    """`(first, choices)`: action `first + n` is legal for each `n` in the set `choices`."""
    if table.phase == PLAY:
        return 0, legal_cards(table, rules)
    if table.phase == BID:
        return NIL, legal_bids(table, rules)
    if table.phase == PASS:
        return 0, table.hand[table.turn]
    if table.phase == DRAW:
        return keep_action(rules), span(0, 1)
    if table.phase == BLIND:
        return blind_action(rules), span(0, 1)
    return 0, 0


@inline
def legal_cards(table: Table, rules: Rulebook) -> int:
    """The set of cards that the seat to act may play."""
    hand = table.hand[table.turn]
    if is_club_trick(table, rules):
        clubs, side_suits = hand & suit_cards(rules, CLUBS), hand & ~rules.trumps
        return bit(weakest(rules, clubs)) if clubs else side_suits if side_suits else hand
    may_lead = -1 if table.broken else ~rules.trumps
    allowed = hand & (suit_cards(rules, table.led) if table.trick_size else may_lead)
    return allowed if allowed else hand


@inline
def is_club_trick(table: Table, rules: Rulebook) -> bool:
    """Whether this is a first trick to which everyone has to play their lowest club."""
    return rules.lowest_club != 0 and table.plays < rules.players


@inner
def bids_count_spades(rules: Rulebook) -> bool:
    """Whether a bid is the seat's number of spades, as in Whiz and Mirrors."""
    return rules.bidding == WHIZ or rules.bidding == MIRRORS


@inner
def legal_bids(table: Table, rules: Rulebook) -> int:
    """The set of bids that the seat to act may make, in which 0 is nil if the rules have it."""
    seat = table.turn
    if bids_count_spades(rules):
        spades = count(table.hand[seat] & rules.trumps) + count(table.twins[seat] & rules.trumps)
        return bit(spades) | (bit(0) if rules.bidding == WHIZ else 0)
    so_far, still_to_bid = team_bids(table, rules, rules.team[seat])
    last_of_team = still_to_bid == 1
    if rules.bidding == SUICIDE:
        if last_of_team and so_far > 0:
            return bit(0)
        return span(SUICIDE_BID, rules.hand_size) | (0 if last_of_team else bit(0))
    low = max(0, rules.min_team_bid - so_far) if last_of_team else 0
    return span(low, rules.hand_size - so_far if rules.cap_team_bid else rules.hand_size)


@inner
def team_bids(table: Table, rules: Rulebook, team: int) -> tuple[int, int]:
    """The sum of a team's bids so far, and how many of its seats have yet to bid."""
    total = waiting = 0
    for member in range(rules.team_size):
        bid = table.bids[team + member * rules.teams]
        total += max(bid, 0)
        waiting += bid == NO_BID
    return total, waiting


@inner
def may_go_blind(table: Table, rules: Rulebook, seat: int) -> bool:
    """Whether blind nil is still open to a seat, which until then can't see its cards."""
    if not rules.blind_nil or table.bids[seat] != NO_BID or has(table.looked, seat):
        return False
    partner = partner_of(rules, seat)
    if has(table.blind, partner) or NO_BID < table.bids[partner] < rules.min_team_bid:
        return False
    leading = table.scores[0]
    for team in range(1, rules.teams):
        leading = max(leading, table.scores[team])
    return leading - table.scores[rules.team[seat]] >= rules.blind_nil_behind


@inner
def opens_exchange(table: Table, rules: Rulebook, seat: int) -> bool:
    """Once all have bid: whether a seat's nil makes it the first of its team to pass, if anyone does."""
    return has(table.blind, seat) == 1 or (table.bids[seat] == 0 and table.bids[partner_of(rules, seat)] != 0)


@inline
def is_legal(table: Table, rules: Rulebook, action: int) -> bool:
    """Whether the seat to act may take `action`, which can be any integer."""
    first, choices = legal(table, rules)
    return first <= action < first + 63 and has(choices, action - first) == 1


@inline
def random_action(table: Table, rules: Rulebook, bits: int) -> int:
    """A legal action, uniformly, chosen by random `bits`."""
    first, choices = legal(table, rules)
    return first + nth(choices, pick(bits, count(choices)))
