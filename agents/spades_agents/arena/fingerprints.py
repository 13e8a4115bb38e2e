"""Telling a user's agent, network or reward from one of the same name with other code or settings."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from spades_agents.loading.specs import Spec
from spades_env.seats.agent import Agent, parts_of

_LENGTH = 12
_DEPTH = 8
_OURS = ("spades_env", "spades_agents", "spades_training", "spades_cli")
_INSTALLED = {"site-packages", "dist-packages"}

_read: dict[str, tuple[object, bytes, list[str]]] = {}
"""By module: what was imported, its digest and its imports. A later edit isn't what this process runs."""


def fingerprint(agent: Agent, spec: Spec | None) -> str:
    """A digest of the user's sources behind an agent, and of its weights. An object adds its settings."""
    digest = hashlib.sha256()
    for member in spec.members if spec else ():
        if member.kind == "file" and (file := Path(member.name).expanduser()).is_file():
            digest.update(file.read_bytes())
    code: list[Any] = []
    for part in parts_of(agent):
        # A spec says how its agent is set up. An object has only its attributes to say so.
        digest.update(type(part).__qualname__.encode() + _tensors(part) + (b"" if spec else _settings(part)))
        code += type(part).__mro__
        for held in _held(part):
            code.append(held)
            digest.update(_tensors(held))
            if not isinstance(held, type) and callable(getattr(type(held), "state_dict", None)):
                digest.update(_state_digest(held.state_dict()))
    modules = [getattr(each, "__module__", None) or "" for each in code]
    named = [each.name.partition(":")[0] for each in (spec.within() if spec else ()) if each.kind == "code"]
    digest.update(b"".join(_source_digests(named + modules)))
    # A notebook's code is in no file. Its digest comes last, so that one without it is still a prefix.
    typed = [
        each.__code__ if inspect.isfunction(each) else each if isinstance(each, type) else type(each)
        for each, module in zip(code, modules, strict=True)
        if module == "__main__" and _file_of(module) is None
    ]
    return digest.hexdigest()[:_LENGTH] + (code_digest(typed) if typed else "")


def code_digest(part: Any) -> str:
    """A digest of an object's own code and settings, alike in every process. It needs no source file."""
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


def _attributes(agent: object) -> dict[str, Any]:
    return getattr(agent, "__dict__", {})


def _held(part: Agent) -> Iterator[Any]:
    """The functions and networks in an agent's attributes, and those that the functions refer to."""
    for value in filter(callable, _attributes(part).values()):
        value = value.func if isinstance(value, functools.partial) else value
        yield getattr(value, "__self__", value)
        if inspect.isfunction(value):
            used = inspect.getclosurevars(value)
            yield from filter(callable, (*used.nonlocals.values(), *used.globals.values()))


def _state_digest(state: dict[str, Any]) -> bytes:
    """Of a torch module's tensors."""
    digest = hashlib.sha256()
    for tensor in state.values():
        if hasattr(tensor, "is_floating_point") and tensor.is_floating_point() and not tensor.is_meta:
            digest.update(tensor.detach().cpu().float().contiguous().numpy())
    return digest.digest()


def _tensors(part: object) -> bytes:
    tensors = getattr(part, "tensors", None)
    return b"".join(tensors[name].tobytes() for name in sorted(tensors)) if isinstance(tensors, dict) else b""


def _settings(part: object) -> bytes:
    settings = ((name, _setting(value)) for name, value in sorted(_attributes(part).items()))
    return b"".join(name.encode() + setting for name, setting in settings if setting is not None)


def _setting(value: object) -> bytes | None:
    """The content of a number, text, path or array, or of a tuple of those."""
    if isinstance(value, np.ndarray | np.generic):
        return None if value.dtype.hasobject else value.tobytes()
    if isinstance(value, tuple):
        return b",".join(_setting(item) or b"" for item in value)
    return repr(value).encode() if isinstance(value, int | float | str | Path) else None


def _source_digests(modules: Iterable[str]) -> list[bytes]:
    """Of these modules, and of all that they import in turn that isn't installed as a package."""
    roots = set(modules)
    digests, seen, waiting = [], set(), list(roots)
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or not top or top in _OURS or (top in sys.stdlib_module_names and top != "__main__"):
            continue
        seen.add(name)
        if (file := _file_of(name)) is None:
            continue
        installed = not _INSTALLED.isdisjoint(file.parts)
        if name in roots or not installed:
            digest, imports = _read_module(name, file)
            digests.append(digest)
            waiting += [] if installed else [*imports, name.rpartition(".")[0]]
    return sorted(digests)


def _file_of(name: str) -> Path | None:
    """Without importing anything."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    if name not in sys.modules:
        top, *rest = name.split(".")
        try:
            spec = importlib.util.find_spec(top)
        except (ImportError, ValueError):
            return None
        for part in rest:
            places = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(f"{spec.name}.{part}", list(places)) if spec and places else None
        origin = spec and spec.origin
    return Path(origin) if isinstance(origin, str) and Path(origin).is_file() else None


def _read_module(name: str, file: Path) -> tuple[bytes, list[str]]:
    module = sys.modules.get(name)
    loaded = module and (module.__spec__ or module)  # reloading makes a new spec
    if loaded is None or _read.get(name, (None,))[0] is not loaded:
        content = file.read_bytes().replace(b"\r\n", b"\n")
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        imports = _imports(content, package) if file.suffix == ".py" else []
        _read[name] = loaded, hashlib.sha256(content).digest(), imports
    return _read[name][1:]


def _imports(source: bytes, package: str) -> list[str]:
    """Every name that may be a module, in functions too."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, (above, node.module)))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
