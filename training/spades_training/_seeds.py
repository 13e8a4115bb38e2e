"""One recipe, trained with several seeds."""

import os
from collections.abc import Iterable
from pathlib import Path

from spades_env.errors import InputError, whole_number
from spades_training import folder, parts
from spades_training._run import Callback, RunResult
from spades_training._train import train
from spades_training.recipe import Recipe

MAX_SEEDS = 1000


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
    if started:  # later seeds must meet the same agents as the first
        named = folder.with_versions_of(started[0], named)
    if resume:
        seed = folder.saved_recipe(started[0]).seed
        named = folder.continued(started[0], named.model_copy(update={"seed": seed}), trust)
        objects = (parts.unpack(started[0]) if trust else {}) | objects
    if started:
        recipe = named.model_copy(update={"ppo": named.ppo.model_copy(update=objects)})
    for run in started:
        folder.check_same_setting(run, named)
        if folder.has_overspent(run, named.resolved()):
            raise InputError(f"{run} has already trained for longer than this budget. Choose another --out.")
    results = []
    for seed in chosen:
        run, own = out / f"seed-{seed}", recipe.model_copy(update={"seed": seed})
        results.append(train(own, run, resume=run in started, trust=trust, quiet=quiet, callback=callback))
        if not results[-1].finished:
            break
    return results
