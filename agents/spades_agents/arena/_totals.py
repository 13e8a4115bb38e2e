"""What is kept of the games played: enough for every statistic, in a few bytes a deal."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spades_agents.arena._kernels import COUNTS
from spades_env import Rules
from spades_env.engine.table import Ints

WINS, MARGIN, HANDS, TRUNCATED, DRAWS = range(5)
WHOLE_WIN = 840
"""A win in `WINS`. It divides evenly among up to eight teams tied for first."""
SWINGS_KEPT = 8
SAMPLE_DEALS = 16
"""The most deals of a match that are played again, to see that its agents are unchanged."""
UNPLAYED = -1
_ARRAYS = ("deals", "counts", "bids", "member_bids", "substituted")

RawSwing = tuple[int, int, int, list[str]]
"""Side 0's margins summed over a hand's playings, the table, the hand's index, and a record of each."""


@dataclass
class Totals:
    """Whole numbers only, so that sums come out the same in any order."""

    deals: Ints
    """(deals, 5): side 0's wins and its lead over each other team, and hands, truncations and draws."""
    counts: Ints
    """(2 sides, COUNTS)"""
    bids: Ints
    """(2 sides, bid, tricks won): how many times a seat did that."""
    swings: list[RawSwing]
    member_bids: Ints
    """(2 sides, members, bid, tricks won), if either side is a team of different agents. Else it is empty."""
    substituted: Ints
    """(2 sides, members): illegal answers that were replaced."""
    moves: list[int] = field(default_factory=list)
    """For a batch: a checksum of all that was done in each of its first deals."""
    places: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """For a match, (deals,): how many deals come before each in the record, or UNPLAYED."""

    @classmethod
    def blank(cls, rules: Rules, deals: int) -> Self:
        """Those of a match of which nothing has been played."""
        size, members = rules.hand_size + 1, rules.team_size
        shapes = ((deals, 5), (2, COUNTS), (2, size, size), (2, members, size, size), (2, members))
        by_deal, counts, bids, member_bids, substituted = (np.zeros(shape, np.int64) for shape in shapes)
        return cls(by_deal, counts, bids, [], member_bids, substituted, [], np.full(deals, UNPLAYED))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """A batch, as a checkpoint keeps it. Version 1 has no members, substitutions or moves."""
        deals, counts, bids, member_bids, substituted = (
            np.array(fields.get(name, []), np.int64) for name in _ARRAYS
        )
        swings = [tuple(swing) for swing in fields["swings"]]
        return cls(deals, counts, bids, swings, member_bids, substituted, fields.get("moves", []))

    def to_fields(self) -> dict[str, Any]:
        """A batch as JSON values, for `from_fields`."""
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return arrays | {"swings": self.swings, "moves": self.moves}

    def in_points(self, point: int) -> NDArray[np.float64]:
        """`deals`, with the margins divided by the whole number that stands for one `point`."""
        return self.deals / np.where(np.arange(self.deals.shape[1]) == MARGIN, point, 1)

    def add(self, part: "Totals", first: int, place: int) -> None:
        """Take in a batch whose deals start at row `first`, and come after `place` others in the record."""
        rows = slice(first, first + len(part.deals))
        self.deals[rows], self.places[rows] = part.deals, place + np.arange(len(part.deals))
        for name in _ARRAYS[1:]:
            if (more := getattr(part, name)).size:
                getattr(self, name)[:] += more
        swings = sorted(self.swings + part.swings, key=lambda swing: (-abs(swing[0]), *swing[1:3]))
        self.swings = swings[:SWINGS_KEPT]
