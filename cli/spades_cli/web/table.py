"""One hosted game: its record on disk, and what each person at it is told.

All that is told of a hand in progress is made from that seat's `View`. The methods block, and are for one
thread at a time.
"""

import dataclasses
import logging
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field

from spades_agents.faults import blaming
from spades_agents.loading.versions import could_mean, versioned
from spades_agents.review import review
from spades_agents.session import Session, agents_in, state_of_play
from spades_cli.review_display import review_page
from spades_cli.web.hosting import Hosting, Terms
from spades_env import Game, InputError, View
from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.game.words import printable, question
from spades_env.records import Record, write_records
from spades_env.records.file import pick_record
from spades_env.render.brief import rules_in_brief
from spades_env.render.opinion import unit_of
from spades_env.render.page import frame_of, setting_of, sheet_line, tricks_of
from spades_env.render.replay import replay_page
from spades_env.settings import Settings

log = logging.getLogger("spades_env.serve")
_WORST = 5


class Refusal(Exception):
    """An error that a seat may be shown. Others may name an agent or its cards, so they go to the host."""


class _Notes(Settings):
    people: list[int] = Field(min_length=1)
    seconds: list[list[float]]
    """By hand and action: the time that the decision took."""
    hints: list[tuple[int, int]]
    """The hand and the step of each decision for which a hint was given."""
    serve: Terms


class Snapshot(NamedTuple):
    """The table between two actions. It never changes, so any thread may read it."""

    actions: int
    """How many have been taken in the game."""
    turn: int | None
    views: dict[int, View]
    frames: dict[int, dict[str, Any]]
    sheet: list[dict[str, Any]]


def new_record(hosting: Hosting) -> Record:
    """Return the record of a table at which nothing has been played."""
    notes = _Notes(people=list(hosting.people), seconds=[[]], hints=[], serve=hosting.terms)
    return Record.of(hosting.new_game(), list(map(versioned, hosting.names)), notes.model_dump())


