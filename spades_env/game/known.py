"""Building a `View` from what one seat knows, with no other hand given.

The unseen cards are dealt in some way that fits, and the engine plays the hand so far, which checks every
action. The view then erases the cards that were made up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import NIL, SUIT_NAMES, card_names
from spades_env.engine import single
from spades_env.engine.table import NOBODY
from spades_env.errors import InputError, whole_number
from spades_env.game.fitting_deal import KnownCards, Passes, check_cards, fitting_deal
from spades_env.game.setup import MAX_SCORE, Cards, action_list, card_list, numbers_for, starting_bags
from spades_env.game.state import Game, View
from spades_env.game.words import count
from spades_env.pbn import parse_hand
from spades_env.rules import Rules, RulesLike, as_rules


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
    known = KnownCards(rules, _bids(rules, bids), *(card_list(rules, *each) for each in lists.items()))
    check_cards(rules, "The hand", held)
    check_cards(rules, "The play", known.plays)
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
    deal, passes = fitting_deal(known, public, seat, held)
    game = Game(rules, 0, deal=deal, dealer=rules.players - 1, **start)  # type: ignore[arg-type]
    if single.winner_by_score(game.tables, game.book) != NOBODY:
        floor = "" if rules.floor is None else f" or falls to {rules.floor}"
        raise InputError(
            f"At these scores the game is already over: it ends when a team reaches {rules.target}{floor}. "
            "Give the scores from before this hand, or rules with another target."
        )
    _replay(game, known, public, seat, passes, has_looked=bool(held))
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


def _public_game(known: KnownCards, seat: int | None) -> Game:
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


def _held_now(known: KnownCards, public: Game, seat: int, hand: list[int]) -> list[int]:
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
    check_cards(rules, "With the cards that are played or discarded, the hand", seen)
    return hand


def _replay(game: Game, known: KnownCards, public: Game, seat: int, passes: Passes, has_looked: bool) -> None:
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


def _bid(game: Game, known: KnownCards) -> None:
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
