"""What each contest returns: worked out from its run, and written as words, JSON, CSV or a page."""

import csv
import io
import itertools
import json
import math
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np

from spades_agents.arena import statistics
from spades_agents.arena.figures import MatchResult, PairedScore, Rating, Score, Style, Swing
from spades_agents.arena.formatting import percent, percents, signed, signed_span
from spades_agents.arena.matches import Conditions, Match
from spades_agents.arena.play import DRAWS, HANDS, MARGIN, SWINGS_KEPT, TRUNCATED, WHOLE_WIN, WINS, Totals
from spades_agents.arena.run import Outcome
from spades_agents.arena.statistics import Floats, Interval
from spades_agents.loading.registry import HELD_OUT, TRAINING
from spades_env.game.words import inert_cell

_VERSION = 1
_MAX_SWINGS = 28

_Finished = Sequence[tuple[Match, Totals]]
_Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _OfARun(ABC):
    """What all results have."""

    _FORMAT: ClassVar[str]

    conditions: Conditions = field(repr=False)
    """The `rules`, `seed`, `truncate_after`, `episode` and `deals`."""
    fingerprints: Mapping[str, str] = field(repr=False)
    """By agent: a digest of its sources, and of the weights in its file, attributes or torch modules."""
    illegal_actions: int = field(repr=False)
    """Answers that `on_illegal="random"` replaced."""
    resumed_unchecked: int = field(repr=False)
    """Games that `resume` reused without checking their agents, which may have changed since."""
    _played: tuple[int, int, int] = field(repr=False)
    """Over the whole run: games, those that were cut off, and draws."""

    @staticmethod
    def _about(outcome: Outcome) -> dict[str, Any]:
        deals = sum(len(each.deals) for each in outcome.totals)
        sums = np.sum([each.deals.sum(axis=0) for each in outcome.totals], axis=0)
        cut_off, draws = sums[[TRUNCATED, DRAWS]].tolist()
        return {
            "conditions": outcome.conditions,
            "fingerprints": {e.name: e.fingerprint for match in outcome.matches for e in match.entrants},
            "illegal_actions": sum(int(each.substituted.sum()) for each in outcome.totals),
            "resumed_unchecked": outcome.unchecked,
            "_played": (deals * outcome.conditions.rules.teams, cut_off, draws),
        }

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer, in a sentence or two."""

    @abstractmethod
    def _notes(self) -> Iterable[str]: ...

    @abstractmethod
    def _rows(self) -> Iterable[_Row]: ...

    @property
    def footnotes(self) -> list[str]:
        """What a reader needs in order to judge the figures. The last says how to repeat them."""
        run, notes, (games, cut_off, draws) = self.conditions.to_dict(), list(self._notes()), self._played
        if self.resumed_unchecked:
            notes.append(
                f"--resume reused {self.resumed_unchecked:,} games unchecked: an agent may have changed."
            )
        if self.illegal_actions:
            notes.append(
                f"{self.illegal_actions:,} illegal actions were replaced by random ones{self._whose}."
            )
        if (teams := self.conditions.rules.teams) > 2:
            notes.append(f"An equal agent would win {percent(1 / teams)}, as one team against the rest.")
        played = f"games on duplicate deals; {cut_off:,} cut off after {run['truncate_after']} hands"
        if self.conditions.one_hand:
            played = "single hands on duplicate deals, with each bag charged its share of a penalty"
        source = f"Deals from a file ({run['deals']}). " if run["deals"] else ""
        shared = "" if run["own_deals"] else ", dealt as in the environments"
        packages = ", ".join(f"{package} {version}" for package, version in run["versions"].items())
        return [
            *notes,
            f"{games:,} {played}; {draws:,} drawn. Intervals are 95%.",
            f"Rules: {run['rules_name']}. {source}Seed {run['seed']}{shared}. {packages}.",
        ]

    @property
    def _whose(self) -> str:
        return ""

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. An infinite bound is None."""
        content = {name: value for name, value in _plain(self).items() if name != "conditions"}
        return {"format": f"spades-{self._FORMAT}", "version": _VERSION} | self.conditions.to_dict() | content

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

    def to_csv(self) -> str:
        """A row for each figure, labelled by `kind`, and each with the versions, rules and seed."""
        run, rows = self.to_dict(), list(self._rows())
        own = ("equal_win_rate", "benchmark", "teamwork", "synthetic_partners", "illegal_actions")
        shared = {name: run[name] for name in own if name in run} | {"rules": run["rules_name"]}
        shared |= {name: run[name] for name in ("seed", "truncate_after", "version")} | run["versions"]
        shared |= {name: run[name] for name in ("episode", "deals", "resumed_unchecked", "own_deals")}
        text = io.StringIO()
        columns = list(dict.fromkeys(name for row in (*rows, shared) for name in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: inert_cell(cell) for name, cell in (row | shared).items()} for row in rows)
        return text.getvalue()

    def write_report(
        self, path: str | os.PathLike[str], record: str | os.PathLike[str] | None = None
    ) -> None:
        """Write one self-contained HTML page. With the run's `record` file, it says how to replay hands."""
        from spades_agents.arena.report import write_report

        write_report(f"{self._FORMAT}.html", self, path, record)


