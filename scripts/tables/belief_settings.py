"""The `[beliefs]` section of a recipe."""

import json

from spades_training.beliefs.config import BeliefsConfig


def table() -> str:
    rows = [
        f"| `{name}` | `{json.dumps(value)}` | {BeliefsConfig.model_fields[name].description} |"
        for name, value in BeliefsConfig()
    ]
    return "\n".join(["| `beliefs.` | default | meaning |", "|---|---|---|", *rows])
