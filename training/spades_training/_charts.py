"""A run's figures: TensorBoard logs and the learning curve."""

import io
import time
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from spades_training.checkpoint import Tally
from spades_training.recipe import Recipe


class Scalars:
    """TensorBoard scalars, written only with a checkpoint, so that a resumed run never logs a step twice."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._events = [Event(wall_time=time.time(), file_version="brain.Event:2")]

    def add(self, section: str, values: Mapping[str, float], step: int) -> None:
        """Log each of `values` as `section/name`."""
        scalars = [Summary.Value(tag=f"{section}/{name}", simple_value=values[name]) for name in values]
        self._events.append(Event(wall_time=time.time(), step=step, summary=Summary(value=scalars)))

    def flush(self) -> None:
        """Write what has been logged since the last call."""
        records = io.BytesIO()
        for event in self._events:
            RecordWriter(records).write(event.SerializeToString())
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.write(records.getvalue())
        self._events.clear()


def learning_curve(tally: Tally, recipe: Recipe) -> bytes:
    """A PNG of the win rate and the margin against the first of `eval_against`, and any exploitability."""
    steps, _, games, win_rates, lows, highs, margins = zip(*tally.curve, strict=True)
    figure = Figure(figsize=(8, 8 if tally.exploitability else 6))
    figure.subplots_adjust(left=0.11, right=0.97, top=0.92, bottom=0.09, hspace=0.1)
    wins, points, *exact = panels = figure.subplots(2 + bool(tally.exploitability), sharex=True)
    wins.set_title(
        f"{recipe.learner} against {recipe.eval_against[0]}, {games[-1]} games a point", parse_math=False
    )
    wins.plot(steps, win_rates, marker=".")
    wins.fill_between(steps, lows, highs, alpha=0.2, label="95% interval")
    wins.axhline(1 / recipe.rules.teams, color="grey", linestyle="--", label="equal strength")
    wins.set(ylabel="games won", ylim=(0, 1))
    wins.yaxis.set_major_formatter(PercentFormatter(1))
    wins.legend(loc="lower right")
    points.plot(steps, margins, marker=".")
    points.axhline(0, color="grey", linestyle="--")
    points.set(ylabel="margin, in points a hand")
    for panel in exact:
        panel.plot(*zip(*tally.exploitability, strict=True), marker=".")
        panel.set(ylabel="exploitability", ylim=(0, None))
    panels[-1].set(xlabel="decisions")
    panels[-1].xaxis.set_major_formatter(EngFormatter())
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
