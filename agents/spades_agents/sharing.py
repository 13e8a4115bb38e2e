"""Agents for one of several games that run on threads at once.

`module:name` may be the same object for every game, and its author need not have thought of threads. So an
object is called by one thread at a time, and is closed when the last game lets go of it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from spades_agents.loading import AgentLike, Loader
from spades_agents.valuing import ValuingAgent
from spades_env.agent import Agent, is_async
from spades_env.rules import Rules


@dataclass
class _Use:
    users: int = 0
    lock: Any = field(default_factory=threading.RLock)


_USES: dict[int, _Use] = {}
_COUNTING = threading.Lock()


class SharedAgents(Loader):
    """One game's agents, each loaded once."""

    def __init__(self, rules: Rules, trust: bool = False) -> None:
        super().__init__(trust)
        self._rules, self._fitting = rules, dict[AgentLike, Agent]()

    def load(self, spec: AgentLike, rules: Rules | None = None) -> Agent:
        if spec not in self._fitting:
            made = len(self._made)
            try:
                self._fitting[spec] = super().load(spec, rules or self._rules)
            finally:  # one that doesn't fit the rules is to be closed too
                with _COUNTING:
                    for agent in self._made[made:]:
                        _USES.setdefault(id(agent), _Use()).users += 1
        return self._fitting[spec]

    @contextmanager
    def holding(self, *names: str) -> Iterator[None]:
        """Keep other threads from these agents, or from all, but for networks, searches and async ones."""
        agents = [self._fitting[name] for name in names] or self._fitting.values()
        with ExitStack() as held:
            for agent in sorted(agents, key=id):
                if not (isinstance(agent, ValuingAgent) or is_async(agent)):
                    held.enter_context(_USES[id(agent)].lock)
            yield

    def hand_over(self) -> list[Agent]:
        """Those that no other game is using."""
        unused = []
        with _COUNTING:
            for agent in super().hand_over():
                _USES[id(agent)].users -= 1
                if not _USES[id(agent)].users:
                    del _USES[id(agent)]
                    unused.append(agent)
        return unused
