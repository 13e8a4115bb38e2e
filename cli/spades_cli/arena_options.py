"""The options that `eval`, `tournament` and `crossplay` share, some with other commands too."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from spades_cli.options import TrustOption

Seed = Annotated[int, Option(help="Picks among evaluation's own deals, which no training sees.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the tables.")]
Jobs = Annotated[int, Option(help="Processes to play in. The result doesn't depend on it.")]
TruncateAfter = Annotated[int, Option(help="Stop a game after this many hands; the leader wins.")]
Episode = Annotated[
    str, Option(help="game, or hand for single hands, in which each bag costs its share of the penalty.")
]
Deals = Annotated[
    Path | None, Option(metavar="FILE", help="Play the deals of this record file or .pbn file.")
]


@dataclass
class Running:
    """How any contest is run, kept and shown."""

    concurrency: Annotated[int, Option(help="Moves of an async agent to await at once, in each process.")] = (
        256
    )
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="Stop if a move takes longer.")] = None
    on_illegal: Annotated[
        str, Option(help="On an illegal action: raise to stop, or random to replace it and count it.")
    ] = "raise"
    jobs: Jobs = 1
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster.")] = None
    json: Json = False
    csv: Annotated[bool, Option("--csv", help="Print CSV in place of the tables.")] = False
    record: Annotated[Path | None, Option(metavar="FILE", help="Save every game, as JSON Lines.")] = None
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a self-contained HTML report.")
    ] = None
    checkpoint: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save finished games here, for later runs to reuse. "
            "By default they are kept only until the run is complete.",
        ),
    ] = None
    fresh: Annotated[bool, Option("--fresh", help="Discard the checkpoint's games, and start again.")] = False
    resume: Annotated[
        bool, Option("--resume", help="Reuse the checkpoint's games even if an agent has changed.")
    ] = False
    trust: TrustOption = False


def with_running(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command each field of `Running` as an option, and pass them to it as `running`."""
    own, shared = inspect.signature(command).parameters, inspect.signature(Running).parameters

    @functools.wraps(command)
    def parsed(**given: Any) -> None:
        running = Running(**{name: given.pop(name) for name in shared})
        command(**given, running=running)

    options = [option for name, option in {**own, **shared}.items() if name != "running"]
    parsed.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    return parsed
