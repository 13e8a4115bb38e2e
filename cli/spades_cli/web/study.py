"""From a study file, or the flags that stand for one, to the plan of each table."""

import dataclasses
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, field_validator

from spades_agents.deals import GivenDeal, read_deals
from spades_agents.loading.loader import Loader
from spades_agents.loading.specs import Spec
from spades_agents.notes import Enrolment, Line, Question, TableNotes, Terms, line_up_in_words
from spades_agents.session import default_agent, line_up, was_a_default
from spades_env import Game, InputError, Rules
from spades_env.game.words import count
from spades_env.records import Record
from spades_env.rules import MAX_POINTS, as_rules
from spades_env.settings import Settings, read_toml

MAX_FIXED_HANDS = 200
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]


class Condition(Settings):
    """Whom a participant plays with and against, and how."""

    partner: Line | None = None
    opponents: tuple[Line, ...] = ()
    rules: str | dict[str, Any] | Rules = Field(default="standard", union_mode="left_to_right")
    hints: bool = False
    adviser: Line | None = None

    @field_validator("opponents", mode="before")
    @classmethod
    def _one_or_many(cls, opponents: Any) -> Any:
        return [opponents] if isinstance(opponents, str) else opponents


class Study(Condition):
    """A study file. A condition's keys, given at the top, hold for each condition that leaves them out."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: Literal[1] = 1
    participants: int = Field(ge=1, le=1000)
    conditions: dict[_Name, Condition] = Field(min_length=1, max_length=10)
    games: int = Field(default=1, ge=1)
    """How many of the conditions each participant plays."""
    hands: int | None = Field(default=None, ge=1, le=MAX_FIXED_HANDS)
    stop_at_target: bool = False
    seed: int | None = None
    deals: Path | None = None
    hide_names: bool = True
    delay: float = Field(default=0, ge=0, le=60)
    consent: Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)] = ""
    questions: dict[_Name, Question] = Field(default_factory=dict, max_length=50)
    completion_code: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""


@dataclass(frozen=True)
class Plan:
    """A table before it is made."""

    rules: Rules
    names: tuple[str, ...]
    """By seat."""
    notes: TableNotes
    start: GivenDeal | None
    unnamed: frozenset[int]
    """The seats whose agents were left to the default."""

    def game(self) -> Game:
        """Return the table's game, at its start."""
        if self.start is None:
            return Game(self.rules, self.notes.serve.seed)
        dealer, scores, bags, hands = self.start
        return Game(self.rules, self.notes.serve.seed, deal=hands[0], dealer=dealer, scores=scores, bags=bags)

    def record(self) -> Record:
        """Return the table's record, at its start."""
        return Record.of(self.game(), self.names, self.notes.model_dump(mode="json"))

    @property
    def agents(self) -> set[str]:
        """The names that it loads."""
        seated = {name for seat, name in enumerate(self.names) if seat not in self.notes.people}
        return seated | {self.notes.serve.adviser or ""}

    def enrolled(self, participants: Sequence[str] = (), **place: Any) -> Self:
        """Return the same plan with other `participants`, or other fields of its `Enrolment`."""
        study = Enrolment(**dict(self.notes.study) | place)
        changes = {"study": study, "participants": list(participants or self.notes.participants)}
        return dataclasses.replace(self, notes=self.notes.model_copy(update=changes))

    def like(self, record: Record) -> Self:
        """Return the plan with a saved table's default agents, which a later release may have changed."""
        kept = {s: name for s, name in enumerate(record.agents) if s in self.unnamed and was_a_default(name)}
        names, notes = tuple(kept.get(seat, name) for seat, name in enumerate(self.names)), self.notes
        if not notes.serve.from_file:
            condition = line_up_in_words(self.rules.teams, names, notes.people)
            notes = notes.model_copy(update={"condition": condition})
        return dataclasses.replace(self, names=names, notes=notes)

    def differences(self, record: Record, saved: TableNotes) -> list[str]:
        """Say how a saved table differs from this plan. What an older table didn't keep is no difference."""
        notes, terms = self.notes, self.notes.serve
        was, now = dict(saved.serve), dict(terms)
        if saved.serve.adviser is None:
            was["adviser"] = terms.adviser
            was["seed"] = terms.seed if record.hands[0].deal == self.record().hands[0].deal else None
        for design, each, rules in (was, saved, record.rules), (now, notes, self.rules):
            design |= {name: value for name, value in rules if name not in design} | {"people": each.people}
            design |= {f"question {name}": dict(one) for name, one in design.pop("questions").items()}
            if saved.study.size:
                design["participants" if terms.from_file else "--tables"] = each.study.size
            if terms.from_file:
                design |= {"games": each.study.games, "the condition": each.condition}
        for seat, names in enumerate(zip(record.agents, self.like(record).names, strict=False)):
            if seat not in notes.people + saved.people:
                role = "opponent" if (seat - notes.people[0]) % self.rules.teams else "partner"
                was[f"the {role} in seat {seat}"], now[f"the {role} in seat {seat}"] = names
        pairs = {name: (_plain(was.get(name)), _plain(now.get(name))) for name in now | was}
        changes = {name: (old, new) for name, (old, new) in pairs.items() if old != new}
        if changes.pop("from_file", None):
            return ["it was made from " + ("flags" if terms.from_file else "a study file")]
        return [
            f"{name} was {old!r}, and is now {new!r}" if len(f"{old}{new}") < 200 else f"{name} has changed"
            for name, (old, new) in changes.items()
        ]