class HostedTable:
    """A session, the file that it is saved in, and the frames that each person has yet to be sent."""

    def __init__(self, path: Path, hosting: Hosting, game: Game, names: list[str], notes: _Notes) -> None:
        self.path, self.terms, self.people = path, notes.serve, notes.people
        self.is_saved = True
        self._notes, self._adviser = notes, versioned(hosting.adviser)
        self._session = Session(
            game, self.people, names, hosting.adviser, hosting.trust, deals=self.terms.deals
        )
        self._unsent: dict[int, list[dict[str, Any]]] = {seat: [] for seat in self.people}
        self._pages: dict[Any, Any] = {}
        self.now = self._snapshot(list(map(sheet_line, game.history)))

    @classmethod
    def resume(cls, path: Path, hosting: Hosting) -> Self:
        """Load a saved table. Raises `InputError` if it seats an agent that the host didn't name."""
        record = pick_record(path, 1)
        if record.rules == hosting.rules:  # one object for all tables, which caches then find at once
            record = dataclasses.replace(record, rules=hosting.rules)
        notes = _Notes(**record.notes)
        if list(map(len, notes.seconds)) != [len(hand.actions) for hand in record.hands]:
            raise InputError("Its notes don't have one time for each action.")
        for seat, name in enumerate(record.agents):
            if seat not in notes.people and not any(could_mean(spec, name) for spec in hosting.agents):
                raise InputError(f"It seats {name!r:.80}, which this command line doesn't name.")
        return cls(path, hosting, record.game(), list(agents_in(record)), notes)

    def greeting(self, seat: int) -> dict[str, Any]:
        """Return the first message for a seat's page, with all that it needs to draw the table."""
        now = self.now
        return {"setting": self.setting(seat), "sheet": now.sheet, "frames": [now.frames[seat]]}

    def setting(self, seat: int) -> dict[str, Any]:
        """Return what a seat's page shows that doesn't change with the play: names, rules and options."""
        rules = self._session.game.rules
        about = {"seat": seat, "people": self.people, "hints": self.terms.hints, "target": rules.target}
        about["open"] = not self.terms.invited
        words = {"hands": rules.max_hands, "rules": [line[2:] for line in rules_in_brief(rules).splitlines()]}
        return setting_of(rules, self._shown_names()) | about | words

    def rename(self, seat: int, name: str) -> None:
        """Set a person's name."""
        self._session.names[seat] = printable(name)
        self._pages.clear()

    def requested_action(self, seat: int, at: int, move: str) -> int:
        """Return the action that `move` names, if it is legal for decision `at`. Raises `Refusal`."""
        view = self._view_on_turn(seat, at)
        try:
            action = parse_action(view.rules, move)
        except InputError:
            raise Refusal("That is not a move.") from None
        if action not in view.legal_actions:
            raise Refusal(f"Not allowed: {broken_rule(view, action)}.")
        return action

    def _view_on_turn(self, seat: int, at: int) -> View:
        now = self.now
        if now.turn != seat:
            raise Refusal("The game is over." if now.turn is None else "It isn't your turn.")
        if at != now.actions:
            raise Refusal("That decision has been made already.")
        return now.views[seat]

    def ask_agent(self) -> tuple[int, float]:
        """Return the action of the agent on turn, and the seconds that it took."""
        began = time.monotonic()
        return self._session.ask_agent(), time.monotonic() - began

    def step(self, action: int, seconds: float) -> None:
        """Play an action that took `seconds`, and queue the new frames for each person."""
        game, sheet = self._session.game, self.now.sheet
        try:
            self._session.step(action)
        finally:  # the action stands even if an agent fails on hearing of the hand
            self._notes.seconds[-1].append(round(seconds, 3))
            if len(game.history) > len(sheet):
                sheet = [*sheet, sheet_line(game.history[-1])]
                self._notes.seconds.extend([] if game.is_over else [[]])
                for seat in self.people:
                    last = View(game.rules, game.history[-1].tables, seat)
                    self._unsent[seat].append(self._frame(last, -1) | {"result": sheet[-1]})
            self.now = self._snapshot(sheet)
            for seat in () if game.is_over else self.people:
                self._unsent[seat].append(self.now.frames[seat])

    def save_and_collect(self) -> dict[int, dict[str, Any]]:
        """Save the game, and then return each person's frames since the last call."""
        self.save()
        unsent, self._unsent = self._unsent, {seat: [] for seat in self.people}
        return {seat: {"frames": frames, "saved": self.is_saved} for seat, frames in unsent.items()}

    def save(self) -> None:
        """Write the record. A failure is logged once and clears `is_saved`, and the game goes on."""
        try:
            write_records(
                self.path, [Record.of(self._session.game, self._session.names, self._notes.model_dump())]
            )
        except OSError as error:
            if self.is_saved:
                log.error("Can't save the game in %s: %s.", self.path, error.strerror)
            self.is_saved = False
        else:
            self.is_saved = True

    def hint(self, seat: int, at: int) -> dict[str, Any]:
        """Return the adviser's values for decision `at`, and note the hint in the record."""
        if not self.terms.hints:
            raise Refusal("There are no hints at this table.")
        view = self._view_on_turn(seat, at)
        best, values = self._session.hint(view)[1]
        place = len(self._notes.seconds) - 1, len(self._notes.seconds[-1])
        if place not in self._notes.hints:
            self._notes.hints.append(place)
            self.save()
        rows = [
            {"name": action_name(view.rules, action), "best": action in best}
            | ({"value": round(values[action], 4)} if action in values else {})
            for action in sorted(values, key=lambda action: -values[action]) or best
        ]
        unit = unit_of(self._session.agent(self._adviser))
        return {"at": at, "adviser": self._shown_adviser(), "unit": unit, "rows": rows}

    def page(self, kind: str, seat: int) -> str:
        """Return the `review` or `replay` page of a finished game, without the record's keys or notes."""
        session, adviser = self._session, self._shown_adviser()
        if not session.game.is_over:
            raise Refusal("The game isn't over yet.")
        if kind not in self._pages:
            names, judge = self._shown_names(), session.agent(self._adviser)
            record = Record.of(session.game, names, {"people": self.people})
            bots = {
                name: session.agent(session.names[s]) for s, name in enumerate(names) if s not in self.people
            }
            with session.agents.holding(), blaming("The adviser"):
                if kind == "replay":
                    self._pages[kind] = replay_page(record, judge, agent_name=adviser)
                else:
                    found = review([record], judge, seated=bots, worst=_WORST)
                    renamed = tuple(
                        dataclasses.replace(each, reference=adviser) for each in found.comparisons
                    )
                    self._pages[kind] = dataclasses.replace(found, agent=adviser, comparisons=renamed)
        if kind == "replay":
            return self._pages[kind]
        own = [each for grade in self._pages[kind].players for each in grade.worst if each.seat == seat]
        return review_page(self._pages[kind], [(each, "replay") for each in own], f"replay#seat={seat}")

    def close(self) -> None:
        """Close the table's agents."""
        self._session.close()

    def _shown_names(self) -> list[str]:
        hidden = self.terms.hide_names
        return [
            f"bot {s}" if hidden and s not in self.people else n for s, n in enumerate(self._session.names)
        ]

    def _shown_adviser(self) -> str:
        return "the adviser" if self.terms.hide_names else self._adviser

    def _snapshot(self, sheet: list[dict[str, Any]]) -> Snapshot:
        game, actions = self._session.game, sum(map(len, self._notes.seconds))
        views = {seat: game.view(seat) for seat in self.people}
        frames = {seat: self._frame(view, actions) for seat, view in views.items()}
        return Snapshot(actions, game.turn, views, frames, sheet)

    def _frame(self, view: View, at: int) -> dict[str, Any]:
        legal = [action_name(view.rules, action) for action in view.legal_actions]
        return frame_of(view) | {
            "at": at,
            "phase": view.phase,
            "legal": legal,
            "question": question(view) if legal else None,
            "state": " ".join(state_of_play(view)),
            "lastTrick": tricks_of(view, last=1),
        }
