"""All that one seat knows, in sentences."""

from collections.abc import Iterable, Iterator

from spades_env.actions import action_name
from spades_env.cards import SUIT_NAMES, card_name, card_names
from spades_env.phrases import (
    count,
    finished_tricks,
    hand_number,
    listed,
    outcome,
    progress,
    standing,
    team_name,
)
from spades_env.position import Play, SeatPosition
from spades_env.rules import Rules


def describe(view: SeatPosition) -> str:
    """Return the text of `str(view)`, with the scores, bids, tricks, the seat's cards and its legal moves."""
    parts = (_scores, _seats, _tricks, _cards, _turn)
    return "\n".join(line for part in parts for line in part(view))


def question(view: SeatPosition) -> str:
    """Return a sentence that says what the view's seat has to decide. It must be that seat's turn."""
    if view.offered is not None:
        return (
            f"The top card is the {card_name(view.offered, view.rules)}. "
            "Keep it and discard the next, or discard it and take the next."
        )
    if view.phase == "blind":
        return "Bid blind nil, or look at your cards."
    if view.phase == "pass":
        rules = view.rules
        cards = rules.blind_nil_pass if view.team in (s % rules.teams for s in view.blind) else rules.nil_pass
        return f"Pass a card to your partner ({len(view.passed) + 1} of {cards})."
    if view.phase == "bid":
        return "Make your bid."
    return "Play a card." if view.trick else "Lead a card."


def legal_moves(view: SeatPosition) -> str:
    """Return a line that lists the seat's legal moves by name."""
    return f"Legal moves: {', '.join(action_name(view.rules, action) for action in view.legal_actions)}"


def plays_in_words(plays: Iterable[Play], rules: Rules) -> str:
    """Return (seat, card) pairs as text, such as `seat 0 2♣, seat 1 K♣`."""
    return ", ".join(f"seat {seat} {card_name(card, rules)}" for seat, card in plays)


def _scores(view: SeatPosition) -> Iterator[str]:
    rules = view.rules
    yield f"Spades ({rules}), hand {hand_number(view)}. You are seat {view.seat}; seat {view.dealer} dealt."
    yield f"Scores (the target is {rules.target}):"
    for team in range(rules.teams):
        yours = "" if team != view.team else " (you)" if rules.team_size == 1 else " (your team)"
        yield f"  {team_name(rules, team)}{yours}: {standing(view, team)}"


def _seats(view: SeatPosition) -> Iterator[str]:
    if view.phase == "draw":
        return
    rules = view.rules
    yield "Bids, in order:"
    for place in range(rules.players):
        seat = (view.dealer + 1 + place) % rules.players
        role = "you" if seat == view.seat else "partner" if seat % rules.teams == view.team else "opponent"
        voids = [SUIT_NAMES[suit] for suit in view.voids[seat]]
        lacks = f", out of {listed(voids)}" if voids and view.phase == "play" else ""
        yield f"  Seat {seat} ({role}): {progress(view, seat)}{lacks}"


def _tricks(view: SeatPosition) -> Iterator[str]:
    for number, (plays, winner) in enumerate(finished_tricks(view), 1):
        if number == 1:
            yield "Tricks played:"
        yield f"  {number}. {plays_in_words(plays, view.rules)}; won by seat {winner}"
    if view.phase == "play":
        yield f"This trick: {plays_in_words(view.trick, view.rules) or 'no card yet'}."
        if view.rules.spades_broken_by != "nothing":
            yield "Spades are broken." if view.spades_broken else "Spades are not broken."


def _cards(view: SeatPosition) -> Iterator[str]:
    for verb, cards in (("discarded", view.discards), ("passed", view.passed), ("received", view.received)):
        if cards:
            yield f"You {verb}: {card_names(cards, view.rules)}"
    if view.hand:
        yield f"You hold {count(len(view.hand), 'card')}:"
        for suit in view.rules.pack.suits_in_play:
            held = view.rules.pack.in_suit(view.hand, suit)
            yield f"  {SUIT_NAMES[suit]}: {card_names(held, view.rules) or 'none'}"
    elif view.phase in ("blind", "bid"):
        yield "You have not seen your cards."
    else:
        yield "You hold no cards."


def _turn(view: SeatPosition) -> Iterator[str]:
    if view.turn is None:
        yield outcome(view) if view.phase == "over" else "The hand is over."
    elif view.turn != view.seat:
        yield f"It is seat {view.turn}'s turn."
    else:
        yield f"It is your turn. {question(view)}"
        yield legal_moves(view)
