"""The rules for four seats and one deck, as pure functions of one table. `Rules` are read while tracing.

Every type has 32 bits or fewer. Updates are selections over whole arrays: under `vmap` a scatter is slower.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_env.deck import CARDS, HEARTS, NIL, QUEEN_OF_SPADES, RANKS, SPADES, SUITS
from spades_env.engine.score import BIG_CONTRACT, BIG_CONTRACT_POINTS, TRICK_POINTS
from spades_env.engine.table import BID, NO_BID, NOBODY, OVER, PLAY, SCORED
from spades_env.rules import Rules

__all__ = ["GameArrays", "legal", "move", "new_game", "next_hand", "owners", "select", "settle"]

PLAYERS = 4
NO_CARD = -1
SEATS, DECK, ALL_SUITS, BIDS = (np.arange(n, dtype=np.int32) for n in (PLAYERS, CARDS, SUITS, RANKS + 1))
SUIT_OF = DECK // RANKS


class GameArrays(NamedTuple):
    """One table. Fields are int32 scalars unless a shape is given."""

    phase: Array
    turn: Array
    dealer: Array
    broken: Array  # bool: spades may be led
    owner: Array  # (52,) int8: the seat that each card was dealt to
    order: Array  # (52,) int8: each card's place in this hand's order of play, from 1; 0 until it is played
    off_suit: Array  # (52,) bool: it was played without following suit
    won: Array  # (52,) bool: it won a trick
    trick: Array  # (seats,): each seat's card in the current trick, or NO_CARD
    led: Array  # this and the next two hold only while the trick has a card
    best_card: Array
    best_seat: Array
    bids: Array  # (seats,)
    tricks: Array  # (seats,)
    voids: Array  # (seats, suits) bool
    scores: Array  # (teams,)
    bags: Array  # (teams,)
    hands: Array  # hands finished
    deal_key: Array  # (2,) uint32: decides every deal of the game

    @property
    def gone(self) -> Array:
        """(52,) flags for the cards played in this hand."""
        return self.order > 0


def select(flag: Array, if_true: GameArrays, if_false: GameArrays) -> GameArrays:
    """Choose between two whole tables, as `jnp.where` does between arrays."""
    return jax.tree.map(lambda one, other: jnp.where(flag, one, other), if_true, if_false)


def _in_32_bits(board: GameArrays) -> GameArrays:
    """With `jax_enable_x64`, sums widen to 64 bits, and a loop's carry must keep its types."""
    return jax.tree.map(lambda array: jnp.int32(array) if array.dtype == np.int64 else array, board)


def new_game(rules: Rules, key: Array, for_evaluation: bool = False) -> GameArrays:
    """Deal the first hand of a game at 0-0, with a random dealer. `key` decides all its deals.

    The lowest bit of a deal key is set only `for_evaluation`, so no key gives a learner the test's deals.
    """
    bits, zeros = jax.random.bits(key, (3,), jnp.uint32), jnp.zeros(rules.teams, jnp.int32)
    deal_key = bits[:2] << np.array([0, 1], np.uint32) | np.array([0, for_evaluation], np.uint32)
    return _dealt(rules, deal_key, jnp.int32(0), jnp.int32(bits[2] % PLAYERS), zeros, zeros)


def next_hand(rules: Rules, board: GameArrays) -> GameArrays:
    """Deal the hand that follows a settled one."""
    return _dealt(rules, board.deal_key, board.hands, (board.dealer + 1) % PLAYERS, board.scores, board.bags)


def _dealt(
    rules: Rules, deal_key: Array, hands: Array, dealer: Array, scores: Array, bags: Array
) -> GameArrays:
    zero = jnp.int32(0)
    return GameArrays(
        phase=jnp.int32(BID),
        turn=(dealer + 1) % PLAYERS,
        dealer=dealer,
        broken=jnp.bool_(rules.spades_broken_by == "nothing"),
        owner=owners(card_noise(deal_key, hands)),
        order=jnp.zeros(CARDS, jnp.int8),
        off_suit=jnp.zeros(CARDS, bool),
        won=jnp.zeros(CARDS, bool),
        trick=jnp.full(PLAYERS, NO_CARD, jnp.int32),
        led=zero,
        best_card=zero,
        best_seat=zero,
        bids=jnp.full(PLAYERS, NO_BID, jnp.int32),
        tricks=jnp.zeros(PLAYERS, jnp.int32),
        voids=jnp.zeros((PLAYERS, SUITS), bool),
        scores=scores,
        bags=bags,
        hands=hands,
        deal_key=deal_key,
    )


