"""How well agents play: matches, tournaments, the benchmark, teamwork and cross-play, with intervals.

`contests` says who plays whom, as `matches`. `run` has `workers` `play` them in batches, and keeps each in
the `store`. `results` adds them up into `figures`, with `statistics`, and `report` draws those.
"""

from spades_agents.arena.contests import benchmark, crossplay, evaluate, teamwork, tournament
from spades_agents.arena.figures import (
    Difference,
    MatchResult,
    PairedMargin,
    PairedScore,
    Rating,
    Score,
    Style,
    Swing,
)
from spades_agents.arena.play import AgentError
from spades_agents.arena.results import CrossplayResults, Results, TeamworkResults
from spades_agents.arena.run import RunOptions
from spades_agents.arena.statistics import margin_interval as margin_interval

__all__ = [
    "AgentError",
    "CrossplayResults",
    "Difference",
    "MatchResult",
    "PairedMargin",
    "PairedScore",
    "Rating",
    "Results",
    "RunOptions",
    "Score",
    "Style",
    "Swing",
    "TeamworkResults",
    "benchmark",
    "crossplay",
    "evaluate",
    "teamwork",
    "tournament",
]
