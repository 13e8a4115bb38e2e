"""From the sheets of a run to its results."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spades_agents.arena._figures import MatchResult, Rating, Score, Style, Swing
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._results import Results
from spades_agents.arena._statistics import bradley_terry, rating_interval, settled
from spades_agents.arena._totals import MARGIN, SWINGS_KEPT, WHOLE_WIN, WINS, Totals
from spades_env.engine.table import Ints

_MAX_SWINGS = 28


@dataclass(frozen=True)
class _Played:
    match: Match
    sheet: Totals


def summarise(
    matches: Sequence[Match], sheets: Sequence[Totals], conditions: Conditions, benchmark: int | None = None
) -> Results:
    """Matches with partners come last. Except in a benchmark, the others are all on the same deals."""
    teams = conditions.rules.teams
    everything = list(map(_Played, matches, sheets))
    played = [each for each in everything if len(each.match.a) == 1]
    entrants = {entrant.name: entrant for each in played for entrant in (*each.match.a, each.match.b)}
    faced = _deals_by_pairing(played, teams)
    if benchmark is None:
        ratings = _ratings(played, list(entrants), faced, teams) if len(faced) == len(entrants) else ()
        score = _against_all(faced[next(iter(entrants))], teams)
    else:
        ratings, score = (), Score._of(np.concatenate([each.sheet.deals for each in played]), teams)
    return Results(
        **vars(score),
        equal_win_rate=1 / teams,
        conditions=conditions,
        fingerprints={name: entrant.fingerprint for name, entrant in entrants.items()},
        matches=tuple(_match_result(each, teams) for each in played),
        styles=tuple(_style(name, played) for name in entrants),
        ratings=ratings,
        partners=_partners(everything[len(played) :], teams),
        swings=_swings(played, teams),
        cross_table={a: {b: Score._of(deals, teams) for b, deals in row.items()} for a, row in faced.items()},
        benchmark=benchmark,
    )


def _deals_by_pairing(played: Sequence[_Played], teams: int) -> dict[str, dict[str, Ints]]:
    faced: dict[str, dict[str, Ints]] = defaultdict(dict)
    for each in played:
        a, b = each.match.names
        faced[a][b] = each.sheet.deals
        if teams == 2:
            faced[b][a] = mirrored = each.sheet.deals.copy()
            mirrored[:, WINS] = teams * WHOLE_WIN - mirrored[:, WINS]
            mirrored[:, MARGIN] *= -1
    return dict(faced)


def _against_all(opponents: dict[str, Ints], teams: int) -> Score:
    return Score._of(np.sum(list(opponents.values()), axis=0), teams, len(opponents))


def _ratings(
    played: Sequence[_Played], names: list[str], faced: dict[str, dict[str, Ints]], teams: int
) -> tuple[Rating, ...]:
    pairs = [(names.index(each.match.names[0]), names.index(each.match.b.name)) for each in played]
    shares = np.array([each.sheet.deals[:, WINS] for each in played]) / (WHOLE_WIN * teams)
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
        ratings.append(Rating(name, settled(points[agent]), interval, lead, leads, score))
    return tuple(ratings)


def _match_result(played: _Played, teams: int) -> MatchResult:
    a, b = played.match.names
    styles = (_style(a, [played]), _style(b, [played]))
    return MatchResult(**vars(Score._of(played.sheet.deals, teams)), a=a, b=b, styles=styles)


def _style(name: str, played: Sequence[_Played]) -> Style:
    sides = [(each.sheet, each.match.names.index(name)) for each in played if name in each.match.names]
    counts = np.sum([sheet.counts[side] for sheet, side in sides], axis=0)
    return Style._of(name, counts, np.sum([sheet.bids[side] for sheet, side in sides], axis=0))


def _partners(played: Sequence[_Played], teams: int) -> dict[str, dict[str, Score]]:
    deals = defaultdict(list)
    for each in played:
        deals[tuple(entrant.name for entrant in each.match.a)].append(each.sheet.deals)
    table: dict[str, dict[str, Score]] = defaultdict(dict)
    for (a, b), parts in deals.items():
        table[a][b] = Score._of(np.concatenate(parts), teams)
        table[b].setdefault(a, table[a][b])
    return dict(table)


def _swings(played: Sequence[_Played], teams: int) -> tuple[Swing, ...]:
    """Matches take turns, or those of the weakest agent would fill the list."""
    ranked, earlier_deals = [], 0
    for each in played:
        for rank, raw in enumerate(each.sheet.swings):
            first_game = teams * (earlier_deals + each.match.deals.index(raw[1]))
            ranked.append((rank, Swing._of(each.match.names, raw, first_game)))
        earlier_deals += len(each.match.deals)
    ranked.sort(key=lambda entry: (entry[0], -abs(entry[1].points)))
    swings = [swing for _, swing in ranked[: max(SWINGS_KEPT, min(len(played), _MAX_SWINGS))]]
    return tuple(sorted(swings, key=lambda swing: -abs(swing.points)))
