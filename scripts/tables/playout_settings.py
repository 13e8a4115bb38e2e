"""The `[playout]` section of a recipe."""

import json

from spades_training.playout.config import PlayoutConfig


def table() -> str:
    rows = [
        f"| `{name}` | `{json.dumps(value)}` | {PlayoutConfig.model_fields[name].description} |"
        for name, value in PlayoutConfig()
    ]
    return "\n".join(["| `playout.` | default | meaning |", "|---|---|---|", *rows])