@dataclass(frozen=True)
class Results(_OfARun, Score):
    """What `evaluate`, `tournament` and `benchmark` return. Its own score is the first agent's."""

    _FORMAT = "results"

    equal_win_rate: float
    """The win rate of an agent as good as its opponents."""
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

    @classmethod
    def _of_run(cls, outcome: Outcome, benchmark: int | None = None) -> Self:
        """Except in a benchmark, the matches between single entrants are all on the same deals."""
        conditions, teams = outcome.conditions, outcome.conditions.rules.teams
        everything = zip(outcome.matches, outcome.totals, strict=True)
        played = [(match, totals) for match, totals in everything if not match.a.is_partnership]
        faced: dict[str, dict[str, Floats]] = defaultdict(dict)
        for match, totals in played:
            a, b = match.names
            faced[a][b] = totals.in_points(conditions.point)
            if teams == 2:
                faced[b][a] = mirrored = faced[a][b].copy()
                mirrored[:, WINS] = teams * WHOLE_WIN - mirrored[:, WINS]
                mirrored[:, MARGIN] *= -1
        names = list(dict.fromkeys(name for match, _ in played for name in match.names))
        table = {a: {b: Score._of(deals, teams) for b, deals in row.items()} for a, row in faced.items()}
        is_rated = benchmark is None and len(faced) == len(names)
        own = list(faced[names[0]].values())
        score = Score._of(np.concatenate(own), teams) if benchmark else _against_all(own, teams)
        matches = []
        for match, totals in played:
            a, b = match.names
            styles = _style(a, [(match, totals)], conditions), _style(b, [(match, totals)], conditions)
            matches.append(MatchResult(**vars(table[a][b]), a=a, b=b, styles=styles))
        return cls(
            **vars(score),
            **cls._about(outcome),
            equal_win_rate=1 / teams,
            matches=tuple(matches),
            styles=tuple(_style(name, played, conditions) for name in names),
            ratings=_ratings([match.names for match, _ in played], faced, table, teams) if is_rated else (),
            partners=_scores(_by_team(outcome), teams),
            swings=_swings(played, conditions),
            cross_table=table,
            benchmark=benchmark,
        )

    @property
    def headline(self) -> str:
        """The verdict on the match, on a tournament's two best, or on the benchmark's last rung."""
        if self.ratings and len(self.matches) > 1:
            a, b = (rated.agent for rated in self.ratings[:2])
            opening = f"{a} is rated first. It"
        else:
            a, b = self.matches[-1].a, self.matches[-1].b
            opening = f"Benchmark version {self.benchmark}: {a}" if self.benchmark else a
        score = self.cross_table[a][b]
        return (
            f"{opening} won {percent(score.win_rate)} of {score.games:,} {self.conditions.episode}s against "
            f"{b} ({percents(score.win_rate_ci)}): {score.verdict}."
        )

    @property
    def _whose(self) -> str:
        whose = [f"{each.illegal_actions:,} by {each.agent}" for each in self.styles if each.illegal_actions]
        return f" ({', '.join(whose)})" if whose else ""

    def _notes(self) -> Iterable[str]:
        return ()

    def _rows(self) -> Iterator[_Row]:
        for match in self.matches:
            yield {"kind": "match", "agent": match.a, "opponent": match.b} | _cells(match)
        for rated in self.ratings:
            yield {"kind": "rating"} | _cells(rated) | _cells(rated.score)
        yield from _team_rows(self.partners)


