"""Starting or resuming a run: its recipe, its folder and its agents, alike on every rank."""

import os
from contextlib import ExitStack
from pathlib import Path

from spades_agents.faults import blaming_seated
from spades_agents.loading.loader import Loader
from spades_env.errors import InputError
from spades_training import folder, parts
from spades_training._run import Callback, RunResult, TrainingRun
from spades_training.pool import Pool
from spades_training.ranks import joined
from spades_training.recipe import Recipe
from spades_training.shared_agents import SharedLoader


def train(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    trust: bool = False,
    quiet: bool = False,
    callback: Callback | None = None,
) -> RunResult:
    """Train an agent by a recipe, and keep the run in a folder. Ctrl-C and SIGTERM save it and return.

    Args:
        recipe: A `Recipe`, a learner's name or a TOML path.
        out: The run folder. It must be new or empty, unless the run is resumed.
        resume: Continue the folder's own recipe, with any budget, threads or device that `recipe` sets.
        trust: Allow code that `recipe` itself doesn't name, in Stable-Baselines3 models and in run folders.
        quiet: Show no progress.
        callback: Gets each row of `metrics.csv` as a dict. Returning False saves the run and stops it.

    Returns:
        How far the run got, and its folder, which loads as an agent.

    Raises:
        InputError: If the recipe is wrong, or the folder holds another run.
        Diverged: If the loss or the weights stop being finite.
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
        pool, own_recipe = Pool(recipe, loader), recipe.model_copy(update=local)
        run = TrainingRun(own_recipe, out, ranks, pool, judges, objects, ranks.share(saved), callback)
        if ranks.rank == 0:
            folder.describe(out, recipe, objects, resume)
        return run.go(quiet)
