"""Making up a deal that agrees with what one seat knows, for `make_view`.

Which seat holds which unseen card is a small integer program: hand sizes, voids, and under Whiz and Mirrors
the number of spades that each bid reveals.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, CLUBS, SPADES, card_names
from spades_env.errors import InputError
from spades_env.game.state import Game
from spades_env.rules import Rules

Passes: TypeAlias = dict[int, list[int]]
"""By seat, the first cards that it passes."""


class KnownCards(NamedTuple):
    """What the caller of `make_view` gave, as action numbers. `offered` has one card at most."""

    rules: Rules
    bids: list[int]
    plays: list[int]
    passed: list[int]
    received: list[int]
    discards: list[int]
    offered: list[int]


def check_cards(rules: Rules, name: str, cards: Iterable[int]) -> None:
    """Raise `InputError`, starting with `name`, unless the deck holds all these cards."""
    extra = Counter(cards) - Counter(rules.deck)
    if foreign := sorted(extra.keys() - rules.deck):
        raise InputError(f"{name} has {card_names(foreign, rules)}, which these rules leave out.")
    if extra:
        raise InputError(f"{name} repeats {card_names(sorted(extra), rules)}.")


def fitting_deal(
    known: KnownCards, public: Game, seat: int, held: list[int]
) -> tuple[list[list[int]] | list[int], Passes]:
    """Find a deal, and passes, that lead to `seat` holding `held` after the bids and plays of `public`.

    `public` may have other hands, and free bidding in place of Whiz or Mirrors.

    Returns:
        The deal as `Game` takes it, and the passes. Any other card that is passed must be passed back.
    """
    rules, partner = known.rules, _partner(known.rules, seat)
    # Until the passes are undone below, these are the hands as play begins.
    hands = [Counter(card for who, card in public.plays if who == each) for each in range(rules.players)]
    hands[seat].update(held)
    passed, received = Counter(known.passed), Counter(known.received)
    passed_first = public.bids[seat] == 0 and partner not in public.blind
    if lost := (received if passed_first else received - passed) - hands[seat]:
        raise InputError(f"Seat {seat} received {card_names(lost, rules)}, which the hand lacks.")
    hands[partner] |= passed - received if passed_first else passed
    placed = sum(hands, Counter([*known.discards, *known.offered]))
    check_cards(rules, "With the cards that were passed, the hand", placed.elements())
    unseen = Counter(rules.deck) - placed
    if not known.offered:
        for hand, share in zip(hands, _shares(known, public, seat, hands, unseen), strict=True):
            hand.update(share)
            unseen -= share
    passes = {seat: list(known.passed), partner: list(known.received)}
    for nil, bidder, _ in _hidden_exchanges(rules, public, seat):
        gained = len(rules.pack.in_suit(hands[bidder].elements(), SPADES)) - (public.bids[bidder] or 0)
        passes[nil] = _pick(rules, hands[bidder], abs(gained), spades=gained > 0)
        passes[bidder] = _pick(rules, hands[nil], abs(gained), spades=gained < 0)
    for giver in passes:
        hands[giver].update(passes[giver])
        hands[_partner(rules, giver)].subtract(passes[giver])
    dealt = [list(hand.elements()) for hand in hands]
    return _stock(known, seat, dealt, list(unseen.elements())) if rules.has_draw else dealt, passes


def _shares(
    known: KnownCards, public: Game, seat: int, hands: list[Counter[int]], unseen: Counter[int]
) -> list[Counter[int]]:
    """By seat: the `unseen` cards that complete its hand. Each variable is one seat's copies of one card."""
    from scipy.optimize import LinearConstraint, milp  # slow to import

    rules, seats = known.rules, range(known.rules.players)
    copies, shares = np.array([unseen[card] for card in range(CARDS)]), [Counter[int]() for _ in seats]
    room = np.array([rules.hand_size - hand.total() for hand in hands])
    room[seat] += len(known.received) - len(known.passed)
    room[_partner(rules, seat)] -= len(known.received) - len(known.passed)
    holders, cards = np.nonzero([copies * _may_hold(public, each) * (room[each] > 0) for each in seats])
    # Each sum of variables, with its least and its most.
    sums = [(cards == card, 0, number) for card, number in unseen.items()]
    sums += [(holders == each, room[each], room[each]) for each in seats]
    for group, least, most in _spade_counts(known, public, seat):
        placed = sum(len(rules.pack.in_suit(hands[each].elements(), SPADES)) for each in group)
        counted = np.isin(holders, group) & (np.take(rules.pack.suits, cards) == SPADES)
        sums.append((counted, least - placed, most - placed))
    if len(cards):
        # Without hidden exchanges this is a flow problem, which the faster simplex method solves in integers.
        integers = int(any(_hidden_exchanges(rules, public, seat)))
        constraints = LinearConstraint(*map(np.array, zip(*sums, strict=True)))
        found = milp(np.zeros(len(cards)), constraints=constraints, integrality=integers).x
    else:
        found = [] if all(least <= 0 <= most for _, least, most in sums) else None
    if found is None:
        raise InputError(
            "No deal fits: the unseen cards can't be shared among the seats, given their bids and the suits "
            "that they have shown they lack."
        )
    for holder, card, number in zip(holders.tolist(), cards.tolist(), found, strict=True):
        shares[holder].update([card] * round(number))
    return shares


