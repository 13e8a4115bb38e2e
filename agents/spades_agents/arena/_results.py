"""What evaluations, tournaments and benchmarks return, and their JSON and CSV forms."""

import csv
import io
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from spades_agents.arena._figures import RunFigures
from spades_agents.arena._matches import Conditions
from spades_env.phrases import inert_cell

RESULTS_VERSION = 1


@dataclass(frozen=True)
class Results(RunFigures):
    """What `evaluate`, `tournament` and `benchmark` return. Its own score is the first agent's."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. An infinite bound is None."""
        content = plain(self)
        del content["conditions"]
        return {"format": "spades-results", "version": RESULTS_VERSION} | self.conditions.to_dict() | content

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

    def to_csv(self) -> str:
        """A row for each match, rating and partnership, each with the versions, rules and seed."""
        rows = [
            {"kind": "match", "agent": each.a, "opponent": each.b} | cells_of(each) for each in self.matches
        ]
        for rated in self.ratings:
            rows.append({"kind": "rating"} | cells_of(rated) | cells_of(rated.score))
        for agent, scores in self.partners.items():
            for partner, score in scores.items():
                rows.append({"kind": "partners", "agent": agent, "partner": partner} | cells_of(score))
        about = {"equal_win_rate": self.equal_win_rate, "benchmark": self.benchmark}
        return as_csv(rows, about, self.conditions, RESULTS_VERSION, self.resumed_unchecked)

    def write_report(
        self, path: str | os.PathLike[str], record: str | os.PathLike[str] | None = None
    ) -> None:
        """Write one self-contained HTML page. With the run's `record` file, it says how to replay hands."""
        from spades_agents.arena._report import write_report

        write_report(self, Path(path), None if record is None else os.fspath(record))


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
