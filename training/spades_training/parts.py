"""The user's own network, encoding and reward: finding them by name, and keeping them with a run."""

import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from spades_agents.faults import blaming
from spades_agents.loading.specs import Spec
from spades_env.errors import InputError
from spades_env.seats.agent import culprit_of
from spades_training.folder import OBJECTS
from spades_training.ppo.config import CODE_PARTS, is_label
from spades_training.recipe import Recipe

_DEPTH = 8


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
    return f"{module}:{name}" if found is part and module != "__main__" else f"<{name} {_digest(part)}>"


def _digest(part: Any) -> str:
    """Of an object's own code and settings, alike in every process, so that a label means one thing."""
    return hashlib.sha256(repr(_essence(part, _DEPTH)).encode()).hexdigest()[:8]


def _essence(part: Any, depth: int) -> Any:
    """What tells a part from others, as nested lists of plain values."""
    if isinstance(part, int | float | str | bytes | None):
        return part
    inner: list[Any] = []
    if isinstance(part, CodeType):
        inner = [part.co_code, part.co_names, part.co_consts]
    elif isinstance(part, FunctionType):
        inner = [part.__code__, part.__defaults__, inspect.getclosurevars(part).nonlocals]
    elif isinstance(part, functools.partial):
        inner = [part.func, part.args, part.keywords]
    elif isinstance(part, list | tuple | dict):
        inner = [*part, *part.values()] if isinstance(part, dict) else list(part)
    elif isinstance(part, type):
        inner = [part.__qualname__, *(each for each in vars(part).values() if isinstance(each, FunctionType))]
    elif hasattr(part, "__dict__") and not isinstance(part, ModuleType):
        inner = [type(part), {name: each for name, each in vars(part).items() if name[0] != "_"}]
    return [_essence(each, depth - 1) for each in inner] if depth else None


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
