"""A training run, from its recipe or its checkpoint to the end of its budget, alike for every learner."""

import math
import os
import threading
import zlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import set_random_seed

from spades_agents.faults import blaming_seated
from spades_agents.loading.loader import Loader
from spades_agents.loading.specs import Spec
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules
from spades_env.seats.agent import Agent
from spades_training import folder, parts
from spades_training.learner import Learner, Network
from spades_training.metrics import Measurer, Strength, Tally
from spades_training.output import Callback, Output, unpack
from spades_training.pool import Pool
from spades_training.process import ProcessShare, stop_requests
from spades_training.ranks import Ranks, SharedLoader, joined
from spades_training.recipe import PAST, SELF, Recipe

MAX_SEEDS = 1000


class Diverged(InputError):
    """The loss or the weights stopped being finite numbers. They were not saved."""


@dataclass(frozen=True)
class RunResult:
    """What a training run left, and how far it got."""

    folder: Path
    """An agent: `spades_agents.load` and `spades eval` take it. A run of `beliefs` is a belief model."""
    rules: Rules
    steps: int
    seconds: float
    finished: bool
    """False if a signal or the callback stopped the run before its budget was spent."""
    strength: Strength | None
    """The latest match against the first of `eval_against`. Only the first rank has it, if any."""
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
    agents: Mapping[str, Agent] | None = None,
) -> RunResult:
    """Train an agent by a recipe, and keep the run in a folder. Ctrl-C and SIGTERM save it and return.

    Args:
        recipe: A `Recipe`, a learner's name or a TOML path.
        out: The run folder. It must be new or empty, unless the run is resumed.
        resume: Continue the folder's own recipe, with any budget, threads or device that `recipe` sets.
        trust: Allow code that `recipe` itself doesn't name, in a resumed run's folder or an agent's file.
        quiet: Show no progress.
        callback: Gets each row of `metrics.csv` as a dict. Returning False saves the run and stops it.
        agents: Agent objects, under names of your choice that the recipe uses. Give them again to resume.

    Returns:
        How far the run got, and its folder, which loads as an agent.

    Raises:
        InputError: If the recipe is wrong, or the folder holds another run.
        Diverged: If the loss or the weights stop being finite.
    """
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of a row, not {callback!r:.80}.")
    for name in agents or ():
        if Spec.parse(name).kind != "invalid" or name.lower() in (SELF, PAST):
            raise InputError(f"agents: {name!r:.80} already names an agent. Choose another name.")
    recipe, objects = parts.by_name(recipe if isinstance(recipe, Recipe) else Recipe.load(recipe))
    out = Path(out)
    with joined() as ranks, ExitStack() as held:
        leads, saved = ranks.rank == 0, b""
        if leads:
            held.enter_context(folder.claimed(out, resume))
            recipe = (folder.continued(out, recipe, trust) if resume else recipe).resolved()
            objects = (parts.unpack(out) if resume and trust else {}) | objects
            if (out / folder.CHECKPOINT).exists():
                # To the other ranks, no bytes mean a new run: an emptied file must not look like one.
                saved = (out / folder.CHECKPOINT).read_bytes() or b"empty"
        recipe, saved = (
            Recipe.model_validate_json(ranks.share(recipe.model_dump_json().encode())),
            ranks.share(saved),
        )
        if ranks.size > 1 and recipe.learner != "playout":
            raise InputError(
                f"Only the playout learner trains on several ranks. Run {recipe.learner} without torchrun."
            )
        local = {"threads": ranks.threads(recipe.threads or 1), "device": ranks.device(recipe.device)}
        loader = held.enter_context(SharedLoader(trust, ranks) if ranks.size > 1 else Loader(trust))
        judges = held.enter_context(Loader(trust))
        for each in loader, judges:
            each.named |= agents or {}
        measurer = Measurer(recipe, judges) if leads else None
        held.enter_context(blaming_seated(loader.named))
        run = _Run(
            recipe.model_copy(update=local), out, ranks, Pool(recipe, loader), measurer, objects, saved
        )
        if leads:
            is_kept = resume and (out / folder.OBJECTS).exists()
            folder.describe(out, recipe, parts.pack(objects) if objects and not is_kept else b"")
        output = held.enter_context(Output(out, recipe, run.tally, quiet)) if leads else None
        return run.go(held.enter_context(stop_requests()), output, callback)


