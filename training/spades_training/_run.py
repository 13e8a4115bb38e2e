"""The training loop that both learners share: budget, strength, checkpoints and stopping."""

import math
import os
import signal
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import set_random_seed
from threadpoolctl import ThreadpoolController

from spades_agents.faults import blaming_seated
from spades_agents.loading import Loader
from spades_agents.weights import save_weights
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training import checkpoint, folder, parts
from spades_training._charts import Scalars, learning_curve
from spades_training._display import progress_display
from spades_training._measuring import Measurer
from spades_training.checkpoint import Strength, Tally
from spades_training.learner import Exporter, Learner, Network
from spades_training.metrics import Row, as_csv
from spades_training.parts import blaming_own_parts
from spades_training.pool import Pool
from spades_training.ranks import Ranks, joined
from spades_training.recipe import Recipe
from spades_training.shared_agents import SharedLoader

_CHECKPOINT_SECONDS = 40.0
_TURN = threading.RLock()
"""Torch, numpy and SB3 keep one random state for a process, so runs on its threads take turns, by rounds."""

Callback = Callable[[Row], Any]


class Diverged(InputError):
    """The loss or the weights stopped being finite numbers. They were not saved."""


@dataclass(frozen=True)
class RunResult:
    """What a training run left, and how far it got."""

    folder: Path
    """An agent: `spades_agents.load` and `spades eval` take it."""
    rules: Rules
    steps: int
    seconds: float
    finished: bool
    """False if a signal or the callback stopped the run before its budget was spent."""
    strength: Strength | None
    """The latest match against the first of `eval_against`. Only the first rank has it."""
    checksum: str
    """Of the final weights, as this rank holds them."""


def train(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    trust: bool = False,
    quiet: bool = False,
    callback: Callback | None = None,
) -> RunResult:
    """Train by a `Recipe`, a learner's name or a TOML path, and keep the run in the folder `out`.

    With `resume`, the folder's own recipe goes on, with any budget, threads or device that `recipe` sets.
    `trust` allows code that the recipe itself doesn't name: in Stable-Baselines3 models and in run folders.
    `callback(row)` gets each row of `metrics.csv` as a dict, and stops the run by returning False.
    That, Ctrl-C and SIGTERM save the run and return.
    """
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of a row, not {callback!r:.80}.")
    recipe, objects = parts.by_name(recipe if isinstance(recipe, Recipe) else Recipe.load(recipe))
    out = Path(out)
    with joined() as ranks, ExitStack() as held:
        saved = b""
        if ranks.rank == 0:
            held.enter_context(folder.claimed(out, resume))
            recipe = (folder.continued(out, recipe, trust) if resume else recipe).resolved()
            objects = (parts.unpack(out) if resume and trust else {}) | objects
            if (out / folder.CHECKPOINT).exists():
                # To the other ranks, no bytes mean a new run: an emptied file must not look like one.
                saved = (out / folder.CHECKPOINT).read_bytes() or b"empty"
        recipe = Recipe.model_validate_json(ranks.share(recipe.model_dump_json().encode()))
        if ranks.size > 1 and recipe.learner != "playout":
            raise InputError("Only the playout learner trains on several ranks. Run ppo without torchrun.")
        local = {"threads": ranks.threads(recipe.threads or 1), "device": ranks.device(recipe.device)}
        loader = held.enter_context(SharedLoader(trust, ranks) if ranks.size > 1 else Loader(trust))
        judges = held.enter_context(Loader(trust))
        held.enter_context(blaming_seated(loader.named))
        run = _Run(recipe.model_copy(update=local), out, ranks, callback)
        run.prepare(Pool(recipe, loader), judges, objects, ranks.share(saved))
        if ranks.rank == 0:
            folder.describe(out, recipe, objects, resume)
        return run.go(quiet)


def _new_learner(recipe: Recipe, pool: Pool, ranks: Ranks, objects: dict[str, Any]) -> Learner:
    if recipe.learner == "playout":
        from spades_training.playout.learner import PlayoutLearner

        return PlayoutLearner(recipe, pool, ranks)
    from spades_training.ppo.learner import PPOLearner

    return PPOLearner(recipe, pool, objects)


