"""Who plays Spades, and how well."""

from spades_agents.loading import NAMES, load

__all__ = ["NAMES", "load"]
