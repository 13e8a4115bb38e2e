"""A study's results: a row for each hand, each participant's margin, and the conditions compared."""

import hashlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from spades_agents.notes import TableNotes, sides, table_notes, upgraded
from spades_env.engine.jit import kernel
from spades_env.engine.score import charged_margin
from spades_env.engine.table import Rulebooks, Tables, rulebook
from spades_env.errors import InputError
from spades_env.game.state import Game
from spades_env.records import Record
from spades_env.rules import Rules

Interval = tuple[float, float]


@dataclass(frozen=True)
class Participation:
    """One participant's game in one condition."""

    participant: str
    """The participant's id."""
    condition: str
    """The condition's name."""
    hands: int
    """How many hands were finished."""
    is_finished: bool
    """Whether the game was. The conditions' figures count only those that were."""
    margin_per_hand: float | None
    """The team's points less the other teams' mean, with each bag charged when it is taken."""


@dataclass(frozen=True)
class ConditionResult:
    """The participants' mean in one condition."""

    name: str
    """The condition's name."""
    participants: int
    """How many finished a game in it."""
    unfinished: int
    """How many began one, and didn't finish it."""
    margin_per_hand: float | None
    """The mean of their margins, or None if nobody finished."""
    margin_ci: Interval
    """Its 95% interval. It is infinite with fewer than two participants."""


@dataclass(frozen=True)
class Contrast:
    """One condition's margin a hand less another's."""

    first: str
    """The first condition's name."""
    second: str
    """The second condition's name."""
    difference: float
    """In points a hand. Where the two share deals, it compares those alone, deal by deal."""
    difference_ci: Interval
    """Its 95% interval, which pairs the games of each participant who played both."""


@dataclass(frozen=True)
class StudyResults:
    """What the invited tables of a review show."""

    invited: int
    """How many participants had a link."""
    began: int
    """How many of them consented, or opened a table."""
    left_early: int
    """How many of those have a game that isn't finished."""
    participants: tuple[Participation, ...]
    """Each game that was begun."""
    conditions: tuple[ConditionResult, ...]
    """The result of each condition."""
    differences: tuple[Contrast, ...]
    """For each pair of conditions in which somebody finished."""
    shared_deals: bool
    """Whether participants played the same deals. The intervals are then over the deals too."""


class _Sample(NamedTuple):
    party: str
    """People at one table share its luck, and so count as one."""
    deal: Hashable
    margin: float


def replayed(record: Record) -> Iterator[tuple[int, int, int, Game]]:
    """Yield each action's hand, step and number, with the game just before it. It is always the same game."""
    game = record.game(hand=0)
    for index, hand in enumerate(record.hands):
        if index:
            game.next_hand(hand.deal)
        for step, action in enumerate(hand.actions):
            yield index, step, action, game
            game.step_in_hand(action)


def charged_margins(tables: Tables, rules: Rules, team: int) -> NDArray[np.float64]:
    """Return a team's margin in each of some finished hands, with each bag charged when it is taken."""
    _charged_margins(tables, rulebook(rules), team, margins := np.empty(len(tables)))
    return margins


@kernel
def _charged_margins(tables: Tables, rules: Rulebooks, team: int, margins: NDArray[np.float64]) -> None:
    for row in range(len(tables)):
        margins[row] = charged_margin(tables[row], rules[0], team)


class _Labels:
    """Keeps different things of one name apart, as `Sam` and `Sam (2)`."""

    def __init__(self) -> None:
        self._holders = defaultdict[str, dict[Hashable, int]](dict)

    def __call__(self, name: str, identity: Hashable) -> str:
        number = self._holders[name].setdefault(identity, len(self._holders[name]) + 1)
        return name if number == 1 else f"{name} ({number})"


