"""Reviews of recorded games: an agent's opinion of each decision, and people measured against a reference."""

import contextlib
import dataclasses
import heapq
import itertools
import json
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.arena import margin_interval
from spades_agents.faults import blaming, blaming_seated
from spades_agents.loading.loader import AgentLike, Loader, name_of
from spades_agents.loading.migrate import upgraded_name
from spades_agents.loading.specs import Spec
from spades_agents.notes import people_in, upgraded
from spades_agents.review.study import (
    ConditionResult,
    Contrast,
    Participation,
    StudyResults,
    StudyTally,
    charged_margins,
    hand_rows,
    replayed,
)
from spades_agents.session import default_agent, no_warning_of_hand_limits
from spades_env.actions import action_name
from spades_env.engine.table import copy_tables, join_tables
from spades_env.errors import InputError, whole_number
from spades_env.game.words import listed
from spades_env.records import Record, read_records
from spades_env.render.opinion import opinion
from spades_env.rules import hand_differences
from spades_env.seats.agent import Agent, adapt, check_agent
from spades_env.seats.driver import Driver

__all__ = [
    "ConditionResult",
    "Contrast",
    "Counterfactual",
    "Decision",
    "Grade",
    "Participation",
    "Review",
    "StudyResults",
    "hand_rows",
    "review",
]

VERSION = 1


@dataclass(frozen=True)
class Decision:
    """A move that the grading agent values below another. Its position is `record.game(hand, step)`."""

    loss: float
    """The best action's value less that of the action taken, in `Review.unit`."""
    game: int
    """The index of the game among those reviewed, from 0."""
    hand: int
    """The index of the hand in that game, from 0."""
    step: int
    """How many actions of that hand came before it."""
    seat: int
    """The seat that made the move."""
    player: str
    """That seat's name in the record."""
    action: str
    """The name of the action taken."""
    best: str
    """The name of the action that the grading agent prefers."""
    phase: str
    """The hand's phase, such as `"bid"` or `"play"`."""
    trick: int | None
    """In the play, the number of the trick, from 1."""
    offered: str | None
    """In the two-player draw, the card on offer."""


@dataclass(frozen=True)
class Grade:
    """The grading agent's opinion of one player, over all the seats with that name."""

    name: str
    """The player's name in the records."""
    is_person: bool
    """Whether the records say that a person played these seats."""
    hands: int
    """How many finished hands it played, counted once for each seat."""
    decisions: int
    """How many of its decisions had more than one legal action."""
    agreement: float | None
    """The share of those in which it chose as the grading agent would, or None if there were none."""
    bidding_loss: float | None
    """The mean loss in a hand before the first lead. None without values or a finished hand."""
    play_loss: float | None
    """The mean loss in a hand from the first lead on. None in the same cases."""
    worst: tuple[Decision, ...]
    """Its decisions with the largest losses, the worst first."""


@dataclass(frozen=True)
class Counterfactual:
    """A player's result beside that of the reference agent in the same seats, on the same deals."""

    player: str
    """The player's name. Partners who were both replaced are `A+B`."""
    reference: str
    """The reference agent's name."""
    hands: int
    """How many finished hands were compared."""
    deals: int
    """How many different deals they had. The interval treats each as one sample."""
    margin_per_hand: float
    """The team's points less the mean of the other teams', with each bag charged when it is taken."""
    reference_margin_per_hand: float
    """The same margin with the reference agent in the player's seats."""
    difference: float
    """`margin_per_hand` less `reference_margin_per_hand`."""
    difference_ci: tuple[float, float]
    """The 95% interval of `difference`. It is infinite after a single deal."""


@dataclass(frozen=True)
class Review:
    """What `review` returns. The grades are one agent's opinion, and the comparisons are a measurement."""

    agent: str
    """The name of the grading agent."""
    unit: str | None
    """The unit of the losses, such as `"points"`, or None if the agent has no `values`."""
    games: int
    """How many games were reviewed. A table that nobody came to is none."""
    players: tuple[Grade, ...]
    """A grade for each player, people first."""
    worst: tuple[Decision, ...]
    """The decisions with the largest losses over all the players, the worst first."""
    comparisons: tuple[Counterfactual, ...]
    """A comparison with the reference agent for each player whose hands could be replayed."""
    not_compared: Mapping[str, int]
    """For each reason, how many games the comparisons leave out."""
    study: StudyResults | None
    """The participants and conditions, if any games are from invited tables of `spades serve`."""

    def to_dict(self) -> dict[str, Any]:
        """Return everything as JSON values. An infinite bound becomes None."""
        content = json.loads(json.dumps(dataclasses.asdict(self)), parse_constant=lambda _: None)
        return {"format": "spades-review", "version": VERSION} | content


