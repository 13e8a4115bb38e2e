"""Carrying out one legal action."""

from spades_env.cards import CLUBS, HEARTS, NIL, SPADES, SUITS
from spades_env.engine.bits import bit, has, select
from spades_env.engine.deal import call_on_bidder
from spades_env.engine.jit import inline, inner
from spades_env.engine.legal import blind_action, is_club_trick, keep_action, opens_exchange
from spades_env.engine.score import settle
from spades_env.engine.suits import beaters, suit_of
from spades_env.engine.table import (
    BID,
    BLIND,
    BY_HEART_OR_QUEEN,
    DRAW,
    PASS,
    PLAY,
    Rulebook,
    Table,
    give,
    partner_of,
    seat_after,
    take,
)

SIDE_SUITS = (1 << SUITS) - 1 - (1 << SPADES)


@inline
def step(table: Table, rules: Rulebook, action: int) -> bool:
    """Take a legal action. True if it ended the hand, which is then scored: see `deal.next_hand`."""
    if table.phase != PLAY:
        _step_before_play(table, rules, action)
        return False
    _play(table, rules, action)
    if table.plays < rules.players * rules.hand_size:
        return False
    settle(table, rules)
    return True


@inline
def _play(table: Table, rules: Rulebook, card: int) -> None:
    seat, suit = table.turn, suit_of(rules, card)
    take(table, seat, card)
    table.played[seat] |= bit(card)
    table.gone_twice |= table.gone & bit(card)
    table.gone |= bit(card)
    table.play_cards[table.plays], table.play_seats[table.plays] = card, seat
    club_trick = is_club_trick(table, rules)
    table.plays += 1

    if club_trick and suit != CLUBS:
        table.voids[seat] |= SIDE_SUITS if suit == SPADES else bit(CLUBS)
    if table.trick_size == 0:
        if not table.broken and suit == SPADES:
            table.voids[seat] |= SIDE_SUITS
        table.led, table.best_card, table.best_seat = CLUBS if club_trick else suit, card, seat
    else:
        table.voids[seat] |= (suit != table.led) << table.led
        # Selections rather than a branch, which no processor could predict.
        wins = has(beaters(rules, table.led, table.best_card), card)
        table.best_card = select(wins, card, table.best_card)
        table.best_seat = select(wins, seat, table.best_seat)
    if rules.spades_broken_by == BY_HEART_OR_QUEEN:
        table.broken |= suit != table.led and (suit == HEARTS or has(rules.queen_of_spades, card) == 1)
    else:
        table.broken |= suit == SPADES

    table.trick_size += 1
    if table.trick_size == rules.players:
        table.tricks[table.best_seat] += 1
        table.turn, table.trick_size = table.best_seat, 0
    else:
        table.turn = seat_after(rules, seat, 1)


@inner
def _step_before_play(table: Table, rules: Rulebook, action: int) -> None:
    seat = table.turn
    if table.phase == BID:
        _bid(table, rules, action - NIL)
    elif table.phase == DRAW:
        _draw(table, rules, action != keep_action(rules))
    elif table.phase == BLIND and action == blind_action(rules):
        table.blind |= bit(seat)
        _bid(table, rules, 0)
    elif table.phase == BLIND:
        table.looked |= bit(seat)
        table.phase = BID
    else:
        take(table, seat, action)
        give(table, partner_of(rules, seat), action)
        table.passed[seat, table.passes[seat]] = action
        table.passes[seat] += 1
        _pass_or_play(table, rules)


@inner
def _draw(table: Table, rules: Rulebook, discards_top: bool) -> None:
    seat, top = table.turn, 2 * table.draws
    give(table, seat, table.deck[top + 1 if discards_top else top])
    table.discards[seat] |= bit(table.deck[top if discards_top else top + 1])
    table.discarded_top |= bit(table.draws) if discards_top else 0
    table.draws += 1
    table.turn = seat_after(rules, seat, 1)
    if table.draws == rules.players * rules.hand_size:
        table.phase = BID


@inner
def _bid(table: Table, rules: Rulebook, bid: int) -> None:
    table.bids[table.turn] = bid
    if table.turn == table.dealer:
        _pass_or_play(table, rules)
    else:
        call_on_bidder(table, rules, seat_after(rules, table.turn, 1))


@inner
def _pass_or_play(table: Table, rules: Rulebook) -> None:
    """After the bidding each nil that exchanges cards does so, in bidding order. Then play begins."""
    for place in range(rules.players if table.blind or rules.nil_pass else 0):
        seat = seat_after(rules, table.dealer, place + 1)
        if opens_exchange(table, rules, seat):
            cards = rules.blind_nil_pass if has(table.blind, seat) else rules.nil_pass
            passer = seat if table.passes[seat] < cards else partner_of(rules, seat)
            if table.passes[passer] < cards:
                table.phase, table.turn = PASS, passer
                return
    table.phase, table.turn = PLAY, seat_after(rules, table.dealer, 1)