class StudyTally:
    """Gathers the browser tables among some records, one at a time."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        """One for each hand that a person was dealt."""
        self._participant, self._condition, self._tables = _Labels(), _Labels(), 0
        self._seen: set[tuple[str, int]] = set()
        self._is_done: dict[str, bool] = {}
        self._games: list[Participation] = []
        self._samples: dict[str, list[_Sample]] = {}

    def add(self, record: Record) -> Sequence[str] | None:
        """Take in an `upgraded` game. Returns its seats' names, with ids, or None if nobody came."""
        names = list(record.agents)
        if (notes := table_notes(record)) is None:
            return names
        if notes.study.id and (notes.study.id, notes.study.table) in self._seen:
            raise InputError(
                f"The table of {', '.join(notes.participants)} is there twice. Leave out the copy."
            )
        self._seen.add((notes.study.id, notes.study.table))
        self._tables += 1
        terms, people = notes.serve, notes.people
        agents = tuple(name for seat, name in enumerate(names) if seat not in people)
        condition = self._condition(notes.condition, (agents, record.rules, terms.hints, terms.hide_names))
        ids = [
            self._participant(name, (notes.study.id or self._tables, seat))
            for seat, name in zip(people, notes.participants, strict=False)
        ]
        for each in ids:
            self._is_done[each] = self._is_done.get(each, True) and record.is_over
            self._samples.setdefault(condition, [])
        if not (notes.consented or any(notes.opened) or record.hands[0].actions):
            return None
        for seat, participant in itertools.zip_longest(people, ids):
            rows = list(_rows(record, notes, seat))
            self.rows += [{"participant": participant, "condition": condition} | row for row in rows]
            if participant is None:
                continue
            if names[seat] in ("you", f"person {seat}") or not notes.study.id:
                names[seat] = f"{participant}, {condition}" if notes.study.games > 1 else participant
            else:
                names[seat] = f"{participant} {names[seat]}"
            margins = [row["margin"] for row in rows if row["hand_finished"]]
            mean = float(np.mean(margins)) if margins else None
            self._games.append(Participation(participant, condition, len(margins), record.is_over, mean))
            if record.is_over:
                team = seat % record.rules.teams
                self._samples[condition] += [_Sample(ids[0], (r["deal"], team), r["margin"]) for r in rows]
        return names

    def results(self) -> StudyResults | None:
        """Return the figures so far, or None if no table was an invited one."""
        if not self._is_done:
            return None
        conditions, began = [], {each.participant for each in self._games}
        for name, samples in self._samples.items():
            ended = Counter(each.is_finished for each in self._games if each.condition == name)
            figures = _estimate(samples) if samples else (None, (-math.inf, math.inf))
            conditions.append(ConditionResult(name, ended[True], ended[False], *figures))
        played = {name: samples for name, samples in self._samples.items() if samples}
        return StudyResults(
            len(self._is_done),
            len(began),
            sum(not self._is_done[each] for each in began),
            tuple(self._games),
            tuple(conditions),
            tuple(
                Contrast(a, b, *_estimate(*_without_luck(played[a], played[b])))
                for a, b in itertools.combinations(played, 2)
            ),
            _share_deals(list(itertools.chain(*played.values()))),
        )


def hand_rows(records: Iterable[Record]) -> list[dict[str, Any]]:
    """Return a row for each hand that a person was dealt at a browser table, with that game's answers.

    Args:
        records: The games. Those that aren't from `spades serve` are passed over.

    Returns:
        Dicts with the columns of `spades review --csv`, as `pandas.DataFrame` takes them.
    """
    tally = StudyTally()
    for record in records:
        tally.add(upgraded(record))
    return tally.rows


