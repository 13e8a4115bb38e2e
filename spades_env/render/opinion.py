"""What an agent makes of a decision, for hints and replays."""

from typing import NamedTuple

from spades_env.game.state import View
from spades_env.seats.agent import Agent, adapt


class Opinion(NamedTuple):
    """An agent's choice at one decision, and its values if it has any."""

    best: list[int]
    """The actions it likes most: several if their values are equal."""
    values: dict[int, float]
    """By legal action. Empty if the agent has no `values(view)`."""


def opinion(agent: Agent, view: View) -> Opinion:
    """Ask an agent about a view, with no memory of the game. An illegal choice raises `IllegalAction`."""
    player = adapt(agent)
    if values := player.values(view):
        return Opinion([action for action in values if values[action] == max(values.values())], values)
    return Opinion([player.choice(view)], {})
