"""Telling an agent from one of the same name with other code, weights or settings."""

import functools
import hashlib
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spades_agents.arena._sources import is_ours, source_digests
from spades_agents.belief.network import BeliefNetwork
from spades_agents.loading.loader import load
from spades_agents.loading.specs import split_options, split_team
from spades_agents.loading.versions import VERSIONS
from spades_env import Agent
from spades_env.seats.agent import is_agent
from spades_env.seats.team import Team

_LENGTH = 12


def parts(agent: Agent, depth: int = 3) -> Iterator[Agent]:
    """An agent, and those that it is made of."""
    yield agent
    for part in (agent.members if isinstance(agent, Team) else _attributes(agent).values()) if depth else ():
        if is_agent(part):
            yield from parts(part, depth - 1)


def fingerprint(agent: Agent, spec: str | None) -> str:
    """A digest of the user's sources behind an agent, and of its weights. An object adds its settings."""
    digest, modules = hashlib.sha256(_named_files(spec)), []
    for member in split_team(spec or ""):
        module, colon, _ = split_options(member)[0].partition(":")
        modules += [module] if colon else []
    for part in parts(agent):
        digest.update(type(part).__qualname__.encode() + _contents(part, spec))
        modules += [kind.__module__ for kind in type(part).__mro__]
        for held in _held(part):
            modules.append(getattr(held, "__module__", None) or "")
            if isinstance(held, BeliefNetwork):
                digest.update(_contents(held, ""))
            if not isinstance(held, type) and callable(getattr(type(held), "state_dict", None)):
                digest.update(_state_digest(held.state_dict()))
    digest.update(b"".join(source_digests(modules)))
    return digest.hexdigest()[:_LENGTH]


def matches_version_1(agent: Agent, spec: str | None, kept: str) -> bool:
    """Whether a fingerprint from a checkpoint of version 1 could be this agent's.

    That version took in the source of our own classes, which every release changes. Agents made of any
    are left to the replay of a sample.
    """
    if any(is_ours(type(part).__module__) for part in parts(agent)):
        return all(is_ours(type(part).__module__) and not _is_newer(part) for part in parts(agent))
    content = (_class_digest(type(part)) + _contents(part, spec) for part in parts(agent))
    return hashlib.sha256(_named_files(spec) + b"".join(content)).hexdigest()[:_LENGTH] == kept


def _is_newer(part: Agent) -> bool:
    """Whether it is a version of `pretrained` or `expert` that came after checkpoints of version 1."""
    if type(part).__name__ == "Expert":
        return True
    weights = _contents(part, "")
    return bool(weights) and any(weights == _contents(load(f"pretrained-v{n}"), "") for n in VERSIONS[1:])


def _attributes(agent: object) -> dict[str, Any]:
    return getattr(agent, "__dict__", {})


def _named_files(spec: str | None) -> bytes:
    names = (split_options(member)[0] for member in split_team(spec or ""))
    return b"".join(Path(name).read_bytes() for name in names if os.path.isfile(name))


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


def _contents(part: object, spec: str | None) -> bytes:
    tensors = getattr(part, "tensors", None)
    content = [tensors[name].tobytes() for name in sorted(tensors)] if isinstance(tensors, dict) else []
    # A spec says how its agent is set up. An object has only its attributes to say so.
    for name, value in sorted(_attributes(part).items()) if spec is None else ():
        if (setting := _setting(value)) is not None:
            content.append(name.encode() + setting)
    return b"".join(content)


def _setting(value: object) -> bytes | None:
    """The content of a number, text, path or array, or of a tuple of those."""
    if isinstance(value, np.ndarray | np.generic):
        return None if value.dtype.hasobject else value.tobytes()
    if isinstance(value, tuple):
        return b",".join(_setting(item) or b"" for item in value)
    return repr(value).encode() if isinstance(value, int | float | str | Path) else None


def _class_digest(kind: type) -> bytes:
    try:
        file = Path(inspect.getfile(kind))
        files = sorted(file.parent.glob("*.py")) if file.stem == "__init__" else [file]
        return hashlib.sha256("".join(each.read_text("utf-8", "replace") for each in files).encode()).digest()
    except (TypeError, OSError):  # a class that was typed at a prompt
        return b""