def _rows(record: Record, notes: TableNotes, seat: int) -> Iterator[dict[str, Any]]:
    rules, history, team = record.rules, record.game().history, seat % record.rules.teams
    partner, opponents = sides(rules.teams, record.agents, notes.people, seat)
    own = defaultdict[int, list[int]](list)
    for index, step, _, game in replayed(record):
        own[index] += [step] * (game.turn == seat)
    opened, ours = notes.opened[notes.people.index(seat)], slice(team, None, rules.teams)
    for index, hand in enumerate(record.hands):
        done = history[index] if index < len(history) else None
        yield {
            "name": record.agents[seat],
            "partner": partner,
            "opponents": opponents,
            "seat": seat,
            "game": notes.study.game,
            "game_finished": record.is_over,
            "game_won": record.winner == team if record.is_over else None,
            "hand": index + 1,
            "hand_finished": done is not None,
            "deal": "d" + hashlib.sha256(repr(hand.deal).encode()).hexdigest()[:11],
            "started": notes.times[index - 1][-1] if index else opened,
            "ended": done and notes.times[index][-1],
            "bid": done and done.bids[seat],
            "tricks": done and done.tricks[seat],
            "team_bid": done and sum(bid or 0 for bid in done.bids[ours]),
            "team_tricks": done and sum(done.tricks[ours]),
            "points": done and done.points[team],
            "score": done and done.scores[team],
            "margin": done and charged_margins(done.tables, rules, team).item(),
            "decisions": len(own[index]),
            "seconds": round(sum(notes.seconds[index][step] for step in own[index]), 3),
            "interrupted": sum((index, step) in notes.interrupted for step in own[index]),
            "hints": sum((index, step) in notes.hints for step in own[index]),
        } | {f"answer_{name}": notes.answers.get(name) for name in notes.serve.questions}


def _share_deals(samples: Sequence[_Sample]) -> bool:
    return len({each.deal for each in samples}) < len({(each.deal, each.party) for each in samples})


def _without_luck(*conditions: list[_Sample]) -> Sequence[list[_Sample]]:
    """If both conditions played some deals, those alone, each less the mean of its two conditions' means."""
    first, second = (defaultdict[Hashable, list[float]](list) for _ in conditions)
    for samples, by_deal in zip(conditions, (first, second), strict=True):
        for each in samples:
            by_deal[each.deal].append(each.margin)
    par = {deal: float(np.mean(first[deal]) + np.mean(second[deal])) / 2 for deal in first if deal in second}
    if not par:
        return conditions
    return [[s._replace(margin=s.margin - par[s.deal]) for s in each if s.deal in par] for each in conditions]


def _estimate(*conditions: list[_Sample]) -> tuple[float, Interval]:
    """The mean over participants of one condition, or the first's less the second's, with its interval.

    The variance is clustered by participant, which gives a t test, paired or not as the design has it.
    Where participants share deals, it is clustered both ways, by participant and by deal.
    """
    estimate, pulls, samples = 0.0, list[float](), list(itertools.chain(*conditions))
    for sign, condition in zip((1, -1), conditions, strict=False):
        hands = Counter(each.party for each in condition)
        weights = np.array([1 / (len(hands) * hands[each.party]) for each in condition])
        margins = np.array([each.margin for each in condition])
        estimate += sign * float(weights @ margins)
        pulls.extend(sign * weights * (margins - weights @ margins))

    def clustered(keys: Iterable[Hashable], clusters: int) -> float:
        sums = defaultdict[Hashable, float](float)
        for key, pull in zip(keys, pulls, strict=True):
            sums[key] += pull
        return sum(total**2 for total in sums.values()) * clusters / (clusters - 1)

    parties = min(len({each.party for each in condition}) for condition in conditions)
    deals = len({each.deal for each in samples}) if _share_deals(samples) else None
    if (fewest := min(parties, deals or parties)) < 2:
        return estimate, (-math.inf, math.inf)
    variance = clustered((each.party for each in samples), parties)
    if deals:
        by_deal = clustered((each.deal for each in samples), deals)
        both = clustered(((each.party, each.deal) for each in samples), len(samples))
        variance = max(variance + by_deal - both, variance, by_deal)
    reach = float(stdtrit(fewest - 1, 0.975)) * math.sqrt(variance)
    return estimate, (estimate - reach, estimate + reach)
