"""What evaluations, tournaments and benchmarks return, and their JSON and CSV forms."""

import csv
import io
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from spades_agents.arena._figures import Rating, RunFigures, Score
from spades_env.phrases import inert_cell

RESULTS_VERSION = 1


@dataclass(frozen=True)
class Results(RunFigures):
    """What every run gives. Its own score is that of the first agent against all its opponents."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. An infinite bound is None."""
        content = _plain(self)
        del content["conditions"]
        return {"format": "spades-results", "version": RESULTS_VERSION} | self.conditions.to_dict() | content

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def to_csv(self) -> str:
        """A row for each match, rating and partnership, each with the versions, rules and seed."""
        rows = [
            {"kind": "match", "agent": each.a, "opponent": each.b} | _cells(each) for each in self.matches
        ]
        for rated in self.ratings:
            rows.append({"kind": "rating"} | _cells(rated) | _cells(rated.score))
        for agent, scores in self.partners.items():
            for partner, score in scores.items():
                rows.append({"kind": "partners", "agent": agent, "partner": partner} | _cells(score))
        about = self.conditions.to_dict()
        shared: dict[str, Any] = {"equal_win_rate": self.equal_win_rate, "benchmark": self.benchmark}
        shared |= {"rules": about["rules_name"], "seed": about["seed"]}
        shared |= {"truncate_after": about["truncate_after"], "version": RESULTS_VERSION} | about["versions"]
        shared |= {
            "episode": about["episode"],
            "deals": about["deals"],
            "resumed_unchecked": self.resumed_unchecked,
        }
        columns = dict.fromkeys(name for row in (*rows, shared) for name in row)
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: inert_cell(cell) for name, cell in (row | shared).items()} for row in rows)
        return text.getvalue()

    def write_report(
        self, path: str | os.PathLike[str], record: str | os.PathLike[str] | None = None
    ) -> None:
        """Write one self-contained HTML page. With the run's `record` file, it says how to replay hands."""
        from spades_agents.arena._report import write_report

        write_report(self, Path(path), None if record is None else os.fspath(record))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.name[0] != "_"}
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value


def _cells(figures: Score | Rating) -> dict[str, Any]:
    cells = {}
    for name, value in _plain(figures).items():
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