@dataclass(frozen=True)
class TeamworkResults(_OfARun, PairedScore):
    """What `teamwork` returns. Its own figures are the agent's means over the partners in `counted`."""

    _FORMAT = "teamwork"

    agent: str
    reference: str
    opponents: str
    partners: dict[str, PairedScore] = field(repr=False)
    """By name."""
    trained_with: dict[str, tuple[str, ...]] = field(repr=False)
    """For each partner that is no stranger: which of `agent` and `reference` trained with it."""
    counted: tuple[str, ...] = field(repr=False)
    """The partners in the total: those that neither trained with, or all if there is no such one."""
    teamwork: int | None = field(repr=False)
    """The version of the test, which fixes the partners, opponents and rules. None for the caller's own."""
    synthetic_partners: bool = field(repr=False)
    """Whether all the partners are built-in ones, which are programs and not models of people."""

    @classmethod
    def _of_run(cls, outcome: Outcome, trained_with: dict[str, tuple[str, ...]], test: int | None) -> Self:
        """The agent's matches come first, and then the reference's."""
        matches, teams = outcome.matches, outcome.conditions.rules.teams
        own, theirs = np.split(np.array([t.in_points(outcome.conditions.point) for t in outcome.totals]), 2)
        names = [match.a.entrants[1].name for match in matches[: len(own)]]
        counted = [name for name in names if name not in trained_with] or names
        rows = list(map(names.index, counted))
        return cls(
            **vars(PairedScore._between(own[rows], theirs[rows], teams)),
            **cls._about(outcome),
            agent=matches[0].a.entrants[0].name,
            reference=matches[-1].a.entrants[0].name,
            opponents=matches[0].b.name,
            partners={
                name: PairedScore._between(own[[n]], theirs[[n]], teams) for n, name in enumerate(names)
            },
            trained_with=trained_with,
            counted=tuple(counted),
            teamwork=test,
            synthetic_partners=set(names) <= {*HELD_OUT, *TRAINING},
        )

    @property
    def headline(self) -> str:
        """What the agent gains over the reference."""
        count, gap = len(self.counted), self.difference
        kind = "familiar " if self.counted[0] in self.trained_with else "held-out " if self.teamwork else ""
        return (
            f"Beside {count} {kind}partner{'s' * (count > 1)}, {self.agent} scores "
            f"{signed(gap.margin_per_hand)} points a hand ({signed_span(gap.margin_per_hand_ci)}) "
            f"compared with {self.reference}."
        )

    def _notes(self) -> Iterator[str]:
        for partner, agents in self.trained_with.items():
            left_out = "" if partner in self.counted else ", which is left out of the total"
            yield f"* {' and '.join(agents)} trained with {partner}{left_out}."
        if self.teamwork:
            yield f"Teamwork test version {self.teamwork}. The partners are synthetic: programs, not people."
        yield "Every team plays the same deals, and a difference pairs the two agents deal by deal."

    def _rows(self) -> Iterator[_Row]:
        for partner, paired in (*self.partners.items(), ("all", self)):
            own = Score(**{name: getattr(paired, name) for name in vars(paired.reference_score)})
            for kind, agent, figures in (
                ("agent", self.agent, own),
                ("reference", self.reference, paired.reference_score),
                ("difference", self.agent, paired.difference),
                ("first_hands", self.agent, paired.first_hands),
                ("later_hands", self.agent, paired.later_hands),
            ):
                names = {"kind": kind, "agent": agent, "partner": partner, "opponent": self.opponents}
                if figures:
                    yield names | _cells(figures) | {"trained_with": partner in self.trained_with}


