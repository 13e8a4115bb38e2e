"""Who plays Spades, and how well."""

from spades_agents.belief import beliefs, sample_games
from spades_agents.critic import leaf_values
from spades_agents.loading.loader import load, team
from spades_agents.loading.registry import NAMES

__all__ = ["NAMES", "beliefs", "leaf_values", "load", "sample_games", "team"]
