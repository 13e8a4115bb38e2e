"""What a run has to play, and its division into batches."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spades_agents.arena._entrants import Entrant, Side
from spades_agents.arena._pace import Pace
from spades_agents.deals import GivenDeal, digest_of, read_deals
from spades_env.engine.rng import as_seed
from spades_env.errors import InputError, choose, whole_number
from spades_env.rules import Rules, RulesLike, as_rules

MAX_GAMES = 100_000_000
MAX_TRUNCATE_AFTER = 1000
_USUAL_GAMES = 1000
_BATCH_GAMES = 512
_BATCH_HANDS = 100 * _BATCH_GAMES


@dataclass(frozen=True)
class Conditions:
    """What all the games of a run share."""

    rules: Rules
    seed: int
    truncate_after: int
    episode: str = "game"
    deals: str | None = None
    """A digest of the deals, if they came from a file."""

    @classmethod
    def of(cls, rules: RulesLike, seed: int | None, truncate_after: int, episode: str = "game") -> Self:
        """From a caller's arguments, which are checked."""
        hands = whole_number("truncate_after", truncate_after, 1, MAX_TRUNCATE_AFTER)
        return cls(as_rules(rules), as_seed(seed), hands, choose("episode", episode, ("game", "hand")))

    @property
    def one_hand(self) -> bool:
        """Whether each game is a single hand."""
        return self.episode == "hand"

    @property
    def most_hands(self) -> int:
        """The most hands that a game can have."""
        return 1 if self.one_hand else self.truncate_after

    @property
    def point(self) -> int:
        """One point, in the whole numbers that are added up. A bag's charge needn't be a whole point."""
        return self.rules.bag_limit if self.one_hand else 1

    def deals_for(self, games: int) -> int:
        """How many deals give at least this many games."""
        return -(-whole_number("games", games, 1, MAX_GAMES) // self.rules.teams)

    def dealing(
        self, games: int | None, file: str | os.PathLike[str] | None
    ) -> tuple[Self, range, tuple[GivenDeal, ...]]:
        """Choose the deals for this many `games`, from the seed or from a `file`.

        Returns:
            These conditions with the file's digest, the deals' numbers, and the file's deals if any.
        """
        if file is None:
            return self, range(self.deals_for(_USUAL_GAMES if games is None else games)), ()
        if not isinstance(file, str | os.PathLike):
            raise InputError(
                f"deals must be the path of a record file, not {file!r:.80}. For a count, use games."
            )
        given = read_deals(file, self.rules, self.one_hand)
        wanted = len(given) if games is None else self.deals_for(games)
        if wanted > len(given):
            raise InputError(
                f"{file} holds {len(given):,} different deals, which make {len(given) * self.rules.teams:,} "
                f"games, not {games:,}. Leave out games to play them all."
            )
        return replace(self, deals=digest_of(given)), range(wanted), given[:wanted]

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with the versions of the packages that play the games."""
        return {
            "seed": self.seed,
            "truncate_after": self.truncate_after,
            "episode": self.episode,
            "deals": self.deals,
            "rules_name": str(self.rules),
            "rules": self.rules.model_dump(),
            "versions": {package: version(package) for package in ("spades-env", "numpy", "numba")},
        }


@dataclass(frozen=True)
class Match:
    """Each of `deals` played once for every team, with `a` as that team and `b` as all the others."""

    a: Side
    b: Side
    deals: range
    """The table numbers of the seed."""
    given: tuple[GivenDeal, ...] = field(default=(), repr=False)
    """From a file: one for each of `deals`, in place of the seed's."""

    @property
    def names(self) -> tuple[str, str]:
        """Of its two sides."""
        return self.a.name, self.b.name

    @property
    def entrants(self) -> tuple[Entrant, ...]:
        """Of both its sides."""
        return *self.a.entrants, *self.b.entrants

    @property
    def pace(self) -> Pace:
        """That of all its entrants together."""
        return Pace.together(entrant.pace for entrant in self.entrants)

    def stretches(self, chosen: ArrayLike) -> list[range]:
        """The unbroken runs of its deals that (deals,) `chosen` marks."""
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
        return [self.deals[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]

    def part(self, deals: range) -> Self:
        """The same match on some of its deals."""
        start = deals.start - self.deals.start
        return replace(self, deals=deals, given=self.given[start : start + len(deals)])

    def batches(self, deals: range, conditions: Conditions, concurrency: int) -> Iterator[Self]:
        """The units of work. Their size never depends on the machine: a network's sums can vary with it."""
        games = min(_BATCH_GAMES, _BATCH_HANDS // conditions.most_hands)
        if self.pace.is_async and not self.pace.serial:
            games = concurrency
        elif self.pace.slow:
            games = 1
        size = max(games // conditions.rules.teams, 1)
        for first in range(0, len(deals), size):
            yield self.part(deals[first : first + size])