def _may_hold(public: Game, seat: int) -> NDArray[np.bool_]:
    """(52,): the cards that a seat's plays don't rule out."""
    suits = np.array(public.rules.pack.suits)
    allowed = ~np.isin(suits, public.voids[seat])
    first = next((card for player, card in public.plays if player == seat), None)
    if public.rules.first_trick == "lowest_club" and first is not None and suits[first] == CLUBS:
        allowed[:first] &= suits[:first] != CLUBS
    return allowed


def _spade_counts(known: KnownCards, public: Game, seat: int) -> Iterator[tuple[list[int], int, int]]:
    """What the bids reveal: groups of seats, each with the least and most spades it has as play begins."""
    rules, exchanging = known.rules, {seat}
    for nil, bidder, cards in _hidden_exchanges(rules, public, seat):
        exchanging |= {nil, bidder}
        bid = public.bids[bidder] or 0
        yield [bidder], bid - cards, bid + cards
        yield [nil, bidder], bid, bid + rules.hand_size * (rules.bidding == "whiz")
    given, received = (len(rules.pack.in_suit(cards, SPADES)) for cards in (known.passed, known.received))
    for other, dealt in enumerate(public.bids):
        counts_spades = rules.bidding == "mirrors" or (rules.bidding == "whiz" and dealt)
        if dealt is not None and counts_spades and other not in exchanging:
            spades = dealt + (given - received) * (other == _partner(rules, seat))
            yield [other], spades, spades


def _hidden_exchanges(rules: Rules, public: Game, seat: int) -> Iterator[tuple[int, int, int]]:
    """Other teams' exchanges, if bids count spades: the nil, its partner, and how many cards they swapped."""
    passes = public.tables["passes"][0].tolist()
    for nil in range(rules.players if rules.bidding in ("whiz", "mirrors") else 0):
        bidder = _partner(rules, nil)
        if public.bids[nil] == 0 and passes[bidder] and seat not in (nil, bidder):
            yield nil, bidder, passes[bidder]


def _partner(rules: Rules, seat: int) -> int:
    return (seat + rules.teams) % rules.players


def _pick(rules: Rules, hand: Counter[int], number: int, spades: bool) -> list[int]:
    return [card for card in hand.elements() if (rules.pack.suits[card] == SPADES) == spades][:number]


def _stock(known: KnownCards, seat: int, hands: list[list[int]], rest: list[int]) -> list[int]:
    """A two-player stock from which each seat gets its hand by keeping every top card."""
    kept = [[*cards, *(known.offered if each == seat else ())] for each, cards in enumerate(hands)]
    thrown = [list(known.discards) if each == seat else [] for each in range(2)]
    piles = [pile[each] for _ in range(known.rules.hand_size) for each in range(2) for pile in (kept, thrown)]
    return [(pile or rest).pop(0) for pile in piles]
