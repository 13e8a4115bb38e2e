"""Exact results in games small enough to enumerate: exploitability, and equilibria."""

from spades_agents.exact._cfr import Solution, equilibrium
from spades_agents.exact._responses import Exploitability, exploit
from spades_agents.exact._tabular import TabularPolicy
from spades_agents.exact._tree import MAX_HISTORIES, GameSize, game_size

__all__ = [
    "MAX_HISTORIES",
    "Exploitability",
    "GameSize",
    "Solution",
    "TabularPolicy",
    "equilibrium",
    "exploit",
    "game_size",
]
