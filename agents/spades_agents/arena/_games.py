"""Playing one batch of a match. This is all that a worker does."""

import copy
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.arena import _kernels
from spades_agents.arena._entrants import Side
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._totals import (
    DRAWS,
    HANDS,
    MARGIN,
    SAMPLE_DEALS,
    SWINGS_KEPT,
    TRUNCATED,
    WHOLE_WIN,
    WINS,
    RawSwing,
    Totals,
)
from spades_agents.faults import fault
from spades_agents.loading.versions import as_stored
from spades_env import Agent, FinishedHand, Game, InputError
from spades_env.engine.table import (
    OVER,
    PLAY,
    TABLE,
    Ints,
    Tables,
    copy_tables,
    new_tables,
    rulebook,
)
from spades_env.game.setup import set_up
from spades_env.records import Record
from spades_env.records.line import encode, hand_fields
from spades_env.seats.driver import Driver
from spades_env.seats.player import Conduct, Culprit, culprit_of
from spades_env.seats.seating import draw_from
from spades_env.seats.team import Team


class AgentError(InputError):
    """An agent raised or played illegally. The message has its name, the seed and the position."""

    game: Game
    """The game at the decision that failed."""


class Work(NamedTuple):
    """What every batch of a run is played under."""

    conditions: Conditions
    conduct: Conduct
    run: str
    """Tells this run's agents from others that a worker has loaded."""
    released: bool
    """Whether the run closes its workers' agents when it ends."""
    recording: bool


def play_batch(match: Match, work: Work) -> tuple[Totals, bytes]:
    """The batch's totals, and its games as lines of a record file if it is `recording`."""
    with ExitStack() as seated:
        sides = [
            [seated.enter_context(entrant.seated(work.run, work.released)) for entrant in side.entrants]
            for side in (match.a, match.b)
        ]
        batch = _Batch(match, work.conditions, work.conduct, sides)
        try:
            batch.play()
        except (AgentError, KeyboardInterrupt) as error:
            # An async agent's games may have cost money, so a batch that fails hands back those that ended.
            parts = batch.finished_parts() if match.pace.is_async else []
            vars(error)["_finished_deals"] = [
                (part.match.deals, *part.outcome(work.recording)) for part in parts
            ]
            raise
    return batch.outcome(work.recording)


