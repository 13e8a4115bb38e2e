"""Rewrite docs/results.md's leaderboard: python scripts/leaderboard.py [--times N] [--jobs J] [--keep DIR]

Every built-in agent is in it. It takes about 45 CPU-minutes, most of it for the agents that search.
"""

import argparse
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spades_agents.arena import Results, Score, evaluate, tournament
from spades_agents.arena.formatting import STYLE_COLUMNS, percent, percents, rating, signed, signed_span
from spades_agents.loading.registry import NAMES, NEWEST

PAGE = Path(__file__).resolve().parent.parent / "docs" / "results.md"
START, END = "<!-- leaderboard -->\n", "<!-- end of leaderboard -->"
SEED = 9_400_001
YARDSTICK = "pretrained-v1"
AGENTS = [name for name in NAMES if name not in NEWEST]
GAMES = 2000
SLOW = {name: 200 if name == "search" else 100 for name in AGENTS if name.startswith(("search", "expert"))}
"""Games, all against the yardstick: those against weak agents would cost as much, and tell nothing."""
QUICK = [name for name in AGENTS if name not in SLOW]


def section(field: Results, duels: Mapping[str, Results], yardstick: str, command: str) -> str:
    ratings = _leads_over(yardstick, field)
    for duel in duels.values():
        ratings |= _leads_over(yardstick, duel)
    order = sorted(ratings, key=lambda name: -ratings[name][0])
    scores = {name: row.get(yardstick) for name, row in field.cross_table.items()} | dict(duels)
    styles = {style.agent: style for style in (*field.styles, *(duel.styles[0] for duel in duels.values()))}
    quick = [name for name in order if name not in duels]

    standings = _table(
        ("agent", "Elo", f"games against `{yardstick}`", "win rate", "margin per hand"),
        ((name, ratings[name][1], *_cells(scores[name])) for name in order),
    )
    cross = _table(
        ("", *(f"`{name}`" for name in quick)),
        ((a, *(_cells(field.cross_table[a].get(b))[1] for b in quick)) for a in quick),
    )
    habits = _table(
        ("agent", *STYLE_COLUMNS),
        ((name, *(cell(styles[name]) for cell in STYLE_COLUMNS.values())) for name in order),
    )
    return f"""`{command}` plays the built-in agents, with their default options, in the standard game.

{standings}

Elo ratings are relative to `{yardstick}`. The fast agents' ratings come from the tournament below.
Search agents play only `{yardstick}`, in far fewer games. An agent with no win has only a ceiling.

Each cell is the row's win rate against the column, in {field.matches[0].games:,} games:

{cross}

Bidding statistics are over all of an agent's games above, so the opponents differ:

{habits}

{field.footnotes[-1]} The searching agents play seed {SEED + 1}.
"""


def _leads_over(yardstick: str, results: Results) -> dict[str, tuple[float, str]]:
    """By agent: its rating less the yardstick's, and that as text."""
    base = next(rated.rating for rated in results.ratings if rated.agent == yardstick)
    leads = {rated.agent: replace(rated, rating=rated.rating - base) for rated in results.ratings}
    return {name: (lead.rating, rating(lead)) for name, lead in leads.items()} | {yardstick: (0.0, "0")}


def _cells(score: Score | None) -> tuple[str, str, str]:
    if score is None:
        return "", "", ""
    wins = f"{percent(score.win_rate)} ({percents(score.win_rate_ci)})"
    return (
        f"{score.games:,}",
        wins,
        f"{signed(score.margin_per_hand)} ({signed_span(score.margin_per_hand_ci)})",
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        headings,
        ["---", *["--:"] * (len(headings) - 1)],
        *([f"`{name}`", *rest] for name, *rest in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=float, default=1, help="multiplies the searching agents' games")
    parser.add_argument("--jobs", type=int, default=1, help="processes to play in")
    parser.add_argument(
        "--keep", type=Path, help="a folder for finished games, so that a stopped run goes on"
    )
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)

    def how(name: str) -> dict[str, Any]:
        return {"jobs": options.jobs, "checkpoint": options.keep and options.keep / f"{name}.checkpoint"}

    field, duels = tournament(QUICK, GAMES, SEED, **how("tournament")), {}
    for name, usual in SLOW.items():
        games = math.ceil(usual * options.times)
        print(f"{name}: {games} games", flush=True)
        duels[name] = evaluate(name, YARDSTICK, games, SEED + 1, **how(name))
    command = "python scripts/leaderboard.py" + (f" --times {options.times:g}" if options.times != 1 else "")
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    after = rest[rest.index(END) :]
    PAGE.write_text(before + START + section(field, duels, YARDSTICK, command) + after, encoding="utf-8")


if __name__ == "__main__":
    main()
