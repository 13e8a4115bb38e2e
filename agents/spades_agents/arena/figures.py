"""The figures that results are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spades_agents.arena import kernels
from spades_agents.arena.matches import Conditions
from spades_agents.arena.play import (
    DRAWS,
    FIRST_HANDS,
    FIRST_MARGIN,
    HANDS,
    MARGIN,
    TRUNCATED,
    WHOLE_WIN,
    WINS,
    RawSwing,
)
from spades_agents.arena.statistics import (
    Floats,
    Interval,
    margin_gap_interval,
    margin_interval,
    mean_margin,
    win_rate_gap_interval,
    win_rate_interval,
)
from spades_env.engine.table import Ints
from spades_env.records import Record
from spades_env.records.file import decode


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
    verdict: str
    """`decided win` or `decided loss` if `win_rate_ci` leaves out an equal share, or else `not decided`."""

    @classmethod
    def _of(cls, deals: Floats, teams: int, matches: int = 1) -> Self:
        """From a match's totals by deal, or the sum of those of several matches on the same deals."""
        shares = deals[:, WINS] / (WHOLE_WIN * teams * matches)
        margins, hands = deals[:, MARGIN] / (teams - 1), deals[:, HANDS].astype(float)
        games, totals = len(deals) * teams * matches, deals.sum(axis=0).tolist()
        low, high = win_rate_interval(shares)
        return cls(
            games,
            totals[WINS] / (WHOLE_WIN * games),
            (low, high),
            mean_margin(margins, hands),
            margin_interval(margins, hands),
            int(totals[HANDS]),
            int(totals[TRUNCATED]),
            int(totals[DRAWS]),
            "decided win" if low > 1 / teams else "decided loss" if high < 1 / teams else "not decided",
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
        conditions: Conditions,
        illegal: int,
        members: tuple["Style", ...] = (),
    ) -> Self:
        totals, seats, numbers = counts.tolist(), int(bids.sum()), np.arange(len(bids))
        hands, contracts, made = (
            totals[each] for each in (kernels.TEAM_HANDS, kernels.CONTRACTS, kernels.CONTRACTS_MADE)
        )
        nils, nils_made = (int(bids[0].sum()), int(bids[0, 0])) if conditions.rules.nil else (0, 0)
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
            bags_per_hand=totals[kernels.BAGS] / hands,
            bag_penalties_per_hand=totals[kernels.BAG_PENALTIES] / hands,
            points_per_hand=totals[kernels.POINTS] / (hands * conditions.point),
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
    """The deal's number in its run, from 0. `records` has its cards."""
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
    """It includes doubt about the mean. Two agents are compared by their own match: see `leads_ci`."""
    lead_ci: Interval | None
    """Its `win_rate_ci` against the next agent, in Elo points. It is above 0 if that is a decided win."""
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
class Difference:
    """One agent's figures less another's, with 95% intervals that pair the two deal by deal."""

    win_rate: float
    win_rate_ci: Interval
    margin_per_hand: float
    margin_per_hand_ci: Interval


@dataclass(frozen=True)
class PairedMargin:
    """An agent's points a hand in some of its games' hands, and those of the reference agent in its place."""

    hands: int
    margin_per_hand: float
    margin_per_hand_ci: Interval
    reference_margin: float
    reference_margin_ci: Interval
    difference: float
    """The agent's less the reference's. Its interval pairs the two deal by deal."""
    difference_ci: Interval

    @classmethod
    def _between(cls, own: tuple[Floats, Floats], reference: tuple[Floats, Floats]) -> Self | None:
        """From each one's (partners, deals) margins and hands. None if some partner has no such hands."""
        if not (own[1].any(axis=1).all() and reference[1].any(axis=1).all()):
            return None
        mine, theirs = mean_margin(*own), mean_margin(*reference)
        figures = mine, margin_interval(*own), theirs, margin_interval(*reference)
        return cls(int(own[1].sum()), *figures, mine - theirs, margin_gap_interval(own, reference))


@dataclass(frozen=True)
class PairedScore(Score):
    """An agent's score, with that of the reference agent in its place on the same deals."""

    reference_score: Score
    difference: Difference
    """The agent's less the reference's."""
    first_hands: PairedMargin | None = field(repr=False)
    """In the first two hands of each game. None if an older checkpoint didn't count them."""
    later_hands: PairedMargin | None = field(repr=False)
    """In the rest, when an agent may know whom it sits with. None also if a partner had none."""

    @staticmethod
    def _between(own: Floats, reference: Floats, teams: int) -> "PairedScore":
        """From (partners, deals, COLUMNS) totals. The partners share the deals, so each deal counts once.

        Margins are means over the partners. Pooling the hands would weigh a partner by the length of its
        games, differently for the two agents, and could put their difference outside every partner's own.
        """
        partners, both = len(own), (own, reference)
        whole = [(deals[..., MARGIN] / (teams - 1), deals[..., HANDS]) for deals in both]
        mine, theirs = (
            replace(
                Score._of(deals.sum(axis=0), teams, partners),
                margin_per_hand=mean_margin(*points),
                margin_per_hand_ci=margin_interval(*points),
            )
            for deals, points in zip(both, whole, strict=True)
        )
        difference = Difference(
            mine.win_rate - theirs.win_rate,
            win_rate_gap_interval(*(deals[..., WINS].mean(axis=0) / (WHOLE_WIN * teams) for deals in both)),
            mine.margin_per_hand - theirs.margin_per_hand,
            margin_gap_interval(*whole),
        )
        first = later = None
        if own[..., FIRST_HANDS].all() and reference[..., FIRST_HANDS].all():
            opening = [(deals[..., FIRST_MARGIN] / (teams - 1), deals[..., FIRST_HANDS]) for deals in both]
            rest = [(a[0] - b[0], a[1] - b[1]) for a, b in zip(whole, opening, strict=True)]
            first, later = PairedMargin._between(*opening), PairedMargin._between(*rest)
        return PairedScore(
            **vars(mine), reference_score=theirs, difference=difference, first_hands=first, later_hands=later
        )
