"""Figures as JSON values and as CSV."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from spades_agents.arena._matches import Conditions
from spades_env.game.words import inert_cell


def as_csv(
    rows: Sequence[dict[str, Any]],
    about: dict[str, Any],
    conditions: Conditions,
    version: int,
    unchecked: int,
) -> str:
    """The rows as CSV. Each also gets the cells of `about`, the run's conditions and the format's version."""
    run = conditions.to_dict()
    shared = about | {
        "rules": run["rules_name"],
        "seed": run["seed"],
        "truncate_after": run["truncate_after"],
    }
    shared |= {"version": version} | run["versions"]
    shared |= {"episode": run["episode"], "deals": run["deals"], "resumed_unchecked": unchecked}
    columns = dict.fromkeys(name for row in (*rows, shared) for name in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: inert_cell(cell) for name, cell in (row | shared).items()} for row in rows)
    return text.getvalue()


def plain(value: Any) -> Any:
    """Figures as JSON values, without their private fields, and with None for infinity."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.name[0] != "_"}
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value


def cells_of(figures: object) -> dict[str, Any]:
    """A dataclass of figures as the cells of a CSV row, with each interval as two."""
    cells = {}
    for name, value in plain(figures).items():
        if name in ("a", "b", "score", "leads_ci"):
            continue
        if name.endswith("_ci"):
            cells[f"{name[:-3]}_low"], cells[f"{name[:-3]}_high"] = value or (None, None)
        elif name == "styles":
            for side, style in zip(("agent", "opponent"), value, strict=True):
                numbers = {key: cell for key, cell in style.items() if not isinstance(cell, str | list)}
                cells |= {f"{side}_{key}": cell for key, cell in numbers.items()}
        else:
            cells[name] = value
    return cells