def train_seeds(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    seeds: Iterable[int],
    *,
    resume: bool = False,
    trust: bool = False,
    quiet: bool = False,
    callback: Callback | None = None,
) -> list[RunResult]:
    """`train` once for each seed, in turn, into `out/seed-N`.

    The same call continues: finished seeds are kept, and an unfinished one goes on. The arguments are those
    of `train`, and with `resume` the folder's own recipe is used.

    Returns:
        A result for each seed, up to and including one that was interrupted.
    """
    recipe, out = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe), Path(out)
    chosen = [whole_number("A seed", seed, 0, 2**32 - 1) for seed in seeds]
    if not 1 <= len(set(chosen)) == len(chosen) <= MAX_SEEDS:
        raise InputError(f"Give 1 to {MAX_SEEDS:,} seeds, each once, not {chosen!r:.80}.")
    if (out / folder.RECIPE).exists():
        raise InputError(
            f"{out} holds a single run, so it can't take a folder for each seed. Choose another --out."
        )
    named, objects = parts.by_name(recipe)
    started = folder.runs_in(out) if out.is_dir() else []
    if resume and not started:
        raise InputError(f"There are no seeds to resume in {out}. Give their folder with --out.")
    if resume:
        seed = folder.saved_recipe(started[0]).seed
        named = folder.continued(started[0], named.model_copy(update={"seed": seed}), trust)
        objects = (parts.unpack(started[0]) if trust else {}) | objects
        recipe = named.model_copy(update={"ppo": named.ppo.model_copy(update=objects)})
    for run in started:
        folder.check_same_setting(run, named.resolved())
    results = []
    for seed in chosen:
        run, own = out / f"seed-{seed}", recipe.model_copy(update={"seed": seed})
        results.append(train(own, run, resume=run in started, trust=trust, quiet=quiet, callback=callback))
        if not results[-1].finished:
            break
    return results


def _new_learner(recipe: Recipe, pool: Pool, ranks: Ranks, objects: dict[str, Any], resumes: bool) -> Learner:
    """Imported only when it is chosen, since each has kernels to load."""
    if recipe.learner == "playout":
        from spades_training.playout.learner import PlayoutLearner

        return PlayoutLearner(recipe, pool, ranks, resumes)
    if recipe.learner == "beliefs":
        from spades_training.beliefs.learner import BeliefLearner

        return BeliefLearner(recipe, pool)
    from spades_training.ppo.learner import PPOLearner

    return PPOLearner(recipe, pool, objects)


