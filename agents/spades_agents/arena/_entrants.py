"""Agents with their names, in a form that travels to other processes."""

import functools
import hashlib
import inspect
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from spades_agents.loading import AgentLike, load
from spades_env import Agent, InputError, Rules
from spades_env.agent import Team, check_agent

_loaded = threading.local()
_MAX_LOADED = 64


@dataclass(frozen=True)
class Entrant:
    name: str
    agent: Agent
    spec: str | None
    """What the agent was loaded from. Other processes load that for themselves, once each."""
    trust: bool
    fingerprint: str
    """Tells this agent from one of the same name with other code, weights or settings."""

    @classmethod
    def of(cls, given: AgentLike, rules: Rules, trust: bool, name: str | None = None) -> Self:
        spec = os.fspath(given) if isinstance(given, str | os.PathLike) else None
        agent = load(given, trust=trust)
        check_agent(agent, rules)
        return cls(name or spec or _describe(agent), agent, spec, trust, _fingerprint(agent, spec))

    @property
    def batched(self) -> bool:
        return all(hasattr(part, "act_batch") for part in _parts(self.seated()))

    @property
    def slow(self) -> bool:
        """Whether hundreds of its games are too many to wait for, or to lose."""
        return not self.batched or any(getattr(part, "slow", False) for part in _parts(self.seated()))

    @property
    def member_names(self) -> list[str]:
        """Both names of `A+B`."""
        agent, names = self.seated(), self.name.split("+")
        return names if isinstance(agent, Team) and len(names) == len(agent.members) else [self.name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Entrant, (
            self.name,
            None if self.spec else self.agent,
            self.spec,
            self.trust,
            self.fingerprint,
        )

    def seated(self) -> Agent:
        """The agent, in whatever process this is."""
        if self.agent is not None:
            return self.agent
        agents, key = vars(_loaded), f"{self.fingerprint} {self.spec}"
        if key not in agents:
            try:
                agent = load(self.spec, trust=self.trust)
            except InputError as error:
                raise InputError(f"A worker in {os.getcwd()} can't load {self.name!r}. {error}") from None
            if _fingerprint(agent, self.spec) != self.fingerprint:
                raise InputError(
                    f"A worker has other code or weights for {self.name!r} than the run began with. "
                    "Give every machine the same files and release, and restart workers after an edit."
                )
            if len(agents) >= _MAX_LOADED:
                agents.clear()
            agents[key] = agent
        return agents[key]


def _describe(agent: Agent) -> str:
    if isinstance(agent, Team):
        return "+".join(map(_describe, agent.members))
    text = repr(agent)
    return type(agent).__name__ if " at 0x" in text or len(text) > 60 else text


def _parts(agent: Agent, depth: int = 3) -> Iterator[Agent]:
    """An agent, and those that it is made of."""
    yield agent
    held = agent.members if isinstance(agent, Team) else getattr(agent, "__dict__", {}).values()
    for part in held if depth else ():
        if hasattr(part, "act") and not isinstance(part, type):
            yield from _parts(part, depth - 1)


def _fingerprint(agent: Agent, spec: str | None) -> str:
    digest = hashlib.sha256()
    for member in (spec or "").split("+"):
        if os.path.isfile(member):
            digest.update(Path(member).read_bytes())
    for part in _parts(agent):
        digest.update(_source_digest(type(part)))
        tensors = getattr(part, "tensors", None)
        for name in sorted(tensors) if isinstance(tensors, dict) else ():
            digest.update(tensors[name].tobytes())  # type: ignore[index]
        # A spec says how its agent is set up. An object has only its attributes to say so.
        for name, value in sorted(getattr(part, "__dict__", {}).items()) if spec is None else ():
            if (setting := _setting(value)) is not None:
                digest.update(name.encode() + setting)
    return digest.hexdigest()[:12]


def _setting(value: object) -> bytes | None:
    """The content of a number, text, path or array, or of a tuple of those."""
    if isinstance(value, np.ndarray | np.generic):
        return None if value.dtype.hasobject else value.tobytes()
    if isinstance(value, tuple):
        return b",".join(_setting(item) or b"" for item in value)
    return repr(value).encode() if isinstance(value, int | float | str | Path) else None


@functools.lru_cache(maxsize=256)
def _source_digest(kind: type) -> bytes:
    """Of a class's file, or its whole package if that is an `__init__.py`.

    It is remembered, so that a worker that imported the file before an edit isn't taken to be up to date.
    """
    try:
        file = Path(inspect.getfile(kind))
        files = sorted(file.parent.glob("*.py")) if file.stem == "__init__" else [file]
        return hashlib.sha256("".join(each.read_text("utf-8", "replace") for each in files).encode()).digest()
    except (TypeError, OSError):  # a class that was typed at a prompt
        return b""
