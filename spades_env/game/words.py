"""A table in words: the phrases that descriptions and pictures share, and all that one seat knows."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from spades_env.actions import action_name
from spades_env.cards import SUIT_NAMES, card_name, card_names
from spades_env.game.position import Play, Position, SeatPosition
from spades_env.rules import Rules


def count(number: int, noun: str) -> str:
    """Return `1 card` or `2 cards`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """Join items as `a`, `a and b` or `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {joint} {last}" if others else last


def printable(text: object, keep: str = "") -> str:
    """Return `str(text)` with control characters escaped, so that it can't affect a terminal.

    Args:
        text: A name, a path, an error, or anything else that may hold what a user or a file supplied.
        keep: Control characters to leave as they are, such as a line break.
    """
    return "".join(char if char in keep or _is_text(char) else repr(char)[1:-1] for char in str(text))


def _is_text(char: str) -> bool:
    # Joiners and tags are invisible too, but emoji and several scripts are spelled with them.
    joins = char in "\u200c\u200d" or "\U000e0020" <= char <= "\U000e007f"
    return joins or unicodedata.category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp")


def team_name(rules: Rules, team: int) -> str:
    """Return `Seats 0+2`, or `Seat 1` for someone playing alone."""
    seats = "+".join(map(str, range(team, rules.players, rules.teams)))
    return f"Seat {seats}" if rules.team_size == 1 else f"Seats {seats}"


def is_nil_bid(position: Position, seat: int) -> bool:
    """Whether a seat has bid nil. Under rules without nil, a bid of 0 is an ordinary bid."""
    return position.rules.nil and position.bids[seat] == 0


def bid_name(position: Position, seat: int) -> str:
    """Return `3`, `nil` or `blind nil`, for a seat that has bid."""
    if seat in position.blind:
        return "blind nil"
    return "nil" if is_nil_bid(position, seat) else str(position.bids[seat])


def progress(position: Position, seat: int) -> str:
    """Describe a seat's bid, and its tricks once play has begun, as in `bid 3, won 1`."""
    if position.bids[seat] is None:
        return "no bid yet"
    won = f", won {position.tricks[seat]}" if position.phase in ("play", "scored", "over") else ""
    return f"bid {bid_name(position, seat)}{won}"


def team_progress(position: Position, team: int) -> str:
    """Describe a team's hand so far, as in `contract 6, won 2`."""
    return "contract {}, won {}".format(*contract_and_tricks(position, team))


def contract_and_tricks(position: Position, team: int) -> tuple[int, int]:
    """Return a team's contract, and the tricks that count toward it."""
    rules, bids = position.rules, position.bids
    seats = range(team, rules.players, rules.teams)
    counted = (seat for seat in seats if rules.failed_nil_helps_partner or not is_nil_bid(position, seat))
    return sum(bids[seat] or 0 for seat in seats), sum(position.tricks[seat] for seat in counted)


def standing(position: Position, team: int) -> str:
    """Describe a team's score and bags, as in `120 points, 3 bags`."""
    bags = f", {count(position.bags[team], 'bag')}" if position.rules.bag_penalty else ""
    return count(position.scores[team], "point") + bags


def hand_number(position: Position) -> int:
    """Return the number of the hand on the table, from 1. A scored hand keeps its number."""
    return position.hands_played + (position.turn is not None)


def outcome(position: Position) -> str:
    """Return a sentence that says who won a finished game."""
    rules, winner = position.rules, position.tables["winner"].item()
    if winner < 0:
        return "The game is a draw."
    return f"{team_name(rules, winner)} {'wins' if rules.team_size == 1 else 'win'} the game."


def finished_tricks(position: Position) -> list[tuple[tuple[Play, ...], int]]:
    """Return this hand's complete tricks, each as its plays and the seat that won it."""
    plays, players = position.plays, position.rules.players
    tricks = [plays[start : start + players] for start in range(0, len(plays) - players + 1, players)]
    winners = [seat for seat, _ in plays[players::players]]
    # Where nobody has led again, the winner is the seat with a trick not yet accounted for.
    winners += [seat for seat, won in enumerate(position.tricks) if won > winners.count(seat)]
    return list(zip(tricks, winners, strict=True))


def inert_cell(cell: Any) -> Any:
    """Return a CSV cell that a spreadsheet won't run: text that starts like a formula gets an apostrophe."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell.replace("\r\n", "\n"), keep="\n")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def last_draw(view: SeatPosition) -> tuple[int, int] | None:
    """Return the cards that a seat took and discarded at its latest turn of the two-player draw, if any."""
    if not view.discards:
        return None
    turn = 2 * (len(view.discards) - 1) + (view.seat == view.dealer)
    top, below = view.row("deck", 2 * turn + 2)[-2:]
    return (below, top) if top in view.discards else (top, below)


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