class _Run:
    """Every rank learns. The first also keeps the clock, and alone has a `measurer` and an output.

    The `recipe` is resolved, with this rank's threads and device. `objects` are the user's parts that it has
    only labels for. `saved` is the checkpoint to continue from, or no bytes for a new run.
    """

    def __init__(
        self,
        recipe: Recipe,
        out: Path,
        ranks: Ranks,
        pool: Pool,
        measurer: Measurer | None,
        objects: dict[str, Any],
        saved: bytes,
    ) -> None:
        self._recipe, self._out, self._ranks, self._pool, self._measurer = recipe, out, ranks, pool, measurer
        self._process = ProcessShare(recipe.threads or 1)
        self._origin: float | None = None
        """When the run's clock stood at 0. It starts after the first round and match, which may compile."""
        with self._process.held():
            set_random_seed(recipe.seed)
            self._learner = _new_learner(recipe, pool, ranks, objects, bool(saved))
            try:
                self.tally = unpack(saved, self._learner, pool) if saved else Tally(0, 0.0)
            except InputError as error:
                raise InputError(f"Can't resume from {out / folder.CHECKPOINT}: {error}") from None

    def go(self, stop: threading.Event, output: Output | None, callback: Callback | None) -> RunResult:
        """Train until the budget is spent or the run is asked to stop, and save it."""
        tally, stopped = self.tally, False
        first_step, first_second = tally.steps, tally.seconds

        def save() -> None:
            if output:
                with self._process.held():
                    output.save(self._finite_network(), self._learner, self._pool)

        while not (stopped or self._finished):
            before = self._progress
            with self._process.held():
                metrics, stopped = self._round(stop)
                if output and any(before < share <= self._progress for share in self._recipe.keep_at):
                    output.keep(self._finite_network())
            if self._origin is None:
                self._origin, first_step = self._process.now() - tally.seconds, tally.steps
            if output:
                speed = (tally.steps - first_step) / max(tally.seconds - first_second, 1e-3)
                output.log(metrics, self._progress, speed)
            stopped = self._ranks.any(bool(output and not output.report(callback, save))) or stopped
        save()
        strength = tally.curve[-1] if tally.curve and output else None
        weights = b"".join(tensor.tobytes() for tensor in self._learner.network().tensors.values())
        checksum, rules = f"{zlib.crc32(weights):08x}", self._recipe.rules
        return RunResult(self._out, rules, tally.steps, tally.seconds, self._finished, strength, checksum)

    def _round(self, stop: threading.Event) -> tuple[dict[str, float], bool]:
        """Learn, agree with the other ranks, and play the matches. Gives the metrics, and whether to stop."""
        recipe, tally, measurer = self._recipe, self.tally, self._measurer
        end = tally.steps + self._learner.round_size * self._ranks.size
        # Weights change only at a round's end, so a multiple of `eval_every` inside it has the earlier ones.
        within = measurer.multiples(tally.steps, end - 1) if measurer else ()
        before = self._finite_network() if within else None

        self._pool.move_on(self._progress)
        with parts.blaming_own_parts(recipe.own_parts):
            metrics = self._learner.advance(self._progress)

        seconds = tally.seconds if self._origin is None else self._process.now() - self._origin
        shared = [0.0 if self._ranks.rank else seconds, metrics["loss"], stop.is_set()]
        self._ranks.add_up(sums := torch.tensor(shared, dtype=torch.float64))
        seconds, loss, stops = sums.tolist()
        if not math.isfinite(loss):
            raise self._divergence(f"The loss became {loss}")
        tally.steps, tally.seconds = end, seconds

        if measurer:
            measurer.note(metrics)
            is_row = bool(measurer.multiples(end - 1, end)) or (measurer.is_due and not stops)
            rows = len(tally.rows)
            if within:
                measurer.measure(before, tally, within)
            if is_row or self._finished:
                measurer.measure(self._finite_network(), tally, [end], is_row or not recipe.eval_every)
            if len(tally.rows) > rows:
                measurer.forget()
        return metrics, stops > 0

    @property
    def _progress(self) -> float:
        recipe, tally = self._recipe, self.tally
        if self._finished:
            return 1.0
        return tally.steps / recipe.steps if recipe.steps else tally.seconds / (60 * (recipe.minutes or 1))

    @property
    def _finished(self) -> bool:
        return self._recipe.is_spent(self.tally.steps, self.tally.seconds)

    def _finite_network(self) -> Network:
        network = self._learner.network()
        # The loss is known before a round's last update, which can itself ruin the weights.
        if not all(np.isfinite(tensor).all() for tensor in network.tensors.values()):
            raise self._divergence("Some weights became NaN or infinite")
        return network

    def _divergence(self, symptom: str) -> Diverged:
        return Diverged(
            f"{symptom} after {self.tally.steps:,} steps, so the run stopped without saving. "
            f"Any earlier checkpoint in {self._out} is untouched. A lower learning rate may help."
        )
