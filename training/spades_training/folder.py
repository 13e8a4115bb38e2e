"""The run folder: who may write to it, and the recipe that it was started with."""

import json
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from spades_agents.loading import versions
from spades_agents.loading.loader import runs_code
from spades_env.errors import InputError
from spades_env.files import replacing
from spades_env.settings import Settings
from spades_training import parts
from spades_training.recipe import RECIPE_FILE, VERSIONS_FILE, Recipe

RECIPE = RECIPE_FILE
RULES = "rules.toml"
VERSIONS = VERSIONS_FILE
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
WARM_START = "warm_start.safetensors"
MODEL = "model.zip"
CURVE = "curve.png"
METRICS = "metrics.csv"
LOGS = "tensorboard"
_LOCK = ".lock"

_MAY_CHANGE = ("minutes", "steps", "threads", "device")
_PACKAGES = ("spades-env", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")


@contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Hold the folder for one run. The system frees the lock if the process is killed."""
    started = (folder / RECIPE).is_file()
    if resume and not started:
        hint = (
            "Give its --seeds again."
            if folder.is_dir() and runs_in(folder)
            else "Give its folder with --out."
        )
        raise InputError(f"There is no run to resume in {folder}. {hint}")
    if started and not resume:
        raise InputError(f"{folder} already holds a run. Continue it with --resume, or choose another --out.")
    if not started and folder.exists():
        leftovers = {_LOCK, f".{RECIPE}.partial", parts.OBJECTS}
        if not folder.is_dir() or {path.name for path in folder.iterdir()} - leftovers:
            raise InputError(f"{folder} exists and is not an empty folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Stop it, or choose another --out.") from None
    with lock:
        yield


def runs_in(folder: Path) -> list[Path]:
    """The run folders directly under this one."""
    return sorted(each for each in folder.iterdir() if (each / RECIPE).is_file())


def saved_recipe(folder: Path) -> Recipe:
    """The recipe of the run in a folder. Bare names in it are from before there were versions."""
    return Recipe.load(folder / RECIPE).with_versions(versions.FIRST)


def with_versions_of(folder: Path, asked: Recipe) -> Recipe:
    """`asked`, with its bare names as the version that the folder's run uses.

    The command that began a run therefore continues it, whatever is the newest version by then.
    """
    saved = saved_recipe(folder)
    readings = map(asked.with_versions, reversed(versions.VERSIONS))
    return min(readings, key=lambda reading: len(list(_differences(saved, reading))))


def _spent(folder: Path) -> tuple[float, float] | None:
    """The steps and seconds in the run's checkpoint, if it has one."""
    try:
        with safe_open(folder / CHECKPOINT, "numpy") as file:
            run = json.loads(file.get_tensor("run").tobytes())
        return float(run["steps"]), float(run["seconds"])
    except (OSError, SafetensorError):
        return None
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise InputError(f"{folder / CHECKPOINT} is damaged: its counters can't be read.") from None


def is_finished(folder: Path, recipe: Recipe) -> bool:
    """Whether the run has spent this recipe's budget. True if its checkpoint is gone."""
    steps, seconds = _spent(folder) or (math.inf, math.inf)
    return steps >= (recipe.steps or math.inf) or seconds >= 60 * (recipe.minutes or math.inf)


def has_overspent(folder: Path, recipe: Recipe) -> bool:
    """Whether this recipe's budget is another than the run's own, and one that the run is already past."""
    saved = saved_recipe(folder)
    changed = (saved.steps, saved.minutes) != (recipe.steps, recipe.minutes)
    return changed and _spent(folder) is not None and is_finished(folder, recipe)


def continued(folder: Path, asked: Recipe, trust: bool) -> Recipe:
    """The folder's recipe, with the budget and hardware that `asked` sets. Any other change is refused."""
    saved, asked = saved_recipe(folder), with_versions_of(folder, asked)
    for name, old, new in _differences(saved, asked):
        if name not in _MAY_CHANGE:
            raise InputError(
                f"The run in {folder} has {name} = {old}, not {new}. Resuming can change only "
                f"{', '.join(_MAY_CHANGE)}. To train on with other settings, start a new run "
                f"with --set init={folder}."
            )
    # The caller vouches for code that its own recipe names too.
    unasked = [name for kind, name in parts.code_in(saved).items() if name != parts.code_in(asked).get(kind)]
    unasked += [name for name in saved.eval_against if runs_code(name) and name not in asked.eval_against]
    staged = [name for stage in saved.pool.stages for name in stage.opponents]
    unasked += [] if asked.pool.stages else list(filter(runs_code, staged))
    if unasked and not trust:
        raise InputError(
            f"The run in {folder} names code ({unasked[0]!r:.80}), which resuming would import. "
            "Give its recipe again, or pass --trust (from Python, trust=True)."
        )
    changes = asked.model_dump(include=set(_MAY_CHANGE), exclude_unset=True)
    if changes.keys() & {"minutes", "steps"}:
        # A new budget takes the old one's place, which would otherwise still end the run.
        changes |= {"minutes": asked.minutes, "steps": asked.steps}
    return saved.model_copy(update=changes)


def check_same_setting(folder: Path, recipe: Recipe) -> None:
    """Refuse a folder whose run differs from `recipe` in more than its seed, budget and hardware."""
    saved = saved_recipe(folder)
    whole = Recipe(**recipe.resolved().model_dump())
    for name, old, new in _differences(saved, whole):
        if name not in ("seed", *_MAY_CHANGE):
            raise InputError(f"The run in {folder} has {name} = {old}, not {new}. Choose another --out.")


def _differences(saved: Settings, asked: Settings) -> Iterator[tuple[str, Any, Any]]:
    for name in sorted(asked.model_fields_set):
        old, new = getattr(saved, name), getattr(asked, name)
        if name == "pool" or name == getattr(saved, "learner", None):
            yield from ((f"{name}.{key}", was, now) for key, was, now in _differences(old, new))
        elif old != new and name not in ("ppo", "playout"):
            yield name, old, new


def describe(folder: Path, recipe: Recipe, objects: dict[str, Any], resumed: bool) -> None:
    """Write the recipe and the rules, in forms that the commands take, and the versions that run them."""
    if objects and not (resumed and (folder / parts.OBJECTS).exists()):
        write(folder / parts.OBJECTS, parts.pack(objects))
    unused = "playout" if recipe.learner == "ppo" else "ppo"
    write(folder / RECIPE, tomlkit.dumps(recipe.model_dump(exclude_none=True, exclude={unused})).encode())
    write(folder / RULES, tomlkit.dumps(recipe.rules.model_dump(exclude_none=True)).encode())
    packages = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    write(folder / VERSIONS, f"{json.dumps(packages, indent=2)}\n".encode())


def write(path: Path, content: bytes) -> None:
    """Replace a file, in such a way that an interruption leaves the old one whole."""
    with replacing(path) as file:
        file.write(content)