@dataclass(frozen=True)
class CrossplayResults(_OfARun):
    """What `crossplay` returns. Its figures are margins in points a hand.

    Their 95% intervals take the agents as independently trained seeds of one method, and cover the luck of
    both training and the deals. Two agents are a single pair, so theirs are infinite.
    """

    _FORMAT = "crossplay"

    self_play: float
    """The mean over the agents, each beside itself."""
    self_play_ci: Interval
    cross_play: float
    """The mean over the pairs of different agents."""
    cross_play_ci: Interval
    gap: float
    """`self_play` less `cross_play`: what it costs to play beside a stranger."""
    gap_ci: Interval
    gap_over_deals_ci: Interval
    """For just these agents: it covers only the luck of the deals."""
    agents: tuple[str, ...]
    opponents: str
    matrix: Mapping[str, Mapping[str, Score]] = field(repr=False)
    """`[a][b]`: the team `a+b` against the opponents. A pair plays once, in the order of `agents`."""

    @classmethod
    def _of_run(cls, outcome: Outcome) -> Self:
        teams, by_team = outcome.conditions.rules.teams, _by_team(outcome)
        margins, hands = (
            np.array([[by_team[a][b][:, column] for b in by_team] for a in by_team])
            for column in (MARGIN, HANDS)
        )
        return cls(
            **statistics.cross_play(margins / (teams - 1), hands)._asdict(),
            **cls._about(outcome),
            agents=tuple(by_team),
            opponents=outcome.matches[0].b.name,
            matrix=_scores(by_team, teams),
        )

    @property
    def headline(self) -> str:
        """The gap, with its interval over seeds."""
        doubt = f"{signed_span(self.gap_ci)} over {len(self.agents)} seeds"
        return (
            f"The gap between self-play and cross-play is {signed(self.gap)} points a hand "
            f"({doubt if len(self.agents) > 2 else 'an interval over seeds takes three agents'})."
        )

    def _notes(self) -> Iterator[str]:
        yield (
            "Intervals over seeds take the agents as independent runs of one method. For just these agents, "
            f"the gap is {signed_span(self.gap_over_deals_ci)}."
        )

    def _rows(self) -> Iterator[_Row]:
        for row in _team_rows(self.matrix):
            yield row | {"opponent": self.opponents}
        for kind, margin, interval in (
            ("self_play", self.self_play, self.self_play_ci),
            ("cross_play", self.cross_play, self.cross_play_ci),
            ("gap_over_deals", self.gap, self.gap_over_deals_ci),
            ("gap", self.gap, self.gap_ci),
        ):
            figure = {"margin_per_hand": margin, "margin_per_hand_ci": interval}
            yield {"kind": kind, "opponent": self.opponents} | _cells(figure)


# From totals to figures


def _against_all(matches: Sequence[Floats], teams: int) -> Score:
    return Score._of(np.sum(matches, axis=0), teams, len(matches))


def _by_team(outcome: Outcome) -> dict[str, dict[str, Floats]]:
    """`[a][b]`: the totals by deal of each team that the run made, over all its matches."""
    parts = defaultdict(list)
    for match, totals in zip(outcome.matches, outcome.totals, strict=True):
        if match.a.is_partnership:
            parts[tuple(each.name for each in match.a.entrants)].append(
                totals.in_points(outcome.conditions.point)
            )
    table: dict[str, dict[str, Floats]] = defaultdict(dict)
    for (a, b), deals in parts.items():
        table[a][b] = np.concatenate(deals)
        table[b].setdefault(a, table[a][b])
    return dict(table)


def _scores(table: dict[str, dict[str, Floats]], teams: int) -> dict[str, dict[str, Score]]:
    return {a: {b: Score._of(deals, teams) for b, deals in row.items()} for a, row in table.items()}


