"""A run's progress on stderr: a bar in a terminal, and plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from spades_training.checkpoint import Tally

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_display(quiet: bool, opponent: str) -> Iterator[Callable[[Tally, float, float], None]]:
    """Gives `show(tally, progress, decisions a second)`."""
    console = Console(stderr=True, quiet=quiet, highlight=False, markup=False, soft_wrap=True)
    columns = BarColumn(bar_width=None), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, auto_refresh=False)
    task = bar.add_task("starting", total=1)
    next_line = 0.0

    def show(tally: Tally, progress: float, speed: float) -> None:
        nonlocal next_line
        text = f"{timedelta(seconds=round(tally.seconds))}  {tally.steps:,} steps"
        text += f"  {speed:,.0f}/s" if speed else ""
        text += f"  exploitability {tally.exploitability[-1][1]:.3f}" if tally.exploitability else ""
        if console.is_interactive:
            strength = f"  wins {tally.curve[-1].win_rate:.0%} v {opponent}" if tally.curve else ""
            bar.update(task, completed=progress, description=text + strength, refresh=True)
        elif tally.seconds >= next_line or progress >= 1:
            strength = f"  wins {tally.curve[-1]} v {opponent}" if tally.curve else ""
            console.print(f"{progress:4.0%}  {text}{strength}")
            next_line = tally.seconds + _SECONDS_BETWEEN_LINES

    if console.is_interactive:
        with bar:
            yield show
    else:
        yield show
