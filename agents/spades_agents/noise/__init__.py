"""Weakening any agent by `epsilon` and `temperature`, for a ladder of skill.

The randomness is the engine's, a function of what the seat can see. So a weakened agent plays alike in any
batch or process.
"""

import math
import numbers
from typing import Any

from spades_agents.noise._draws import Noise
from spades_agents.noise._wrappers import wrapped
from spades_env.errors import InputError
from spades_env.seats.agent import Agent
from spades_env.seats.team import Team

NOISE_OPTIONS = ("epsilon", "temperature")


def weakened(agent: Agent, name: str, epsilon: Any = None, temperature: Any = None) -> Agent:
    """An agent that plays as `agent` does, but with noise. Each member of a team gets its own.

    Args:
        agent: Any agent. It is returned as it is if both options are None.
        name: What messages and results call it.
        epsilon: The probability, at each decision, of a uniformly random legal action.
        temperature: Sample actions in proportion to `probability ** (1 / temperature)` if the agent has
            `probabilities`, and otherwise to `exp(value / temperature)`. At 0, it takes the best.

    Raises:
        InputError: If an option is out of range, or `temperature` has nothing to work on.
    """
    if epsilon is None and temperature is None:
        return agent
    if type(agent) is Team:
        pairs = zip(agent.members, agent.names, strict=True)
        return Team([weakened(*pair, epsilon, temperature) for pair in pairs], owned=[agent])
    noise = Noise(
        0.0 if epsilon is None else _checked("epsilon", epsilon, 1, "from 0 to 1"),
        None if temperature is None else _checked("temperature", temperature, math.inf, "from 0 up"),
    )
    return wrapped(agent, name, noise, False)


def _checked(option: str, value: Any, high: float, span: str) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= high and value < 1e300):
        raise InputError(f"{option} must be a number {span}, not {value!r:.40}.")
    return float(value)
