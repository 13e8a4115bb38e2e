"""The phrases that every description and picture of a table shares."""

from collections.abc import Iterable
from typing import Any

from spades_env.position import Play, Position, SeatPosition
from spades_env.rules import Rules


def count(number: int, noun: str) -> str:
    """Return `1 card` or `2 cards`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """Join items as `a`, `a and b` or `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {joint} {last}" if others else last


def printable(text: str) -> str:
    """Return `text` with its control characters escaped, so that it can't affect a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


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
    rules, winner = position.rules, position._tables["winner"].item()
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
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def last_draw(view: SeatPosition) -> tuple[int, int] | None:
    """Return the cards that a seat took and discarded at its latest turn of the two-player draw, if any."""
    if not view.discards:
        return None
    turn = 2 * (len(view.discards) - 1) + (view.seat == view.dealer)
    top, below = view._row("deck", 2 * turn + 2)[-2:]
    return (below, top) if top in view.discards else (top, below)
