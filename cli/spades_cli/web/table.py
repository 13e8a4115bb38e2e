"""One hosted game: its record on disk, and what each person at it is told.

All that is told of a hand in progress is made from that seat's `View`. The methods block, and are for one
thread at a time.
"""

import dataclasses
import logging
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from spades_agents.faults import blaming
from spades_agents.loading.loader import Loader
from spades_agents.notes import TableNotes, table_notes, upgraded, utc_now
from spades_agents.review import review
from spades_agents.session import Session, state_of_play
from spades_cli.review_display import review_page
from spades_cli.web import limits
from spades_cli.web.study import Plan
from spades_env import InputError, View
from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.game.words import count, printable, question
from spades_env.records import Record, write_records
from spades_env.records.file import pick_record
from spades_env.render.brief import rules_in_brief
from spades_env.render.page import frame_of, setting_of, sheet_line, tricks_of
from spades_env.render.replay import replay_page
from spades_env.seats.agent import adapt

log = logging.getLogger("spades_env.serve")
_WORST = 5


class Refusal(Exception):
    """An error that a seat may be shown. Others may name an agent or its cards, so they go to the host."""


class Snapshot(NamedTuple):
    """The table between two actions. It never changes, so any thread may read it."""

    actions: int
    """How many have been taken in the game."""
    turn: int | None
    views: dict[int, View]
    frames: dict[int, dict[str, Any]]
    sheet: list[dict[str, Any]]


def read_table(path: Path) -> tuple[Record, TableNotes]:
    """Read a table's file, of any version. Raises `InputError`."""
    record = upgraded(pick_record(path, 1))
    if (notes := table_notes(record)) is None:
        raise InputError("It is not a table of `spades serve`.")
    return record, notes


