"""Every setting of a recipe but those of the playout and belief learners."""

import json

from spades_training import Recipe

_SECTIONS = ("pool", "ppo", "playout", "beliefs")


def table() -> str:
    recipe = Recipe()
    lines = ["| setting | default | meaning |", "|---|---|---|"]
    for prefix, section in ("", recipe), ("pool.", recipe.pool), ("ppo.", recipe.ppo):
        for name, value in section:
            if name not in _SECTIONS:
                default = "none" if value is None else f"`{json.dumps(value, default=str)}`"
                lines.append(
                    f"| `{prefix}{name}` | {default} | {type(section).model_fields[name].description} |"
                )
    return "\n".join(lines)
