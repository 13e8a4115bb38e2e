"""What a game with people at it keeps in its record's notes, and the upgrade of older notes."""

import dataclasses
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StringConstraints

from spades_agents.loading.migrate import migrate, upgraded_name
from spades_env.errors import InputError
from spades_env.records import Record
from spades_env.settings import Settings

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Moment = tuple[int, int]
"""The hand and the step of a decision, from 0."""


class Question(Settings):
    """Something to ask after a game."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: Line
    choices: tuple[Line, ...] = Field(default=(), max_length=30)
    """Without any, the answer is free text."""


class Terms(Settings):
    """The options of one table. They are saved with it, and a later server's options don't change them."""

    version: Literal[2] = 2
    adviser: str | None = None
    """None where the table is from before this was kept."""
    hide_names: bool = False
    hints: bool = True
    delay: float = Field(default=0, ge=0, le=60)
    """The least time that an agent's move takes, in seconds."""
    invited: bool = False
    """Whether the host made the table and handed out its links."""
    seed: int | None = None
    deals: tuple[tuple[Any, ...], ...] = ()
    """The cards of each hand, if a file gave them."""
    from_file: bool = False
    """Whether a study file made the table. It then asks for no name, and shows no review."""
    consent: str = ""
    questions: dict[str, Question] = Field(default_factory=dict)
    completion_code: str = ""


class Enrolment(Settings):
    """An invited table's place in its study."""

    id: str = ""
    """Shared by the tables that were made together. Empty for one that stands alone."""
    table: int = 0
    """Its index among them."""
    size: int | None = None
    """The study's `participants`, or `--tables`."""
    game: int = 1
    games: int = 1
    """How many each participant plays."""


class TableNotes(Settings):
    """The notes of a browser table. Times are in UTC, and None where an older table didn't keep them."""

    model_config = ConfigDict(frozen=False)

    people: list[int] = Field(min_length=1)
    participants: list[str] = Field(default_factory=list)
    """For each of `people`, at an invited table."""
    condition: str
    study: Enrolment = Field(default_factory=Enrolment)
    consented: str | None = None
    opened: list[str | None]
    """For each of `people`: when they first saw the table."""
    times: list[list[str | None]] = [[]]  # noqa: RUF012  (pydantic copies it)
    """By hand and action: when it was taken."""
    seconds: list[list[float]] = [[]]  # noqa: RUF012  (pydantic copies it)
    """By hand and action: the time that the decision took."""
    interrupted: list[Moment] = Field(default_factory=list)
    """The decisions in the course of which the person's page had to connect again."""
    hints: list[Moment] = Field(default_factory=list)
    answered: str | None = None
    """When the person went on from the finished game."""
    answers: dict[str, str] = Field(default_factory=dict)
    serve: Terms


def upgraded(record: Record) -> Record:
    """Return a record that was read from a file, with its agents' names and its notes in today's form."""
    if not record.notes.get("labels"):
        people = people_in(record)
        names = (name if seat in people else upgraded_name(name) for seat, name in enumerate(record.agents))
        record = dataclasses.replace(record, agents=tuple(names))
    terms = record.notes.get("serve")
    return (
        migrate(record, terms.get("version", 1), [_with_ids], "A table")
        if isinstance(terms, dict)
        else record
    )


def table_notes(record: Record) -> TableNotes | None:
    """Return the notes of an `upgraded` record, or None if it isn't from `spades serve`."""
    if not isinstance(record.notes.get("serve"), dict):
        return None
    notes = TableNotes(**record.notes)
    actions = [len(hand.actions) for hand in record.hands]
    if not actions == list(map(len, notes.seconds)) == list(map(len, notes.times)):
        raise InputError("A table's notes don't have one time for each action.")
    if notes.people != [seat for seat in notes.people if seat in people_in(record)] or not (
        len(notes.people) == len(notes.opened) and len(notes.participants) in (0, len(notes.people))
    ):
        raise InputError("A table's notes don't fit its seats.")
    return notes


def _with_ids(record: Record) -> Record:
    """Version 1 had no ids, so each invited seat is a participant of its own, under the name that it has."""
    terms, people = record.notes["serve"], record.notes.get("people")
    seats = people_in(record) or [0]
    notes = {
        **record.notes,
        "participants": [record.agents[seat] for seat in seats] if terms.get("invited") else [],
        "condition": line_up_in_words(record.rules.teams, record.agents, seats),
        "opened": [None] * len(people if isinstance(people, list) else ()),
        "times": [[None] * len(hand.actions) for hand in record.hands],
        "serve": terms | {"version": 2},
    }
    return dataclasses.replace(record, notes=notes)


def people_in(record: Record) -> list[int]:
    """Return the seats that people took, by the notes that `spades play` and `spades serve` write."""
    person = record.notes.get("person")
    seats = [person.get("seat")] if isinstance(person, dict) else record.notes.get("people")
    return [seat for seat in range(record.rules.players) if isinstance(seats, list) and seat in seats]


def sides(teams: int, names: Sequence[str], people: Sequence[int], seat: int) -> tuple[str, str]:
    """Return the agents on a seat's team, and those against it, each as in `A+B`."""
    agents = [
        (other % teams == seat % teams, name) for other, name in enumerate(names) if other not in people
    ]
    partners, opponents = (
        dict.fromkeys(n for is_ours, n in agents if is_ours == side) for side in (True, False)
    )
    return "+".join(partners), "+".join(opponents)


def line_up_in_words(teams: int, names: Sequence[str], people: Sequence[int]) -> str:
    """Name a condition that nobody has named, as in `with heuristic against greedy`."""
    found = zip(("with", "against"), sides(teams, names, people, people[0]), strict=True)
    return " ".join(f"{word} {agents}" for word, agents in found if agents) or "people only"


def utc_now() -> str:
    """Return the time as in `2026-03-01T09:30:00.250Z`."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
