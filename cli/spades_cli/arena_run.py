"""Running any of the arena's contests from the terminal: progress, interruption and output."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path

import typer
from rich import progress
from rich.console import Console

from spades_cli.arena_options import Running
from spades_cli.arena_tables import AnyResults, show
from spades_cli.pages import check_page
from spades_env import InputError

_LOG_SECONDS = 15


def run_and_show(contest: Callable[..., AnyResults], running: Running) -> None:
    """Run a contest, which takes `trust` and the arena's `RunOptions`, and print its results.

    With no `checkpoint` or `record`, the user's app folder keeps finished games until the run is complete.
    """
    options, record, checkpoint = asdict(running), running.record, running.checkpoint
    json, csv, report = map(options.pop, ("json", "csv", "report"))
    if json and csv:
        raise InputError("Choose one of --json and --csv.")
    if report and report.resolve() in [path.resolve() for path in (record, checkpoint) if path]:
        raise InputError(f"The report would overwrite {report}. Give it a name of its own.")
    if report:
        check_page("--report", report)
    if checkpoint is None and record is None:
        options["checkpoint"] = checkpoint = _folder_for_unfinished_runs()
    # Dask logs tracebacks for faults that it recovers from, or that end in a message of ours.
    logging.getLogger("distributed.client").addFilter(lambda _: False)
    try:
        # What an agent prints must not get into the results.
        with redirect_stdout(sys.stderr), _progress() as advance:
            results = contest(**options, progress=advance)
    except KeyboardInterrupt:
        kept = " The finished games are kept: the same command continues." if checkpoint or record else ""
        print(f"Interrupted.{kept}", file=sys.stderr)
        raise typer.Exit(130) from None
    if json:
        print(results.to_json(), flush=True)
    elif csv:
        print(results.to_csv(), end="", flush=True)
    else:
        show(results)
    if report:
        results.write_report(report, record)
        print(f"The report is in {str(report)!r}.", file=sys.stderr)


def _folder_for_unfinished_runs() -> Path | None:
    folder = Path(typer.get_app_dir("spades-env")) / "unfinished"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        warnings.warn(f"This run can't be continued without --checkpoint: {error}", stacklevel=1)
        return None
    return folder


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal, and a line now and then in a log."""
    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), "games", progress.TimeRemainingColumn())
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=600
    )
    task, logged = bar.add_task("", total=None), time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal logged
        if bar.tasks[0].total is None:
            bar.reset(task, total=total, completed=done)
        bar.update(task, completed=done)
        if bar.disable and time.monotonic() > logged + _LOG_SECONDS:
            logged = time.monotonic()
            print(f"{done:,} of {total:,} games", file=sys.stderr)

    with bar:
        yield advance
