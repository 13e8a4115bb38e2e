"""A game with people at it, in the terminal or the browser: who sits where, the clock, hints and saving."""

import itertools
import os
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from pydantic import Field

from spades_agents.faults import blaming, fault
from spades_agents.loading.loader import Loader
from spades_agents.loading.specs import Spec
from spades_agents.notes import Moment, upgraded
from spades_env.engine.table import ONLY_ROW
from spades_env.errors import InputError, whole_number
from spades_env.game.position import FinishedHand
from spades_env.game.setup import Deal, set_up
from spades_env.game.state import Game, View
from spades_env.game.words import count, team_progress
from spades_env.records import Record, read_records, write_records
from spades_env.render.opinion import Opinion, opinion
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, adapt, parts_of
from spades_env.seats.answers import culprit_of
from spades_env.seats.driver import Driver
from spades_env.settings import Settings

PERSON = "you"


class Place(Settings):
    """The person's seat and clock, which a saved game keeps in its notes."""

    seat: int = 0
    minutes: float | None = Field(default=None, ge=0)
    """The time left, in a timed game."""
    hints: list[Moment] = Field(default_factory=list)
    """As `Session.hints`. The notes have them beside the rest, as those of a browser table do."""


class Session:
    """A game in which people take some seats, and agents that the session loads take the others.

    Args:
        game: The game, new or in progress.
        people: The people's seats.
        names: For each seat, a person's name or the agent to load.
        adviser: The agent that gives hints. By default, `default_agent`.
        trust: Whether to allow agent files that run code when they are loaded.
        minutes: A time limit, after which the hand in progress is the last.
        deals: Fixed cards for the game's hands, from its first.
    """

    def __init__(
        self,
        game: Game,
        people: Sequence[int],
        names: Sequence[str],
        adviser: str | None = None,
        trust: bool = False,
        minutes: float | None = None,
        deals: Sequence[Deal] = (),
    ) -> None:
        self.game, self.people = game, tuple(people)
        self.names = [name if seat in people else Spec.parse(name).text for seat, name in enumerate(names)]
        self.seat = self.people[0]
        """The first person's, who in the terminal is the only one."""
        self.path: Path | None = None
        """Where the game is kept saved, if anywhere."""
        self.hints: list[Moment] = []
        """The decisions that had a hint, for which a review leaves the game out of its comparison."""
        self._adviser, self._deals = adviser, deals
        self.agents = Loader(trust)
        self._driver = Driver(game.rules, 1)
        with self.agents.unless_failed():
            seated = {s: self.agent(name) for s, name in enumerate(self.names) if s not in self.people}
            for seat, agent in seated.items():
                self._driver.seated[0, seat] = self._driver.enrol(agent)[seat]
            # Settled once, as looking through an agent's parts takes longer than a network's move.
            self._unsafe = {
                seat: agent
                for seat, agent in seated.items()
                if not all(adapt(part).is_thread_safe for part in parts_of(agent))
            }
            if adviser:
                self.agent(adviser)
            for hand in game.history:
                self._show_agents(hand)
        self._deadline = None if minutes is None else time.monotonic() + 60 * minutes

    @property
    def view(self) -> View:
        """The first person's view."""
        return self.game.view(self.seat)

    @property
    def minutes_left(self) -> float | None:
        """The time left in a timed game, and otherwise None."""
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0) / 60

    def step(self, action: int) -> None:
        """Take a legal action for the seat to act. If it ends a hand, show that hand to the agents."""
        game, hands = self.game, len(self.game.history)
        if self.minutes_left == 0 and game.rules.max_hands != game.hands_played + 1:
            # As a hand limit, the clock is known to the agents, and the record replays to the same end.
            rules = game.rules.model_copy(update={"max_hands": game.hands_played + 1})
            self.game = Game.from_tables(rules, game.tables, game.history)
            self._driver.change_rules(rules)
        self.game.step(action)
        if len(self.game.history) > hands:
            if not self.game.is_over and hands + 1 < len(self._deals):
                set_up(self.game.tables, self.game.rules, self._deals[hands + 1])
            self._show_agents(self.game.history[-1])

    def ask_agent(self) -> int:
        """Return the action of the agent on turn, without playing it. Its failure is an `InputError`."""
        agent = self._unsafe.get(self.game.turn or 0)
        with self._naming_the_seat(), nullcontext() if agent is None else self.agents.holding(agent):
            return self._driver.ask_seated(self.game.tables, 0)

    def let_agent_act(self) -> None:
        """Ask the agent on turn, and play its action."""
        self.step(self.ask_agent())

    def close(self) -> None:
        """Close the agents that no other session is using."""
        self.agents.close()

    def _show_agents(self, hand: FinishedHand) -> None:
        with self._naming_the_seat(), self.agents.holding():
            self._driver.end_hands(hand.tables, ONLY_ROW, lambda _: True)

    def hint(self, view: View) -> tuple[str, Opinion]:
        """Return the adviser's name, and its best actions and values for the person on turn."""
        self._adviser = Spec.parse(self._adviser or default_agent(self.game.rules)).text
        with blaming(f"The adviser, {self._adviser!r},"), no_warning_of_hand_limits():
            adviser = self.agent(self._adviser)
            with self.agents.holding(adviser):
                found = opinion(adviser, view)
        hands = Record.of(self.game).hands
        if (moment := (len(hands) - 1, len(hands[-1].actions))) not in self.hints:
            self.hints.append(moment)
        return self._adviser, found

    def agent(self, name: str) -> Agent:
        """Return the agent of this name, loaded once for the session."""
        with no_warning_of_hand_limits():
            return self.agents.get(name, self.game.rules)

    @contextmanager
    def _naming_the_seat(self) -> Iterator[None]:
        try:
            with no_warning_of_hand_limits():
                yield
        except (Exception, SystemExit) as error:
            if (culprit := culprit_of(error)) is None:
                raise
            agent = f"The agent in seat {culprit.seat}, {self.names[culprit.seat]!r},"
            raise InputError(f"{agent} {fault(error)}") from error

    def save(self, path: Path) -> None:
        """Save the game, and keep it saved there from now on. No other file is ever replaced."""
        if os.path.lexists(path) and not (self.path and path.absolute() == self.path.absolute()):
            raise InputError(f"{path} exists already. Choose another name; to go on with it, use --resume.")
        notes = {"person": {"seat": self.seat, "minutes": self.minutes_left}, "hints": self.hints}
        try:
            write_records(path, [Record.of(self.game, self.names, notes)])
        except OSError as error:
            raise InputError(f"Can't save the game in {path}: {error.strerror}.") from None
        self.path = path

    def keep_saved(self) -> None:
        """Save the game again, if it has a `path`."""
        if self.path:
            self.save(self.path)