class _Run:
    """One sitting of a run. Every rank learns; the first also keeps the clock, measures and writes."""

    def __init__(self, recipe: Recipe, out: Path, ranks: Ranks, callback: Callback | None) -> None:
        self._recipe, self._out, self._ranks, self._callback = recipe, out, ranks, callback
        self._scalars, self._threads = Scalars(out / folder.LOGS), recipe.threads or 1
        self._blas = ThreadpoolController().select(user_api="blas")
        self._origin: float | None = None
        """When the clock stood at 0. It starts after the first round and match, which may compile."""

    def prepare(self, pool: Pool, judges: Loader, objects: dict[str, Any], saved: bytes) -> None:
        self._pool = pool
        self._measurer = None if self._ranks.rank else Measurer(self._recipe, judges, self._scalars)
        with self._turn():
            set_random_seed(self._recipe.seed)
            self._learner = _new_learner(self._recipe, pool, self._ranks, objects)
            try:
                self._tally = checkpoint.unpack(saved, self._learner, pool) if saved else Tally()
            except InputError as error:
                raise InputError(f"Can't resume from {self._out / folder.CHECKPOINT}: {error}") from None
        # Rows past an earlier budget were never reported.
        file = self._out / folder.METRICS
        written = file.read_bytes().count(b"\n") - 1 if saved and file.is_file() else 0
        self._reported = min(written, len(self._tally.rows))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the process's shared state. The wait for it is not on this run's clock."""
        asked = time.monotonic()
        with (
            _TURN,
            self._blas.limit(limits=1),
        ):  # numpy's idle threads would spin on the cores that torch needs
            if self._origin is not None:
                self._origin += time.monotonic() - asked
            before = torch.get_num_threads()
            torch.set_num_threads(self._threads)
            try:
                yield
            finally:
                self._threads = torch.get_num_threads()  # the learner may have chosen fewer
                torch.set_num_threads(before)

    def go(self, quiet: bool) -> RunResult:
        tally, leads = self._tally, self._ranks.rank == 0
        first_step, first_second = tally.steps, tally.seconds
        last_save, stopped = time.monotonic(), False
        with (
            _stop_requests() as stop,
            progress_display(quiet or not leads, self._recipe.eval_against[0]) as show,
        ):
            while not (stopped or self._finished):
                with self._turn():
                    stopped = self._measured_round(stop)
                stopped = self._ranks.any(leads and not self._report()) or stopped
                if not leads:
                    continue
                if self._origin is None:
                    self._origin, first_step = time.monotonic() - tally.seconds, tally.steps
                speed = (tally.steps - first_step) / max(tally.seconds - first_second, 1e-3)
                self._scalars.add("time", {"steps_per_second": speed}, tally.steps)
                show(tally, 1.0 if self._finished else self._progress, speed)
                if time.monotonic() - last_save >= _CHECKPOINT_SECONDS:
                    last_save = time.monotonic()
                    self._save()
            if leads:
                self._save()
        strength = tally.curve[-1] if tally.curve and leads else None
        weights = b"".join(tensor.tobytes() for tensor in self._learner.agent().tensors.values())
        checksum = f"{zlib.crc32(weights):08x}"
        rules = self._recipe.rules
        return RunResult(self._out, rules, tally.steps, tally.seconds, self._finished, strength, checksum)

    def _measured_round(self, stop: threading.Event) -> bool:
        """Weights change only at a round's end, so a multiple within it belongs to those from before."""
        tally, measurer = self._tally, self._measurer
        if measurer is None:
            return self._round(stop)
        begin, end = tally.steps, tally.steps + self._learner.round_size * self._ranks.size
        within = measurer.multiples(begin, end - 1)
        before = self._sound_agent() if within else None
        stopped, rows = self._round(stop), len(tally.rows)
        if before is not None:
            measurer.measure(before, tally, within)
        is_row = bool(measurer.multiples(end - 1, end)) or (measurer.is_due and not stopped)
        if is_row or self._finished:
            measurer.measure(self._sound_agent(), tally, [end], is_row or not self._recipe.eval_every)
        if len(tally.rows) > rows:
            measurer.forget()
        return stopped

    @property
    def _rows(self) -> list[Row]:
        budget = self._recipe.steps if self._recipe.eval_every else None
        rows = self._tally.rows
        return rows[: max(self._reported, sum(row["steps"] <= (budget or math.inf) for row in rows))]

    def _report(self) -> bool:
        """Write any new rows, and give them to the callback. False if it asks to stop."""
        if len(self._tally.rows) == self._reported:
            return True
        rows = self._rows
        new, self._reported = rows[self._reported :], len(rows)
        with self._writing():
            folder.write(self._out / folder.METRICS, as_csv(rows))
        goes_on = True
        for row in new if self._callback else ():
            try:
                answer = self._callback and self._callback(dict(row))
            except Exception as error:
                self._save()
                # Unchanged, since a sweep's library may be waiting for an exception of its own.
                error.add_note(
                    f"The callback raised this at {row['steps']:,} steps. The run is saved in {self._out}."
                )
                raise
            goes_on = goes_on and not (answer is False or answer is np.False_)
        return goes_on

    @property
    def _progress(self) -> float:
        recipe, tally = self._recipe, self._tally
        return tally.steps / recipe.steps if recipe.steps else tally.seconds / self._time_allowed

    @property
    def _time_allowed(self) -> float:
        return 60 * (self._recipe.minutes or math.inf)

    @property
    def _finished(self) -> bool:
        return self._progress >= 1 or self._tally.seconds >= self._time_allowed

    def _round(self, stop: threading.Event) -> bool:
        """Learn, then agree with the other ranks on the counters and on whether to stop."""
        with blaming_own_parts(parts.code_in(self._recipe)):
            steps, metrics = self._learner.advance(self._progress)
        seconds = self._tally.seconds if self._origin is None else time.monotonic() - self._origin
        seconds = 0.0 if self._ranks.rank else seconds
        shared = torch.tensor([steps, seconds, metrics["loss"], stop.is_set()], dtype=torch.float64)
        self._ranks.add_up(shared)
        all_steps, seconds, loss, stops = shared.tolist()
        if not math.isfinite(loss):
            raise self._divergence(f"The loss became {loss}")
        self._tally.steps += int(all_steps)
        self._tally.seconds = seconds
        if self._measurer:
            self._measurer.note(metrics)
            self._scalars.add("train", metrics, self._tally.steps)
        return stops > 0

    def _divergence(self, symptom: str) -> Diverged:
        return Diverged(
            f"{symptom} after {self._tally.steps:,} steps, so the run stopped without saving. "
            f"Any earlier checkpoint in {self._out} is untouched. A lower learning rate may help."
        )

    def _sound_agent(self) -> Network:
        agent = self._learner.agent()
        # The loss is known before a round's last update, which can itself ruin the weights.
        if not all(np.isfinite(tensor).all() for tensor in agent.tensors.values()):
            raise self._divergence("Some weights became NaN or infinite")
        return agent

    def _save(self) -> None:
        agent, out = self._sound_agent(), self._out
        with self._writing():
            folder.write(out / folder.CHECKPOINT, checkpoint.pack(self._tally, self._learner, self._pool))
            save_weights(out / folder.WEIGHTS, dict(agent.tensors), agent.header)
            if isinstance(self._learner, Exporter):
                with self._turn():
                    self._learner.export(out)
            folder.write(out / folder.METRICS, as_csv(self._rows))
            if self._tally.curve:
                folder.write(out / folder.CURVE, learning_curve(self._tally, self._recipe))
            self._scalars.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Can't save the run in {self._out}: {error.strerror}. Its last checkpoint is untouched: "
                "mend that, then continue with --resume."
            ) from error


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """An event that Ctrl-C and SIGTERM set, so that the run stops between rounds. Twice stops it at once."""
    stop = threading.Event()

    def request(number: int, _frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, request))
        yield stop
