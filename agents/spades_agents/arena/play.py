"""Playing one batch of a match, and adding up its games. This is all that a worker does."""

import copy
import functools
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spades_agents.arena import kernels
from spades_agents.arena.matches import Conditions, Match, Side
from spades_agents.faults import fault
from spades_agents.loading.migrate import upgraded_name
from spades_env import Agent, FinishedHand, Game, InputError, Rules
from spades_env.engine.table import OVER, PLAY, TABLE, Ints, Tables, copy_tables, new_tables, rulebook
from spades_env.game.setup import set_up
from spades_env.records import Record
from spades_env.records.file import encode, hand_fields
from spades_env.seats.agent import Team
from spades_env.seats.answers import Culprit, culprit_of
from spades_env.seats.driver import Driver
from spades_env.seats.seating import draw_from
from spades_env.seats.sitting import Conduct

COLUMNS = 7
WINS, MARGIN, HANDS, TRUNCATED, DRAWS, FIRST_MARGIN, FIRST_HANDS = range(COLUMNS)
OPENING_HANDS = 2
"""How many of a game's hands count as its first, before much can be known of a partner."""
WHOLE_WIN = 840
"""A win in `WINS`. It divides evenly among up to eight teams tied for first."""
SWINGS_KEPT = 8
SAMPLE_DEALS = 16
"""The most deals of a match that are played again, to see that its agents are unchanged."""
UNPLAYED = -1
_ARRAYS = ("deals", "counts", "bids", "member_bids", "substituted")

RawSwing = tuple[int, int, int, list[str]]
"""Side 0's margins summed over a hand's playings, the table, the hand's index, and a record of each."""


class AgentError(InputError):
    """An agent raised or played illegally. The message has its name, the seed and the position."""

    game: Game
    """The game at the decision that failed. Nothing else deals its cards again."""


@dataclass
class Totals:
    """Whole numbers only, so that sums come out the same in any order."""

    deals: Ints
    """(deals, COLUMNS): side 0's wins and its lead over each other team; hands, truncations and draws; and
    the lead and the hands again, for just the first hands of the games."""
    counts: Ints
    """(2 sides, COUNTS)"""
    bids: Ints
    """(2 sides, bid, tricks won): how many times a seat did that."""
    swings: list[RawSwing]
    member_bids: Ints
    """(2 sides, members, bid, tricks won), if either side is a team of different agents. Else it is empty."""
    substituted: Ints
    """(2 sides, members): illegal answers that were replaced."""
    moves: list[int] = field(default_factory=list)
    """For a batch: a checksum of all that was done in each of its first deals."""
    places: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """For a match, (deals,): how many deals come before each in the record, or UNPLAYED."""

    @classmethod
    def blank(cls, rules: Rules, deals: int) -> Self:
        """Those of a match of which nothing has been played."""
        size, members = rules.hand_size + 1, rules.team_size
        shapes = (
            (deals, COLUMNS),
            (2, kernels.COUNTS),
            (2, size, size),
            (2, members, size, size),
            (2, members),
        )
        by_deal, counts, bids, member_bids, substituted = (np.zeros(shape, np.int64) for shape in shapes)
        return cls(by_deal, counts, bids, [], member_bids, substituted, [], np.full(deals, UNPLAYED))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """A batch, as a checkpoint keeps it."""
        deals, counts, bids, member_bids, substituted = (np.array(fields[name], np.int64) for name in _ARRAYS)
        swings = [tuple(swing) for swing in fields["swings"]]
        return cls(deals, counts, bids, swings, member_bids, substituted, fields["moves"])

    def to_fields(self) -> dict[str, Any]:
        """A batch as JSON values, for `from_fields`."""
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return arrays | {"swings": self.swings, "moves": self.moves}

    def in_points(self, point: int) -> NDArray[np.float64]:
        """`deals`, with the margins divided by the whole number that stands for one `point`."""
        return self.deals / np.where(np.isin(range(COLUMNS), (MARGIN, FIRST_MARGIN)), point, 1)

    def add(self, part: "Totals", first: int, place: int) -> None:
        """Take in a batch whose deals start at row `first`, and come after `place` others in the record."""
        rows = slice(first, first + len(part.deals))
        self.deals[rows], self.places[rows] = part.deals, place + np.arange(len(part.deals))
        for name in _ARRAYS[1:]:
            if (more := getattr(part, name)).size:
                getattr(self, name)[:] += more
        swings = sorted(self.swings + part.swings, key=lambda swing: (-abs(swing[0]), *swing[1:3]))
        self.swings = swings[:SWINGS_KEPT]


class Played(NamedTuple):
    """What a batch gave."""

    deals: range
    totals: Totals
    lines: bytes
    """Its games as lines of a record file, if the run is recorded."""