def _plain(value: Any) -> Any:
    """With lists for tuples, as a record stores them."""
    return list(map(_plain, value)) if isinstance(value, tuple | list) else value


def plans_of_file(path: Path, trust: bool) -> list[Plan]:
    """Read a study file, and return every participant's tables. Its rules and deals lie beside it."""
    fields = read_toml(path)
    try:
        study = Study(**fields)
        for each in (study, *study.conditions.values()):
            Loader(trust).check_stored(filter(None, (each.partner, *each.opponents, each.adviser)), "It")
        return plans_of(study, beside=path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def plans_of(
    study: Study, people: Sequence[int] = (0,), invited: bool = True, beside: Path | None = None
) -> list[Plan]:
    """Return a study's tables, by participant and then game. `beside` is its file's folder, if it has one."""
    if study.games > len(study.conditions):
        raise InputError(f"games is {study.games}, with only {count(len(study.conditions), 'condition')}.")
    by_condition = []
    for name, own in study.conditions.items():
        shared = study.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})
        try:
            by_condition.append(list(_games(shared, name, people, invited, beside)))
        except InputError as error:
            raise InputError(f"In condition {name!r}: {error}" if beside else str(error)) from None
    orders = counterbalanced(len(by_condition))
    return [
        by_condition[condition][game].enrolled(
            participant_ids(party, len(people)) if invited else [],
            table=party * study.games + game,
        )
        for party in range(study.participants)
        for game, condition in enumerate(orders[party % len(orders)][: study.games])
    ]


def participant_ids(party: int, people: int) -> list[str]:
    """Return the ids of those who play together, for the party of this index."""
    return [f"P{party * people + place + 1:03}" for place in range(people)]


def counterbalanced(conditions: int) -> list[list[int]]:
    """Return a Williams square: each condition is in each place, and follows each other, equally often."""
    first = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(conditions)]
    orders = [[(each + shift) % conditions for each in first] for shift in range(conditions)]
    return orders + [order[::-1] for order in orders if conditions % 2]


def _games(
    study: Study, name: str, people: Sequence[int], invited: bool, beside: Path | None
) -> Iterator[Plan]:
    """One condition as a participant's first game, second and so on, which have deals of their own."""
    given = Rules(**study.rules) if isinstance(study.rules, dict) else study.rules
    rules = as_rules(beside / given if beside and isinstance(given, str) and Path(given).suffix else given)
    hands, starts = study.hands, list[GivenDeal | None]([None] * study.games)
    if study.deals is not None:
        starts[:] = _fixed_deals(Path(beside or "", study.deals), rules, study.games, hands)
        hands = len(starts[0].hands) if starts[0] else None
    if hands is not None:
        rules = rules.model_copy(update={"max_hands": hands})
        if hands > 1 and not study.stop_at_target:
            rules = rules.model_copy(update={"target": MAX_POINTS, "floor": None})
    names = tuple(line_up(rules, people, study.partner, study.opponents))
    unnamed = frozenset(
        seat
        for seat in range(rules.players)
        if seat not in people and not (study.opponents if (seat - people[0]) % rules.teams else study.partner)
    )
    adviser = study.adviser or default_agent(rules)
    for game, start in enumerate(starts, 1):
        terms = Terms(
            adviser=Spec.parse(adviser).text,
            hide_names=study.hide_names,
            hints=study.hints,
            delay=study.delay,
            invited=invited,
            seed=None if study.seed is None else study.seed + game - 1,
            deals=start.hands if start else (),
            from_file=beside is not None,
            consent=study.consent if game == 1 else "",
            questions=study.questions,
            completion_code=study.completion_code if game == study.games else "",
        )
        notes = TableNotes(
            people=list(people),
            condition=name if beside else line_up_in_words(rules.teams, names, people),
            study=Enrolment(size=study.participants, game=game, games=study.games),
            opened=[None] * len(people),
            serve=terms,
        )
        yield Plan(rules, names, notes, start, unnamed)


def _fixed_deals(path: Path, rules: Rules, games: int, hands: int | None) -> list[GivenDeal]:
    """Cut a file's hands, in order, into `games` games. By default they are as long as the file allows."""
    # A board that is repeated is meant twice. A game in a record is there twice because the sides swapped.
    given = read_deals(
        path, rules, False, most=games * MAX_FIXED_HANDS, repeats=path.suffix.lower() == ".pbn"
    )
    found = [
        ((game.dealer + place) % rules.players, deal)
        for game in given
        for place, deal in enumerate(game.hands)
    ]
    hands = hands or max(min(len(found) // games, rules.max_hands or MAX_FIXED_HANDS, MAX_FIXED_HANDS), 1)
    if len(found) < games * hands:
        raise InputError(
            f"{path} has {count(len(found), 'deal')}, too few for {count(games, 'game')} of "
            f"{count(hands, 'hand')}, which take {games * hands}."
        )
    blocks = [found[first : first + hands] for first in range(0, games * hands, hands)]
    if any(each[0] != (block[0][0] + n) % rules.players for block in blocks for n, each in enumerate(block)):
        warnings.warn(
            f"The deal passes to the left after each hand, so some will have another dealer than in {path}.",
            stacklevel=1,
        )
    return [given[0]._replace(dealer=block[0][0], hands=tuple(deal for _, deal in block)) for block in blocks]


def seats_in(text: str) -> list[int]:
    """Parse the value of `--people`."""
    if not re.fullmatch(r"\s*[0-9]([\s,]+[0-9])*[\s,]*", text):
        raise InputError(f"--people takes seat numbers, as in 0,2, not {text!r:.40}.")
    return list(map(int, re.findall("[0-9]", text)))
