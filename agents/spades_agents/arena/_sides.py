"""From the agents that a caller names to the sides of a run's matches."""

import itertools
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from spades_agents.arena._checkpoint import has_bare_names
from spades_agents.arena._entrants import Entrant, Side
from spades_agents.arena._run import RunOptions
from spades_agents.loading.loader import AgentLike, Loader, spec_of
from spades_agents.loading.versions import FIRST, NEWEST
from spades_env import InputError, Rules
from spades_env.seats.agent import is_agent
from spades_env.seats.seating import Mix, weighted

MAX_AGENTS = 64


class EntrantLoader(Loader):
    """Loads the entrants of one run, and closes them at its end.

    A bare `pretrained` or `expert` means the newest, unless the run continues a checkpoint from before there
    were versions. Then it means what it did when that checkpoint was begun.
    """

    def __init__(self, rules: Rules, trust: bool, options: RunOptions) -> None:
        super().__init__(trust)
        given = options.get("checkpoint"), options.get("record")
        checkpoint, record = (None if path is None else Path(path) for path in given)
        self._rules, self._kept_in = rules, checkpoint or record
        self._version = FIRST if not options.get("fresh") and has_bare_names(checkpoint, record) else NEWEST

    def __enter__(self) -> Self:
        return self

    def entrant(self, given: AgentLike, name: str | None = None) -> Entrant:
        """One agent or team, under the label `name` if there is one."""
        if (spec := spec_of(given, self._version)) != spec_of(given):
            logging.getLogger(__name__).warning(
                f"{str(self._kept_in)!r} was begun before agents had versions, so here {given!r} means "
                f"{spec!r}. For the newest, choose another file, or add --fresh."
            )
        return Entrant.of(given, self._rules, self, self._version, name)

    def side(self, given: AgentLike | Mix) -> Side:
        """One agent or team, or a mix of them."""
        mix = [(given, 1.0)] if is_agent(given) else weighted(given)
        if len(mix) > MAX_AGENTS:
            raise InputError(f"A mix takes up to {MAX_AGENTS} agents, not {len(mix)}.")
        sides = with_distinct_names(Side((self.entrant(agent),)) for agent, _ in mix)
        if len(sides) == 1:
            return sides[0]
        return Side(tuple(side.entrants[0] for side in sides), tuple(weight for _, weight in mix))


def with_distinct_names(sides: Iterable[Side]) -> list[Side]:
    """The sides, with repeated names numbered."""
    found: dict[str, Side] = {}
    for side in sides:
        names = itertools.chain([side.name], (f"{side.name} ({n})" for n in itertools.count(2)))
        name = next(name for name in names if name not in found)
        found[name] = side.renamed(name)
    return list(found.values())
