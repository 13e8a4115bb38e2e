"""Building a `View` from what one seat knows, with no other hand given.

The unseen cards are dealt in some way that fits, and the engine plays the hand so far, which checks every
action. The view then erases the cards that were made up.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import CARDS, CLUBS, NIL, SPADES, SUIT_NAMES, card_names
from spades_env.engine import single
from spades_env.engine.table import NOBODY
from spades_env.errors import InputError, whole_number
from spades_env.game.setup import MAX_SCORE, Cards, action_list, card_list, numbers_for, starting_bags
from spades_env.game.state import Game, View
from spades_env.game.words import count
from spades_env.pbn import parse_hand
from spades_env.rules import Rules, RulesLike, as_rules

_Passes: TypeAlias = dict[int, list[int]]
"""By seat, the first cards that it passes."""


class _KnownCards(NamedTuple):
    """What the caller of `make_view` gave, as action numbers. `offered` has one card at most."""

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
    """Build the view of one seat from its own cards and the public bids and plays.

    Use it to ask an agent about a hand from a real game. Seat 0 is the one that bid first. Cards are given as
    numbers, as names, or as one text such as `"as ks 4s"`.

    Args:
        hand: The seat's cards, with or without those that it has already played. A PBN hand such as
            `"AK4.QT2.9876.J53"` works too.
        bids: Everyone's bids so far, in order, as in `[3, "nil"]` or `"3,nil"`.
        plays: Every card played in this hand, in order.
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        scores: Each team's score before this hand, starting with the seat's own team.
        bags: Each team's bags, in the same order.
        seat: Whose view it is. By default, that of the seat to act.
        passed: The cards that the seat passed to its partner after a nil.
        received: The cards that its partner passed to it.
        discards: The cards that it discarded in the two-player draw.
        offered: The top card of the stock, if the seat is now drawing.

    Returns:
        The seat's `View`.

    Raises:
        InputError: No game could reach this position, or the scores are those of a game that is over.

    Example:
        >>> make_view("AK4.QT2.9876.J53", bids=[3, "nil"]).seat
        2
    """
    rules = as_rules(rules)
    is_pbn = isinstance(hand, str) and "." in hand
    held = parse_hand(str(hand), rules) if is_pbn else card_list(rules, "hand", hand)
    lists = {"plays": plays, "passed": passed, "received": received, "discards": discards}
    lists["offered"] = [] if offered is None else [offered]
    known = _KnownCards(rules, _bids(rules, bids), *(card_list(rules, *each) for each in lists.items()))
    _check_cards(rules, "The hand", held)
    _check_cards(rules, "The play", known.plays)
    if seat is not None:
        seat = whole_number("seat", seat, 0, rules.players - 1)
    public = _public_game(known, seat)
    seat = public.turn or 0 if seat is None else seat
    held = _held_now(known, public, seat, held)
    start = {}
    if scores is not None:
        start["scores"] = numbers_for("scores", scores, rules.teams, "team", -MAX_SCORE, MAX_SCORE)
    if bags is not None:
        start["bags"] = starting_bags(rules, bags)
    start = {name: np.roll(values, seat % rules.teams).tolist() for name, values in start.items()}
    deal, passes = _fitting_deal(known, public, seat, held)
    game = Game(rules, 0, deal=deal, dealer=rules.players - 1, **start)  # type: ignore[arg-type]
    if single.winner_by_score(game.tables, game.book) != NOBODY:
        floor = "" if rules.floor is None else f" or falls to {rules.floor}"
        raise InputError(
            f"At these scores the game is already over: it ends when a team reaches {rules.target}{floor}. "
            "Give the scores from before this hand, or rules with another target."
        )
    _replay(game, known, public, seat, passes, has_looked=bool(held) or public.phase != "blind")
    return game.view(seat)


def _bids(rules: Rules, bids: Sequence[int | str] | str) -> list[int]:
    """The bids as actions. A number is read as a count of tricks, not as an action's number."""
    words = bids if isinstance(bids, str) or not isinstance(bids, Iterable) else list(map(str, bids))
    actions = action_list(rules, "bids", words)
    for action in actions:
        if action < NIL or action_name(rules, action) in ("keep", "discard", "look"):
            raise InputError(f"{action_name(rules, action)} is not a bid.")
    if len(actions) > rules.players:
        raise InputError(f"There are {len(actions)} bids, for {rules.players} seats.")
    return actions