def _ratings(
    pairings: Sequence[tuple[str, str]],
    faced: dict[str, dict[str, Floats]],
    table: dict[str, dict[str, Score]],
    teams: int,
) -> tuple[Rating, ...]:
    names = list(faced)
    shares = np.array([faced[a][b][:, WINS] for a, b in pairings]) / (WHOLE_WIN * teams)
    pairs = [(names.index(a), names.index(b)) for a, b in pairings]
    points, covariance = statistics.bradley_terry(pairs, shares, teams)
    order = sorted(names, key=lambda name: -statistics.settled(points[names.index(name)]))
    ratings = []
    for name, below in itertools.zip_longest(order, order[1:]):
        leads = {b: statistics.lead_interval(table[name][b].win_rate_ci, teams) for b in order if b != name}
        alone = np.eye(len(names))[names.index(name)]
        interval = statistics.rating_interval(alone, points, covariance)
        if len(pairings) == 1:  # then a rating is half a lead, and must tell the same story
            ((low, high),) = leads.values()
            interval = low / 2, high / 2
        score = _against_all(list(faced[name].values()), teams)
        ratings.append(
            Rating(name, statistics.settled(alone @ points), interval, leads.get(below), leads, score)
        )
    return tuple(ratings)


def _style(name: str, played: _Finished, conditions: Conditions) -> Style:
    sides = [(match, totals, match.names.index(name)) for match, totals in played if name in match.names]
    counts, bids, member_bids, substituted = (
        np.sum([getattr(totals, array)[side] for _, totals, side in sides], axis=0)
        for array in ("counts", "bids", "member_bids", "substituted")
    )
    first, _, side = sides[0]
    # The oldest checkpoints don't count by member.
    names = (first.a, first.b)[side].members if member_bids.sum() == bids.sum() else ()
    places = [(member, slice(place, None, len(names))) for place, member in enumerate(names)]
    members = tuple(
        Style._of(member, counts, member_bids[own].sum(axis=0), conditions, int(substituted[own].sum()))
        for member, own in places
    )
    return Style._of(name, counts, bids, conditions, int(substituted.sum()), members)


def _swings(played: _Finished, conditions: Conditions) -> tuple[Swing, ...]:
    """Matches take turns, or those of the weakest agent would fill the list."""
    ranked = []
    for match, totals in played:
        for rank, raw in enumerate(totals.swings):
            first_game = conditions.rules.teams * totals.places.item(match.deals.index(raw[1]))
            ranked.append((rank, Swing._of(match.names, raw, first_game, conditions.point)))
    ranked.sort(key=lambda entry: (entry[0], -abs(entry[1].points)))
    swings = [swing for _, swing in ranked[: max(SWINGS_KEPT, min(len(played), _MAX_SWINGS))]]
    return tuple(sorted(swings, key=lambda swing: -abs(swing.points)))


# From figures to JSON and CSV


def _plain(value: Any) -> Any:
    """Figures as JSON values, without their private fields, and with None for infinity."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.name[0] != "_"}
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value


def _cells(figures: object) -> _Row:
    """Figures as the cells of a CSV row, with each interval as two."""
    cells = {}
    for name, value in _plain(figures).items():
        if name in ("a", "b", "score", "leads_ci"):
            continue
        if name.endswith("_ci"):
            cells[f"{name[:-3]}_low"], cells[f"{name[:-3]}_high"] = value or (None, None)
        elif name == "styles":
            for side, style in zip(("agent", "opponent"), value, strict=True):
                numbers = {key: cell for key, cell in style.items() if not isinstance(cell, str | list)}
                cells |= {f"{side}_{key}": cell for key, cell in numbers.items()}
        else:
            cells[name] = value
    return cells


def _team_rows(table: Mapping[str, Mapping[str, Score]]) -> Iterator[_Row]:
    for agent, scores in table.items():
        for partner, score in scores.items():
            yield {"kind": "partners", "agent": agent, "partner": partner} | _cells(score)
