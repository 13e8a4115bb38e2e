"""How Spades agents learn. Needs the `train` extra, except to read recipes."""

import importlib
from typing import TYPE_CHECKING, Any

from spades_training.recipe import Recipe

if TYPE_CHECKING:
    from spades_training._adapter import ModelAgent, load_model
    from spades_training._run import Diverged, RunResult, train
    from spades_training.vec_env import SpadesVecEnv

__all__ = ["Diverged", "ModelAgent", "Recipe", "RunResult", "SpadesVecEnv", "load_model", "train"]

_NEEDS_TORCH = {
    "Diverged": "_run",
    "ModelAgent": "_adapter",
    "RunResult": "_run",
    "SpadesVecEnv": "vec_env",
    "load_model": "_adapter",
    "train": "_run",
}


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, so a mistake in a recipe is reported without it.
    if name not in _NEEDS_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEEDS_TORCH[name]}"), name)
