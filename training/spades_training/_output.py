"""Writing a run's checkpoint, weights, metrics and curve to its folder."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spades_agents.loading.weights import save_weights
from spades_training import checkpoint, folder
from spades_training._charts import Scalars, learning_curve
from spades_training._process import ProcessShare
from spades_training.checkpoint import Tally
from spades_training.learner import Exporter, Learner, Network
from spades_training.metrics import Row, as_csv
from spades_training.pool import Pool
from spades_training.recipe import Recipe


class Output:
    """The files in `out` that change as the run's `tally` does. Only the first rank writes them."""

    def __init__(
        self, out: Path, recipe: Recipe, tally: Tally, scalars: Scalars, process: ProcessShare
    ) -> None:
        self._out, self._recipe, self._tally = out, recipe, tally
        self._scalars, self._process = scalars, process
        # A checkpoint may hold rows past an earlier budget, which were never written.
        file = out / folder.METRICS
        written = file.read_bytes().count(b"\n") - 1 if tally.rows and file.is_file() else 0
        self._written = min(written, len(tally.rows))

    def write_new_rows(self) -> list[Row]:
        """Bring `metrics.csv` up to date, and return the rows that it gained."""
        if len(self._tally.rows) == self._written:
            return []
        rows = self._rows_in_budget()
        new, self._written = rows[self._written :], len(rows)
        with self._writing():
            folder.write(self._out / folder.METRICS, as_csv(rows))
        return new

    def save(self, agent: Network, learner: Learner, pool: Pool) -> None:
        """Write the checkpoint, `agent`'s weights, the learner's own files and the figures."""
        out, tally = self._out, self._tally
        with self._writing():
            folder.write(out / folder.CHECKPOINT, checkpoint.pack(tally, learner, pool))
            save_weights(out / folder.WEIGHTS, dict(agent.tensors), agent.header)
            if isinstance(learner, Exporter):
                with self._process.held():
                    learner.export(out)
            folder.write(out / folder.METRICS, as_csv(self._rows_in_budget()))
            if tally.curve:
                folder.write(out / folder.CURVE, learning_curve(tally, self._recipe))
            self._scalars.flush()

    def _rows_in_budget(self) -> list[Row]:
        budget = self._recipe.steps if self._recipe.eval_every else None
        rows = self._tally.rows
        return rows[: max(self._written, sum(row["steps"] <= (budget or math.inf) for row in rows))]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Can't save the run in {self._out}: {error.strerror}. Its last checkpoint is untouched: "
                "mend that, then continue with --resume."
            ) from error