def card_noise(key: Array, number: Array) -> Array:
    """Return (52,) random uint32, no two alike, for one of the many draws under a (2,) uint32 key.

    JAX's own generator would take most of a step, as under `vmap` every table deals at every step.
    """

    def mixed(bits: Array) -> Array:  # MurmurHash3's finaliser, which never maps two numbers to one
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        return bits ^ bits >> 16

    counter = jnp.uint32(number) * CARDS + DECK.astype(np.uint32)
    return mixed(mixed(counter * np.uint32(0x9E3779B9) + key[0]) ^ key[1])


def owners(noise: Array) -> Array:
    """Return the (52,) int8 deal in which seat 0 has the cards with the 13 lowest numbers, and so on.

    The (52,) numbers must all differ. Counting takes no loop, and on a CPU is much faster than sorting.
    """
    noise = jax.lax.optimization_barrier(noise)  # or it is worked out again for every pair
    # A quarter at a time is six times as fast on a CPU as one sum over all pairs.
    lower = jnp.int32(noise > noise[:RANKS, None])
    for first in range(RANKS, CARDS, RANKS):
        lower += noise > noise[first : first + RANKS, None]
    return jnp.int8(lower.sum(0, dtype=jnp.int32) // RANKS)


def hand_of(board: GameArrays, seat: Array) -> Array:
    """Return (52,) flags for the cards that a seat holds."""
    return (board.owner == seat) & ~board.gone


def plays(board: GameArrays) -> Array:
    """Return the number of cards played in this hand."""
    return jnp.int32(PLAYERS * board.tricks.sum() + (board.trick != NO_CARD).sum())


def beating(board: GameArrays) -> Array:
    """Return (52,) flags for the cards that would beat the current trick; none before its first card."""
    beats = jnp.where(board.best_card // RANKS == SUIT_OF, board.best_card < DECK, SUIT_OF == SPADES)
    return beats & (board.trick != NO_CARD).any()


def legal(rules: Rules, board: GameArrays) -> Array:
    """Return the (66,) bool mask of legal actions: the cards, and then the bids from nil up."""
    hand = hand_of(board, board.turn)
    may_lead = board.broken | (SUIT_OF != SPADES)
    allowed = hand & jnp.where((board.trick != NO_CARD).any(), board.led == SUIT_OF, may_lead)
    cards = jnp.where(allowed.any(), allowed, hand)

    team = SEATS % rules.teams == board.turn % rules.teams
    so_far, last_of_team = (team * board.bids.clip(0)).sum(), (team & (board.bids == NO_BID)).sum() == 1
    low, high = last_of_team * (rules.min_team_bid - so_far), RANKS - rules.cap_team_bid * so_far
    bids = (low <= BIDS) & (high >= BIDS)
    return jnp.concatenate([cards & (board.phase == PLAY), bids & (board.phase == BID)])


def move(rules: Rules, board: GameArrays, action: Array) -> GameArrays:
    """Take a legal action. After the last card the phase is SCORED, and the hand is left to `settle`."""
    return _in_32_bits(select(board.phase == BID, _bid(board, action - NIL), _play(rules, board, action)))


def _bid(board: GameArrays, bid: Array) -> GameArrays:
    return board._replace(
        bids=jnp.where(board.turn == SEATS, bid, board.bids),
        phase=jnp.where(board.turn == board.dealer, PLAY, board.phase),
        turn=(board.turn + 1) % PLAYERS,
    )


def _play(rules: Rules, board: GameArrays, card: Array) -> GameArrays:
    seat, suit, leads = board.turn, card // RANKS, (board.trick == NO_CARD).all()
    led = jnp.where(leads, suit, board.led)
    wins = leads | jnp.where(suit == board.best_card // RANKS, card > board.best_card, suit == SPADES)
    best_seat = jnp.where(wins, seat, board.best_seat)
    has_only_spades = leads & ~board.broken & (suit == SPADES)
    lacks = (suit != led) & (led == ALL_SUITS) | has_only_spades & (ALL_SUITS != SPADES)
    if rules.spades_broken_by == "heart_or_queen":
        breaks = (suit != led) & ((suit == HEARTS) | (card == QUEEN_OF_SPADES))
    else:
        breaks = suit == SPADES
    trick = jnp.where(seat == SEATS, card, board.trick)
    is_full = (trick != NO_CARD).all()
    tricks, best_card = (
        board.tricks + (is_full & (best_seat == SEATS)),
        jnp.where(wins, card, board.best_card),
    )
    return board._replace(
        phase=jnp.where(tricks.sum() == RANKS, SCORED, board.phase),
        turn=jnp.where(is_full, best_seat, (seat + 1) % PLAYERS),
        broken=board.broken | breaks,
        order=jnp.where(card == DECK, jnp.int8(plays(board) + 1), board.order),
        off_suit=board.off_suit | (card == DECK) & (suit != led),
        won=board.won | (best_card == DECK) & is_full,
        trick=jnp.where(is_full, NO_CARD, trick),
        led=led,
        best_card=best_card,
        best_seat=best_seat,
        tricks=tricks,
        voids=board.voids | (seat == SEATS)[:, None] & lacks,
    )


def settle(rules: Rules, board: GameArrays) -> GameArrays:
    """Score a hand whose last trick is played, leaving it SCORED or the game OVER."""
    points, overtricks = _result(rules, board)
    bags = board.bags
    if rules.bag_penalty:
        penalties, bags = jnp.divmod(bags + overtricks, rules.bag_limit)
        points -= paid_for(rules, penalties) * rules.bag_penalty
    scores, hands = board.scores + points, board.hands + 1
    at_an_end = scores >= rules.target
    if rules.floor is not None:
        at_an_end |= scores <= rules.floor
    is_over = at_an_end.any() & (leader(scores) != NOBODY)
    if rules.max_hands is not None:
        is_over |= hands >= rules.max_hands
    phase = jnp.where(is_over, OVER, board.phase)
    return _in_32_bits(board._replace(phase=phase, scores=scores, bags=bags, hands=hands))


def progress(rules: Rules, board: GameArrays) -> tuple[Array, Array, Array]:
    """Return each team's contract, the tricks it has that count toward it, and those that are only bags."""
    bids, tricks = (each.reshape(rules.team_size, rules.teams) for each in (board.bids, board.tricks))
    helps = ~((bids == 0) & rules.nil) | rules.failed_nil_helps_partner
    return bids.clip(0).sum(0), (tricks * helps).sum(0), (tricks * ~helps).sum(0) * rules.failed_nil_bags


def _result(rules: Rules, board: GameArrays) -> tuple[Array, Array]:
    """(teams,) points before any bag penalty, and (teams,) overtricks."""
    bids, tricks = (each.reshape(rules.team_size, rules.teams) for each in (board.bids, board.tricks))
    is_nil, (contract, counted, stray) = (bids == 0) & rules.nil, progress(rules, board)
    value = TRICK_POINTS * contract
    if rules.ten_for_200:
        value = jnp.where(contract >= BIG_CONTRACT, BIG_CONTRACT_POINTS, value)
    points = jnp.where(counted >= contract, value, -value * rules.set_penalty)
    overtricks = (counted - contract).clip(0) + stray
    if rules.boston is not None:
        took_all = tricks.sum(0) == RANKS
        points, overtricks = jnp.where(took_all, rules.boston, points), overtricks * ~took_all
    nils = (is_nil * jnp.where(tricks > 0, -rules.nil_points, rules.nil_points)).sum(0)
    if rules.double_nil_bonus is not None:
        nils = jnp.where(is_nil.all(0), rules.double_nil_bonus * (tricks == 0).all(0), nils)
    return points + overtricks * rules.overtrick_points + nils, overtricks


def paid_for(rules: Rules, collected: Array) -> Array:
    """(teams,): how many of the bags or penalties that the teams collected each one pays for."""
    return collected.sum() - collected if rules.bag_penalty_to == "opponents" else collected


def leader(scores: Array) -> Array:
    """The team with the highest score; NOBODY if that is tied."""
    return jnp.where((scores == scores.max()).sum() == 1, scores.argmax(), NOBODY)
