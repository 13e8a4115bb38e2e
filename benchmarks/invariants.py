"""Random play inside one kernel, checking after every step what has to hold at any table."""

import numpy as np

from spades_env.engine.bits import bit, count, has
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import cards_left
from spades_env.engine.legal import is_legal, legal, random_action, team_bids
from spades_env.engine.rng import derive, draw
from spades_env.engine.sample import sample
from spades_env.engine.step import step
from spades_env.engine.suits import suit_cards
from spades_env.engine.table import (
    NOBODY,
    OVER,
    PLAY,
    SCORED,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
)

INVARIANTS = (
    "",
    "some action is legal, and within the action space",
    "every card is in exactly one place",
    "no seat holds a suit that it has shown out of",
    "every full trick has one winner",
    "each seat holds as many cards as the others have seen it keep",
    "every hand ends, after all its cards",
    "team bids are within their limits",
    "bags are under the limit",
    "the game ends when, and as, the scores say",
)
FINE, ACTIONS, CARDS, VOIDS, TRICKS, SIZES, ENDING, BIDS, BAGS, WINNER = range(len(INVARIANTS))

_HANDS_A_GAME = 20
_STEPS_A_SAMPLE = 499


@kernel
def start(tables: Tables, rules: Rulebooks, seed: int) -> None:
    new_game(tables[0], rules[0], seed, 0, 0)


@kernel
def play(tables: Tables, rules: Rulebooks, seed: int, steps: int) -> int:
    """Take `steps` at `tables[0]`, with `tables[1]` for sampled games. Returns FINE, or what broke."""
    table, book, episode, hand_steps = tables[0], rules[0], 0, 0
    longest_hand = 2 * book.deck_size + 2 * book.players
    stream = stack(1, np.int64)
    stream[0] = seed
    for taken in range(steps):
        action = random_action(table, book, derive(seed, taken))
        if legal(table, book)[1] == 0 or not is_legal(table, book, action) or action >= book.num_actions:
            return ACTIONS
        hand_over = step(table, book, action)
        hand_steps += 1
        fault = _position_fault(table, book) or (_result_fault(table, book) if hand_over else FINE)
        if fault or hand_steps > longest_hand:
            return fault or ENDING
        if taken % _STEPS_A_SAMPLE == 0:
            tables[1] = table
            sample(tables[1], book, draw(stream, book.players), stream)
            fault = (
                _position_fault(tables[1], book) or _size_fault(table, book) or _size_fault(tables[1], book)
            )
            if fault:
                return fault
        if hand_over:
            hand_steps = 0
            if table.phase == OVER or table.hands == _HANDS_A_GAME:
                episode += 1
                new_game(table, book, seed, 0, episode)
            else:
                next_hand(table, book)
    return FINE


@inner
def _position_fault(table: Table, rules: Rulebook) -> int:
    # The sets of cards found at least once, twice and three times.
    once, twice, thrice = table.gone, table.gone_twice, 0
    tricks = 0
    for seat in range(rules.players):
        for cards in (table.hand[seat], table.twins[seat], table.discards[seat] if seat < 2 else 0):
            thrice |= twice & cards
            twice |= once & cards
            once |= cards
        for suit in range(4):
            if has(table.voids[seat], suit) and table.hand[seat] & suit_cards(rules, suit):
                return VOIDS
        tricks += table.tricks[seat]
    for place in range(
        2 * table.draws if rules.has_draw else rules.players * rules.hand_size, rules.deck_size
    ):
        thrice |= twice & bit(table.deck[place])
        twice |= once & bit(table.deck[place])
        once |= bit(table.deck[place])
    if once != rules.cards or twice != (rules.cards if rules.decks == 2 else 0) or thrice:
        return CARDS
    return FINE if tricks * rules.players + table.trick_size == table.plays else TRICKS


@inner
def _size_fault(table: Table, rules: Rulebook) -> int:
    for seat in range(rules.players):
        if count(table.hand[seat]) + count(table.twins[seat]) != cards_left(table, rules, seat):
            return SIZES
    return FINE


@inner
def _result_fault(table: Table, rules: Rulebook) -> int:
    if table.phase <= PLAY or table.plays != rules.players * rules.hand_size:
        return ENDING
    best = worst = table.scores[0]
    for team in range(rules.teams):
        total, waiting = team_bids(table, rules, team)
        if waiting or total < rules.min_team_bid or (rules.cap_team_bid and total > rules.hand_size):
            return BIDS
        if not 0 <= table.bags[team] < (rules.bag_limit if rules.bag_penalty else 1):
            return BAGS
        best, worst = max(best, table.scores[team]), min(worst, table.scores[team])
    leaders = 0
    for team in range(rules.teams):
        leaders += table.scores[team] == best
    decided = leaders == 1 and (best >= rules.target or worst <= rules.floor)
    if table.phase != (OVER if decided or table.hands == rules.max_hands else SCORED):
        return WINNER
    if table.phase == OVER and leaders == 1:
        return FINE if table.winner != NOBODY and table.scores[table.winner] == best else WINNER
    return FINE if table.winner == NOBODY else WINNER
