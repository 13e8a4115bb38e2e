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
Episode = Annotated[str, typer.Option(help="game, or hand for single hands with bags charged as taken.")]
Deals = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Play the deals of this record file or .pbn file.")
]
Concurrency = Annotated[int, typer.Option(help="Moves of an async agent to await at once, in each process.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop if a move takes longer.")]
OnIllegal = Annotated[
    str, typer.Option(help="raise, or random to play a random action instead and count it.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Drop any kept games, and start again.")]
Resume = Annotated[bool, typer.Option("--resume", help="Reuse kept games even if an agent has changed.")]
