"""Results as tables in the terminal."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table

from spades_agents.arena import CrossplayResults, Results, Score, TeamworkResults
from spades_agents.arena.formatting import (
    STYLE_COLUMNS,
    percent,
    percents,
    rating,
    score_cells,
    signed,
    signed_span,
    style_rows,
)
from spades_env.game.words import printable

AnyResults: TypeAlias = Results | TeamworkResults | CrossplayResults
_FIGURES = ("win rate", "interval", "margin a hand", "interval")


def show(results: AnyResults) -> None:
    """Print a run's tables, its answer and its footnotes."""
    if isinstance(results, TeamworkResults):
        tables = _teamwork_tables(results)
    elif isinstance(results, CrossplayResults):
        tables = _crossplay_tables(results)
    else:
        tables = _tables(results)
    print_tables(tables, [results.headline, "", *results.footnotes])


def print_tables(tables: Iterable[tuple[str, Table]], notes: Iterable[str]) -> None:
    """Print (title, table) pairs, and then the notes, one on each line."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a file has no edge to wrap at
    for title, table in tables:
        console.print(printable(title), style="bold")
        console.print(table, "")
    console.print(*map(printable, notes), sep="\n")


def _tables(results: Results) -> Iterable[tuple[str, Table]]:
    names, unit = [rated.agent for rated in results.ratings], f"{results.conditions.episode}s"
    if len(results.matches) > 1 and names:
        rows: list[tuple[str, ...]] = []
        for rated, below in itertools.zip_longest(results.ratings, names[1:]):
            score = results.cross_table[rated.agent].get(below)
            rows.append(
                (rated.agent, rating(rated), *((*score_cells(score)[:2], score.verdict) if score else ()))
            )
        yield "Ratings", table_of(("agent", "Elo", "wins against the next", "interval", ""), rows)
        games = results.matches[0].games
        yield (
            f"Win rate of the row against the column, in {games:,} {unit}",
            _grid(names, results.cross_table),
        )
    else:
        rows = [(each.b, *_score(each)) for each in results.matches]
        yield results.matches[0].a, table_of(("against", unit, *_FIGURES), rows)
    if results.partners:
        games = results.partners[names[0]][names[0]].games
        yield f"Win rate as partners, in {games:,} {unit} against the field", _grid(names, results.partners)
    styles = [
        (name, *(cell(style) for cell in STYLE_COLUMNS.values()))
        for name, style in style_rows(results.styles)
    ]
    yield (
        "Bidding and play",
        table_of(("agent", *(name.replace(" ", "\n", 1) for name in STYLE_COLUMNS)), styles),
    )


def _teamwork_tables(results: TeamworkResults) -> Iterable[tuple[str, Table]]:
    rows = [
        (name.removeprefix("partner-") + "*" * (name in results.trained_with), each)
        for name, each in results.partners.items()
    ]
    rows.append(("all", results))
    headings = ("partner", f"{results.conditions.episode}s", *_FIGURES)
    setting = f"beside each partner, against {results.opponents}"
    yield f"{results.agent} {setting}", table_of(headings, [(name, *_score(each)) for name, each in rows])
    yield (
        f"{results.reference} in its place",
        table_of(headings, [(name, *_score(each.reference_score)) for name, each in rows]),
    )
    gaps = [(name, *score_cells(each.difference)) for name, each in rows]
    yield f"{results.agent} minus {results.reference}", table_of(("partner", *_FIGURES), gaps)
    if results.first_hands and results.later_hands:
        stages = [
            (
                name,
                *map(signed, (each.margin_per_hand, each.reference_margin, each.difference)),
                signed_span(each.difference_ci),
            )
            for name, each in (("first two", results.first_hands), ("later", results.later_hands))
        ]
        columns = ("hands", "agent", "reference", "difference", "interval")
        yield "Margin a hand, early and late in a game", table_of(columns, stages)


def _crossplay_tables(results: CrossplayResults) -> Iterable[tuple[str, Table]]:
    names, matrix = results.agents, results.matrix
    rows = [
        (f"{number} {a}", *(signed(matrix[a][b].margin_per_hand) for b in names))
        for number, a in enumerate(names, 1)
    ]
    games = f"{matrix[names[0]][names[0]].games:,} {results.conditions.episode}s"
    yield (
        f"Margin a hand of each team, in {games} against {results.opponents}",
        table_of(("", *(str(number + 1) for number in range(len(names)))), rows),
    )
    means = [
        ("self-play", signed(results.self_play), signed_span(results.self_play_ci)),
        ("cross-play", signed(results.cross_play), signed_span(results.cross_play_ci)),
        ("gap", signed(results.gap), signed_span(results.gap_ci)),
    ]
    yield "Means", table_of(("", "margin a hand", "interval over seeds"), means)


def _score(score: Score) -> tuple[str, ...]:
    return f"{score.games:,}", *score_cells(score)


def _grid(names: Sequence[str], scores: Mapping[str, Mapping[str, Score]]) -> Table:
    table = table_of(("", *names), [])
    for a in names:
        row = [scores[a].get(b) for b in names]
        table.add_row(printable(a), *(percent(score.win_rate) if score else "" for score in row))
        table.add_row("", *(percents(score.win_rate_ci) if score else "" for score in row), style="dim")
    return table


def table_of(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Build a table whose first column is aligned left and the rest right, with its text escaped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        lines = heading if heading.replace("\n", " ") in STYLE_COLUMNS else printable(heading)
        table.add_column(lines, justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    return table
