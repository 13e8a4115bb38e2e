"""The figures that results are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from spades_agents.arena import _kernels
from spades_agents.arena._matches import Conditions
from spades_agents.arena._statistics import Floats, Interval, margin_interval, win_rate_interval
from spades_agents.arena._totals import DRAWS, HANDS, MARGIN, TRUNCATED, WHOLE_WIN, WINS, RawSwing
from spades_agents.loading.versions import without_versions
from spades_env.engine.table import Ints
from spades_env.records import Record
from spades_env.records.line import decode

Value = TypeVar("Value")


class ByAgent(dict[str, Value]):
    """A dict by agent name, in which a bare `pretrained` also finds the latest version that played."""

    def __missing__(self, name: str) -> Value:
        if not (found := self._versions_of(name)):
            raise KeyError(name)
        return self[max(found)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or bool(self._versions_of(name))

    def get(self, name: str, default: Any = None) -> Any:
        """Like `dict.get`, with bare names too."""
        return self[name] if name in self else default  # noqa: SIM401

    def _versions_of(self, name: object) -> list[str]:
        return [key for key in self if isinstance(key, str) and without_versions(key) == name]


@dataclass(frozen=True)
class Score:
    """How one side did against the other, with 95% intervals over deals."""

    games: int
    win_rate: float
    """0..1. Teams tied for first share the win."""
    win_rate_ci: Interval
    margin_per_hand: float
    """Its points less the mean of the other teams', over all hands."""
    margin_per_hand_ci: Interval
    """Infinite after a single deal."""
    hands: int
    truncated: int
    """Games cut off by `truncate_after`, which went to the leader."""
    draws: int

    @classmethod
    def _of(cls, deals: Floats, teams: int, matches: int = 1) -> Self:
        """From a match's totals by deal, or the sum of those of several matches on the same deals."""
        shares = deals[:, WINS] / (WHOLE_WIN * teams * matches)
        margins, hands = deals[:, MARGIN] / (teams - 1), deals[:, HANDS].astype(float)
        games, totals = len(deals) * teams * matches, deals.sum(axis=0).tolist()
        return cls(
            games,
            totals[WINS] / (WHOLE_WIN * games),
            win_rate_interval(shares),
            totals[MARGIN] / ((teams - 1) * totals[HANDS]),
            margin_interval(margins, hands),
            int(totals[HANDS]),
            int(totals[TRUNCATED]),
            int(totals[DRAWS]),
        )


@dataclass(frozen=True)
class Style:
    """How an agent bid and played. A rate is None where it had no occasion."""

    agent: str
    mean_bid: float
    """By a seat, with nil as 0."""
    mean_tricks: float
    contracts: int
    contracts_made: int
    contract_rate: float | None
    nils_bid: int
    nils_made: int
    nil_bid_rate: float
    """Of a seat's bids."""
    nil_success_rate: float | None
    bags_per_hand: float
    """A team's overtricks, whether or not the rules penalise them."""
    bag_penalties_per_hand: float
    points_per_hand: float
    bids_against_tricks: list[list[int]] = field(repr=False)
    """`[bid][tricks won]`: how many times a seat did that."""
    illegal_actions: int = 0
    """Answers that `on_illegal="random"` replaced."""
    members: tuple["Style", ...] = field(default=(), repr=False)
    """For `A+B`: each partner's own bids, tricks and nils, beside the team's contracts, bags and points."""

    @classmethod
    def _of(
        cls,
        agent: str,
        counts: Ints,
        bids: Ints,
        has_nil: bool,
        point: int,
        illegal: int,
        members: tuple["Style", ...] = (),
    ) -> Self:
        totals, seats, numbers = counts.tolist(), int(bids.sum()), np.arange(len(bids))
        hands, contracts, made = (
            totals[each] for each in (_kernels.TEAM_HANDS, _kernels.CONTRACTS, _kernels.CONTRACTS_MADE)
        )
        nils, nils_made = (int(bids[0].sum()), int(bids[0, 0])) if has_nil else (0, 0)
        return cls(
            agent=agent,
            mean_bid=int(bids.sum(axis=1) @ numbers) / seats,
            mean_tricks=int(bids.sum(axis=0) @ numbers) / seats,
            contracts=contracts,
            contracts_made=made,
            contract_rate=made / contracts if contracts else None,
            nils_bid=nils,
            nils_made=nils_made,
            nil_bid_rate=nils / seats,
            nil_success_rate=nils_made / nils if nils else None,
            bags_per_hand=totals[_kernels.BAGS] / hands,
            bag_penalties_per_hand=totals[_kernels.BAG_PENALTIES] / hands,
            points_per_hand=totals[_kernels.POINTS] / (hands * point),
            bids_against_tricks=bids.tolist(),
            illegal_actions=illegal,
            members=members,
        )


