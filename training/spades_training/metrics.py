"""`metrics.csv`: a row for each match of a run, with the means of what training reported since the last."""

import csv
import io
from collections.abc import Sequence
from typing import Any, TypeAlias

from spades_env.game.words import inert_cell

Row: TypeAlias = dict[str, Any]

STRENGTH = ("games", "win_rate", "win_rate_low", "win_rate_high", "margin_per_hand")
LEARNING = (
    *("episode_return", "entropy", "loss", "policy_gradient_loss", "value_loss"),
    *("approx_kl", "explained_variance", "learning_rate"),
)
COLUMNS = ("steps", "seconds", "opponent", *STRENGTH, *LEARNING, "exploitability")
"""New ones are only ever added at the end."""


def as_csv(rows: Sequence[Row]) -> bytes:
    """The whole file, with its heading."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: inert_cell(cell) for name, cell in row.items()} for row in rows)
    return text.getvalue().encode()
