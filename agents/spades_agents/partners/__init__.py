"""Synthetic partners: frozen, compiled players with habits of their own, for ad hoc teamwork.

They are programs, and not models of people. Some are `heuristic` with a few habits. The others are small
networks, which learned from shaped rewards by the recipes in configs/partners.

Train beside `TRAINING`, and keep `HELD_OUT` for testing. Results name the partners, so none may ever
change a move under the standard rules: add a new name instead.
"""

import functools
from pathlib import Path

from spades_agents.loading.registry import HELD_OUT, TRAINING
from spades_agents.loading.weights import read_weights
from spades_agents.network import ValueNetwork
from spades_agents.partners._scripted import HABITS, ScriptedPartner
from spades_env.errors import choose
from spades_env.seats.agent import Agent

__all__ = ["HELD_OUT", "TRAINING", "ScriptedPartner", "partner"]


def partner(name: str) -> Agent:
    """The synthetic partner of this name.

    Args:
        name: One of `TRAINING` or `HELD_OUT`, such as `"partner-overbidder"`.

    Returns:
        An agent that can also sit in compiled playouts. Its `check_rules` refuses rules that it can't play.

    Raises:
        InputError: If there is no such partner.
    """
    name = choose("partner", name, (*TRAINING, *HELD_OUT))
    return ScriptedPartner(name) if name in HABITS else _learned(name)


@functools.cache
def _learned(name: str) -> ValueNetwork:
    return ValueNetwork(*read_weights(Path(__file__).with_name(f"{name}.safetensors")))
