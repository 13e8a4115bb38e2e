"""Who plays Spades, and how well."""

from spades_agents.belief import beliefs
from spades_agents.loading.loader import NAMES, load, team

__all__ = ["NAMES", "beliefs", "load", "team"]
