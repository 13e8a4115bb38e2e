"""Counting cards: what the seat to act can work out from its own cards and the play so far."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from spades_env.deck import ACE, KING, RANKS, SPADES, SUITS
from spades_env.engine.bits import count, has, highest, lowest
from spades_env.engine.jit import inner
from spades_env.engine.knowledge import outstanding, tricks_left
from spades_env.engine.legal import legal_cards
from spades_env.engine.score import team_progress
from spades_env.engine.suits import above, beaters, below, rank_of, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import NOBODY, Rulebook, Table, is_nil, seat_after

ACES_AND_KINGS = sum((1 << ACE | 1 << KING) << RANKS * suit for suit in range(SUITS))

Tuning: TypeAlias = Any
"""One record of the heuristic's constants: see `tuning.py`."""
Tunings: TypeAlias = NDArray[Any]
"""(1,) such records, as Python passes them to kernels."""


class Situation(NamedTuple):
    """Sets of cards, sets of seats and counts, for one decision in the play."""

    hand: int
    legal: int  # the cards of the hand that may be played
    winners: int  # legal cards that would take the trick as it stands
    out: int  # cards that others may hold
    partners: int  # seats
    opponents: int  # seats
    behind: int  # seats yet to play to this trick
    nils: int  # seats with a nil that hasn't failed
    left: int  # tricks not yet won
    need: int  # tricks that the team still needs; 0 if its contract is made or lost
    spare: int  # tricks that no contract needs
    may_set: bool  # some other team's contract is still open


@inner
def assess(table: Table, rules: Rulebook) -> Situation:
    """The situation of the seat that has a card to play."""
    me, left = table.turn, tricks_left(table, rules)
    partners = opponents = behind = nils = 0
    for steps in range(rules.players):
        seat = seat_after(rules, me, steps)
        partners |= (steps > 0 and rules.team[seat] == rules.team[me]) << seat
        opponents |= (rules.team[seat] != rules.team[me]) << seat
        behind |= (0 < steps < rules.players - table.trick_size) << seat
        nils |= (is_nil(table, rules, seat) and table.tricks[seat] == 0) << seat
    need = others_need = 0
    for team in range(rules.teams):
        contract, counted, _ = team_progress(table, rules, team)
        short = contract - counted if 0 < contract - counted <= left else 0
        need += short if team == rules.team[me] else 0
        others_need += 0 if team == rules.team[me] else short
    legal = legal_cards(table, rules)
    winners = legal & beaters(rules, table.led, table.best_card) if table.trick_size else legal
    out = outstanding(table, rules, me)[0]
    spare = left - need - others_need
    return Situation(
        table.hand[me],
        legal,
        winners,
        out,
        partners,
        opponents,
        behind,
        nils,
        left,
        need,
        spare,
        others_need > 0,
    )


@inner
def bags_are_harmless(rules: Rulebook) -> bool:
    """Whether overtricks cost the team that takes them nothing."""
    return (not rules.bag_penalty or rules.opponents_pay_bags != 0) and rules.overtrick_points >= 0


@inner
def void_seats(table: Table, rules: Rulebook, suit: int) -> int:
    """The set of seats that have shown they lack a suit."""
    seats = 0
    for seat in range(rules.players):
        seats |= has(table.voids[seat], suit) << seat
    return seats


@inner
def ruffers(table: Table, rules: Rulebook, out: int, suit: int) -> int:
    """The seats that lack a side suit and may hold spades."""
    if suit == SPADES or not out & rules.trumps:
        return 0
    lacking = void_seats(table, rules, suit) if out & suit_cards(rules, suit) else -1
    return lacking & ~void_seats(table, rules, SPADES)


@inner
def masters(rules: Rulebook, cards: int, out: int, suit: int) -> int:
    """Those of `cards` in a suit that no card still out can top."""
    rivals = out & suit_cards(rules, suit)
    return cards & (above(rules, strongest(rules, rivals)) if rivals else suit_cards(rules, suit))


@inner
def holds(table: Table, rules: Rulebook, situation: Situation, card: int) -> bool:
    """Whether `card`, once it tops the trick, seems safe from the opponents still to play."""
    threats = situation.behind & situation.opponents
    ruffing = threats & ruffers(table, rules, situation.out, table.led)
    if suit_of(rules, card) == table.led:
        following = threats & ~void_seats(table, rules, table.led)
        return not ruffing and not (following and situation.out & above(rules, card))
    return not (ruffing and situation.out & above(rules, card))


@inner
def exposure(rules: Rulebook, out: int, card: int) -> float:
    """The share of the suit's outstanding cards that are lower: near 1, a card is hard to lose with."""
    rivals = count(out & suit_cards(rules, suit_of(rules, card)))
    return count(out & below(rules, card)) / rivals if rivals else 1.0


@inner
def by_rank(rules: Rulebook, cards: int, top: bool) -> int:
    """The highest or lowest card by rank, with spades above all others."""
    if cards & rules.trumps and (top or not cards & ~rules.trumps):
        return strongest(rules, cards) if top else weakest(rules, cards)
    chosen = NOBODY
    for suit in range(SPADES):
        own = cards & suit_cards(rules, suit)
        if own:
            card = highest(own) if top else lowest(own)
            if chosen == NOBODY or (rank_of(rules, card) > rank_of(rules, chosen)) == top:
                chosen = card
    return chosen
