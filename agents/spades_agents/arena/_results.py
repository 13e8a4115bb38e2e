"""What evaluations, tournaments and benchmarks return, and their JSON and CSV forms."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spades_agents.arena._export import as_csv, cells_of, plain
from spades_agents.arena._figures import RunFigures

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
