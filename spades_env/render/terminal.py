"""The table in characters."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from spades_env.cards import DIAMONDS, HEARTS, SUIT_SYMBOLS, Pack
from spades_env.game.position import FinishedHand
from spades_env.game.words import count, team_name
from spades_env.render.scene import Place, Scene, Seat
from spades_env.render.score_sheet import entries

_CELL = 26
WIDTH = 3 * _CELL
_TEAM_STYLES = ("blue", "yellow", "magenta", "cyan", "green", "red", "bright_blue", "bright_magenta")


def table(scene: Scene, names: Sequence[str] = ()) -> RenderableType:
    """The seats around the trick, under the scores. `names` says who sits in each seat."""
    cells: dict[Place, RenderableType] = {seat.place: _seat(scene, seat, names) for seat in scene.seats}
    cells[1, 1] = _middle(scene)
    grid = Table.grid()
    for _ in range(3):
        grid.add_column(width=_CELL, vertical="middle")
    for row in range(3):
        if any((column, row) in cells for column in range(3)):
            grid.add_row(*(cells.get((column, row), "") for column in range(3)))
    return Group(_standings(scene), grid, *([Text(scene.caption)] if scene.caption else []))


def score_sheet(hands: Iterable[FinishedHand]) -> Table:
    """The score sheet of these hands, with a line for each team in each."""
    sheet = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for heading in ("Hand", "Team", "Bids", "Tricks", "Points", "Made of", "Score", "Bags"):
        sheet.add_column(heading, justify="right" if heading in ("Points", "Score", "Bags") else "left")
    for hand in hands:
        for team, entry in enumerate(entries(hand)):
            name = Text(team_name(hand.rules, team), _TEAM_STYLES[team])
            sheet.add_row("" if team else str(hand.hands_played), name, *entry)
    return sheet


def plain(renderable: RenderableType) -> str:
    """Anything that rich can draw, as text without colour or trailing spaces."""
    page = io.StringIO()
    Console(file=page, width=WIDTH, color_system=None, force_jupyter=False, legacy_windows=False).print(
        renderable
    )
    return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())


def coloured(cards: Iterable[int], pack: Pack) -> Text:
    """The cards' names, with hearts and diamonds in red."""
    return Text(" ").join(Text(pack.name(card), _suit_style(pack.suits[card])) for card in cards)


def _suit_style(suit: int) -> str:
    return "bold red" if suit in (DIAMONDS, HEARTS) else "bold"


def _standings(scene: Scene) -> RenderableType:
    teams = [
        Text.assemble((name, _TEAM_STYLES[team]), f": {score}")
        for team, (name, score) in enumerate(scene.standings)
    ]
    grid = Table.grid(padding=(0, 4))
    for first in range(0, len(teams), 2):
        grid.add_row(*teams[first : first + 2])
    return Group(Text(scene.title, "bold"), grid)


def _seat(scene: Scene, seat: Seat, names: Sequence[str]) -> Panel:
    notes = [seat.progress, "dealer" if seat.number == scene.dealer else ""]
    lines = [Text(", ".join(filter(None, notes)))] if any(notes) else []
    if seat.cards:
        for suit in scene.pack.suits_in_play:
            ranks = " ".join(map(scene.pack.rank_name, scene.pack.in_suit(seat.cards, suit)))
            lines.append(Text(f"{SUIT_SYMBOLS[suit]} {ranks or '-'}", _suit_style(suit)))
    else:
        lines.append(Text(count(seat.face_down, "card"), "dim"))
    title = Text(f"Seat {seat.number}: {names[seat.number]}" if names else f"Seat {seat.number}")
    if title.cell_len > _CELL - 6:  # make room for the end of a name, which may be its version
        title = title[len("Seat ") :]
    title.truncate(_CELL - 6, overflow="ellipsis")
    border = box.HEAVY if seat.number == scene.turn else box.ROUNDED
    return Panel(Group(*lines), border, title=title, border_style=_TEAM_STYLES[seat.team], width=_CELL)


def _middle(scene: Scene) -> Panel:
    cells: dict[Place, Text] = {}
    for seat in scene.seats:
        if seat.played is not None:
            card = coloured([seat.played], scene.pack)
            cells[seat.place] = Text.assemble("[", card, "]") if seat.number == scene.trick_winner else card
    if scene.offered is not None:
        cells[1, 1] = coloured([scene.offered], scene.pack)
    grid = Table.grid(expand=True)
    for _ in range(3):
        grid.add_column(justify="center", ratio=1)
    for row in range(3):
        grid.add_row(*(cells.get((column, row), "") for column in range(3)))
    title = (
        "top card" if scene.offered is not None else "last trick" if scene.trick_winner is not None else None
    )
    return Panel(grid, box.DOUBLE, title=title, border_style="green", width=_CELL)