def play_batch(
    match: Match, agents: Mapping[str, Agent], conditions: Conditions, conduct: Conduct, recording: bool
) -> Played:
    """Deal a few deals of a match once for every team, and play them out. `agents` is by entrant's token."""
    batch = _Batch(match, agents, conditions, conduct)
    batch.driver.begin(batch.rows)
    try:
        for rows in batch.rows[:, None] if match.pace.serial else [batch.rows]:
            batch.driver.play(batch.tables, rows, batch.settle)
    except BaseException as error:
        culprit = culprit_of(error) if isinstance(error, Exception | SystemExit) else None
        failure = error if culprit is None else batch.blame(culprit, fault(error))
        if match.pace.is_async:  # such games may have cost money
            vars(failure)["_salvaged"] = [part.played(recording) for part in batch.finished_parts()]
        if failure is error:
            raise
        raise failure from error
    return batch.played(recording)


def salvaged(error: BaseException) -> list[Played]:
    """The deals that had ended when `play_batch` raised this error, if they are worth keeping."""
    return getattr(error, "_salvaged", [])


@functools.lru_cache(maxsize=256)
def _is_a_label(name: str) -> bool:
    return upgraded_name(name) != name


class _Batch:
    """Row `r` holds deal `r // teams`, with side `a` as team `r % teams`."""

    def __init__(
        self, match: Match, agents: Mapping[str, Agent], conditions: Conditions, conduct: Conduct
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
        kernels.deal_games(self.tables, self.book, conditions.engine_seed, match.deals.start)
        for row in range(games if match.given else 0):
            dealer, scores, bags, hands = match.given[row // teams]
            set_up(self.tables[row : row + 1], self.rules, hands[0], dealer, scores, bags)
        self.driver, self.ended = Driver(self.rules, games, conduct), np.zeros(games, bool)
        self.substituted = self.driver.substituted
        (a, a_names), (b, b_names) = self._line_up(match.a, agents, 0), self._line_up(match.b, agents, 1)
        self.driver.seated[:], self.names = np.where(self.is_b, b, a), np.where(self.is_b, b_names, a_names)

    def _line_up(self, side: Side, by_token: Mapping[str, Agent], label: int) -> tuple[Ints, NDArray[Any]]:
        """(games, seats): the number and the name of whoever would take each seat for this side."""
        agents = [by_token[entrant.token] for entrant in side.entrants]
        names = [entrant.members or (entrant.name,) for entrant in side.entrants]
        if side.is_partnership:
            agents, names = [Team(agents)], [tuple(entrant.name for entrant in side.entrants)]
        places = np.arange(self.rules.players) // self.rules.teams
        by_seat = np.array([np.array(each, object)[places % len(each)] for each in names])
        drawn = draw_from(side.weights or (1,), self.tables, self.rows, label)
        return np.array([self.driver.enrol(agent) for agent in agents])[drawn], by_seat[drawn]

    def played(self, recording: bool) -> Played:
        lines = b"".join(encode(self.record(row)) for row in (self.rows.tolist() if recording else ()))
        return Played(self.match.deals, self.totals(), lines)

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

    def settle(self, rows: Ints) -> NDArray[np.bool_]:
        going, given = np.empty(len(rows), bool), self.match.given
        kernels.log_hands(self.tables, self.book, rows, self.log, self.places, self.logged, going)
        for row in rows[going].tolist() if given else ():
            hands = given[row // self.rules.teams].hands
            if (number := self.tables["hands"].item(row)) < len(hands):
                set_up(self.tables[row : row + 1], self.rules, hands[number])
        self.ended[rows] = ~going
        return going

    def blame(self, culprit: Culprit, deed: str) -> AgentError:
        row, seat = culprit.row, culprit.seat
        scored = self.tables["phase"].item(row) > PLAY
        if scored:  # the agent failed on hearing of the hand, which isn't logged yet
            kept = copy_tables(self.tables[row : row + 1])
            self.settle(np.array([row]))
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
        return Game.from_tables(self.rules, copy_tables(self.tables[row : row + 1]), hands)

    def _finished_hands(self, row: int) -> Tables:
        # As plain bytes, or numpy would copy them field by field.
        log = self.log.view(f"V{TABLE.itemsize}")
        return log[self.places[row, : self.tables["hands"][row]]].view(TABLE)

    def _notes(self, row: int) -> dict[str, Any]:
        notes = {"seed": self.conditions.seed, "table": self.match.deals[row // self.rules.teams]}
        if self.conditions.own_deals:
            notes["own_deals"] = True  # so `Game(seed=seed, table=table)` is another game
        if any(map(_is_a_label, self._names(row))):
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
        return Record.from_tables(self.rules, self._finished_hands(row), now, self._names(row), notes)

    def totals(self) -> Totals:
        tables, teams, one_hand = self.tables, self.rules.teams, self.conditions.one_hand
        totals = Totals.blank(self.rules, len(self.match.deals))
        points = np.zeros((len(tables), tables["hands"].max(), teams), np.int64)
        counters = totals.counts, totals.member_bids, points
        kernels.tally(tables, self.book, self.log, self.places, one_hand, *counters)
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
            FIRST_MARGIN: margins[:, :OPENING_HANDS].sum(axis=1),
            FIRST_HANDS: np.minimum(tables["hands"], OPENING_HANDS),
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
        record = Record.from_tables(self.rules, hand, hand, self._names(row), self._notes(row))
        return encode(record).decode()
