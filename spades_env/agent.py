"""What it takes to sit at a table."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from spades_env.actions import action_number, refusal
from spades_env.engine.table import Ints, Tables
from spades_env.errors import IllegalAction, InputError
from spades_env.rules import Rules
from spades_env.view import View

_ONLY_ROW = np.zeros(1, np.int64)


@runtime_checkable
class Agent(Protocol):
    """Anything that answers a view with a legal action, in the game's own numbering.

    It may also have `check_rules(rules)`, which is called before it is seated and raises if it can't play.
    """

    def act(self, view: View) -> int: ...


@runtime_checkable
class BatchAgent(Agent, Protocol):
    """An agent that can answer for many tables at once."""

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`.

        The tables hold hidden cards: the answers must not depend on them, or on the other rows.
        """
        ...


class BatchedAgent:
    """A base for agents that define `act_batch`, and get `act` from it."""

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        raise NotImplementedError

    def act(self, view: View) -> int:
        return int(self.act_batch(view.rules, deciding_table(view), _ONLY_ROW)[0])


class Team:
    """Different agents as partners. The first takes the team's lowest seat, the next the next, and so on."""

    def __init__(self, members: Sequence[Agent]) -> None:
        self.members = tuple(members)

    def check_rules(self, rules: Rules) -> None:
        if len(self.members) > rules.team_size:
            raise InputError(
                f"A team of {len(self.members)} agents doesn't fit: a team has {rules.team_size} here."
            )
        for member in self.members:
            check_agent(member, rules)

    def act(self, view: View) -> int:
        return self.members[view.seat // view.rules.teams % len(self.members)].act(view)

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        actions = np.empty(len(rows), np.int64)
        places = tables["turn"][rows] // rules.teams % len(self.members)
        for place, member in enumerate(self.members):
            actions[places == place] = ask(member, rules, tables, rows[places == place])
        return actions


def deciding_table(view: View) -> Tables:
    """The (1,) table behind a view, for a seat that has a decision to make."""
    if view.turn != view.seat:
        raise InputError(f"Seat {view.seat} has no decision to make: it isn't its turn.")
    return view._tables


def check_agent(agent: Agent, rules: Rules) -> None:
    """Raise if this is no agent, or one that can't play by these rules."""
    if isinstance(agent, type) or not callable(getattr(agent, "act", None)):
        hint = " For an agent by name, use spades_agents.load(name)." if isinstance(agent, str) else ""
        raise InputError(f"{agent!r:.80} is not an agent: an agent is an object with act(view).{hint}")
    if hasattr(agent, "check_rules"):
        agent.check_rules(rules)


def ask(agent: Agent, rules: Rules, tables: Tables, rows: Ints) -> Ints:
    """Any agent's actions at `tables[rows]`. The caller checks that they are legal."""
    actions = np.empty(len(rows), np.int64)
    if len(rows) and hasattr(agent, "act_batch"):
        actions[:] = agent.act_batch(rules, tables, rows)
        return actions
    for index, row in enumerate(rows.tolist()):
        view = View(rules, tables[row : row + 1], tables["turn"].item(row))
        answer = agent.act(view)
        try:
            actions[index] = action_number(answer)
        except (IllegalAction, OverflowError):
            raise refusal(view, answer) from None
    return actions
