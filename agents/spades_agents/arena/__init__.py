"""How well agents play: duplicate matches, tournaments and the benchmark, with honest intervals."""

from spades_agents.arena._contests import benchmark, evaluate, tournament
from spades_agents.arena._figures import MatchResult, Rating, Score, Style, Swing
from spades_agents.arena._games import AgentError
from spades_agents.arena._results import Results
from spades_agents.arena._run import RunOptions
from spades_agents.arena._statistics import margin_interval as margin_interval

__all__ = [
    "AgentError",
    "MatchResult",
    "Rating",
    "Results",
    "RunOptions",
    "Score",
    "Style",
    "Swing",
    "benchmark",
    "evaluate",
    "tournament",
]
