"""What an agent makes of a decision, for hints and replays."""

import math
from typing import NamedTuple

import numpy as np

from spades_env.actions import refusal
from spades_env.game.state import View
from spades_env.seats.agent import Agent, deciding_table, has_values
from spades_env.seats.player import ask_afresh


class Opinion(NamedTuple):
    """An agent's choice at one decision, and its values if it has any."""

    best: list[int]
    """The actions it likes most: several if their values are equal."""
    values: dict[int, float]
    """By legal action. Empty if the agent has no `values(view)`."""


def unit_of(agent: Agent) -> str:
    """The unit of an agent's `values`: its `values_unit`, or else points."""
    return str(getattr(agent, "values_unit", "points"))


def opinion(agent: Agent, view: View) -> Opinion:
    """Ask an agent about a view, with no memory of the game. An illegal choice raises `IllegalAction`."""
    given = agent.values(view) if has_values(agent) else {}  # type: ignore[attr-defined]
    values = {a: float(given[a]) for a in view.legal_actions if math.isfinite(given.get(a, math.nan))}
    if values:
        return Opinion([action for action in values if values[action] == max(values.values())], values)
    choice = ask_afresh(agent, view.rules, deciding_table(view), np.zeros(1, np.int64)).item()
    if choice not in view.legal_actions:
        raise refusal(view, choice)
    return Opinion([choice], {})
