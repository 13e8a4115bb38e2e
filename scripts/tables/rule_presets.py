"""The presets, each with a link to its playthrough."""

import json

from spades_env.rules import PRESETS, Rules


def table() -> str:
    lines = ["| preset | differs from the standard game by | actions | sample game |", "|---|---|---|---|"]
    for name, fields in PRESETS.items():
        changes = ", ".join(
            f"`{field} = {json.dumps(value, ensure_ascii=False)}`" for field, value in fields.items()
        )
        sample = f"[{name}.txt](../tests/playthroughs/{name}.txt)"
        lines.append(f"| `{name}` | {changes} | {Rules.preset(name).num_actions} | {sample} |")
    return "\n".join(lines)
