"""What a run has to play, and its division into batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

from spades_agents.arena._entrants import Entrant
from spades_env.engine.rng import as_seed
from spades_env.errors import whole_number
from spades_env.rules import Rules, RulesLike, as_rules

MAX_GAMES = 100_000_000
MAX_TRUNCATE_AFTER = 1000
_BATCH_GAMES = 512
_BATCH_HANDS = 100 * _BATCH_GAMES


@dataclass(frozen=True)
class Conditions:
    """What all the games of a run share."""

    rules: Rules
    seed: int
    truncate_after: int

    @classmethod
    def of(cls, rules: RulesLike, seed: int | None, truncate_after: int) -> Self:
        hands = whole_number("truncate_after", truncate_after, 1, MAX_TRUNCATE_AFTER)
        return cls(as_rules(rules), as_seed(seed), hands)

    def deals_for(self, games: int) -> int:
        """How many deals give at least this many games."""
        return -(-whole_number("games", games, 1, MAX_GAMES) // self.rules.teams)

    def to_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "truncate_after": self.truncate_after,
            "rules_name": str(self.rules),
            "rules": self.rules.model_dump(),
            "versions": {package: version(package) for package in ("spades-env", "numpy", "numba")},
        }


@dataclass(frozen=True)
class Match:
    """Each of `deals` played once for every team, with `a` as that team and `b` as all the others."""

    a: tuple[Entrant, ...]
    """One agent, or partners."""
    b: Entrant
    deals: range
    """The table numbers of the seed."""

    @property
    def names(self) -> tuple[str, str]:
        return "+".join(entrant.name for entrant in self.a), self.b.name

    def batches(self, conditions: Conditions) -> Iterator[Self]:
        """The units of work. Their size never depends on the machine: a network's sums can vary with it."""
        games = min(_BATCH_GAMES, _BATCH_HANDS // conditions.truncate_after)
        size = 1 if any(entrant.slow for entrant in (*self.a, self.b)) else games // conditions.rules.teams
        for first in range(0, len(self.deals), size):
            yield replace(self, deals=self.deals[first : first + size])
