"""Results as tables in the terminal."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from spades_agents.arena import Difference, Results, Score, TeamworkResults
from spades_agents.arena.formatting import (
    STYLE_COLUMNS,
    footnotes,
    leads,
    percent,
    percents,
    rating,
    rating_span,
    signed,
    signed_span,
    style_rows,
    teamwork_footnotes,
)
from spades_env.game.words import printable


def show(results: Results | TeamworkResults) -> None:
    """Print a run's tables and footnotes."""
    if isinstance(results, TeamworkResults):
        print_tables(_teamwork_tables(results), teamwork_footnotes(results))
    else:
        print_tables(_tables(results), footnotes(results))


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
        rows = [
            (
                each.agent,
                rating(each),
                rating_span(each),
                lead,
                signed_span(each.lead_ci, 0),
                verdict,
            )
            for each, (lead, verdict) in zip(results.ratings, leads(results), strict=True)
        ]
        yield "Ratings", table_of(("agent", "Elo", "interval", "lead over the next", "interval", ""), rows)
        games = results.matches[0].games
        yield (
            f"Win rate of the row against the column, in {games:,} {unit}",
            _grid(names, results.cross_table),
        )
    else:
        headings = ("against", unit, "win rate", "interval", "margin a hand", "interval")
        yield results.matches[0].a, table_of(headings, [(each.b, *_score(each)) for each in results.matches])
    if results.partners:
        games = results.partners[names[0]][names[0]].games
        yield f"Win rate as partners, in {games:,} {unit} against the field", _grid(names, results.partners)
    styles = [
        (name, *(cell(style) for cell in STYLE_COLUMNS.values())) for name, style in style_rows(results)
    ]
    yield (
        "Bidding and play",
        table_of(("agent", *(name.replace(" ", "\n", 1) for name in STYLE_COLUMNS)), styles),
    )


def _teamwork_tables(results: TeamworkResults) -> Iterable[tuple[str, Table]]:
    rows = [
        *((name.removeprefix("partner-"), each) for name, each in results.partners.items()),
        ("all", results),
    ]
    figures = ("win rate", "interval", "margin a hand", "interval")
    headings = ("partner", f"{results.conditions.episode}s", *figures)
    setting = f"beside each held-out partner, against {results.opponents}"
    yield f"{results.agent} {setting}", table_of(headings, [(name, *_score(each)) for name, each in rows])
    yield (
        f"{results.reference} in its place",
        table_of(headings, [(name, *_score(each.reference_score)) for name, each in rows]),
    )
    gaps = [(name, *_difference(each.difference)) for name, each in rows]
    yield f"{results.agent} minus {results.reference}", table_of(("partner", *figures), gaps)


def _difference(gap: Difference) -> tuple[str, ...]:
    low, high = gap.win_rate_ci
    wins = (f"{signed(100 * gap.win_rate)}%", f"{signed_span((100 * low, 100 * high))}%")
    return (*wins, signed(gap.margin_per_hand), signed_span(gap.margin_per_hand_ci))


def _score(score: Score) -> tuple[str, ...]:
    wins = (percent(score.win_rate), percents(score.win_rate_ci))
    return (f"{score.games:,}", *wins, signed(score.margin_per_hand), signed_span(score.margin_per_hand_ci))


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
