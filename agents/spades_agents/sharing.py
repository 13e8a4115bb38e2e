"""Agents for one of several games that run on threads at once.

`module:name` may be the same object for every game, and its author need not have thought of threads. So an
object is called by one thread at a time, and is closed when the last game lets go of it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader
from spades_agents.valuing import ValuingAgent
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, check_agent, is_async


@dataclass
class _Use:
    users: int = 0
    lock: Any = field(default_factory=threading.RLock)


_USES: dict[int, _Use] = {}
_COUNTING = threading.Lock()


class SharedAgents(Loader):
    """A loader for one game's agents, which counts their users and keeps a lock for each."""

    def __init__(self, rules: Rules, trust: bool = False) -> None:
        super().__init__(trust)
        self._rules, self._fitting = rules, dict[str, Agent]()

    def load(self, spec: AgentLike, rules: Rules | None = None) -> Agent:
        """Return the agent of this name, loaded once. Raises `InputError` if it can't play the rules."""
        name = str(spec)
        if name not in self.named:
            agent = super().load(name)
            with _COUNTING:
                _USES.setdefault(id(agent), _Use()).users += 1
        with blaming(f"While checking the rules, the agent {name!r}"):
            if name not in self._fitting:
                check_agent(self.named[name], rules or self._rules)
        return self._fitting.setdefault(name, self.named[name])

    @contextmanager
    def holding(self, *names: str) -> Iterator[None]:
        """Lock the agents of these names, or all of this game's, against other threads.

        Networks, searches and async agents are thread-safe, and are not locked.
        """
        agents = [self._fitting[name] for name in names] or self._fitting.values()
        with ExitStack() as held:
            for agent in sorted(agents, key=id):
                if not (isinstance(agent, ValuingAgent) or is_async(agent)):
                    held.enter_context(_USES[id(agent)].lock)
            yield

    def hand_over(self) -> list[Agent]:
        """Release this game's agents, and return those that no other game is using, to be closed."""
        unused = []
        with _COUNTING:
            for agent in super().hand_over():
                _USES[id(agent)].users -= 1
                if not _USES[id(agent)].users:
                    del _USES[id(agent)]
                    unused.append(agent)
        return unused
