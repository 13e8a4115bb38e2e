"""Playing one batch of a match. This is all that a worker does."""

from typing import Any

import numpy as np

from spades_agents.arena import _kernels
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._totals import DRAWS, HANDS, MARGIN, SWINGS_KEPT, TRUNCATED, WHOLE_WIN, WINS, Totals
from spades_agents.faults import fault
from spades_env import Agent, FinishedHand, Game, InputError, Rules
from spades_env.actions import refusal
from spades_env.agent import Team, ask
from spades_env.engine.jit import CompileError
from spades_env.engine.table import MAX_SEATS, OVER, TABLE, Ints, Tables, copy_tables, new_tables, rulebook
from spades_env.records import Record
from spades_env.records.line import encode, hand_fields


class AgentError(InputError):
    """An agent raised or played illegally. The message has its name, the seed and the position."""

    game: Game
    """The game at the decision that failed."""


def play_batch(match: Match, conditions: Conditions, recording: bool) -> tuple[Totals, bytes]:
    """The batch's sheet, and its games as lines of a record file if `recording`."""
    batch = _Batch(match, conditions)
    batch.play()
    rows = range(len(batch.tables) if recording else 0)
    return batch.sheet(), b"".join(encode(batch.record(row)) for row in rows)


def _seat_names(match: Match, rules: Rules, team: int) -> tuple[str, ...]:
    """Who sits where, when `match.a` plays as this team."""
    a, b = [name for entrant in match.a for name in entrant.member_names], match.b.member_names
    sides = (a if seat % rules.teams == team else b for seat in range(rules.players))
    return tuple(members[seat // rules.teams % len(members)] for seat, members in enumerate(sides))


class _Batch:
    def __init__(self, match: Match, conditions: Conditions) -> None:
        self.match, self.conditions = match, conditions
        self.rules, self.book = conditions.rules, rulebook(conditions.rules)
        teams = self.rules.teams
        games = len(match.deals) * teams
        self.seats = [_seat_names(match, self.rules, team) for team in range(teams)]
        self.tables = new_tables(games)
        self.team = np.arange(games) % teams  # (games,): the team that side 0 plays as
        self.sides = (np.arange(MAX_SEATS) % teams != self.team[:, None]).astype(np.int64)  # (games, seats)
        self.log = np.empty(games * conditions.truncate_after, TABLE)  # finished hands, as they finish
        self.logged = np.zeros(1, np.int64)
        self.places = np.zeros((games, conditions.truncate_after), np.int64)  # where each is in the log
        _kernels.deal_games(self.tables, self.book, conditions.seed, match.deals.start)

    def play(self) -> None:
        partners = [entrant.seated() for entrant in self.match.a]
        agents = (Team(partners) if len(partners) > 1 else partners[0], self.match.b.seated())
        # An agent with only `act` may well keep notes on the game, so it is shown one game after another.
        together = all(entrant.batched for entrant in (*self.match.a, self.match.b))
        for games in range(len(self.tables) if together else 1, len(self.tables) + 1):
            self._play_out(agents, self.tables[:games])

    def _play_out(self, agents: tuple[Agent, Agent], tables: Tables) -> None:
        book, turns, playing = self.book, np.empty(len(tables), np.int64), True
        while playing:
            playing = False
            for side, agent in enumerate(agents):
                rows = turns[: _kernels.find_turns(tables, book, self.sides, side, turns)]
                if len(rows):
                    playing = True
                    actions = self._ask(agent, rows)
                    bad = _kernels.play_actions(
                        tables, book, rows, actions, self.log, self.places, self.logged
                    )
                    if bad != _kernels.ALL_LEGAL:
                        game = self.game(rows[bad])
                        reason = refusal(game.view(game.turn or 0), int(actions[bad]))
                        raise self._blame(rows[bad], f"played illegally. {reason}")

    def _ask(self, agent: Agent, rows: Ints) -> Ints:
        try:
            return ask(agent, self.rules, self.tables, rows)
        except (Exception, SystemExit) as error:
            # Find the table at fault, unless the agent didn't compile: that is slow, and no table's doing.
            if len(rows) > 1 and not isinstance(error, CompileError):
                for row in rows[:, None]:
                    self._ask(agent, row)
            raise self._blame(rows[0], fault(error)) from error

    def _blame(self, row: int, deed: str) -> AgentError:
        game = self.game(row)
        record = Record.of(game, self.seats[self.team[row]], self._notes(row))
        seat, hand = game.turn or 0, hand_fields(self.rules, record.hands)[-1]
        failure = AgentError(
            f"The agent {record.agents[seat]!r} {deed}\n"
            f"  Where: seed {self.conditions.seed}, table {record.notes['table']}, "
            f"hand {game.hands_played + 1}, seat {seat}; rules: {self.rules}\n"
            f"  Seats: {', '.join(record.agents)}; dealer {game.dealer}; "
            f"scores {game.scores}; bags {game.bags}\n"
            f"  Deal: {' | '.join(hand['deal'])}\n"
            f"  Bidding: {hand['bidding'] or 'none yet'}\n"
            f"  Tricks: {' | '.join(hand['tricks']) or 'none yet'}"
        )
        failure.game = game
        return failure

    def game(self, row: int) -> Game:
        hands = tuple(FinishedHand(self.rules, hand) for hand in self._finished_hands(row)[:, None])
        return Game._at(self.rules, copy_tables(self.tables[row : row + 1]), hands)

    def _finished_hands(self, row: int) -> Tables:
        # As plain bytes, or numpy would copy them field by field.
        log = self.log.view(f"V{TABLE.itemsize}")
        return log[self.places[row, : self.tables["hands"][row]]].view(TABLE)

    def _notes(self, row: int) -> dict[str, Any]:
        return {"seed": self.conditions.seed, "table": self.match.deals[row // self.rules.teams]}

    def record(self, row: int) -> Record:
        """Of a game that has been played out."""
        now, notes = self.tables[row : row + 1], self._notes(row)
        if now["phase"].item() != OVER:
            notes["truncated"] = True
        return Record._at(self.rules, self._finished_hands(row), now, self.seats[self.team[row]], notes)

    def sheet(self) -> Totals:
        tables, teams = self.tables, self.rules.teams
        sheet = Totals.blank(self.rules, len(self.match.deals))
        margins = np.zeros((len(tables), tables["hands"].max()), np.int64)
        _kernels.tally(tables, self.book, self.log, self.places, sheet.counts, sheet.bids, margins)
        scores = tables["scores"][:, :teams]
        leads = scores == scores.max(axis=1, keepdims=True)
        columns = {
            WINS: leads[np.arange(len(tables)), self.team] * WHOLE_WIN // leads.sum(axis=1),
            MARGIN: margins.sum(axis=1),
            HANDS: tables["hands"],
            TRUNCATED: tables["phase"] != OVER,
            DRAWS: leads.sum(axis=1) > 1,
        }
        for column, by_game in columns.items():
            sheet.deals[:, column] = by_game.reshape(-1, teams).sum(axis=1)

        # A hand can be compared only if every game of its deal lasted long enough to reach it.
        shared = np.arange(margins.shape[1]) < tables["hands"].reshape(-1, teams).min(axis=1, keepdims=True)
        swings = margins.reshape(len(shared), teams, -1).sum(axis=1) * shared
        for deal in np.argsort(-abs(swings).max(axis=1), kind="stable")[:SWINGS_KEPT].tolist():
            number = int(abs(swings[deal]).argmax())
            if swings[deal, number]:
                lines = [self._lone_hand(deal * teams + team, number) for team in range(teams)]
                sheet.swings.append((int(swings[deal, number]), self.match.deals[deal], number, lines))
        return sheet

    def _lone_hand(self, row: int, number: int) -> str:
        hand = self._finished_hands(row)[number : number + 1]
        record = Record._at(self.rules, hand, hand, self.seats[self.team[row]], self._notes(row))
        return encode(record).decode()
