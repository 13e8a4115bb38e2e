"""The numbers by which compiled playouts know the scripted agents."""

from spades_agents.compiled.rollouts import GREEDY, HEURISTIC, RANDOM
from spades_agents.partners import ScriptedPartner
from spades_agents.scripted import Greedy, Heuristic, Random
from spades_env.seats.agent import Agent

_PLAYERS: dict[type, int] = {Heuristic: HEURISTIC, Greedy: GREEDY, Random: RANDOM}


def scripted_player(agent: Agent) -> int | None:
    """The `player` that `rollouts.action_of` takes for a scripted agent, or None for any other agent.

    A subclass of a scripted agent gets None too, as it may act in its own way.
    """
    if type(agent) is ScriptedPartner:
        return RANDOM - agent.habits
    return _PLAYERS.get(type(agent))