def review(
    records: Iterable[Record] | str | os.PathLike[str],
    agent: AgentLike | None = None,
    *,
    seated: Iterable[AgentLike] | Mapping[str, AgentLike] = (),
    reference: AgentLike | None = None,
    worst: int = 10,
    trust: bool = False,
) -> Review:
    """Grade every decision in recorded games, and compare people's results with a reference agent's.

    The grades are one agent's opinion. The comparison is a measurement: each hand is played again with the
    reference agent in the people's seats, and the same agents in the others.

    Args:
        records: The games, or the path of a record file.
        agent: Whose action values grade the decisions. By default `"pretrained"`, or `"search"` where that
            doesn't fit the rules.
        seated: The agents that played the other seats, as a list, or as a mapping from their names in the
            records. Built-in agents that played with people need no naming. Any other name in a record is
            never loaded, only looked up among these, `agent` and `reference`.
        reference: Who replays the people's hands. By default, `agent`.
        worst: How many of the worst decisions to keep, overall and for each player.
        trust: Whether to allow agent files that run code when they are loaded.

    Returns:
        The grades, the worst decisions, the comparisons, and a study's results.

    Raises:
        InputError: There are no games, or an agent can't be loaded or can't play by their rules.
    """
    games = iter(read_records(records) if isinstance(records, str | os.PathLike) else records)
    if (first := next(games, None)) is None:
        raise InputError("There are no games to review.")
    grader = _Grader(whole_number("worst", worst, 0))
    if agent is None:
        games = iter(rest := list(games))
        agent = default_agent(*{record.rules for record in (first, *rest)})
    with Loader(trust) as loader, no_warning_of_hand_limits():
        judge = loader.load(agent)
        replayer = judge if reference is None else loader.load(reference)
        name, reference_name = name_of(agent, judge), name_of(reference or agent, replayer)
        agents = {name: judge, reference_name: replayer}
        if isinstance(seated, Mapping):
            agents |= {upgraded_name(label): loader.load(each) for label, each in seated.items()}
        else:
            for each in [seated] if isinstance(seated, str) else seated:
                loaded = loader.load(each)
                agents[name_of(each, loaded)] = loaded
        comparer, study = _Comparer(agents, reference_name, replayer, loader), StudyTally()
        graded, is_mixed = 0, False
        for number, record in enumerate(itertools.chain([first], games)):
            people, record = people_in(record), upgraded(record)
            if (names := study.add(record)) is None:
                continue
            record = dataclasses.replace(record, agents=tuple(names))
            if not is_mixed and (is_mixed := bool(fields := hand_differences(first.rules, record.rules))):
                warnings.warn(
                    f"Game {number + 1} differs from the first in {', '.join(fields)}, and a player's "
                    "figures pool all its games.",
                    stacklevel=2,
                )
            with blaming(f"The agent {name!r}"):
                check_agent(judge, record.rules)
                grader.add(judge, record, number, people)
            comparer.add(record, people)
            graded += 1
    grades = grader.grades()
    return Review(
        name,
        adapt(judge).unit if grader.has_values else None,
        graded,
        grades,
        tuple(grader.worst_of(decision for grade in grades for decision in grade.worst)),
        comparer.comparisons(),
        dict(comparer.not_compared),
        study.results(),
    )


@dataclass
class _Tally:
    hands: int = 0
    decisions: int = 0
    agreed: int = 0
    bidding: float = 0
    play: float = 0
    worst: list[Decision] = field(default_factory=list)


class _Grader:
    """Sums each player's losses over games, and keeps its `keep` worst decisions."""

    def __init__(self, keep: int) -> None:
        self.has_values = False
        self._keep, self._unvalued = keep, False
        self._tallies = defaultdict[tuple[str, bool], _Tally](_Tally)

    def add(self, agent: Agent, record: Record, number: int, people: Sequence[int]) -> None:
        """Grade every decision with a choice in the game of this `number`. `people` are their seats."""
        rules, finished = record.rules, sum(hand.scores is not None for hand in record.hands)
        tallies = [self._tallies[name, seat in people] for seat, name in enumerate(record.agents)]
        for index, step, action, game in replayed(record):
            if len(game.legal_actions) == 1:
                continue
            view = game.view(game.turn or 0)
            tally, (best, values) = tallies[view.seat], opinion(agent, view)
            tally.decisions += 1
            tally.agreed += action in best
            self.has_values |= bool(values)
            self._unvalued |= action not in values
            if action in values and (loss := values[best[0]] - values[action]):
                is_play = view.phase == "play"
                # The losses of an unfinished hand would swell a mean over finished ones.
                tally.play += loss * (index < finished and is_play)
                tally.bidding += loss * (index < finished and not is_play)
                names = record.agents[view.seat], action_name(rules, action), action_name(rules, best[0])
                offered = None if view.offered is None else rules.pack.name(view.offered)
                moment = view.phase, sum(view.tricks) + 1 if is_play else None, offered
                tally.worst.append(Decision(loss, number, index, step, view.seat, *names, *moment))
        for tally in tallies:
            tally.hands += finished
            tally.worst = self.worst_of(tally.worst)

    def worst_of(self, decisions: Iterable[Decision]) -> list[Decision]:
        """Return the `keep` decisions with the largest losses, the worst first."""
        return heapq.nlargest(self._keep, decisions, key=lambda decision: decision.loss)

    def grades(self) -> tuple[Grade, ...]:
        """Return each player's grade, people first. If any move had no value, no losses are given."""
        grades = []
        for (name, is_person), tally in self._tallies.items():
            losses: list[float | None] = [None, None]
            if tally.hands and self.has_values and not self._unvalued:
                losses = [tally.bidding / tally.hands, tally.play / tally.hands]
            agreement = tally.agreed / tally.decisions if tally.decisions else None
            counts = tally.hands, tally.decisions
            grades.append(
                Grade(name, is_person, *counts, agreement, losses[0], losses[1], tuple(tally.worst))
            )
        return tuple(sorted(grades, key=lambda grade: not grade.is_person))


