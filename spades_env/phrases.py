"""The phrases that every description and picture of a table shares."""

from collections.abc import Iterable
from typing import Any

from spades_env.position import Play, Position, SeatPosition
from spades_env.rules import Rules


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {joint} {last}" if others else last


def printable(text: str) -> str:
    """A name with its control characters spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def team_name(rules: Rules, team: int) -> str:
    """`Seats 0+2`, or `Seat 1` for someone playing alone."""
    seats = "+".join(map(str, range(team, rules.players, rules.teams)))
    return f"Seat {seats}" if rules.team_size == 1 else f"Seats {seats}"


def is_nil_bid(position: Position, seat: int) -> bool:
    return position.rules.nil and position.bids[seat] == 0


def bid_name(position: Position, seat: int) -> str:
    """`3`, `nil` or `blind nil`, for a seat that has bid."""
    if seat in position.blind:
        return "blind nil"
    return "nil" if is_nil_bid(position, seat) else str(position.bids[seat])


def progress(position: Position, seat: int) -> str:
    """A seat's bid, and its tricks once play has begun."""
    if position.bids[seat] is None:
        return "no bid yet"
    won = f", won {position.tricks[seat]}" if position.phase in ("play", "scored", "over") else ""
    return f"bid {bid_name(position, seat)}{won}"


def team_progress(position: Position, team: int) -> str:
    return "contract {}, won {}".format(*contract_and_tricks(position, team))


def contract_and_tricks(position: Position, team: int) -> tuple[int, int]:
    """A team's contract, and the tricks that count toward it."""
    rules, bids = position.rules, position.bids
    seats = range(team, rules.players, rules.teams)
    counted = (seat for seat in seats if rules.failed_nil_helps_partner or not is_nil_bid(position, seat))
    return sum(bids[seat] or 0 for seat in seats), sum(position.tricks[seat] for seat in counted)


def standing(position: Position, team: int) -> str:
    bags = f", {count(position.bags[team], 'bag')}" if position.rules.bag_penalty else ""
    return count(position.scores[team], "point") + bags


def hand_number(position: Position) -> int:
    """The hand on the table, from 1. A hand stays there once it is scored."""
    return position.hands_played + (position.turn is not None)


def outcome(position: Position) -> str:
    """How a game that is over ended."""
    rules, winner = position.rules, position._tables["winner"].item()
    if winner < 0:
        return "The game is a draw."
    return f"{team_name(rules, winner)} {'wins' if rules.team_size == 1 else 'win'} the game."


def finished_tricks(position: Position) -> list[tuple[tuple[Play, ...], int]]:
    """This hand's complete tricks, each with its winner: the seat that led next."""
    plays, players = position.plays, position.rules.players
    tricks = [plays[start : start + players] for start in range(0, len(plays) - players + 1, players)]
    winners = [seat for seat, _ in plays[players::players]]
    # Where nobody has led again, the winner is the seat with a trick not yet accounted for.
    winners += [seat for seat, won in enumerate(position.tricks) if won > winners.count(seat)]
    return list(zip(tricks, winners, strict=True))


def inert_cell(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def last_draw(view: SeatPosition) -> tuple[int, int] | None:
    """The cards that a seat took and discarded at its latest turn of the two-player draw."""
    if not view.discards:
        return None
    turn = 2 * (len(view.discards) - 1) + (view.seat == view.dealer)
    top, below = view._row("deck", 2 * turn + 2)[-2:]
    return (below, top) if top in view.discards else (top, below)
