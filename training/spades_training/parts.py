"""The user's own network, encoding and reward: finding them by name, and keeping them with a run."""

import functools
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from spades_agents.arena.fingerprints import code_digest
from spades_agents.faults import blaming
from spades_agents.loading.specs import Spec
from spades_env.errors import InputError
from spades_env.seats.answers import culprit_of
from spades_training.folder import OBJECTS
from spades_training.ppo.config import CODE_PARTS, is_label
from spades_training.recipe import Recipe


def by_name(recipe: Recipe) -> tuple[Recipe, dict[str, Any]]:
    """The recipe as plain data, and the objects that only a label stands for in it."""
    names, objects = dict[str, str](), dict[str, Any]()
    for kind in CODE_PARTS:
        part = getattr(recipe.ppo, kind)
        if part is not None and not isinstance(part, str):
            names[kind] = _name(part)
            objects |= {kind: part} if is_label(names[kind]) else {}
    if not names:
        return recipe, {}
    return recipe.model_copy(update={"ppo": recipe.ppo.model_copy(update=names)}), objects


def _name(part: Any) -> str:
    module, name = getattr(part, "__module__", ""), getattr(part, "__qualname__", type(part).__name__)
    found = functools.reduce(
        lambda owner, each: getattr(owner, each, None), name.split("."), sys.modules.get(module)
    )
    return f"{module}:{name}" if found is part and module != "__main__" else f"<{name} {code_digest(part)}>"


def find(kind: str, name: str, objects: Mapping[str, Any]) -> Any:
    """What a name stands for. It imports any code that is named."""
    if name in CODE_PARTS[kind]:
        return name
    if is_label(name):
        if kind not in objects:
            raise InputError(
                f"The {kind} {name} was given as an object, and there is no {OBJECTS} that has it."
            )
        return objects[kind]
    with blaming(f"While it was being loaded, the {kind} {name!r}"):
        found = Spec.parse(name).bound()
        made = found.func if isinstance(found, functools.partial) else found
        return found() if kind != "network" and isinstance(made, type) else found


@contextmanager
def blaming_own_parts(names: Mapping[str, str]) -> Iterator[None]:
    """Say which of the user's parts may have raised. The traceback is kept, since it is their code."""
    try:
        yield
    except Exception as error:
        if names and not isinstance(error, InputError) and culprit_of(error) is None:
            listed = ", ".join(f"the {kind} {name}" for kind, name in names.items())
            error.add_note(f"This run uses {listed}. Its last checkpoint is untouched.")
        raise


def pack(objects: Mapping[str, Any]) -> bytes:
    """The parts that were given as objects, pickled for `unpack`."""
    try:
        return cloudpickle.dumps(dict(objects))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"The {' or '.join(objects)} can't be saved with the run ({error}). Give it as module:attribute."
        ) from None


def unpack(folder: Path) -> dict[str, Any]:
    """The objects that a run folder keeps. Reading them runs code, so the folder must be trusted."""
    if not (folder / OBJECTS).is_file():
        return {}
    with blaming(f"{folder / OBJECTS} can't be read. Name the parts as module:attribute instead. It"):
        return pickle.loads((folder / OBJECTS).read_bytes())
