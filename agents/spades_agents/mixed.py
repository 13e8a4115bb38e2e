"""Moved."""

from spades_agents.bases import MixedAgent  # noqa: F401
from spades_agents.compiled.choices import legal_masks  # noqa: F401
