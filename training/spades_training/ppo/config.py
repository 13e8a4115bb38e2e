"""The `[ppo]` section of a recipe."""

from typing import ClassVar

from spades_env._settings import Settings


class PPOConfig(Settings):
    """MaskablePPO and its warm start."""

    DEFAULT_OPPONENTS: ClassVar[dict[str, float]] = {"heuristic": 1.0}
    DEFAULT_PARTNERS: ClassVar[dict[str, float]] = {"self": 1.0}