class _Batch:
    """Row `r` holds deal `r // teams`, with side `a` as team `r % teams`."""

    def __init__(
        self, match: Match, conditions: Conditions, conduct: Conduct, sides: list[list[Agent]]
    ) -> None:
        self.match, self.conditions = match, conditions
        self.rules, self.book = conditions.rules, rulebook(conditions.rules)
        teams, games = self.rules.teams, len(match.deals) * self.rules.teams
        self.tables, self.rows = new_tables(games), np.arange(games)
        self.team = self.rows % teams  # (games,): the team that side `a` plays as
        self.is_b = np.arange(self.rules.players) % teams != self.team[:, None]  # (games, seats)
        self.log = np.empty(games * conditions.most_hands, TABLE)  # finished hands, as they finish
        self.logged = np.zeros(1, np.int64)
        self.places = np.zeros((games, conditions.most_hands), np.int64)  # where each is in the log
        _kernels.deal_games(self.tables, self.book, conditions.seed, match.deals.start)
        for row in range(games if match.given else 0):
            dealer, scores, bags, hands = match.given[row // teams]
            set_up(self.tables[row : row + 1], self.rules, hands[0], dealer, scores, bags)
        self.driver, self.ended = Driver(self.rules, games, conduct), np.zeros(games, bool)
        self.substituted = self.driver.substituted
        (a, a_names), (b, b_names) = map(self._line_up, (match.a, match.b), sides, (0, 1))
        self.driver.seated[:], self.names = np.where(self.is_b, b, a), np.where(self.is_b, b_names, a_names)

    def _line_up(self, side: Side, agents: list[Agent], label: int) -> tuple[Ints, NDArray[Any]]:
        """(games, seats): the number and the name of whoever would take each seat for this side."""
        names = [entrant.members or (entrant.name,) for entrant in side.entrants]
        if side.is_partnership:
            agents, names = [Team(agents)], [tuple(entrant.name for entrant in side.entrants)]
        places = np.arange(self.rules.players) // self.rules.teams
        by_seat = np.array([np.array(each, object)[places % len(each)] for each in names])
        drawn = draw_from(side.weights or (1,), self.tables, self.rows, label)
        return np.array([self.driver.enrol(agent) for agent in agents])[drawn], by_seat[drawn]

    def play(self) -> None:
        self.driver.begin(self.rows)
        try:
            for rows in self.rows[:, None] if self.match.pace.serial else [self.rows]:
                self.driver.play(self.tables, rows, self._settle)
        except (Exception, SystemExit) as error:
            if (culprit := culprit_of(error)) is None:
                raise
            raise self._blame(culprit, fault(error)) from error

    def outcome(self, recording: bool) -> tuple[Totals, bytes]:
        return self.totals(), b"".join(
            encode(self.record(row)) for row in (self.rows.tolist() if recording else ())
        )

    def finished_parts(self) -> Iterator["_Batch"]:
        """A batch for each run of deals whose games have all ended."""
        teams = self.rules.teams
        for deals in self.match.stretches(self.ended.reshape(-1, teams).all(axis=1)):
            start = deals.start - self.match.deals.start
            part, rows = copy.copy(self), slice(start * teams, (start + len(deals)) * teams)
            for name in ("tables", "team", "is_b", "places", "names", "substituted"):
                setattr(part, name, getattr(self, name)[rows])
            part.match, part.rows = self.match.part(deals), np.arange(len(part.tables))
            yield part

    def _settle(self, rows: Ints) -> NDArray[np.bool_]:
        going, given = np.empty(len(rows), bool), self.match.given
        _kernels.log_hands(self.tables, self.book, rows, self.log, self.places, self.logged, going)
        for row in rows[going].tolist() if given else ():
            hands = given[row // self.rules.teams].hands
            if (number := self.tables["hands"].item(row)) < len(hands):
                set_up(self.tables[row : row + 1], self.rules, hands[number])
        self.ended[rows] = ~going
        return going

    def _blame(self, culprit: Culprit, deed: str) -> AgentError:
        row, seat = culprit.row, culprit.seat
        scored = self.tables["phase"].item(row) > PLAY
        if scored:  # the agent failed on hearing of the hand, which isn't logged yet
            kept = copy_tables(self.tables[row : row + 1])
            self._settle(np.array([row]))
            self.tables[row], self.ended[row] = kept[0], False
        game = self.game(row)
        record = Record.of(game, self._names(row), self._notes(row))
        hand = hand_fields(self.rules, record.hands)[-1]
        among = f" (the first of {culprit.among} decisions in that call)" if culprit.among > 1 else ""
        failure = AgentError(
            f"The agent {record.agents[seat]!r} {deed}\n"
            f"  Where: seed {self.conditions.seed}, table {record.notes['table']}, "
            f"hand {game.hands_played + (not scored)}, seat {seat}{among}; rules: {self.rules}\n"
            f"  Seats: {', '.join(record.agents)}; dealer {game.dealer}; "
            f"scores {game.scores}; bags {game.bags}\n"
            f"  Deal: {' | '.join(hand['deal'])}\n"
            f"  Bidding: {hand['bidding'] or 'none yet'}\n"
            f"  Tricks: {' | '.join(hand['tricks']) or 'none yet'}"
        )
        failure.game = game
        return failure

    def _names(self, row: int) -> tuple[str, ...]:
        return tuple(self.names[row])

    def game(self, row: int) -> Game:
        hands = tuple(FinishedHand(self.rules, hand) for hand in self._finished_hands(row)[:, None])
        return Game._at(self.rules, copy_tables(self.tables[row : row + 1]), hands)

    def _finished_hands(self, row: int) -> Tables:
        # As plain bytes, or numpy would copy them field by field.
        log = self.log.view(f"V{TABLE.itemsize}")
        return log[self.places[row, : self.tables["hands"][row]]].view(TABLE)

    def _notes(self, row: int) -> dict[str, Any]:
        notes = {"seed": self.conditions.seed, "table": self.match.deals[row // self.rules.teams]}
        if any(as_stored(name) != name for name in self._names(row)):
            notes["labels"] = True  # the caller's own: a bare `pretrained` here doesn't mean version 1
        return notes | ({"deals": self.conditions.deals} if self.conditions.deals else {})

    def record(self, row: int) -> Record:
        """Of a game that has been played out."""
        now, notes = self.tables[row : row + 1], self._notes(row)
        if self.conditions.one_hand:
            notes["episode"] = "hand"
        elif now["phase"].item() != OVER:
            notes["truncated"] = True
        if self.driver.conduct.forgives and self.substituted[row].any():
            notes["illegal_actions"] = self.substituted[row].tolist()
        return Record._at(self.rules, self._finished_hands(row), now, self._names(row), notes)

    def totals(self) -> Totals:
        tables, teams, one_hand = self.tables, self.rules.teams, self.conditions.one_hand
        totals = Totals.blank(self.rules, len(self.match.deals))
        points = np.zeros((len(tables), tables["hands"].max(), teams), np.int64)
        counters = totals.counts, totals.member_bids, points
        _kernels.tally(tables, self.book, self.log, self.places, one_hand, *counters)
        totals.bids = totals.member_bids.sum(axis=1)
        if not (self.match.a.members or self.match.b.members):
            totals.member_bids = totals.member_bids[:0]
        if self.driver.conduct.forgives:
            members = np.arange(self.rules.players) // teams
            np.add.at(totals.substituted, (self.is_b.astype(int), members), self.substituted)
        margins = teams * points[self.rows, :, self.team] - points.sum(axis=2)  # over each other team, summed
        scores = points[:, 0] if one_hand else tables["scores"][:, :teams]
        leads = scores == scores.max(axis=1, keepdims=True)
        columns = {
            WINS: leads[self.rows, self.team] * WHOLE_WIN // leads.sum(axis=1),
            MARGIN: margins.sum(axis=1),
            HANDS: tables["hands"],
            TRUNCATED: (tables["phase"] != OVER) & (not one_hand),
            DRAWS: leads.sum(axis=1) > 1,
        }
        for column, by_game in columns.items():
            totals.deals[:, column] = by_game.reshape(-1, teams).sum(axis=1)
        totals.swings = self._swings(margins)
        totals.moves = [self._checksum(deal) for deal in range(min(len(self.match.deals), SAMPLE_DEALS))]
        return totals

    def _checksum(self, deal: int) -> int:
        checksum = 0
        for row in range(deal * self.rules.teams, (deal + 1) * self.rules.teams):
            hands = self._finished_hands(row)
            for name in ("bids", "blind", "play_cards"):
                checksum = zlib.crc32(hands[name].tobytes(), checksum)
        return checksum

    def _swings(self, margins: Ints) -> list[RawSwing]:
        teams, found = self.rules.teams, []
        # A hand can be compared only if every game of its deal lasted long enough to reach it.
        shortest = self.tables["hands"].reshape(-1, teams).min(axis=1, keepdims=True)
        swings = margins.reshape(len(shortest), teams, -1).sum(axis=1) * (
            np.arange(margins.shape[1]) < shortest
        )
        for deal in np.argsort(-abs(swings).max(axis=1), kind="stable")[:SWINGS_KEPT].tolist():
            number = int(abs(swings[deal]).argmax())
            if swings[deal, number]:
                lines = [self._lone_hand(deal * teams + team, number) for team in range(teams)]
                found.append((int(swings[deal, number]), self.match.deals[deal], number, lines))
        return found

    def _lone_hand(self, row: int, number: int) -> str:
        hand = self._finished_hands(row)[number : number + 1]
        record = Record._at(self.rules, hand, hand, self._names(row), self._notes(row))
        return encode(record).decode()
