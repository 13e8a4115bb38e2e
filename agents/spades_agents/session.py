"""A person's game against agents: who sits where, the clock, and saving it for later."""

import functools
import itertools
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from spades_agents.faults import blaming
from spades_agents.loading import load
from spades_env.agent import Agent, check_agent
from spades_env.errors import InputError, whole_number
from spades_env.game import Game
from spades_env.records import Record, read_records, write_records
from spades_env.render.opinion import Opinion, opinion
from spades_env.rules import Rules
from spades_env.settings import Settings
from spades_env.view import View

PERSON = "you"


class Place(Settings):
    """The person's side of a game, kept in the record's notes."""

    seat: int = 0
    minutes: float | None = Field(default=None, ge=0)
    """Left on the clock, in a timed game."""


class Session:
    """A game in which a person takes one seat. `names` has the agent for each of the others."""

    def __init__(
        self, game: Game, place: Place, names: Sequence[str], adviser: str | None = None, trust: bool = False
    ) -> None:
        self.game, self.seat, self.names = game, place.seat, tuple(names)
        self.path: Path | None = None
        """Where the game is kept saved, if anywhere."""
        self._adviser = adviser
        self._agent = functools.cache(functools.partial(_seated, rules=game.rules, trust=trust))
        for name in [*self.names[: self.seat], *self.names[self.seat + 1 :], *([adviser] if adviser else [])]:
            self._agent(name)
        self._deadline = None if place.minutes is None else time.monotonic() + 60 * place.minutes

    @property
    def view(self) -> View:
        return self.game.view(self.seat)

    @property
    def minutes_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0) / 60

    def step(self, action: int) -> None:
        """Act for the seat whose turn it is."""
        game = self.game
        if self.minutes_left == 0 and game.rules.max_hands != game.hands_played + 1:
            # As a hand limit, the clock is known to the agents, and the record replays to the same end.
            rules = game.rules.model_copy(update={"max_hands": game.hands_played + 1})
            self.game = Game._at(rules, game._tables, game.history)
        self.game.step(action)

    def let_agent_act(self) -> None:
        seat = self.game.turn or 0
        with self._consulting(self.names[seat], f"The agent in seat {seat}") as agent:
            self.step(agent.act(self.game.view(seat)))

    def hint(self) -> tuple[str, Opinion]:
        """The adviser's name, and what it makes of the person's view."""
        self._adviser = self._adviser or default_agent(self.game.rules)
        with self._consulting(self._adviser, "The adviser") as agent:
            return self._adviser, opinion(agent, self.view)

    @contextmanager
    def _consulting(self, name: str, role: str) -> Iterator[Agent]:
        with blaming(f"{role}, {name!r},"), _no_warning_of_hand_limits():
            yield self._agent(name)

    def save(self, path: Path) -> None:
        """Save the game, and keep it saved there from now on. No other file is ever replaced."""
        if os.path.lexists(path) and not (self.path and path.absolute() == self.path.absolute()):
            raise InputError(f"{path} exists already. Choose another name; to go on with it, use --resume.")
        notes = {"person": {"seat": self.seat, "minutes": self.minutes_left}}
        try:
            write_records(path, [Record.of(self.game, self.names, notes)])
        except OSError as error:
            raise InputError(f"Can't save the game in {path}: {error.strerror}.") from None
        self.path = path

    def keep_saved(self) -> None:
        if self.path:
            self.save(self.path)


def read_saved(path: Path) -> tuple[Record, Place]:
    """An unfinished game that `Session.save` wrote."""
    records = list(itertools.islice(read_records(path), 2))
    if len(records) != 1 or not isinstance(place := records[0].notes.get("person"), dict):
        raise InputError(f"{path} is not a game saved by `spades play`.")
    if records[0].is_over:
        raise InputError(f"The game in {path} is over. To look back at it, use `spades replay`.")
    return records[0], Place(**place)


def line_up(
    rules: Rules,
    seat: int,
    partner: str | None,
    opponents: Sequence[str],
    saved: Sequence[str] = (),
    trust: bool = False,
) -> list[str]:
    """Who sits in each seat: the agent asked for, else the one in the `saved` game, else the default.

    `opponents` has one agent for all other teams, or one for each, clockwise from `seat`.
    """
    seat = whole_number("seat", seat, 0, rules.players - 1)
    if len(opponents) not in (0, 1, rules.teams - 1):
        raise InputError(f"Give --opponents once, or once for each other team ({rules.teams - 1} here).")
    if partner and rules.team_size == 1:
        raise InputError("By these rules everyone plays alone. Leave out --partner.")
    names = {seat: PERSON}
    teams = [partner, *itertools.islice(itertools.cycle(opponents), rules.teams - 1)]
    for offset, spec in enumerate(teams):
        if spec:
            seats = [s for s in range((seat + offset) % rules.teams, rules.players, rules.teams) if s != seat]
            members = [spec] if os.path.exists(spec) else spec.split("+")
            if len(members) > len(seats):
                raise InputError(f"{spec} is {len(members)} agents, for a side with room for {len(seats)}.")
            names |= zip(seats, itertools.cycle(members))
    for other, name in enumerate(saved):
        if other not in names and ":" in name and not trust:
            raise InputError(
                f"The saved game seats {name!r:.80}, which runs code. If you trust it, add --trust."
            )
        names.setdefault(other, name)
    default = default_agent(rules) if len(names) < rules.players else ""
    return [names.get(other, default) for other in range(rules.players)]


def default_agent(rules: Rules) -> str:
    try:
        _seated("pretrained", rules, trust=False)
    except InputError:
        return "search"
    return "pretrained"


@contextmanager
def _no_warning_of_hand_limits() -> Iterator[None]:
    """The clock becomes a hand limit, which a network would take for other rules than it was trained on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This network was trained with max_hands=None;")
        yield


def _seated(name: str, rules: Rules, trust: bool) -> Agent:
    with _no_warning_of_hand_limits():
        agent = load(name, trust)
        check_agent(agent, rules)
    return agent
