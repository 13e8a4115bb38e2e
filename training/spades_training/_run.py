"""The training loop that both learners share: budget, strength, checkpoints and stopping."""

import math
import os
import signal
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from spades_agents.arena import evaluate
from spades_agents.exact import exploit, game_size
from spades_agents.faults import blaming_seated
from spades_agents.loading import Loader
from spades_agents.weights import save_weights
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training import checkpoint, folder
from spades_training._charts import YARDSTICK, Scalars, learning_curve
from spades_training._display import progress_display
from spades_training.checkpoint import Strength, Tally
from spades_training.learner import Exporter, Learner, Network
from spades_training.pool import Pool
from spades_training.ranks import Ranks, joined
from spades_training.recipe import Recipe

_CHECKPOINT_SECONDS = 40.0
_MATCH_DEALS = 100
_MATCH_TIME_SHARE = 0.03
# No recipe can have this seed, so the learner never trains on the deals that it is measured on.
_MATCH_SEED = 2**32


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
    """False if a signal stopped the run before its budget was spent."""
    strength: Strength | None
    """The latest match against `heuristic`. Only the first rank has it."""
    checksum: str
    """Of the final weights, as this rank holds them."""


def train(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    trust: bool = False,
    quiet: bool = False,
) -> RunResult:
    """Train by a `Recipe`, a learner's name or a TOML path, and keep the run in the folder `out`.

    With `resume`, the folder's own recipe goes on, with any budget, threads or device that `recipe` sets.
    `trust` lets the recipe name Stable-Baselines3 models. Ctrl-C and SIGTERM save the run and return.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
    out = Path(out)
    with joined() as ranks, ExitStack() as held:
        saved = b""
        if ranks.rank == 0:
            held.enter_context(folder.claimed(out, resume))
            recipe = (folder.continued(out, recipe) if resume else recipe).resolved()
            if (out / folder.CHECKPOINT).exists():
                # To the other ranks, no bytes mean a new run: an emptied file must not look like one.
                saved = (out / folder.CHECKPOINT).read_bytes() or b"empty"
        recipe = Recipe.model_validate_json(ranks.share(recipe.model_dump_json().encode()))
        threads = ranks.threads(recipe.threads or 1)
        local = {"threads": threads, "device": ranks.device(recipe.device)}
        held.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        # Numpy's idle threads would spin on the cores that torch needs.
        held.enter_context(threadpool_limits(1, "blas"))
        loader = held.enter_context(Loader(trust))
        held.enter_context(blaming_seated(loader.named))
        run = _Run(recipe.model_copy(update=local), Pool(recipe, loader), out, ranks, ranks.share(saved))
        if ranks.rank == 0:
            folder.describe(out, recipe)
        return run.go(quiet)


def _new_learner(recipe: Recipe, pool: Pool, ranks: Ranks) -> Learner:
    if recipe.learner == "playout":
        from spades_training.playout.learner import PlayoutLearner

        return PlayoutLearner(recipe, pool, ranks)
    if ranks.size > 1:
        raise InputError("Only the playout learner trains on several ranks. Run ppo without torchrun.")
    from spades_training.ppo.learner import PPOLearner

    return PPOLearner(recipe, pool)


class _Run:
    """One sitting of a run. Every rank learns; the first also keeps the clock, measures and writes."""

    def __init__(self, recipe: Recipe, pool: Pool, out: Path, ranks: Ranks, saved: bytes) -> None:
        self._recipe, self._pool, self._out, self._ranks = recipe, pool, out, ranks
        if recipe.exploitability:
            game_size(recipe.rules)  # refuses a large game before any training
        torch.manual_seed(recipe.seed)
        self._learner = _new_learner(recipe, self._pool, ranks)
        try:
            self._tally = checkpoint.unpack(saved, self._learner, self._pool) if saved else Tally()
        except InputError as error:
            raise InputError(f"Can't resume from {out / folder.CHECKPOINT}: {error}") from None
        self._scalars = Scalars(out / folder.LOGS)
        self._next_match = 0.0
        self._origin: float | None = None
        """When the clock stood at 0. It starts after the first round and match, which may compile."""

    def go(self, quiet: bool) -> RunResult:
        tally, leads = self._tally, self._ranks.rank == 0
        first_step, first_second = tally.steps, tally.seconds
        last_save, stopped = time.monotonic(), False
        with _stop_requests() as stop, progress_display(quiet or not leads) as show:
            while not (stopped or self._finished):
                stopped = self._round(stop)
                if not leads:
                    continue
                if self._finished or (not stopped and time.monotonic() >= self._next_match):
                    self._measure()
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
        if self._ranks.rank == 0:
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

    def _measure(self) -> None:
        began, rules, tally = time.monotonic(), self._recipe.rules, self._tally
        games = _MATCH_DEALS * rules.teams
        match = evaluate(self._sound_agent(), YARDSTICK, games=games, seed=_MATCH_SEED, rules=rules)
        rate, margin = match.win_rate, match.margin_per_hand
        tally.curve.append(
            Strength(tally.steps, tally.seconds, match.games, rate, *match.win_rate_ci, margin)
        )
        self._scalars.add("strength", {"win_rate": rate, "margin_per_hand": margin}, tally.steps)
        if self._recipe.exploitability:
            points = exploit(self._sound_agent(), rules).exploitability
            tally.exploitability.append((tally.steps, points))
            self._scalars.add("strength", {"exploitability": points}, tally.steps)
        took = (ended := time.monotonic()) - began
        # A sitting's first match may have waited for the compiler, which says nothing of the next.
        self._next_match = ended + (took if self._next_match else min(took, 0.3)) / _MATCH_TIME_SHARE

    def _save(self) -> None:
        agent, out = self._sound_agent(), self._out
        try:
            folder.write(out / folder.CHECKPOINT, checkpoint.pack(self._tally, self._learner, self._pool))
            save_weights(out / folder.WEIGHTS, dict(agent.tensors), agent.header)
            if isinstance(self._learner, Exporter):
                self._learner.export(out)
            if self._tally.curve:
                folder.write(out / folder.CURVE, learning_curve(self._tally, self._recipe))
            self._scalars.flush()
        except OSError as error:
            raise OSError(
                f"Can't save the run in {out}: {error.strerror}. Its last checkpoint is untouched: "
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