def _is_built_in(name: str) -> bool:
    """Whether loading it reads no file and imports nothing of the record's choosing."""
    spec = Spec.parse(name)
    return spec.kind == "built-in" and all(each.kind in ("built-in", "invalid") for each in spec.within())


class _Comparer:
    """Sums people's margins and the reference's over games. `agents` are the other seats', by name."""

    def __init__(
        self, agents: dict[str, Agent], reference_name: str, reference: Agent, loader: Loader
    ) -> None:
        self._loader = loader
        self.not_compared = Counter[str]()
        self._agents, self._reference_name, self._reference = agents, reference_name, reference
        # By player and deal: hands, the player's margin, and the reference's.
        self._sums = defaultdict[str, dict[Any, NDArray[np.float64]]](dict)

    def add(self, record: Record, people: Sequence[int]) -> None:
        """Replay a game's finished hands with the reference, or count the reason in `not_compared`."""
        rules = record.rules
        for seat, name in enumerate(record.agents if people else ()):
            if seat not in people and name not in self._agents and _is_built_in(name):
                with contextlib.suppress(InputError):  # as with a later release's options
                    self._agents[name] = self._loader.load(name, rules)
        others = [s for s, name in enumerate(record.agents) if name not in self._agents and s not in people]
        replaced = people or others
        if people and others:
            names = listed(dict.fromkeys(repr(record.agents[seat]) for seat in others))
            self.not_compared[f"other seats were played by {names}, which --seated doesn't name"] += 1
        elif len({seat % rules.teams for seat in replaced}) != 1:
            self.not_compared[
                "people were on opposing teams" if people else "no one team played against named agents"
            ] += 1
        elif record.notes.get("hints"):
            self.not_compared["hints were taken, so the result isn't the player's own"] += 1
        elif record.hands[0].scores is None:
            self.not_compared["no hand was finished"] += 1
        else:
            sums = self._sums["+".join(dict.fromkeys(record.agents[seat] for seat in replaced))]
            for hand, margins in zip(record.hands, self._margins(record, replaced).T, strict=False):
                sums[hand.deal] = sums.get(hand.deal, 0) + np.array([1, *margins])

    def _margins(self, record: Record, replaced: Sequence[int]) -> NDArray[np.float64]:
        """(2, finished hands): as they were played, and as the reference plays them from the same scores."""
        rules, history = record.rules, record.game().history
        starts = [copy_tables(game.tables) for _, step, _, game in replayed(record) if not step]
        played, again = join_tables(hand.tables for hand in history), join_tables(starts[: len(history)])
        driver, rows = Driver(rules, len(again)), np.arange(len(again))
        for seat, name in enumerate(record.agents):
            agent = self._reference if seat in replaced else self._agents[name]
            check_agent(agent, rules)
            driver.seated[:, seat] = driver.enrol(agent)[seat]
        driver.begin(rows)
        with blaming_seated({**self._agents, self._reference_name: self._reference}):
            if any(player.listens for player in driver.players):
                # An agent with a memory comes to each hand knowing those that were really played before it.
                for index in range(len(rows) - 1):
                    shown = join_tables([played[index : index + 1]] * len(rows))
                    driver.end_hands(shown, rows[index + 1 :], lambda _: True)
            driver.play(again, rows, lambda _: False)
        return np.array([charged_margins(each, rules, replaced[0] % rules.teams) for each in (played, again)])

    def comparisons(self) -> tuple[Counterfactual, ...]:
        """Return the result for each player so far."""
        found = []
        for player, deals in self._sums.items():
            hands, own, reference = np.array(list(deals.values())).T
            mine, theirs = float(own.sum() / hands.sum()), float(reference.sum() / hands.sum())
            counts = int(hands.sum()), len(deals)
            interval = margin_interval(own - reference, hands)
            found.append(
                Counterfactual(player, self._reference_name, *counts, mine, theirs, mine - theirs, interval)
            )
        return tuple(found)