@dataclass(frozen=True)
class Swing:
    """A hand whose cards went very differently, depending on who held them."""

    a: str
    b: str
    points: float
    """`a`'s margins in the hand's playings, added up. Agents that play alike get 0."""
    table: int
    """The deals are those of `Game(rules, seed, table=table)`."""
    hand: int
    """Its index in the game, from 0."""
    games: tuple[int, ...]
    """The games' indexes in the run's record file, from 0."""
    _lines: Sequence[str] = field(repr=False)

    @classmethod
    def _of(cls, names: tuple[str, str], raw: RawSwing, first_game: int, point: int) -> Self:
        margins, table, hand, lines = raw
        games = tuple(range(first_game, first_game + len(lines)))
        return cls(*names, margins / (point * (len(lines) - 1)), table, hand, games, lines)

    @property
    def records(self) -> tuple[Record, ...]:
        """This hand alone, with `a` as team 0, then as team 1, and so on."""
        return tuple(decode(line.encode()) for line in self._lines)


@dataclass(frozen=True)
class Rating:
    """Bradley-Terry strength in Elo points: the mean is 0, and 400 more is ten times the odds."""

    agent: str
    rating: float
    rating_ci: Interval
    lead_ci: Interval | None
    """For its lead over the next agent. Unlike `rating_ci`, it isn't widened by doubt about the mean."""
    leads_ci: Mapping[str, Interval] = field(repr=False)
    """The same for its lead over each other agent, by name."""
    score: Score
    """Against all the others."""


@dataclass(frozen=True)
class MatchResult(Score):
    """`a`'s score against `b`."""

    a: str
    b: str
    styles: tuple[Style, Style] = field(repr=False)
    """Of `a` and of `b`, in this match."""


@dataclass(frozen=True)
class RunFigures(Score):
    """The fields of `Results`, which adds the ways to write them out."""

    equal_win_rate: float
    """The win rate of an agent as good as its opponents."""
    conditions: Conditions = field(repr=False)
    """The `rules`, `seed`, `truncate_after`, `episode` and `deals`."""
    fingerprints: Mapping[str, str] = field(repr=False)
    """By agent: a digest of its sources and its weights."""
    matches: tuple[MatchResult, ...] = field(repr=False)
    styles: tuple[Style, ...] = field(repr=False)
    """By agent, in the order given, over all its matches."""
    ratings: tuple[Rating, ...] = field(repr=False)
    """Best first. A benchmark has none, nor has an evaluation with more than two teams."""
    partners: Mapping[str, Mapping[str, Score]] = field(repr=False)
    """`[a][b]`: the team `a+b` against every entrant in turn. Only for tournaments with `partners`."""
    swings: tuple[Swing, ...] = field(repr=False)
    """The biggest of each match, one for a deal at most, in order of size."""
    cross_table: Mapping[str, Mapping[str, Score]] = field(repr=False)
    """`[a][b]`: a's score against b."""
    benchmark: int | None = field(repr=False)
    """The benchmark's version, if this is one."""
    illegal_actions: int = field(default=0, repr=False)
    """Answers that `on_illegal="random"` replaced, in all. `styles` has each agent's."""
    resumed_unchecked: int = field(default=0, repr=False)
    """Games that `resume` reused without checking their agents, which may have changed since."""
