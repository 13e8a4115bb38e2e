"""How well agents play: duplicate matches, tournaments, the benchmark and teamwork, with intervals."""

from spades_agents.arena._contests import benchmark, evaluate, tournament
from spades_agents.arena._figures import MatchResult, Rating, Score, Style, Swing
from spades_agents.arena._games import AgentError
from spades_agents.arena._results import Results
from spades_agents.arena._run import RunOptions
from spades_agents.arena._statistics import margin_interval as margin_interval
from spades_agents.arena._teamwork import Difference, PairedScore, TeamworkResults, teamwork

__all__ = [
    "AgentError",
    "Difference",
    "MatchResult",
    "PairedScore",
    "Rating",
    "Results",
    "RunOptions",
    "Score",
    "Style",
    "Swing",
    "TeamworkResults",
    "benchmark",
    "evaluate",
    "teamwork",
    "tournament",
]