class HostedTable:
    """A session, the file that it is saved in, and the frames that each person has yet to be sent.

    Raises:
        InputError: The file can't be read, or it names code that none of the server's `plans` does.
    """

    def __init__(self, path: Path, plans: Sequence[Plan], trust: bool) -> None:
        record, notes = read_table(path)
        self.path, self.notes, self.terms, self.people = path, notes, notes.serve, notes.people
        self.first_deal, self.is_saved = record.hands[0].deal, True
        self._adviser = str(self.terms.adviser or plans[0].notes.serve.adviser)
        stored = [self._adviser, *(name for s, name in enumerate(record.agents) if s not in self.people)]
        Loader(trust).check_stored(stored, "It", given=set().union(*(plan.agents for plan in plans)))
        # One object for all tables, which caches then find at once.
        rules = next((plan.rules for plan in plans if plan.rules == record.rules), record.rules)
        game = dataclasses.replace(record, rules=rules).game()
        self._session = Session(
            game, self.people, record.agents, self._adviser, trust, deals=self.terms.deals
        )
        self._session.hints = notes.hints
        self._unsent: dict[int, list[dict[str, Any]]] = {seat: [] for seat in self.people}
        self._pages: dict[Any, Any] = {}
        self._asides: dict[int, tuple[Any, ...]] = {}
        self.now = self._snapshot(list(map(sheet_line, game.history)))
        self._saved_actions, self._failure = self.now.actions, ""

    @property
    def stage(self) -> Literal["consent", "play", "over", "left"]:
        """How far the people are: `left` is once they have gone on from the finished game."""
        if self.terms.consent and not self.notes.consented:
            return "consent"
        return "play" if self.now.turn is not None else "left" if self.notes.answered else "over"

    @property
    def unsaved(self) -> str:
        """What the file lacks, and why."""
        behind = self.now.actions - self._saved_actions
        lacks = f"its last {behind} of {count(self.now.actions, 'action')}" if behind else "its latest notes"
        return f"{self.path} lacks {lacks}{', and the answers' * bool(self.notes.answers)}: {self._failure}."

    def greeting(self, seat: int) -> dict[str, Any]:
        """Return the first message for a seat's page, with all that it needs to draw the table."""
        now = self.now
        return {"setting": self.setting(seat), "sheet": now.sheet, "frames": [now.frames[seat]]}

    def setting(self, seat: int) -> dict[str, Any]:
        """Return what a seat's page shows that doesn't change with the play: names, rules and options."""
        rules, study = self._session.game.rules, self.notes.study
        return setting_of(rules, self._shown_names()) | {
            "seat": seat,
            "people": self.people,
            "hints": self.terms.hints,
            "open": not self.terms.invited,
            "study": self.terms.from_file,
            "game": f"Game {study.game} of {study.games}" if study.games > 1 else "",
            "target": rules.target,
            "hands": rules.max_hands,
            "rules": [line[2:] for line in rules_in_brief(rules).splitlines()],
        }

    def consent(self) -> None:
        """Note that the person has agreed to take part."""
        if self.stage == "consent":
            self.notes.consented = utc_now()
            self.save()

    def note_arrival(self, seat: int) -> bool:
        """Note when a seat first opens the table, and return whether that is now. It doesn't block."""
        place = self.people.index(seat)
        if is_first := self.notes.opened[place] is None and self.stage == "play":
            self.notes.opened[place] = utc_now()
        return is_first

    def rename(self, seat: int, name: str) -> None:
        """Set a person's name. Raises `Refusal`."""
        if self.terms.from_file or self.stage != "play":
            raise Refusal("This table takes no names." if self.terms.from_file else "The game is over.")
        self._session.names[seat] = printable(name)
        self.save()

    def answer(self, given: Mapping[str, str]) -> None:
        """Take the answers after a game. Those first given stand. Raises `Refusal`."""
        if self.stage == "left":
            return
        if self.stage != "over" or not self.terms.from_file:
            raise Refusal("There is nothing to answer now.")
        answers = {name: given.get(name, "").replace("\r\n", "\n").strip() for name in self.terms.questions}
        for name, asked in self.terms.questions.items():
            if asked.choices and answers[name] not in asked.choices:
                raise Refusal(f"Choose an answer to: {asked.text}")
            if len(answers[name]) > limits.ANSWER_LENGTH:
                raise Refusal(f"An answer can have {limits.ANSWER_LENGTH:,} characters.")
        self.notes.answers, self.notes.answered = answers, utc_now()
        self.save()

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

    def step(self, action: int, seconds: float, interrupted: bool = False) -> None:
        """Play an action that took `seconds`, and queue the new frames for each person.

        A page knows only how long it has been connected, so an `interrupted` decision is timed from the
        action before it.
        """
        game, sheet, notes = self._session.game, self.now.sheet, self.notes
        if interrupted:
            notes.interrupted.append((len(notes.times) - 1, len(notes.times[-1])))
            opened = notes.opened[self.people.index(game.turn or 0)]
            if began := max(
                filter(None, [opened, *(at for hand in notes.times[-2:] for at in hand)]), default=None
            ):
                seconds = max(seconds, (datetime.now(UTC) - datetime.fromisoformat(began)).total_seconds())
        try:
            self._session.step(action)
        finally:  # the action stands even if an agent fails on hearing of the hand
            notes.seconds[-1].append(round(seconds, 3))
            notes.times[-1].append(utc_now())
            if len(game.history) > len(sheet):
                sheet = [*sheet, sheet_line(game.history[-1])]
                if not game.is_over:
                    notes.seconds.append([])
                    notes.times.append([])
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

    def save(self) -> bool:
        """Write the record, and return whether that worked. A failure is logged once, and play goes on."""
        record = Record.of(self._session.game, self._session.names)
        try:
            write_records(self.path, [dataclasses.replace(record, notes=self.notes.model_dump())])
        except OSError as error:
            if self.is_saved:
                log.error("Can't save the game in %s: %s. Trying until it works.", self.path, error.strerror)
            self.is_saved, self._failure = False, str(error.strerror)
        else:
            if not self.is_saved:
                log.warning("The game in %s is saved again.", self.path)
            self.is_saved, self._saved_actions = True, self.now.actions
        return self.is_saved

    def hint(self, seat: int, at: int) -> dict[str, Any]:
        """Return the adviser's values for decision `at`, and note the hint in the record."""
        if not self.terms.hints:
            raise Refusal("There are no hints at this table.")
        view = self._view_on_turn(seat, at)
        best, values = self._session.hint(view)[1]
        self.save()
        rows = [
            {"name": action_name(view.rules, action), "best": action in best}
            | ({"value": round(values[action], 4)} if action in values else {})
            for action in sorted(values, key=lambda action: -values[action]) or best
        ]
        unit = adapt(self._session.agent(self._adviser)).unit
        return {"at": at, "adviser": self._shown_adviser(), "unit": unit, "rows": rows}

    def page(self, kind: str, seat: int) -> str:
        """Return the `review` or `replay` page of a finished game, without the record's keys or notes."""
        session, adviser = self._session, self._shown_adviser()
        if kind not in self._pages:
            shown, judge = self._shown_names(), session.agent(self._adviser)
            names = [
                f"{name} (seat {s})" if s in self.people and shown.count(name) > 1 else name
                for s, name in enumerate(shown)
            ]
            record = Record.of(session.game, names, {"people": self.people, "hints": self.notes.hints})
            bots = {
                name: session.agent(session.names[s]) for s, name in enumerate(names) if s not in self.people
            }
            # Its opinion of the agents would show which of them is the adviser itself.
            judged = self.people if self.terms.hide_names else None
            with session.agents.holding(), blaming("The adviser"):
                if kind == "replay":
                    self._pages[kind] = replay_page(record, judge, agent_name=adviser, judged=judged)
                else:
                    found = review([record], judge, seated=bots, worst=_WORST)
                    self._pages[kind] = dataclasses.replace(
                        found,
                        agent=adviser,
                        players=tuple(each for each in found.players if each.is_person or not judged),
                        comparisons=tuple(
                            dataclasses.replace(c, reference=adviser) for c in found.comparisons
                        ),
                    )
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
        game, actions = self._session.game, sum(map(len, self.notes.seconds))
        views = {seat: game.view(seat) for seat in self.people}
        frames = {seat: self._frame(view, actions) for seat, view in views.items()}
        return Snapshot(actions, game.turn, views, frames, sheet)

    def _frame(self, view: View, at: int) -> dict[str, Any]:
        legal = [action_name(view.rules, action) for action in view.legal_actions]
        # Most actions change neither of these, and a frame is most of what a move costs the server.
        stage = view.hands_played, view.phase, view.tricks, view.spades_broken
        if self._asides.get(view.seat, (None,))[0] != stage:
            self._asides[view.seat] = stage, " ".join(state_of_play(view)), tricks_of(view, last=1)
        _, state, last_trick = self._asides[view.seat]
        return frame_of(view) | {
            "at": at,
            "phase": view.phase,
            "legal": legal,
            "question": question(view) if legal else None,
            "state": state,
            "lastTrick": last_trick,
        }
