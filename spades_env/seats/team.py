"""Partners who differ, as one agent."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, BatchedAgent, check_agent, describe_agent, has_method
from spades_env.seats.awaiting import resolved
from spades_env.seats.player import ask_afresh


class Team(BatchedAgent):
    """Different agents as partners. The first takes the team's lowest seat, the second the next, and so on.

    The driver seats each member separately, with its own memory. A team that is called directly has none.

    Args:
        members: The agents. With more seats than members, they repeat.
        names: The members' names. By default, from their `repr`.
        owned: The members that `close` closes. By default, all.
    """

    def __init__(
        self, members: Sequence[Agent], names: Sequence[str] = (), owned: Sequence[Agent] | None = None
    ) -> None:
        self.members = tuple(members)
        self._owned = self.members if owned is None else tuple(owned)
        self.names = tuple(names or map(describe_agent, members))

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if there are more members than a team has seats, or one can't play."""
        if len(self.members) > rules.team_size:
            raise InputError(
                f"A team of {len(self.members)} agents doesn't fit: a team has {rules.team_size} here."
            )
        for member in self.members:
            check_agent(member, rules)

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) actions at `tables[rows]`, each from the member whose seat is to act."""
        actions = np.empty(len(rows), np.int64)
        places = tables["turn"][rows] // rules.teams % len(self.members)
        for place in np.unique(places).tolist():
            actions[places == place] = ask_afresh(self.members[place], rules, tables, rows[places == place])
        return actions

    def close(self) -> None:
        """Close the members that were loaded for it."""
        close_agents(*self._owned)

    def __repr__(self) -> str:
        return "+".join(self.names)


def member_at(agent: Agent, rules: Rules, seat: int) -> Agent:
    """Return the agent that takes `seat`: the team's member for it, or else `agent` itself."""
    while type(agent) is Team:
        agent = agent.members[seat // rules.teams % len(agent.members)]
    return agent


def members_of(agent: Agent) -> Iterator[Agent]:
    """Yield the individual agents of a team, or else `agent` itself."""
    if type(agent) is Team:
        for member in agent.members:
            yield from members_of(member)
    else:
        yield agent


def close_agents(*agents: Agent) -> None:
    """Call `close` once on each agent that has it, even if another's raises."""
    with ExitStack() as stack:
        for member in {id(each): each for each in agents}.values():
            if has_method(member, "close"):
                stack.callback(lambda close: resolved(close()), member.close)  # type: ignore[attr-defined]
