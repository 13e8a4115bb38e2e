"""What a run folder says of itself, for those who evaluate it without the `train` extra."""

import json
import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from spades_agents.loading.weights import RUN_WEIGHTS
from spades_env.rules import Rules, as_rules
from spades_env.settings import read_toml

RECIPE = "recipe.toml"
RULES = "rules.toml"
MODEL = "model.zip"
CHECKPOINT = "checkpoint.safetensors"
COUNTERS = "run"
"""The checkpoint's tensor that holds the run's counters, as JSON."""
_UNFINISHED = "state.safetensors"
"""Another trainer's checkpoint, which it deletes at the end."""


def seeds_in(folder: Path) -> list[Path]:
    """Return the runs in a folder of seeds, in the order of their numbers, so a later seed comes last."""
    if (folder / RUN_WEIGHTS).exists():
        return []
    # A seed without weights is named too, so that it is refused and not passed over.
    runs = {file.parent for name in (RUN_WEIGHTS, RECIPE) for file in folder.glob(f"[!.]*/{name}")}
    return sorted(runs, key=lambda path: (len(path.name), path.name))


def is_unfinished(run: Path) -> bool:
    """Return whether a folder shows that its run stopped short of its budget, or is still going."""
    try:
        with safe_open(run / CHECKPOINT, "numpy") as file:
            done = json.loads(file.get_tensor(COUNTERS).tobytes())
        budget = read_toml(run / RECIPE)
        steps, minutes = (budget.get(name, math.inf) for name in ("steps", "minutes"))
        return bool(done["steps"] < steps and done["seconds"] < 60 * minutes)
    except (OSError, SafetensorError, ValueError, KeyError, TypeError):
        return (run / _UNFINISHED).exists()


def rules_of_model(file: Path) -> Rules | None:
    """Return the rules of a run's Stable-Baselines3 model, which doesn't record them itself."""
    return as_rules(rules) if file.name == MODEL and (rules := file.with_name(RULES)).is_file() else None