def state_of_play(view: View) -> Iterator[str]:
    """Yield sentences on the team's contract and on whether spades are broken, during the play."""
    rules = view.rules
    if view.phase == "play":
        if rules.team_size > 1:
            yield f"Your team: {team_progress(view, view.team)}."
        if rules.spades_broken_by != "nothing":
            yield "Spades are broken." if view.spades_broken else "Spades are not broken."


def read_saved(path: Path) -> tuple[Record, Place]:
    """Read an unfinished game that `Session.save` wrote, with the person's seat and clock."""
    records = list(itertools.islice(read_records(path), 2))
    if len(records) != 1 or not isinstance(place := records[0].notes.get("person"), dict):
        raise InputError(f"{path} is not a game saved by `spades play`.")
    if records[0].is_over:
        raise InputError(f"The game in {path} is over. To look back at it, use `spades replay`.")
    return upgraded(records[0]), Place(**place | {"hints": records[0].notes.get("hints", [])})


def line_up(
    rules: Rules,
    people: Sequence[int],
    partner: str | None,
    opponents: Sequence[str],
    saved: Sequence[str] = (),
    trust: bool = False,
) -> list[str]:
    """Decide who sits in each seat: the agent asked for, else the one in the saved game, else the default.

    Args:
        rules: The rules.
        people: The people's seats.
        partner: The agent for the other seats of the first person's team.
        opponents: One agent for all the other teams, or one for each, clockwise from the first person.
        saved: The names in a saved game, by seat.
        trust: Whether a saved name may be one that runs code.

    Returns:
        A name for each seat, with its version.
    """
    seat, *others = (whole_number("seat", each, 0, rules.players - 1) for each in people)
    if len(set(people)) < len(people):
        raise InputError(f"Each person needs a seat of their own, not {', '.join(map(str, people))}.")
    if len(opponents) not in (0, 1, rules.teams - 1):
        raise InputError(f"Name the opponents once, or once for each other team ({rules.teams - 1} here).")
    if partner and rules.team_size == 1:
        raise InputError("By these rules everyone plays alone. Leave out the partner.")
    names = {each: f"person {each}" if others else PERSON for each in people}
    teams = [partner, *itertools.islice(itertools.cycle(opponents), rules.teams - 1)]
    for offset, spec in enumerate(teams):
        if spec:
            seats = [
                s for s in range((seat + offset) % rules.teams, rules.players, rules.teams) if s not in people
            ]
            members = [
                each.name if each.kind == "built-in" and not each.options else each.text  # in lower case
                for each in Spec.parse(spec).members
            ]
            if len(members) > len(seats) and (seats or not offset or len(opponents) == rules.teams - 1):
                raise InputError(
                    f"{spec} is {count(len(members), 'agent')}, for a side with room for {len(seats)}."
                )
            names |= zip(seats, itertools.cycle(members))
    kept = {other: name for other, name in enumerate(saved) if other not in names}
    Loader(trust).check_stored(kept.values(), "The saved game", given=filter(None, teams))
    names |= kept
    for other in set(range(rules.players)) - set(names):
        is_partner = any((other - each) % rules.teams == 0 for each in people)
        names[other] = Spec.parse(default_agent(rules, is_partner=is_partner)).text
    return [names[other] for other in range(rules.players)]


def default_agent(*rules: Rules, is_partner: bool = False) -> str:
    """Return the first that can play by all these rules: `teammate` for a partner, `pretrained`, `search`."""
    for name in ("teammate", "pretrained") if is_partner else ("pretrained",):
        with suppress(InputError), no_warning_of_hand_limits():
            for each in rules:
                Loader().load(name, each)
            return name
    return "search"


def was_a_default(name: str) -> bool:
    """Whether some release has seated this versioned agent where none was named."""
    return bool(re.fullmatch("(pretrained|teammate)-v[0-9]+", name))


@contextmanager
def no_warning_of_hand_limits() -> Iterator[None]:
    """Silence a network's warning about when a game ends, which a clock or a fixed number of hands sets."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", r"This network was trained with ((target|floor)=\S+, )*max_hands=None;"
        )
        yield
