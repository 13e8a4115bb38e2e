"""What is on show at a table, worked out once for the terminal, the picture and the replay page."""

from dataclasses import dataclass

from spades_env.cards import CLUBS, DIAMONDS, HEARTS, SPADES, Pack
from spades_env.game.position import Position
from spades_env.game.state import Game, View
from spades_env.game.words import (
    count,
    finished_tricks,
    hand_number,
    is_nil_bid,
    outcome,
    progress,
    standing,
    team_name,
)
from spades_env.rules import MAX_POINTS

Place = tuple[int, int]
"""(column, row) in a 3 by 3 grid, with the trick in the middle."""

_RING: tuple[Place, ...] = ((1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2))
_CHAIRS = {
    2: (0, 4),
    3: (0, 3, 5),
    4: (0, 2, 4, 6),
    5: (0, 2, 3, 5, 6),
    6: (0, 1, 3, 4, 5, 7),
    7: (0, 1, 2, 3, 5, 6, 7),
    8: range(8),
}
PLACES = {players: tuple(_RING[chair] for chair in chairs) for players, chairs in _CHAIRS.items()}
"""By table size: the places, clockwise from the bottom."""

TEAM_COLOURS = ("#6cb8ff", "#ffa45c", "#c9a2ff", "#ff8fb1", "#6fe0cf", "#d7e36b", "#e3c9a8", "#c4ccd4")

_FAN_ORDER = (SPADES, HEARTS, CLUBS, DIAMONDS)
_TASKS = {"draw": "draw", "blind": "go blind or look", "bid": "bid", "pass": "pass a card", "play": "play"}


@dataclass(frozen=True)
class Seat:
    """What is drawn for one seat."""

    number: int
    team: int
    place: Place
    cards: tuple[int, ...]
    """The cards shown face up, in suits of alternating colour, high to low."""
    face_down: int
    progress: str
    tally: tuple[str, ...]
    """A mark for each trick bid or won: `owed`, `won`, `over` its bid, or `fatal` to a nil."""
    played: int | None
    """Its card in the trick on show."""


@dataclass(frozen=True)
class Scene:
    """All that is drawn for one moment of a game."""

    title: str
    caption: str
    standings: tuple[tuple[str, str], ...]
    """By team: its name and its score."""
    seats: tuple[Seat, ...]
    dealer: int
    turn: int | None
    trick_winner: int | None
    """Set while the trick on show is a finished one, which stays until the next lead."""
    offered: int | None
    """The top card of the stock, if it is known."""
    pack: Pack


class _CachedPosition(Position):
    """A position whose most used fields are read from the table once. A server draws one for every action."""

    bids = blind = tricks = plays = phase = turn = None  # type: ignore[assignment]

    def __init__(self, position: Position) -> None:
        super().__init__(position.rules, position.tables)
        for name in ("bids", "blind", "tricks", "plays", "phase", "turn"):
            setattr(self, name, getattr(position, name))


def scene_of(seen: Game | View) -> Scene:
    """A game with all hands open and seat 0 at the bottom, or a view with its own seat there."""
    position: Position = _CachedPosition(seen)
    rules, turn, pack = position.rules, position.turn, position.rules.pack
    if isinstance(seen, View):
        bottom, shown, offered = seen.seat, {seen.seat: seen.hand}, seen.offered
    else:
        bottom, shown = 0, dict(enumerate(seen.hands))
        offered = seen.view(turn or 0).offered if position.phase == "draw" else None
    held = _cards_held(position)
    trick, winner = position.trick, None
    if not trick and position.plays:
        trick, winner = finished_tricks(position)[-1]
    seats = tuple(
        Seat(
            number=seat,
            team=seat % rules.teams,
            place=PLACES[rules.players][(seat - bottom) % rules.players],
            cards=tuple(
                sorted(shown.get(seat, ()), key=lambda c: (_FAN_ORDER.index(pack.suits[c]), -pack.ranks[c]))
            ),
            face_down=0 if shown.get(seat) else held[seat],
            progress="" if position.phase == "draw" else progress(position, seat),
            tally=_tally(position.bids[seat] or 0, position.tricks[seat], is_nil_bid(position, seat)),
            played=dict(trick).get(seat),
        )
        for seat in range(rules.players)
    )
    is_counted = rules.max_hands == 1 or (rules.max_hands and rules.target == MAX_POINTS)
    length = f" of {rules.max_hands}" if is_counted else f", playing to {rules.target}"
    title = f"Hand {hand_number(position)}{length}"
    standings = tuple((team_name(rules, team), standing(position, team)) for team in range(rules.teams))
    return Scene(
        title, _caption(position, winner), standings, seats, position.dealer, turn, winner, offered, pack
    )


def _tally(bid: int, won: int, is_nil: bool) -> tuple[str, ...]:
    return ("won",) * min(bid, won) + ("owed",) * (bid - won) + ("fatal" if is_nil else "over",) * (won - bid)


def _cards_held(position: Position) -> list[int]:
    rules, seats = position.rules, range(position.rules.players)
    if position.phase == "draw":
        return [(position.tables["draws"].item() + (seat != position.dealer)) // 2 for seat in seats]
    passes = position.row("passes", rules.players)
    players = [player for player, _ in position.plays]
    return [
        rules.hand_size - passes[seat] + passes[(seat + rules.teams) % rules.players] - players.count(seat)
        for seat in seats
    ]


def _caption(position: Position, trick_winner: int | None) -> str:
    if position.turn is None:
        return outcome(position) if position.phase == "over" else "The hand is over."
    if trick_winner is not None:
        return f"Seat {trick_winner} won the trick, and leads."
    if position.phase == "draw":
        left = len(position.rules.deck) - 2 * position.tables["draws"].item()
        return f"Seat {position.turn} to draw, from {count(left, 'card')}."
    task = "lead" if position.phase == "play" and not position.trick else _TASKS[position.phase]
    return f"Seat {position.turn} to {task}."
