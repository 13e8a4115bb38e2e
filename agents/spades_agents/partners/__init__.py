"""Synthetic partners: frozen, compiled players with habits of their own, for ad hoc teamwork.

They are programs, and not models of people. Train beside `TRAINING`, and keep `HELD_OUT` for testing.
Results name them, so none may ever change a move under the standard rules: add a new name instead.
"""

from spades_agents.partners._scripted import ScriptedPartner
from spades_env.agent import Agent
from spades_env.errors import choose

__all__ = ["HELD_OUT", "TRAINING", "ScriptedPartner", "partner"]

TRAINING = (
    "partner-underbidder",
    "partner-nil-seeker",
    "partner-bag-dodger",
    "partner-signaller",
)
"""The names of the partners to train beside."""
HELD_OUT = (
    "partner-overbidder",
    "partner-sandbagger",
    "partner-spade-counter",
    "partner-novice",
)
"""The names of the partners to test beside, and never to train with."""


def partner(name: str) -> Agent:
    """The synthetic partner of this name.

    Args:
        name: One of `TRAINING` or `HELD_OUT`, such as `"partner-overbidder"`.

    Raises:
        InputError: If there is no such partner.
    """
    name = choose("partner", name, (*TRAINING, *HELD_OUT))
    return ScriptedPartner(name)
