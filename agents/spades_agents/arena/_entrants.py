"""Agents with their names, in a form that travels to other processes."""

import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any, Self

from spades_agents.arena._fingerprints import fingerprint
from spades_agents.arena._pace import Pace
from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader, spec_of
from spades_env import Agent, InputError, Rules
from spades_env.seats.agent import describe_agent, has_method
from spades_env.seats.team import Team, close_agents, members_of

_RELEASE = metadata.version("spades-env")
_RUNS_KEPT = 2
_loaders: dict[int, dict[str, Loader]] = {}
"""In a worker, by thread and then by run."""


@dataclass(frozen=True)
class Entrant:
    """An agent in a run, with its name and all that a worker needs to load it."""

    name: str
    agent: Any
    """None in a worker that has yet to load it."""
    spec: str | None
    """What the agent was loaded from. Other processes load that for themselves, once each."""
    trust: bool
    fingerprint: str
    pace: Pace
    members: tuple[str, ...]
    """The names of the partners, if it is a team."""
    release: str = _RELEASE
    is_copy: bool = False
    token: str = field(default_factory=secrets.token_hex)
    """Two entrants of one spec are two agents, in a worker as here."""

    @classmethod
    def of(
        cls, given: AgentLike, rules: Rules, loader: Loader, version: int, name: str | None = None
    ) -> Self:
        """Load an agent for a run. `name` labels it, and `version` is what bare names in its spec mean."""
        spec = spec_of(given, version)
        agent = loader.load(spec if isinstance(given, str) and spec else given, rules)
        if not name or name == given:
            name = spec or describe_agent(agent)
        members = agent.names if isinstance(agent, Team) else ()
        if members and len(name.split("+")) == len(members):
            members = tuple(name.split("+"))
        return cls(name, agent, spec, loader.trust, fingerprint(agent, spec), Pace.of(agent), members)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agent": None if self.spec else self.agent, "is_copy": True}

    @contextmanager
    def seated(self, run: str, released: bool) -> Iterator[Agent]:
        """The agent for one batch, loaded if this is a worker.

        If `released`, the run will call `release` in this process at its end. Otherwise an agent that has
        `close` is closed after the batch.
        """
        if self.agent is not None:
            try:
                yield self.agent
            finally:
                with blaming(f"While closing, the agent {self.name!r}"):
                    close_agents(*members_of(self.agent) if self.is_copy else ())
            return
        runs = _loaders.setdefault(threading.get_ident(), {})
        if run not in runs and len(runs) >= _RUNS_KEPT:
            runs.pop(next(iter(runs))).close()
        loader = runs.setdefault(run, Loader(self.trust))
        agent = loader.named.get(self.token)
        if agent is None:
            agent = loader.named[self.token] = self._load(loader)
        try:
            yield agent
        finally:
            if not released and any(has_method(member, "close") for member in members_of(agent)):
                loader.close()

    def _load(self, loader: Loader) -> Agent:
        try:
            agent = loader.load(self.spec or "")
        except InputError as error:
            raise InputError(f"A worker in {os.getcwd()} can't load {self.name!r}. {error}") from None
        if (fingerprint(agent, self.spec), _RELEASE) != (self.fingerprint, self.release):
            loader.close()
            raise InputError(
                f"A worker has other code or weights for {self.name!r} than the run began with. "
                "Give every machine the same files and release, restart workers after an edit, "
                "and seed any network that starts at random."
            )
        return agent


def release(run: str | None = None) -> None:
    """Close the agents that this worker loaded for a run, or for any."""
    for runs in list(_loaders.values()):
        for each in [each for each in runs if run in (None, each)]:
            runs.pop(each).close()


@dataclass(frozen=True)
class Side:
    """One entrant; or partners; or, with `weights`, a mix from which one is drawn for each deal."""

    entrants: tuple[Entrant, ...]
    weights: tuple[float, ...] = ()
    label: str = ""

    @property
    def name(self) -> str:
        """What results call it: `A`, `A+B`, or `A (75%) or B (25%)`."""
        if self.label or not self.weights:
            return self.label or "+".join(entrant.name for entrant in self.entrants)
        shares = (100 * weight / sum(self.weights) for weight in self.weights)
        return " or ".join(
            f"{each.name} ({share:.4g}%)" for each, share in zip(self.entrants, shares, strict=True)
        )

    @property
    def is_partnership(self) -> bool:
        """Whether it is entrants that the run itself has made a team of."""
        return len(self.entrants) > 1 and not self.weights

    @property
    def members(self) -> Sequence[str]:
        """The names of partners who differ. A mix has none."""
        return () if self.weights else self.entrants[0].members

    def renamed(self, name: str) -> "Side":
        """The same agent or mix under another name."""
        if self.weights:
            return replace(self, label=name)
        return Side((replace(self.entrants[0], name=name),))
