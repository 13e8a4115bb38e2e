"""What is kept of the games played: enough for every statistic, in a few bytes a deal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spades_agents.arena._kernels import COUNTS
from spades_env import Rules
from spades_env.engine.table import Ints

WINS, MARGIN, HANDS, TRUNCATED, DRAWS = range(5)
WHOLE_WIN = 840
"""A win in `WINS`. It divides evenly among up to eight teams tied for first."""
SWINGS_KEPT = 8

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

    @classmethod
    def blank(cls, rules: Rules, deals: int) -> Self:
        size = rules.hand_size + 1
        shapes = ((deals, 5), (2, COUNTS), (2, size, size))
        by_deal, counts, bids = (np.zeros(shape, np.int64) for shape in shapes)
        return cls(by_deal, counts, bids, [])

    def add(self, part: "Totals", first: int) -> None:
        """Take in a batch whose deals start at row `first`."""
        self.deals[first : first + len(part.deals)] = part.deals
        self.counts += part.counts
        self.bids += part.bids
        swings = sorted(self.swings + part.swings, key=lambda swing: (-abs(swing[0]), *swing[1:3]))
        self.swings = swings[:SWINGS_KEPT]
