"""Starting games and dealing hands. A deal depends on (seed, table, episode, hand) and nothing else."""

from spades_env.engine.bits import bit
from spades_env.engine.jit import inner
from spades_env.engine.legal import may_go_blind
from spades_env.engine.rng import derive, pick
from spades_env.engine.table import (
    BID,
    BLIND,
    BY_NOTHING,
    DRAW,
    MAX_CARDS,
    MAX_SEATS,
    NO_BID,
    NOBODY,
    Rulebook,
    Table,
    seat_after,
)

_DEALS, _DEALER, _AGENTS = range(3)


@inner
def new_game(table: Table, rules: Rulebook, seed: int, number: int, episode: int) -> None:
    """Deal the first hand of an episode at table `number`, at 0-0, with a random dealer."""
    key = derive(derive(derive(seed, 0), number), episode)
    table.deal_key = derive(key, _DEALS)
    # `derive` alone can be inverted, which would lead from what agents are shown back to the deals.
    table.agent_key = derive(key, _AGENTS) ^ key
    table.dealer = pick(derive(key, _DEALER), rules.players)
    table.hands = 0
    table.winner = NOBODY
    for team in range(MAX_SEATS):
        table.scores[team] = table.points[team] = table.bags[team] = table.bags_before[team] = 0
    shuffle(table, rules)
    begin_hand(table, rules)


@inner
def next_hand(table: Table, rules: Rulebook) -> None:
    """Pass the deal to the left and start the next hand, at a table that is SCORED."""
    table.dealer = seat_after(rules, table.dealer, 1)
    shuffle(table, rules)
    begin_hand(table, rules)


@inner
def shuffle(table: Table, rules: Rulebook) -> None:
    """Fill `table.deck` with the current hand's order of cards."""
    key = derive(table.deal_key, table.hands)
    deck = table.deck
    for place in range(rules.deck_size):
        other = pick(derive(key, place), place + 1)
        deck[place] = deck[other]
        deck[other] = rules.deck[place]


@inner
def begin_hand(table: Table, rules: Rulebook) -> None:
    """Start a hand from `table.deck`. Call it again after changing the deck, dealer or scores."""
    table.plays = table.trick_size = table.led = table.best_card = table.best_seat = 0
    table.blind = table.looked = table.draws = table.discarded_top = table.gone = table.gone_twice = 0
    table.discards[0] = table.discards[1] = 0
    table.broken = rules.spades_broken_by == BY_NOTHING
    for seat in range(MAX_SEATS):
        table.bids[seat] = NO_BID
        table.tricks[seat] = table.voids[seat] = table.passes[seat] = 0
        table.hand[seat] = table.twins[seat] = table.played[seat] = 0
    for place in range(MAX_CARDS):
        table.play_cards[place] = table.play_seats[place] = 0
    first = seat_after(rules, table.dealer, 1)
    if rules.has_draw:
        table.phase, table.turn = DRAW, first
        return
    for seat in range(rules.players):
        hand = twins = 0
        for place in range(seat * rules.hand_size, (seat + 1) * rules.hand_size):
            twins |= hand & bit(table.deck[place])
            hand |= bit(table.deck[place])
        table.hand[seat], table.twins[seat] = hand, twins
    call_on_bidder(table, rules, first)


@inner
def call_on_bidder(table: Table, rules: Rulebook, seat: int) -> None:
    """Give `seat` the turn to bid, or first to choose whether to go blind."""
    table.turn = seat
    table.phase = BLIND if may_go_blind(table, rules, seat) else BID
