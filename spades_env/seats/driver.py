"""The one loop that asks seated agents and plays their answers."""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.engine import waiting
from spades_env.engine.direct import OwnsArrays, direct
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.engine.waiting import ASK_ALWAYS, CALLER, FORCED
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, Player, adapt, member_at, members_of
from spades_env.seats.answers import Culprit, accuse
from spades_env.seats.sitting import Conduct, Sitting, new_games

Settle: TypeAlias = Callable[[Ints], Any]
"""Called with the rows whose hands were just scored. It deals again, and returns which games go on."""
Lock: TypeAlias = AbstractContextManager[Any]

_NO_LOCK = nullcontext()
_ASK_LAST = 1 << 40
_gather, _play_legal = direct(waiting.gather), direct(waiting.play_legal)


class Driver(OwnsArrays):
    """Asks the agents at N tables for their actions, and plays them.

    Fill `seated` with numbers from `enrol`, call `begin` for new games, and then `play`.

    An agent's exception passes through unchanged, and a wrong answer raises `IllegalAction`. Either way
    `culprit_of` says which agent it came from. Threads may work on different rows, if they share a
    `lock`.
    """

    def __init__(self, rules: Rules, size: int, conduct: Conduct | None = None) -> None:
        self.rules, self.conduct, self.book = rules, conduct or Conduct(), rulebook(rules)
        self.players: list[Player] = []
        self.seated = np.full((size, rules.players), CALLER, np.int32)
        """(N, seats): an index into `players`, or CALLER."""
        self.substituted = np.zeros((size if self.conduct.forgives else 0, rules.players), np.int64)
        """(N, seats): how many illegal answers were replaced."""
        self._sittings: list[Sitting] = []  # one for each of `players`
        self._advisers: list[tuple[Player, Sitting]] = []
        self._games, self._live = new_games(size), np.zeros(size, bool)
        self._handicaps = np.zeros(0, np.int64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for sitting in (*self._sittings, *(sitting for _, sitting in self._advisers)):
            sitting.games = self._games  # each may have been given a copy

    def enrol(self, agent: Agent) -> Ints:
        """Register an agent or a team. Returns (seats,) numbers, each for that column of `seated`."""
        members = [member_at(agent, self.rules, seat) for seat in range(self.rules.players)]
        for member in members:
            if not any(player.agent is member for player in self.players):
                self._set_players([*self.players, adapt(member)], [*self._sittings, self._new_sitting()])
        numbers = {id(player.agent): number for number, player in enumerate(self.players)}
        return np.array([numbers[id(member)] for member in members])

    def keep_only(self, agents: Sequence[Agent]) -> None:
        """Forget the agents that are neither among `agents` nor seated. The rest may get new numbers."""
        wanted = {id(member) for agent in agents for member in members_of(agent)}
        busy = set(np.unique(self.seated).tolist()) if self.players else ()
        kept = [n for n, player in enumerate(self.players) if n in busy or id(player.agent) in wanted]
        if len(kept) < len(self.players):
            self.seated = np.where(self.seated == CALLER, CALLER, np.searchsorted(kept, self.seated))
            self.seated = self.seated.astype(np.int32)
            self._set_players([self.players[n] for n in kept], [self._sittings[n] for n in kept])

    def _new_sitting(self) -> Sitting:
        return Sitting(self._games, self.conduct)

    def _set_players(self, players: list[Player], sittings: list[Sitting]) -> None:
        self.players, self._sittings = players, sittings
        # An agent that waits on something else is asked last, so that it has the most tables to wait for.
        self._handicaps = np.array([_ASK_LAST * player.is_async for player in players], np.int64)

    def renewed(self) -> Self:
        """Return a copy with the same agents, which remember nothing of this driver's games."""
        fresh = copy.copy(self)
        fresh.seated, fresh._live = self.seated.copy(), self._live.copy()
        fresh._games = new_games(len(self._live))
        fresh._sittings, fresh._advisers = [fresh._new_sitting() for _ in self.players], []
        return fresh

    def begin(self, rows: Ints) -> None:
        """Record that these tables have started new games, so that agents' memories start anew."""
        self._games[rows] += len(self._games)
        self._live[rows] = True

    def play(
        self, tables: Tables, rows: Ints, settle: Settle, skip: int = ASK_ALWAYS, lock: Lock = _NO_LOCK
    ) -> bool:
        """Play until each of `tables[rows]` waits for the caller or is over.

        Args:
            tables: All N tables, contiguous.
            rows: The tables to play.
            settle: Called with the rows whose hands have been scored.
            skip: Which of the caller's forced cards to play for it: see `engine.waiting`.
            lock: Held while an agent is called.

        Returns:
            Whether any hand ended.
        """
        book, size, hands_ended = self.book, len(rows), False
        work = np.empty((5, max(size, len(self.players))), np.int64)
        work[0, :size] = rows
        assert tables.flags.c_contiguous and len(tables) == len(self._live)  # `direct` checks nothing
        _, waiting_rows, cards, ended, _ = work
        while True:
            state = self.seated, self._live, self._handicaps
            size, number, found = _gather(tables, book, *state, skip, size, work)
            if not found:
                return hands_ended
            rows = waiting_rows[:found]
            if number == FORCED:
                actions = cards
            else:
                with lock:
                    actions = self.players[number].decide(
                        self.rules, tables, rows.copy(), self._sittings[number]
                    )
            while len(rows):
                played, scored = _play_legal(tables, book, rows, actions, ended)
                if scored:
                    hands_ended = True
                    self.end_hands(tables, ended[:scored], settle, lock)
                if played == len(rows):
                    break
                rows, actions = rows[played:], actions[played:].copy()
                actions[0] = self._substitute(self.players[number], tables, rows.item(0), actions.item(0))

    def end_hands(self, tables: Tables, rows: Ints, settle: Settle, lock: Lock = _NO_LOCK) -> None:
        """Call the agents' `hand_ended` for the hands just scored at `tables[rows]`, and then `settle`."""
        with lock:
            for number, player in enumerate(self.players):
                if player.listens:
                    self._tell(player, self._sittings[number], tables, rows, self.seated[rows] == number)
            for player, sitting in self._advisers:
                if player.listens:
                    self._tell(player, sitting, tables, rows, sitting.has_played(rows))
        self._live[rows] = settle(rows)

    def _tell(
        self, player: Player, sitting: Sitting, tables: Tables, rows: Ints, seats: NDArray[np.bool_]
    ) -> None:
        for index, seat in np.argwhere(seats).tolist():
            row = rows.item(index)
            try:
                own = sitting.player(player, row, seat) if player.makes_players else player
                own.hand_ended(sitting.view(self.rules, tables, row, seat))
            except (Exception, SystemExit) as error:
                accuse(error, Culprit(player.agent, row, seat))
                raise

    def ask(self, agent: Agent, tables: Tables, rows: Ints) -> Ints:
        """Return the legal actions that `agent` would take at `tables[rows]`, without playing them.

        An agent with a memory then follows those seats to the end of their games.
        """
        actions, members = np.empty(len(rows), np.int64), {id(each): each for each in members_of(agent)}
        for member in members.values():
            theirs: Any = slice(None)
            if len(members) > 1:
                seats = [member_at(agent, self.rules, seat) is member for seat in range(self.rules.players)]
                theirs = np.array(seats)[tables["turn"][rows]]
            if len(own := rows[theirs]):
                player, sitting = self._adviser(member)
                actions[theirs] = player.legal_actions(self.rules, tables, own, sitting)
        return actions

    def ask_seated(self, tables: Tables, row: int) -> int:
        """Return the legal action of the seated agent on turn at one table, without playing it."""
        number = self.seated[row, tables["turn"][row]]
        return (
            self.players[number]
            .legal_actions(self.rules, tables, np.array([row]), self._sittings[number])
            .item()
        )

    def change_rules(self, rules: Rules) -> None:
        """Go on with the same games under rules that differ only in how the game ends."""
        self.rules, self.book = rules, rulebook(rules)

    def _adviser(self, agent: Agent) -> tuple[Player, Sitting]:
        for player, sitting in self._advisers:
            if player.agent is agent:
                return player, sitting
        player, sitting = adapt(agent), self._new_sitting()
        if player.remembers:
            rows = np.arange(len(self._games))
            self._advisers = [each for each in self._advisers if each[1].has_played(rows).any()]
            self._advisers.append((player, sitting))
        return player, sitting

    def _substitute(self, player: Player, tables: Tables, row: int, action: int) -> int:
        if not self.conduct.forgives:
            raise player.refusal(self.rules, tables, row, action)
        self.substituted[row, tables["turn"][row]] += 1
        return waiting.stand_in(tables, self.book, row)
