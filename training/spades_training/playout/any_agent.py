"""Gathering decisions beside agents that can't play inside a kernel: the driver asks them, in batches.

It measures what `gather` does without a critic. Each hand is dealt at random scores, and played for real.
Then every candidate of its decisions is played out at once.
"""

from collections.abc import Sequence

import numpy as np

from spades_agents.compiled.choices import MAX_CHOICES, representative
from spades_agents.network import ValueNetwork
from spades_agents.network.forward import best_of, value_choices
from spades_agents.network.packing import Packed
from spades_env import BatchEnv, Games
from spades_env.engine.jit import kernel, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.rng import derive, uniform
from spades_env.engine.table import Ints, Rulebooks, Tables, copy_tables, rulebook
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, BatchedAgent
from spades_env.seats.answers import NO_ACTION
from spades_env.seats.driver import Driver
from spades_training.playout.critic import STAKES, outcome_of, set_stakes
from spades_training.playout.gather import (
    LEARNER,
    PLAYOUT,
    Decisions,
    GatherSettings,
    choose_candidates,
    choose_taken,
    describe,
    record_result,
)

_AT_ONCE = 4096
"""Decisions whose playouts are in memory together."""


def gather_with_any_agent(
    rules: Rules,
    network: ValueNetwork,
    members: Sequence[Agent],
    lineups: Ints,
    settings: GatherSettings,
    rng: np.random.Generator,
    out: Decisions,
) -> None:
    """Fill `out` with decisions of `members[0]`: the `network` itself or, if `scripted`, its teacher.

    Each hand is played by a random one of the (L, seats) `lineups` of `members`.
    """
    # A member that stands for the learner, as `past` does at first, is measured too.
    lineups = np.where(np.array([each is members[0] for each in members])[lineups], 0, lineups)
    book, version, most = rulebook(rules), network.header.encoding_version, out.results.shape[1]
    for start in range(0, len(out.results), _AT_ONCE):
        part = Decisions._make(array[start : start + _AT_ONCE] for array in out)
        wanted = len(part.results)
        hands = wanted // rules.hand_size + 1
        deals = BatchEnv(
            hands, rules, int(rng.integers(2**62)), episode="hand", scores="random", bags="random"
        )
        measured = _Measured(rules, hands, network, members[0], settings, most, rng)
        while sum(map(len, measured.found)) < wanted:
            deals.reset()
            measured.begin(drawn := rng.choice(lineups, hands))
            _play_out(Games(rules, copy_tables(deals.tables)), [measured, *members[1:]], drawn)
        # A random share, since the first ones found would be from early in the hand.
        chosen = rng.permutation(sum(map(len, measured.found)))[:wanted]
        found, candidates = Games.of(measured.found)[chosen], np.concatenate(measured.candidates)[chosen]
        owners, places = np.nonzero(candidates != NO_ACTION)
        ends = found[owners]
        if not settings.imitate:
            ends.step(candidates[owners, places])
            _play_out(ends, members, np.concatenate(measured.lineups)[chosen][owners])
        _write(found.tables, candidates, ends.tables, book, version, settings, part)


def _play_out(games: Games, members: Sequence[Agent], lineups: Ints) -> None:
    """Finish each game's hand, with its own row of `lineups` in the seats."""
    driver, rows = Driver(games.rules, len(games)), np.flatnonzero(~games.hand_over)
    numbers = np.array([driver.enrol(member) for member in members])
    driver.seated[:] = numbers[lineups, np.arange(games.rules.players)]
    driver.begin(rows)
    driver.play(games.tables, rows, lambda scored: False)


class _Measured(BatchedAgent):
    """Sits in for `player`, and keeps each of its decisions with the candidates to play out there."""

    def __init__(
        self,
        rules: Rules,
        hands: int,
        network: ValueNetwork,
        player: Agent,
        settings: GatherSettings,
        most: int,
        rng: np.random.Generator,
    ) -> None:
        self._network, self._player, self._settings, self._most = network, player, settings, most
        self._asking, self._rng = Driver(rules, hands), rng
        self.found: list[Games] = []
        self.candidates: list[Ints] = []
        self.lineups: list[Ints] = []

    def begin(self, lineups: Ints) -> None:
        """New hands are dealt, with these members in the seats."""
        self._lineups = lineups
        self._asking.begin(np.arange(len(lineups)))

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        actions, candidates = np.full(len(rows), NO_ACTION), np.full((len(rows), self._most), NO_ACTION)
        if self._player is not self._network:
            actions[:] = self._asking.ask(self._player, tables, rows)
        shared = rulebook(rules), self._network.packed, self._settings, int(self._rng.integers(2**62))
        _choose(tables, rows, *shared, actions, candidates)
        kept = candidates[:, 0] != NO_ACTION
        self.found.append(Games(rules, tables)[rows[kept]])
        self.candidates.append(candidates[kept])
        self.lineups.append(self._lineups[rows[kept]])
        return actions


@kernel
def _choose(
    tables: Tables,
    rows: Ints,
    books: Rulebooks,
    nets: Packed,
    settings: GatherSettings,
    seed: int,
    played: Ints,
    candidates: Ints,
) -> None:
    """`played` comes with a teacher's actions, if any, and leaves with those that the games go on with."""
    rules, stream = books[0], stack(1, np.int64)
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    stream[0] = derive(seed, 0)
    for index in range(len(rows)):
        table = tables[rows[index]]
        n = value_choices(table, rules, nets, LEARNER, actions, values)
        if played[index] == NO_ACTION:
            played[index] = actions[best_of(values, n)]
        if n > 1:
            own = representative(table, rules, played[index])
            n = choose_candidates(actions, values, n, candidates.shape[1], own, settings, stream)
            actions[0] = played[index]
            played[index] = actions[choose_taken(values, n, settings, stream)]
            if uniform(stream) < settings.measured ** (tricks_left(table, rules) / rules.hand_size):
                for place in range(n):
                    candidates[index, place] = actions[place]


@kernel
def _write(
    found: Tables,
    candidates: Ints,
    ends: Tables,
    books: Rulebooks,
    version: int,
    settings: GatherSettings,
    out: Decisions,
) -> None:
    """`ends` has the playouts of each decision in turn."""
    rules, stakes, playout, done = books[0], stack(1, STAKES)[0], stack(1, PLAYOUT)[0], 0
    actions = stack(MAX_CHOICES, np.int64)
    for row in range(len(found)):
        table, n = found[row], 0
        set_stakes(table, rules, settings.winning, stakes)
        while n < candidates.shape[1] and candidates[row, n] != NO_ACTION:
            actions[n] = representative(table, rules, candidates[row, n])
            if not settings.imitate:
                playout.end = ends[done + n]
                outcome_of(playout.end, rules, stakes, playout.outcome)
                record_result(table, playout, rules, settings, stakes, out.results[row, n])
            n += 1
        describe(table, rules, version, actions, n, out.positions[row], out.actions[row])
        out.results[row, 0, 0] += settings.guidance
        done += n
