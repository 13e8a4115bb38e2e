"""Every field of `Rules`, with its values, default and docstring."""

import json
from typing import Any

from spades_env import Rules


def table() -> str:
    lines = ["| option | values | default | meaning |", "|---|---|---|---|"]
    for name, field in Rules.model_json_schema()["properties"].items():
        default = f"`{json.dumps(field['default'])}`".replace("`null`", "none") if "default" in field else ""
        lines.append(f"| `{name}` | {_values(field)} | {default} | {field['description']} |")
    return "\n".join(lines)


def _values(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return f"{_values(field['anyOf'][0])}, or none"
    if "enum" in field:
        return ", ".join(f'`"{choice}"`' for choice in field["enum"])
    if field["type"] == "array":
        return "card names"
    if field["type"] == "boolean":
        return "`true`, `false`"
    low = f"{field['minimum']:,}"
    return f"{low} to {field['maximum']:,}" if "maximum" in field else f"{low} or more"
