"""Each encoding's fields in the standard game, and those that other rules add."""

from spades_env import BatchEnv, Rules
from spades_env.encodings import NAMES, Layout, as_encoding
from spades_env.encodings.write import common_fields


def layout_of(name: str, preset: str) -> Layout:
    return BatchEnv(1, preset).state_layout if name == "state()" else as_encoding(name, preset).layout


def section(title: str, name: str, skipped: set[str]) -> str:
    rows = dict.fromkeys(skipped, "")
    for preset in ("standard",) if name == "slots" else ("standard", "two-player", "blind-nil"):
        layout = layout_of(name, preset)
        for field in layout.fields:
            start = layout[field.name].start if preset == "standard" else f"{preset} only"
            shape = " × ".join(map(str, field.shape))
            values = f"{field.low} to {field.high}" + (f", ÷ {field.divisor}" if field.divisor > 1 else "")
            rows.setdefault(
                field.name, f"| `{field.name}` | {start} | {shape} | {values} | {field.meaning} |"
            )
    head = [f"### {title}", "", "| field | starts at | shape | values | meaning |", "|---" * 5 + "|"]
    return "\n".join([*head, *filter(None, rows.values())])


def table() -> str:
    common = {field.name for field in common_fields(Rules())}
    flat = {name for preset in ("two-player", "blind-nil") for name in layout_of("flat", preset)}
    return "\n\n".join(
        [
            section("In every encoding", "flat", flat - common),
            *(section(f"Then, in `{name}`", name, common) for name in NAMES),
            section("In `state()`, after the fields of `flat`", "state()", flat),
        ]
    )
