"""The run folder: who may write to it, and the recipe that it was started with."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from spades_agents.loading import runs
from spades_agents.loading.loader import Loader
from spades_env.errors import InputError
from spades_env.files import PARTIAL, write_file
from spades_env.rules import changed_fields
from spades_training.metrics import DAMAGED, Tally
from spades_training.ppo.config import is_label
from spades_training.recipe import LEARNERS, Recipe

RECIPE, RULES, MODEL = runs.RECIPE, runs.RULES, runs.MODEL
CHECKPOINT, COUNTERS = runs.CHECKPOINT, runs.COUNTERS
VERSIONS = "versions.json"
WEIGHTS = "weights.safetensors"
WARM_START = "warm_start.safetensors"
SNAPSHOT = "snapshot-{steps}.safetensors"
CURVE = "curve.png"
METRICS = "metrics.csv"
LOGS = "tensorboard"
OBJECTS = "parts.pickle"
"""The user's parts that can't be imported by name, such as those defined in a notebook."""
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
        leftovers = {_LOCK, OBJECTS, *(path.name for path in folder.glob(PARTIAL))}
        if not folder.is_dir() or {path.name for path in folder.iterdir()} - leftovers:
            raise InputError(f"{folder} exists and is not an empty folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is using {folder}. Stop it, or choose another --out.") from None
    with lock:
        for partial in folder.glob(PARTIAL):  # left by a kill
            partial.unlink()
        yield


def runs_in(folder: Path) -> list[Path]:
    """The run folders directly under this one."""
    return sorted(each for each in folder.iterdir() if (each / RECIPE).is_file())


def saved_recipe(folder: Path) -> Recipe:
    """The recipe of the run in a folder."""
    return Recipe.load(folder / RECIPE)


def saved_tally(folder: Path) -> Tally | None:
    """The counters in the run's checkpoint, if it has one."""
    if not (path := folder / CHECKPOINT).is_file():
        return None
    try:
        with safe_open(path, "numpy") as file:
            return Tally.from_bytes(file.get_tensor(COUNTERS).tobytes())
    except (SafetensorError, TypeError, InputError) as error:
        raise InputError(
            f"Can't read {path}: {error if isinstance(error, InputError) else DAMAGED}"
        ) from None


def continued(folder: Path, asked: Recipe, trust: bool) -> Recipe:
    """The folder's recipe, with the budget and hardware that `asked` sets. Any other change is refused."""
    saved, asked = saved_recipe(folder).with_versions(), asked.with_versions()
    for name, old, new in _differences(saved, asked.settings(only_given=True)):
        raise InputError(
            f"The run in {folder} has {name} = {old}, not {new}. Resuming can change only "
            f"{', '.join(_MAY_CHANGE)}. To train on with other settings, start a new run "
            f"with --set init={folder}."
        )
    # The caller vouches for the code that its own recipe names too.
    Loader(trust).check_stored(saved.names(), f"The run in {folder}", given=asked.names())
    for label in filter(is_label, set(saved.own_parts.values()) - set(asked.own_parts.values())):
        Loader(trust).require_trust(f"The run in {folder} keeps {label!r:.80} in its {OBJECTS}")
    changes = asked.model_dump(include=set(_MAY_CHANGE), exclude_unset=True)
    if changes.keys() & {"minutes", "steps"}:
        # A new budget takes the old one's place, which would otherwise still end the run.
        changes |= {"minutes": asked.minutes, "steps": asked.steps}
    return saved.model_copy(update=changes)


def check_same_setting(folder: Path, recipe: Recipe) -> None:
    """Refuse a run that differs from this resolved recipe in more than its seed, or is past its budget."""
    saved = saved_recipe(folder).resolved()
    for name, old, new in _differences(saved, recipe.settings() | {"seed": saved.seed}):
        raise InputError(
            f"The run in {folder} has {name} = {old}, not {new}. Add --resume to go on with its own "
            "settings, or choose another --out."
        )
    is_changed = (saved.steps, saved.minutes) != (recipe.steps, recipe.minutes)
    if is_changed and (tally := saved_tally(folder)) and recipe.is_spent(tally.steps, tally.seconds):
        raise InputError(f"{folder} has already trained for longer than this budget. Choose another --out.")


def _differences(saved: Recipe, asked: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for name, old in saved.settings().items():
        if name not in _MAY_CHANGE and asked.get(name, old) != old:
            yield name, old, asked[name]


def describe(folder: Path, recipe: Recipe, pickled: bytes) -> None:
    """Write the recipe and the rules, in forms that the commands take, and the versions that run them."""
    import tomlkit  # of the train extra, which reading a run doesn't need

    if pickled:
        write_file(folder / OBJECTS, pickled)
    unused = set(LEARNERS) - {recipe.learner}
    # Only the rules that were chosen, so that `--set rules.players=3` on a copy also changes the hand size.
    fields = recipe.model_dump(exclude_none=True, exclude=unused) | {"rules": changed_fields(recipe.rules)}
    write_file(folder / RECIPE, tomlkit.dumps(fields))
    write_file(folder / RULES, tomlkit.dumps(recipe.rules.model_dump(exclude_none=True)))
    packages = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    write_file(folder / VERSIONS, f"{json.dumps(packages, indent=2)}\n")