def _check_cards(rules: Rules, name: str, cards: Iterable[int]) -> None:
    """Raise `InputError`, starting with `name`, unless the deck holds all these cards."""
    extra = Counter(cards) - Counter(rules.deck)
    if foreign := sorted(extra.keys() - rules.deck):
        raise InputError(f"{name} has {card_names(foreign, rules)}, which these rules leave out.")
    if extra:
        raise InputError(f"{name} repeats {card_names(sorted(extra), rules)}.")


def _public_game(known: _KnownCards, seat: int | None) -> Game:
    """A game with these bids and plays but arbitrary hands. It tells who played what, and who is to act."""
    rules, plays = known.rules, known.plays
    if plays and len(known.bids) < rules.players:
        raise InputError(f"Play starts after all {rules.players} bids, and only {len(known.bids)} are given.")
    if len(plays) >= rules.players * rules.hand_size:
        raise InputError("Every card has been played, so nothing is left to decide.")
    if (known.discards or known.offered) and not rules.has_draw:
        raise InputError("Only the two-player draw has discards and an offered card.")
    relaxed = {
        "blind_nil_behind": 0,
        "bidding": "free" if rules.bidding in ("whiz", "mirrors") else rules.bidding,
    }
    game = Game(rules.model_copy(update=relaxed), 0, dealer=rules.players - 1)
    draws = 2 * len(known.discards) + (seat or 0)
    if known.offered and (known.bids or draws >= 2 * rules.hand_size):
        raise InputError("A card is offered only during the draw, before any bid.")
    while game.phase == "draw" and not (known.offered and game.tables["draws"].item() == draws):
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
        game.tables["hand"][0, turn], game.tables["twins"][0, turn] = 1 << card, 0
        game.step(card)
    return game


def _held_now(known: _KnownCards, public: Game, seat: int, hand: list[int]) -> list[int]:
    """The cards that the seat still holds, after checking that the counts add up."""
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


def _fitting_deal(
    known: _KnownCards, public: Game, seat: int, held: list[int]
) -> tuple[list[list[int]] | list[int], _Passes]:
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
    _check_cards(rules, "With the cards that were passed, the hand", placed.elements())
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
    known: _KnownCards, public: Game, seat: int, hands: list[Counter[int]], unseen: Counter[int]
) -> list[Counter[int]]:
    """By seat: the `unseen` cards that complete its hand.

    This is a small integer program: hand sizes, voids, and under Whiz and Mirrors the number of spades that
    each bid reveals. Each variable is one seat's copies of one card.
    """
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


def _spade_counts(known: _KnownCards, public: Game, seat: int) -> Iterator[tuple[list[int], int, int]]:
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


def _stock(known: _KnownCards, seat: int, hands: list[list[int]], rest: list[int]) -> list[int]:
    """A two-player stock from which each seat gets its hand by keeping every top card."""
    kept = [[*cards, *(known.offered if each == seat else ())] for each, cards in enumerate(hands)]
    thrown = [list(known.discards) if each == seat else [] for each in range(2)]
    piles = [pile[each] for _ in range(known.rules.hand_size) for each in range(2) for pile in (kept, thrown)]
    return [(pile or rest).pop(0) for pile in piles]


def _replay(
    game: Game, known: _KnownCards, public: Game, seat: int, passes: _Passes, has_looked: bool
) -> None:
    rules = known.rules
    for _ in range(public.tables["draws"].item()):
        game.step(game.legal_actions[0])
    _bid(game, known)
    if game.phase == "blind" and game.turn == seat and has_looked:
        game.step(parse_action(rules, "look"))
    if not has_looked and game.view(seat).hand:
        raise InputError("At this score the seat can't bid blind nil, so it sees its cards. Give its hand.")
    for _ in range(public.tables["passes"].sum()):
        view = game.view(game.turn or 0)
        # Beyond `passes`, partners hand the same cards back, which leaves their hands as they were made up.
        cards = passes.get(view.seat) or list(view.received[len(view.passed) :] or view.hand)
        _step(game, cards.pop(0), "The pass")
    for number, card in enumerate(known.plays, 1):
        _step(game, card, f"Play {number}")


def _bid(game: Game, known: _KnownCards) -> None:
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
