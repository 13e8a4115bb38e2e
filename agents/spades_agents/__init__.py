"""Who plays Spades, and how well."""

from spades_agents.loading import NAMES, load, team

__all__ = ["NAMES", "load", "team"]
