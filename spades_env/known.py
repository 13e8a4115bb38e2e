"""A view from what one seat knows, with no other hand given.

The unseen cards are dealt in some way that fits, and the engine plays the hand so far. It judges every
action, and the view then erases what was made up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import CLUBS, NIL, SPADES, SUIT_NAMES, card_names
from spades_env.errors import InputError, whole_number
from spades_env.game import Game
from spades_env.pbn import parse_hand
from spades_env.phrases import count
from spades_env.rules import Rules, RulesLike, as_rules
from spades_env.setup import MAX_SCORE, Cards, action_list, card_list, numbers_for, starting_bags
from spades_env.view import View


class _Known(NamedTuple):
    rules: Rules
    bids: list[int]
    plays: list[int]
    passed: list[int]
    received: list[int]
    discards: list[int]
    offered: list[int]


def make_view(
    hand: Cards,
    bids: Sequence[int | str] | str = (),
    plays: Cards = (),
    *,
    rules: RulesLike = "standard",
    scores: Sequence[int] | None = None,
    bags: Sequence[int] | None = None,
    seat: int | None = None,
    passed: Cards = (),
    received: Cards = (),
    discards: Cards = (),
    offered: int | str | None = None,
) -> View:
    """The `View` of the seat to act, from its cards, and from everyone's bids and plays in order.

    Seat 0 is the one that bid first. `hand` may still list the cards that the seat has played. `scores` and
    `bags` start with its own team. For example: `make_view("as ks 4s ...", bids=[3, "nil"])`.
    """
    rules = as_rules(rules)
    dotted = isinstance(hand, str) and "." in hand
    held = parse_hand(str(hand), rules) if dotted else card_list(rules, "hand", hand)
    lists = {"plays": plays, "passed": passed, "received": received, "discards": discards}
    lists["offered"] = [] if offered is None else [offered]
    known = _Known(rules, _bids(rules, bids), *(card_list(rules, *each) for each in lists.items()))
    _check_cards(rules, "The hand", held)
    _check_cards(rules, "The play", known.plays)
    if seat is not None:
        seat = whole_number("seat", seat, 0, rules.players - 1)
    public = _public_side(known, seat)
    seat = public.turn or 0 if seat is None else seat
    held = _held_now(known, public, seat, held)
    start = {}
    if scores is not None:
        start["scores"] = numbers_for("scores", scores, rules.teams, "team", -MAX_SCORE, MAX_SCORE)
    if bags is not None:
        start["bags"] = starting_bags(rules, bags)
    start = {name: np.roll(values, seat % rules.teams).tolist() for name, values in start.items()}
    deal = _fitting_deal(known, public, seat, held)
    game = Game(rules, 0, deal=deal, dealer=rules.players - 1, **start)  # type: ignore[arg-type]
    _replay(game, known, public, seat, has_looked=bool(held))
    return game.view(seat)


def _bids(rules: Rules, bids: Sequence[int | str] | str) -> list[int]:
    """As actions. A number is a count of tricks."""
    words = bids if isinstance(bids, str) or not isinstance(bids, Iterable) else list(map(str, bids))
    actions = action_list(rules, "bids", words)
    for action in actions:
        if action < NIL or action_name(rules, action) in ("keep", "discard", "look"):
            raise InputError(f"{action_name(rules, action)} is not a bid.")
    if len(actions) > rules.players:
        raise InputError(f"There are {len(actions)} bids, for {rules.players} seats.")
    return actions


def _check_cards(rules: Rules, name: str, cards: Iterable[int]) -> None:
    extra = Counter(cards) - Counter(rules.deck)
    if foreign := sorted(extra.keys() - rules.deck):
        raise InputError(f"{name} has {card_names(foreign, rules)}, which these rules leave out.")
    if extra:
        raise InputError(f"{name} repeats {card_names(sorted(extra), rules)}.")


def _public_side(known: _Known, seat: int | None) -> Game:
    """A game with these bids and plays, whatever its hands: it tells who played what, and who is to act."""
    rules, plays = known.rules, known.plays
    if plays and len(known.bids) < rules.players:
        raise InputError(f"Play starts after all {rules.players} bids, and only {len(known.bids)} are given.")
    if len(plays) >= rules.players * rules.hand_size:
        raise InputError("Every card has been played, so nothing is left to decide.")
    if (known.discards or known.offered) and not rules.has_draw:
        raise InputError("Only the two-player draw has discards and an offered card.")
    lax = {
        "blind_nil_behind": 0,
        "bidding": "free" if rules.bidding in ("whiz", "mirrors") else rules.bidding,
    }
    game = Game(rules.model_copy(update=lax), 0, dealer=rules.players - 1)
    draws = 2 * len(known.discards) + (seat or 0)
    if known.offered and (known.bids or draws >= 2 * rules.hand_size):
        raise InputError("A card is offered only during the draw, before any bid.")
    while game.phase == "draw" and not (known.offered and game._tables["draws"].item() == draws):
        game.step(game.legal_actions[0])
    _bid(game, known)
    while game.phase == "pass":
        view = game.view(game.turn or 0)
        so_far = (len(view.passed), len(view.received)) == (len(known.passed), len(known.received))
        if so_far and not plays and seat in (None, view.seat):
            break
        game.step(game.legal_actions[0])
    for number, card in enumerate(plays, 1):
        turn, suit = game.turn or 0, rules.pack.suits[card]
        if suit in game.voids[turn]:
            raise InputError(
                f"Play {number}, the {rules.pack.name(card)}, is impossible: "
                f"seat {turn} has shown that it holds no {SUIT_NAMES[suit]}."
            )
        game._tables["hand"][0, turn], game._tables["twins"][0, turn] = 1 << card, 0
        game.step(card)
    return game


def _held_now(known: _Known, public: Game, seat: int, hand: list[int]) -> list[int]:
    rules, view = known.rules, public.view(seat)
    own = [card for player, card in public.plays if player == seat]
    if (len(known.passed), len(known.received)) != (len(view.passed), len(view.received)):
        raise InputError(
            f"Seat {seat} has passed {count(len(view.passed), 'card')} and received {len(view.received)}. "
            "Give them as passed and received."
        )
    if len(known.discards) != len(view.discards):
        raise InputError(
            f"Seat {seat} discarded {count(len(view.discards), 'card')} in the draw. Give them as discards."
        )
    size = rules.hand_size - len(view.passed) + len(view.received)
    size = len(view.discards) if known.offered else size
    if own and len(hand) == size:
        if missing := Counter(own) - Counter(hand):
            raise InputError(
                f"By the order of play, seat {seat} is to act and has played {card_names(missing, rules)}, "
                "which the hand lacks."
            )
        hand = list((Counter(hand) - Counter(own)).elements())
    elif len(hand) != size - len(own) and (hand or public.phase != "blind"):
        now = f", or {size - len(own)} without those that seat {seat} has played" if own else ""
        raise InputError(f"The hand has {count(len(hand), 'card')}, and should have {size}{now}.")
    seen = [*hand, *known.plays, *known.discards, *known.offered]
    _check_cards(rules, "With the cards that are played or discarded, the hand", seen)
    return hand


def _fitting_deal(known: _Known, public: Game, seat: int, held: list[int]) -> list[list[int]] | list[int]:
    from scipy.optimize import linear_sum_assignment  # slow to import

    rules, partner = known.rules, (seat + known.rules.teams) % known.rules.players
    hands = [Counter(card for who, card in public.plays if who == each) for each in range(rules.players)]
    hands[seat].update(held)
    passed, received = Counter(known.passed), Counter(known.received)
    opened = public.bids[seat] == 0 and partner not in public.blind
    if lost := (received if opened else received - passed) - hands[seat]:
        raise InputError(f"Seat {seat} received {card_names(lost, rules)}, which the hand lacks.")
    hands[partner] |= passed - received if opened else passed
    placed = sum(hands, Counter([*known.discards, *known.offered]))
    _check_cards(rules, "With the cards that were passed, the hand", placed.elements())
    unseen = list((Counter(rules.deck) - placed).elements())
    gained = {seat: len(known.received) - len(known.passed), partner: len(known.passed) - len(known.received)}
    slots = [
        (each, fits)
        for each, hand in enumerate(hands)
        if not known.offered
        for fits in _slots(
            known, public, each, hand, rules.hand_size + gained.get(each, 0), unseen, each == partner
        )
    ]
    misfit = ~np.array([fits for _, fits in slots], bool).reshape(len(slots), len(unseen))
    rows, columns = linear_sum_assignment(misfit)
    if len(rows) < len(slots) or misfit[rows, columns].any():
        raise InputError(
            "No deal fits: the unseen cards can't be shared among the seats, given their bids and the suits "
            "that they have shown they lack."
        )
    for (each, _), column in zip(slots, columns, strict=True):
        hands[each][unseen[column]] += 1
    if partner != seat:
        hands[seat], hands[partner] = hands[seat] + passed - received, hands[partner] + received - passed
    dealt = [list(hand.elements()) for hand in hands]
    if not rules.has_draw:
        return dealt
    # A stock from which each seat gets its hand by keeping every top card.
    rest = [card for column, card in enumerate(unseen) if column not in columns]
    kept = [[*cards, *(known.offered if each == seat else ())] for each, cards in enumerate(dealt)]
    thrown = [list(known.discards) if each == seat else [] for each in range(2)]
    piles = [pile[each] for _ in range(rules.hand_size) for each in range(2) for pile in (kept, thrown)]
    return [(pile or rest).pop(0) for pile in piles]


def _slots(
    known: _Known, public: Game, seat: int, hand: Counter[int], size: int, unseen: list[int], is_partner: bool
) -> list[list[bool]]:
    """For each card that the seat still needs, which of the `unseen` it could be."""
    rules, suits = known.rules, known.rules.pack.suits
    fits = [suits[card] not in public.voids[seat] for card in unseen]
    first = next((card for player, card in public.plays if player == seat), None)
    if rules.first_trick == "lowest_club" and first is not None and suits[first] == CLUBS:
        fits = [
            fit and (suits[card] != CLUBS or card >= first) for fit, card in zip(fits, unseen, strict=True)
        ]
    room, bid = size - hand.total(), public.bids[seat]
    if bid is None or not (rules.bidding == "mirrors" or (rules.bidding == "whiz" and bid)):
        return [fits] * room
    spades = bid - sum(suits[card] == SPADES for card in hand.elements())
    if is_partner:  # it bid before the exchange
        spades += len(rules.pack.in_suit(known.passed, SPADES)) - len(
            rules.pack.in_suit(known.received, SPADES)
        )
    return [
        [fit and (suits[card] == SPADES) == (slot < spades) for fit, card in zip(fits, unseen, strict=True)]
        for slot in range(room)
    ]


def _replay(game: Game, known: _Known, public: Game, seat: int, has_looked: bool) -> None:
    rules = known.rules
    for _ in range(public._tables["draws"].item()):
        game.step(game.legal_actions[0])
    _bid(game, known)
    if game.phase == "blind" and game.turn == seat and has_looked:
        game.step(parse_action(rules, "look"))
    if not has_looked and game.view(seat).hand:
        raise InputError("At this score the seat can't bid blind nil, so it sees its cards. Give its hand.")
    gifts = {seat: list(known.passed), (seat + rules.teams) % rules.players: list(known.received)}
    for _ in range(public._tables["passes"].sum()):
        view = game.view(game.turn or 0)
        # The other teams' partners hand the same cards back, which leaves their hands as they were made up.
        cards = gifts.get(view.seat) or list(view.received[len(view.passed) :] or view.hand)
        _step(game, cards.pop(0), "The pass")
    for number, card in enumerate(known.plays, 1):
        _step(game, card, f"Play {number}")


def _bid(game: Game, known: _Known) -> None:
    for number, action in enumerate(known.bids, 1):
        is_blind = action > NIL + known.rules.hand_size
        if is_blind and game.phase != "blind":
            raise InputError(
                f"Bid {number} can't be blind nil: that takes a team that trails by "
                f"{known.rules.blind_nil_behind} or more, and only one of its seats. Are the scores given?"
            )
        if game.phase == "blind" and not is_blind:
            game.step(parse_action(known.rules, "look"))
        _step(game, action, f"Bid {number}")


def _step(game: Game, action: int, what: str) -> None:
    if action not in game.legal_actions:
        rule = broken_rule(game.view(game.turn or 0), action)
        raise InputError(
            f"{what}, {action_name(game.rules, action)} by seat {game.turn}, is impossible: {rule}."
        )
    game.step(action)
