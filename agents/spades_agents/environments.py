"""The entry point that datasets of format 1 store."""

from typing import Any

from gymnasium import Env

from spades_agents.datasets import recovered_environment


def NamedAgentsEnv(**settings: Any) -> Env[Any, Any]:
    """Make such a dataset's environment. Its games were cut off at 100 hands."""
    return recovered_environment(**{"truncate_after": 100, **settings})
