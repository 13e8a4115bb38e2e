"""The options that `eval`, `tournament` and `crossplay` share."""

from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(help="Picks among evaluation's own deals, which no training sees.")]
TruncateAfter = Annotated[int, typer.Option(help="Stop a game after this many hands; the leader wins.")]
Jobs = Annotated[int, typer.Option(help="Processes to play in. The result doesn't depend on it.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this Dask cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the tables.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV in place of the tables.")]
Record = Annotated[Path | None, typer.Option(metavar="FILE", help="Save every game, as JSON Lines.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained HTML report.")]
Checkpoint = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Save finished games here, for later runs to reuse. "
        "By default they are kept only until the run is complete.",
    ),
]
Episode = Annotated[
    str,
    typer.Option(help="game, or hand for single hands, in which each bag costs its share of the penalty."),
]
Deals = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Play the deals of this record file or .pbn file.")
]
Concurrency = Annotated[int, typer.Option(help="Moves of an async agent to await at once, in each process.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop if a move takes longer.")]
OnIllegal = Annotated[
    str, typer.Option(help="On an illegal action: raise to stop, or random to replace it and count it.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Discard the checkpoint's games, and start again.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="Reuse the checkpoint's games even if an agent has changed.")
]
