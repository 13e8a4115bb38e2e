"""What a run gives out as it goes: its checkpoint and other files, rows for the callback, and progress."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from safetensors import SafetensorError
from torch.utils.tensorboard import SummaryWriter

from spades_agents.loading.weights import save_weights
from spades_env.errors import InputError
from spades_env.files import write_file
from spades_env.game.words import printable
from spades_training import folder
from spades_training.charts import learning_curve
from spades_training.learner import Learner, Network, part, prefixed
from spades_training.metrics import DAMAGED, Row, Tally, as_csv
from spades_training.pool import Pool
from spades_training.recipe import Recipe

Callback = Callable[[Row], Any]

_CHECKPOINT_SECONDS = 40.0
_SECONDS_BETWEEN_LINES = 10


def pack(tally: Tally, learner: Learner, pool: Pool) -> bytes:
    """Everything that a run needs to continue, as one safetensors file, which holds no code."""
    state = prefixed("learner/", learner.state()) | prefixed("pool/", pool.state())
    # Copies, as safetensors refuses tensors that share memory.
    tensors = {
        name: t.detach().cpu().clone(memory_format=torch.contiguous_format) for name, t in state.items()
    }
    counters = torch.frombuffer(bytearray(tally.to_bytes()), dtype=torch.uint8)
    return safetensors.torch.save(tensors | {folder.COUNTERS: counters})


def unpack(content: bytes, learner: Learner, pool: Pool) -> Tally:
    """Restore the learner and the pool from a checkpoint, and give its counters."""
    try:
        tensors = safetensors.torch.load(content)
        tally = Tally.from_bytes(tensors[folder.COUNTERS].numpy().tobytes())
    except (SafetensorError, KeyError):
        raise InputError(DAMAGED) from None
    try:
        learner.restore(part("learner/", tensors), tally.steps)
        pool.restore(part("pool/", tensors), learner.network())
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"it doesn't fit the recipe beside it: {error!s:.300}") from None
    return tally


class Output(AbstractContextManager["Output"]):
    """The files in `out` that change as the run's `tally` does, and its progress on stderr."""

    def __init__(self, out: Path, recipe: Recipe, tally: Tally, quiet: bool) -> None:
        self._out, self._recipe, self._tally = out, recipe, tally
        # A checkpoint may hold rows past an earlier budget, which were never written.
        file = out / folder.METRICS
        written = file.read_bytes().count(b"\n") - 1 if tally.rows and file.is_file() else 0
        self._written, self._logged = min(max(written, 0), len(tally.rows)), tally.steps
        self._last_save = time.monotonic()
        self._scalars: list[tuple[str, float, int, float]] = []
        """Held back until the next checkpoint, so that a resumed run never logs a step twice."""
        self._tensorboard: SummaryWriter | None = None
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False, soft_wrap=True)
        text = TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *(BarColumn(bar_width=None), TaskProgressColumn(), text),
            console=self._console,
            auto_refresh=False,
        )
        self._task, self._next_line = self._bar.add_task("starting", total=1), 0.0
        if self._console.is_interactive:
            self._bar.start()

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()
        if self._tensorboard:
            with suppress(OSError):  # `save` has flushed it, or has already said why it can't
                self._tensorboard.close()

    def log(self, metrics: Mapping[str, float], progress: float, speed: float) -> None:
        """Take in a round: for TensorBoard, and as a bar in a terminal or a plain line in a log."""
        tally, now = self._tally, time.time()
        scalars = prefixed("train/", metrics) | {"time/steps_per_second": speed}
        self._scalars += [(name, value, tally.steps, now) for name, value in scalars.items()]
        text = f"{timedelta(seconds=round(tally.seconds))}  {tally.steps:,} steps"
        text += f"  {speed:,.0f}/s" if speed else ""
        text += f"  exploitability {tally.exploitability[-1][1]:.3f}" if tally.exploitability else ""
        if not self._recipe.judges:
            text += f"  loss {metrics['loss']:.4f}"
        elif tally.curve:
            wins = f"{tally.curve[-1].win_rate:.0%}" if self._console.is_interactive else tally.curve[-1]
            text += f"  wins {wins} v {printable(self._recipe.judges[0])}"
        if self._console.is_interactive:
            self._bar.update(self._task, completed=progress, description=text, refresh=True)
        elif tally.seconds >= self._next_line or progress >= 1:
            self._console.print(f"{progress:4.0%}  {text}")
            self._next_line = tally.seconds + _SECONDS_BETWEEN_LINES

    def report(self, callback: Callback | None, save: Callable[[], None]) -> bool:
        """Write any new rows, give them to the callback, and `save` if it is time. False to stop the run."""
        rows = self._rows_in_budget() if len(self._tally.rows) > self._written else []
        if new := rows[self._written :]:
            self._written = len(rows)
            with self._writing():
                write_file(self._out / folder.METRICS, as_csv(rows))
        goes_on = True
        for row in new:
            try:
                answer = callback and callback(dict(row))
            except Exception as error:
                save()
                # Unchanged, since a sweep's library may be waiting for an exception of its own.
                error.add_note(
                    f"The callback raised this at {row['steps']:,} steps. The run is saved in {self._out}."
                )
                raise
            goes_on = goes_on and not (answer is False or answer is np.False_)
        if time.monotonic() - self._last_save >= _CHECKPOINT_SECONDS:
            save()
        return goes_on

    def save(self, network: Network, learner: Learner, pool: Pool) -> None:
        """Write the checkpoint, the `network`'s weights, the learner's own files and the figures."""
        out, tally, self._last_save = self._out, self._tally, time.monotonic()
        with self._writing():
            write_file(out / folder.CHECKPOINT, pack(tally, learner, pool))
            save_weights(out / folder.WEIGHTS, dict(network.tensors), network.header)
            learner.export(out)
            write_file(out / folder.METRICS, as_csv(self._rows_in_budget()))
            if tally.curve or tally.rows:
                write_file(out / folder.CURVE, learning_curve(tally, self._recipe))
            self._write_scalars()

    def keep(self, network: Network) -> None:
        """Write a snapshot of the weights, which later rounds leave alone."""
        with self._writing():
            file = self._out / folder.SNAPSHOT.format(steps=self._tally.steps)
            save_weights(file, dict(network.tensors), network.header)

    def _write_scalars(self) -> None:
        tally, now = self._tally, time.time()
        points = [("exploitability", value, steps) for steps, value in tally.exploitability]
        for each in tally.curve:
            points += [(name, getattr(each, name), each.steps) for name in ("win_rate", "margin_per_hand")]
        self._scalars += [
            (f"strength/{name}", value, at, now) for name, value, at in points if at > self._logged
        ]
        if self._scalars:
            self._tensorboard = self._tensorboard or SummaryWriter(str(self._out.absolute() / folder.LOGS))
            for scalar in self._scalars:
                self._tensorboard.add_scalar(*scalar)
            self._tensorboard.flush()
        self._scalars, self._logged = [], tally.steps

    def _rows_in_budget(self) -> list[Row]:
        budget = self._recipe.steps if self._recipe.eval_every else None
        rows = self._tally.rows
        return rows[: max(self._written, sum(row["steps"] <= (budget or math.inf) for row in rows))]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Can't save the run in {self._out}: {error.strerror}. Its last checkpoint is untouched: "
                "mend that, then continue with --resume."
            ) from error
