"""Which card the solver tries first. A good guess saves time, and no guess changes an answer."""

from spades_env.engine.bits import count, has, lowest, without_lowest
from spades_env.engine.jit import inline
from spades_env.engine.suits import beaters, rank_of, suit_cards, suit_of
from spades_env.engine.table import Rulebook, Table, seat_after


@inline
def next_card(table: Table, rules: Rulebook, cards: int, wants_tricks: bool) -> int:
    best, best_merit = lowest(cards), -1000
    if not without_lowest(cards):
        return best
    while cards:
        card = lowest(cards)
        merit = _merit(table, rules, card, wants_tricks)
        if merit > best_merit:
            best, best_merit = card, merit
        cards = without_lowest(cards)
    return best


@inline
def _merit(table: Table, rules: Rulebook, card: int, wants_tricks: bool) -> int:
    """Whether the trick goes the way that the team wants, if each later seat takes it whenever it can."""
    seat, team = table.turn, rules.team[table.turn]
    led = table.led if table.trick_size else suit_of(rules, card)
    leads = table.trick_size == 0 or has(beaters(rules, led, table.best_card), card) == 1
    top, ours = (card, True) if leads else (table.best_card + 0, rules.team[table.best_seat] == team)
    replies = 0
    for steps in range(1, rules.players - table.trick_size):
        other = seat_after(rules, seat, steps)
        follows = table.hand[other] & suit_cards(rules, led)
        options = follows if follows else table.hand[other]
        winners = options & beaters(rules, led, top)
        is_partner = rules.team[other] == team
        replies += 0 if is_partner else count(options)
        if winners and is_partner != ours:
            top, ours = _best_of(rules, led, winners), is_partner
    cost = rank_of(rules, card) + 8 * has(rules.trumps, card) * (table.trick_size > 0)
    merit = 60 * ours - cost if wants_tricks else 60 * (not ours) + cost
    return merit - (6 * replies if table.trick_size == 0 else 0)


@inline
def _best_of(rules: Rulebook, led: int, cards: int) -> int:
    best = lowest(cards)
    while cards:
        best = lowest(cards)
        cards = without_lowest(cards) & beaters(rules, led, best)
    return best
