"""From the totals of a run to its results."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spades_agents.arena._figures import ByAgent, MatchResult, Rating, Score, Style, Swing
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._results import Results
from spades_agents.arena._statistics import Floats, bradley_terry, rating_interval, settled
from spades_agents.arena._totals import MARGIN, SWINGS_KEPT, WHOLE_WIN, WINS, Totals

_MAX_SWINGS = 28


@dataclass(frozen=True)
class _Played:
    match: Match
    totals: Totals
    point: int
    has_nil: bool

    @property
    def deals(self) -> Floats:
        return self.totals.in_points(self.point)


def summarise(
    matches: Sequence[Match],
    totals: Sequence[Totals],
    conditions: Conditions,
    benchmark: int | None,
    unchecked: int,
) -> Results:
    """Matches with partners come last. Except in a benchmark, the others are all on the same deals."""
    teams = conditions.rules.teams
    everything = [
        _Played(*each, conditions.point, conditions.rules.nil) for each in zip(matches, totals, strict=True)
    ]
    played = [each for each in everything if not each.match.a.is_partnership]
    entrants = {side.name: side for each in played for side in (each.match.a, each.match.b)}
    faced = _deals_by_pairing(played, teams)
    if benchmark is None:
        ratings = _ratings(played, list(entrants), faced, teams) if len(faced) == len(entrants) else ()
        score = _against_all(faced[next(iter(entrants))], teams)
    else:
        ratings, score = (), Score._of(np.concatenate([each.deals for each in played]), teams)
    return Results(
        **vars(score),
        equal_win_rate=1 / teams,
        conditions=conditions,
        fingerprints=ByAgent(
            (each.name, each.fingerprint) for side in entrants.values() for each in side.entrants
        ),
        matches=tuple(_match_result(each, teams) for each in played),
        styles=tuple(_style(name, played) for name in entrants),
        ratings=ratings,
        partners=_partners(everything[len(played) :], teams),
        swings=_swings(played, teams),
        cross_table=ByAgent(
            (a, ByAgent((b, Score._of(deals, teams)) for b, deals in row.items())) for a, row in faced.items()
        ),
        benchmark=benchmark,
        illegal_actions=sum(int(each.substituted.sum()) for each in totals),
        resumed_unchecked=unchecked,
    )


def _deals_by_pairing(played: Sequence[_Played], teams: int) -> dict[str, dict[str, Floats]]:
    faced: dict[str, dict[str, Floats]] = defaultdict(dict)
    for each in played:
        a, b = each.match.names
        faced[a][b] = each.deals
        if teams == 2:
            faced[b][a] = mirrored = each.deals.copy()
            mirrored[:, WINS] = teams * WHOLE_WIN - mirrored[:, WINS]
            mirrored[:, MARGIN] *= -1
    return dict(faced)


def _against_all(opponents: dict[str, Floats], teams: int) -> Score:
    return Score._of(np.sum(list(opponents.values()), axis=0), teams, len(opponents))


def _ratings(
    played: Sequence[_Played], names: list[str], faced: dict[str, dict[str, Floats]], teams: int
) -> tuple[Rating, ...]:
    pairs = [(names.index(each.match.names[0]), names.index(each.match.b.name)) for each in played]
    shares = np.array([each.deals[:, WINS] for each in played]) / (WHOLE_WIN * teams)
    points, covariance = bradley_terry(pairs, shares, teams)
    order = sorted(range(len(names)), key=lambda agent: -settled(points[agent]))
    alone, ratings = np.eye(len(names)), []
    for agent, below in itertools.zip_longest(order, order[1:]):
        name, interval = names[agent], rating_interval(alone[agent], points, covariance)
        leads = {
            names[other]: rating_interval(alone[agent] - alone[other], points, covariance)
            for other in order
            if other != agent
        }
        lead = None if below is None else leads[names[below]]
        score = _against_all(faced[name], teams)
        ratings.append(Rating(name, settled(points[agent]), interval, lead, ByAgent(leads), score))
    return tuple(ratings)


def _match_result(played: _Played, teams: int) -> MatchResult:
    a, b = played.match.names
    styles = (_style(a, [played]), _style(b, [played]))
    return MatchResult(**vars(Score._of(played.deals, teams)), a=a, b=b, styles=styles)


def _style(name: str, played: Sequence[_Played]) -> Style:
    sides = [(each, each.match.names.index(name)) for each in played if name in each.match.names]
    counts, bids, member_bids, substituted = (
        np.sum([getattr(each.totals, field)[side] for each, side in sides], axis=0)
        for field in ("counts", "bids", "member_bids", "substituted")
    )
    first, side = sides[0]
    # Games from a checkpoint of version 1 aren't counted by member.
    names = (first.match.a, first.match.b)[side].members if member_bids.sum() == bids.sum() else ()
    places = [(member, slice(place, None, len(names))) for place, member in enumerate(names)]
    members = tuple(
        Style._of(
            member,
            counts,
            member_bids[own].sum(axis=0),
            first.has_nil,
            first.point,
            int(substituted[own].sum()),
        )
        for member, own in places
    )
    return Style._of(name, counts, bids, first.has_nil, first.point, int(substituted.sum()), members)


def _partners(played: Sequence[_Played], teams: int) -> dict[str, dict[str, Score]]:
    deals = defaultdict(list)
    for each in played:
        deals[tuple(entrant.name for entrant in each.match.a.entrants)].append(each.deals)
    table: dict[str, dict[str, Score]] = defaultdict(dict)
    for (a, b), parts in deals.items():
        table[a][b] = Score._of(np.concatenate(parts), teams)
        table[b].setdefault(a, table[a][b])
    return ByAgent((name, ByAgent(row)) for name, row in table.items())


def _swings(played: Sequence[_Played], teams: int) -> tuple[Swing, ...]:
    """Matches take turns, or those of the weakest agent would fill the list."""
    ranked = []
    for each in played:
        for rank, raw in enumerate(each.totals.swings):
            first_game = teams * each.totals.places.item(each.match.deals.index(raw[1]))
            ranked.append((rank, Swing._of(each.match.names, raw, first_game, each.point)))
    ranked.sort(key=lambda entry: (entry[0], -abs(entry[1].points)))
    swings = [swing for _, swing in ranked[: max(SWINGS_KEPT, min(len(played), _MAX_SWINGS))]]
    return tuple(sorted(swings, key=lambda swing: -abs(swing.points)))
