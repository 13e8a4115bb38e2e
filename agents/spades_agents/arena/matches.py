"""What a run has to play: its conditions, its entrants, and the matches between them."""

import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spades_agents.arena.fingerprints import fingerprint
from spades_agents.deals import GivenDeal, digest_of, read_deals
from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader, name_of, spec_in
from spades_agents.loading.specs import Spec
from spades_env.engine.rng import as_seed
from spades_env.errors import InputError, choose, whole_number
from spades_env.rules import Rules, RulesLike, as_rules
from spades_env.seats.agent import Pace, Team, adapt

RELEASE = version("spades-env")
MAX_GAMES = 100_000_000
MAX_TRUNCATE_AFTER = 1000
_USUAL_GAMES = 1000
_BATCH_GAMES = 512
_BATCH_HANDS = 100 * _BATCH_GAMES


class EnvironmentSeed(int):
    """A seed that stands for the deals that `Game` and the environments have with it, not for evaluation's.

    It is for what was first measured on those: the benchmark, and the curve of an older training run.
    """


@dataclass(frozen=True)
class Conditions:
    """What all the games of a run share."""

    rules: Rules
    seed: int
    truncate_after: int
    episode: str = "game"
    deals: str | None = None
    """A digest of the deals, if they came from a file."""
    own_deals: bool = True
    """Whether the seed picks among evaluation's own deals, and not among those of the environments."""
    file: str | None = field(default=None, compare=False)
    """The file that the deals came from."""

    @classmethod
    def of(cls, rules: RulesLike, seed: int | None, truncate_after: int, episode: str = "game") -> Self:
        """From a caller's arguments, which are checked."""
        hands = whole_number("truncate_after", truncate_after, 1, MAX_TRUNCATE_AFTER)
        episode, own = choose("episode", episode, ("game", "hand")), not isinstance(seed, EnvironmentSeed)
        return cls(as_rules(rules), as_seed(seed), hands, episode, own_deals=own)

    @property
    def engine_seed(self) -> int:
        """The seed as the engine takes it. `as_seed` leaves the top bit clear for every other caller."""
        return self.seed - 2**63 if self.own_deals else self.seed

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
            These conditions with the deals' digest, the deals' numbers, and the file's deals if any.
        """
        if file is None:
            return self, range(self.deals_for(_USUAL_GAMES if games is None else games)), ()
        if not isinstance(file, str | os.PathLike):
            raise InputError(
                f"deals must be the path of a record file, not {file!r:.80}. For a count, use games."
            )
        wanted = None if games is None else self.deals_for(games)
        given = read_deals(file, self.rules, self.one_hand, wanted)
        if wanted and wanted > len(given):
            raise InputError(
                f"{file} holds {len(given):,} different deals, which make {len(given) * self.rules.teams:,} "
                f"games, not {games:,}. Leave out games to play them all."
            )
        return replace(self, deals=digest_of(given), file=os.fspath(file)), range(len(given)), given

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with the versions of the packages that play the games."""
        return {
            "seed": self.seed,
            "truncate_after": self.truncate_after,
            "episode": self.episode,
            "deals": self.deals,
            "own_deals": self.own_deals,
            "rules_name": str(self.rules),
            "rules": self.rules.model_dump(mode="json"),
            "versions": {package: version(package) for package in ("spades-env", "numpy", "numba")},
        }


@dataclass(frozen=True)
class Entrant:
    """An agent in a run, with its name and all that a worker needs to load it."""

    name: str
    agent: Any
    """None in a worker that has yet to load it."""
    spec: Spec | None
    """What the agent was loaded from. Other processes load that for themselves, once each."""
    trust: bool
    fingerprint: str
    pace: Pace
    members: tuple[str, ...]
    """The names of the partners, if it is a team."""
    release: str = RELEASE
    is_copy: bool = False
    token: str = field(default_factory=secrets.token_hex)
    """Two entrants of one spec are two agents, in a worker as here."""

    @classmethod
    def of(cls, given: AgentLike, loader: Loader, rules: Rules | None, name: str | None = None) -> Self:
        """Load an agent for a run by these `rules`. `name` labels it."""
        spec = spec_in(given)
        agent = loader.load(spec or given, rules)
        if not name or name == given:
            name = name_of(spec or given, agent)
        with blaming(f"The agent {name!r}"):
            pace = adapt(agent).pace
        members = agent.names if isinstance(agent, Team) else ()
        if members and len(name.split("+")) == len(members):
            members = tuple(name.split("+"))
        return cls(name, agent, spec, loader.trust, fingerprint(agent, spec), pace, members)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agent": None if self.spec else self.agent, "is_copy": True}


@dataclass(frozen=True)
class Side:
    """One entrant; or partners; or, with `weights`, a mix from which one is drawn for each deal."""

    entrants: tuple[Entrant, ...]
    weights: tuple[float, ...] = ()
    label: str = ""

    @property
    def name(self) -> str:
        """What results call it: `A`, `A+B`, or `A (75%) or B (25%)`."""
        if self.label or not self.weights:
            return self.label or "+".join(entrant.name for entrant in self.entrants)
        shares = (100 * weight / sum(self.weights) for weight in self.weights)
        return " or ".join(
            f"{each.name} ({share:.4g}%)" for each, share in zip(self.entrants, shares, strict=True)
        )

    @property
    def is_partnership(self) -> bool:
        """Whether it is entrants that the run itself has made a team of."""
        return len(self.entrants) > 1 and not self.weights

    @property
    def members(self) -> Sequence[str]:
        """The names of partners who differ. A mix has none."""
        return () if self.weights else self.entrants[0].members

    def renamed(self, name: str) -> "Side":
        """The same agent or mix under another name."""
        if self.weights:
            return replace(self, label=name)
        return Side((replace(self.entrants[0], name=name),))


@dataclass(frozen=True)
class Match:
    """Each of `deals` played once for every team, with `a` as that team and `b` as all the others."""

    a: Side
    b: Side
    deals: range
    """The table numbers of the seed."""
    given: tuple[GivenDeal, ...] = field(default=(), repr=False)
    """From a file: one for each of `deals`, in place of the seed's."""
    is_share: bool = False
    """Whether `deals` is one opponent's share of a team's deals, which moves when the run grows."""

    @property
    def names(self) -> tuple[str, str]:
        """Of its two sides."""
        return self.a.name, self.b.name

    @property
    def entrants(self) -> tuple[Entrant, ...]:
        """Of both its sides."""
        return *self.a.entrants, *self.b.entrants

    @property
    def distinct_entrants(self) -> tuple[Entrant, ...]:
        """`entrants`, each once."""
        return tuple({entrant.token: entrant for entrant in self.entrants}.values())

    @property
    def pace(self) -> Pace:
        """That of all its entrants together."""
        return Pace.together([entrant.pace for entrant in self.entrants])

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
