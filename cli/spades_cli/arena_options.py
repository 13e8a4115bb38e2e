"""The options that `eval` and `tournament` share."""

from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(help="Decides the deals.")]
TruncateAfter = Annotated[int, typer.Option(help="Hands after which a game goes to the leader.")]
Jobs = Annotated[int, typer.Option(help="Processes to play in. The result doesn't depend on it.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this Dask cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the tables.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV in place of the tables.")]
Record = Annotated[Path | None, typer.Option(metavar="FILE", help="Save every game, as JSON Lines.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained page.")]
Checkpoint = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Keep finished games here for good. Without it, they are kept until the run is complete.",
    ),
]
