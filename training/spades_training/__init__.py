"""How Spades agents learn. Needs the `train` extra, except for recipes and `rollout_values`."""

import importlib
from typing import TYPE_CHECKING, Any

from spades_training.recipe import Recipe

if TYPE_CHECKING:
    from spades_training._adapter import ModelAgent, load_model
    from spades_training._run import Diverged, RunResult
    from spades_training._seeds import train_seeds
    from spades_training._train import train
    from spades_training.comparing import Comparison, compare
    from spades_training.comparison_chart import draw_curves
    from spades_training.playout.targets import rollout_values
    from spades_training.vec_env import SpadesVecEnv

__all__ = [
    "Comparison",
    "Diverged",
    "ModelAgent",
    "Recipe",
    "RunResult",
    "SpadesVecEnv",
    "compare",
    "draw_curves",
    "load_model",
    "rollout_values",
    "train",
    "train_seeds",
]

_HOMES = {
    "Comparison": "comparing",
    "Diverged": "_run",
    "ModelAgent": "_adapter",
    "RunResult": "_run",
    "SpadesVecEnv": "vec_env",
    "compare": "comparing",
    "draw_curves": "comparison_chart",
    "load_model": "_adapter",
    "rollout_values": "playout.targets",
    "train": "_train",
    "train_seeds": "_seeds",
}


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, so a mistake in a recipe is reported without it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
