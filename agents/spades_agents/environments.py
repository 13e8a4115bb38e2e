"""The entry point that datasets of format 1 store."""

import warnings
from typing import Any

from spades_env.envs import SpadesEnv


def NamedAgentsEnv(**settings: Any) -> SpadesEnv:
    """Make such a dataset's environment. Its games were cut off at 100 hands, and it names no agents here."""
    if "opponents" not in settings:
        warnings.warn(
            "This older dataset doesn't tell its environment who played, so heuristic is seated. Pass "
            'opponents= and partner=: the names are in dataset.storage.metadata["spades"]["agents"].',
            stacklevel=2,
        )
    return SpadesEnv(**{"truncate_after": 100, **settings})
