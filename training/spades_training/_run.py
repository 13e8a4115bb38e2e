"""The training loop that both learners share: rounds, matches and the budget."""

import math
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import set_random_seed

from spades_agents.loading.loader import Loader
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training import checkpoint, folder, parts
from spades_training._charts import Scalars
from spades_training._display import progress_display
from spades_training._measuring import Measurer
from spades_training._output import Output
from spades_training._process import ProcessShare, stop_requests
from spades_training.checkpoint import Strength, Tally
from spades_training.learner import Learner, Network
from spades_training.metrics import Row
from spades_training.parts import blaming_own_parts
from spades_training.pool import Pool
from spades_training.ranks import Ranks
from spades_training.recipe import Recipe

_CHECKPOINT_SECONDS = 40.0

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


def _new_learner(recipe: Recipe, pool: Pool, ranks: Ranks, objects: dict[str, Any]) -> Learner:
    if recipe.learner == "playout":
        from spades_training.playout.learner import PlayoutLearner

        return PlayoutLearner(recipe, pool, ranks)
    from spades_training.ppo.learner import PPOLearner

    return PPOLearner(recipe, pool, objects)


class TrainingRun:
    """A run, from its start or its checkpoint until it stops.

    Every rank learns. The first also keeps the clock, measures and writes.

    Args:
        recipe: Resolved, and with this rank's threads and device.
        out: The run folder.
        ranks: The processes that train together.
        pool: The agents that the learner plays with.
        judges: Loads the agents of `eval_against`.
        objects: The user's parts that the recipe has only labels for.
        saved: The checkpoint to continue from, or no bytes for a new run.
        callback: As for `train`.
    """

    def __init__(
        self,
        recipe: Recipe,
        out: Path,
        ranks: Ranks,
        pool: Pool,
        judges: Loader,
        objects: dict[str, Any],
        saved: bytes,
        callback: Callback | None,
    ) -> None:
        self._recipe, self._out, self._ranks, self._pool, self._callback = recipe, out, ranks, pool, callback
        self._scalars, self._process = Scalars(out / folder.LOGS), ProcessShare(recipe.threads or 1)
        self._measurer = None if ranks.rank else Measurer(recipe, judges, self._scalars)
        self._origin: float | None = None
        """When the run's clock stood at 0. It starts after the first round and match, which may compile."""
        with self._process.held():
            set_random_seed(recipe.seed)
            self._learner = _new_learner(recipe, pool, ranks, objects)
            try:
                self._tally = checkpoint.unpack(saved, self._learner, pool) if saved else Tally()
            except InputError as error:
                raise InputError(f"Can't resume from {out / folder.CHECKPOINT}: {error}") from None
        self._output = Output(out, recipe, self._tally, self._scalars, self._process)

    def go(self, quiet: bool) -> RunResult:
        """Train until the budget is spent or the run is asked to stop, and save it."""
        tally, leads = self._tally, self._ranks.rank == 0
        first_step, first_second = tally.steps, tally.seconds
        last_save, stopped = time.monotonic(), False
        with (
            stop_requests() as stop,
            progress_display(quiet or not leads, self._recipe.eval_against[0]) as show,
        ):
            while not (stopped or self._finished):
                with self._process.held():
                    stopped = self._measured_round(stop)
                stopped = self._ranks.any(leads and not self._report()) or stopped
                if not leads:
                    continue
                if self._origin is None:
                    self._origin, first_step = self._process.now() - tally.seconds, tally.steps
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
        """One round and its matches. True if the run was asked to stop.

        Weights change only at a round's end, so a multiple of `eval_every` inside the round is measured
        with the weights from before it.
        """
        tally, measurer = self._tally, self._measurer
        if measurer is None:
            return self._round(stop)
        begin, end = tally.steps, tally.steps + self._learner.round_size * self._ranks.size
        within = measurer.multiples(begin, end - 1)
        before = self._finite_agent() if within else None
        stopped, rows = self._round(stop), len(tally.rows)
        if before is not None:
            measurer.measure(before, tally, within)
        is_row = bool(measurer.multiples(end - 1, end)) or (measurer.is_due and not stopped)
        if is_row or self._finished:
            measurer.measure(self._finite_agent(), tally, [end], is_row or not self._recipe.eval_every)
        if len(tally.rows) > rows:
            measurer.forget()
        return stopped

    def _report(self) -> bool:
        """Write any new rows, and give them to the callback. False if it asks to stop."""
        goes_on = True
        for row in self._output.write_new_rows():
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
        seconds = self._tally.seconds if self._origin is None else self._process.now() - self._origin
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

    def _finite_agent(self) -> Network:
        agent = self._learner.agent()
        # The loss is known before a round's last update, which can itself ruin the weights.
        if not all(np.isfinite(tensor).all() for tensor in agent.tensors.values()):
            raise self._divergence("Some weights became NaN or infinite")
        return agent

    def _save(self) -> None:
        self._output.save(self._finite_agent(), self._learner, self._pool)
