"""How agents learn. All but recipes, `compare`, `probe` and `rollout_values` need the `train` extra."""

import importlib
from typing import TYPE_CHECKING, Any

# At once, so that `compare` is the function, and not its module.
from spades_training.compare import Comparison, compare
from spades_training.recipe import Recipe

if TYPE_CHECKING:
    from spades_training.charts import draw_curves
    from spades_training.export import export_onnx
    from spades_training.playout.targets import rollout_values
    from spades_training.probing import Probe, probe
    from spades_training.response import train_response
    from spades_training.run import Diverged, RunResult, train, train_seeds
    from spades_training.sb3_agent import ModelAgent, load_model
    from spades_training.vec_env import SpadesVecEnv

__all__ = [
    "Comparison",
    "Diverged",
    "ModelAgent",
    "Probe",
    "Recipe",
    "RunResult",
    "SpadesVecEnv",
    "compare",
    "draw_curves",
    "export_onnx",
    "load_model",
    "probe",
    "rollout_values",
    "train",
    "train_response",
    "train_seeds",
]

_HOMES = {
    "Diverged": "run",
    "ModelAgent": "sb3_agent",
    "Probe": "probing",
    "RunResult": "run",
    "SpadesVecEnv": "vec_env",
    "draw_curves": "charts",
    "export_onnx": "export",
    "load_model": "sb3_agent",
    "probe": "probing",
    "rollout_values": "playout.targets",
    "train": "run",
    "train_response": "response",
    "train_seeds": "run",
}


def __getattr__(name: str) -> Any:
    # Torch takes seconds to import, so a mistake in a recipe is reported without it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
