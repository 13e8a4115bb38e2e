"""Playing games, and measuring at each decision what its candidate actions lead to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices, representative
from spades_agents.compiled.rollouts import action_of
from spades_agents.network.features import describe_action, describe_position
from spades_agents.network.fields import Marks
from spades_agents.network.forward import best_of, value_choices
from spades_agents.network.notes import NOTES
from spades_agents.network.packing import Floats, Packed
from spades_agents.scripted.counting import Tuning, Tunings
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.rng import Stream, derive, draw, uniform
from spades_env.engine.step import step
from spades_env.engine.table import OVER, PLAY, TABLE, Ints, Rulebook, Rulebooks, Table, seat_after
from spades_training.playout.critic import (
    OUTCOME,
    STAKES,
    TRICKS,
    as_target,
    outcome_of,
    predict_outcome,
    set_stakes,
)
from spades_training.playout.open_hands import describe_open
from spades_training.playout.results import Shaping, result_of, shaped_reward

LEARNER = 0
"""The player whose decisions are measured: the first packed network."""
_MOST_HANDS = 20
# Far beyond any episode that an evaluation reaches, so that no test deal is ever trained on.
_TRAINING_EPISODES = 1 << 60
_MOST_TRICKS = 32
_LONG_PLAYOUTS = 3
"""With a critic, the most candidates for a bid, whose playouts then cost far more than a card's."""

_TRICK = np.dtype(
    [("start", TABLE), ("expected", "f4", OUTCOME), ("had_explored", "?"), ("instead", "f4", OUTCOME)]
)
"""A trick as it began, and the critic's prediction then. If a seat explored, `instead` is what it gave up."""


class GatherSettings(NamedTuple):
    """See `PlayoutConfig` for most of these."""

    scripted: bool
    """Every decision is measured, whoever makes it."""
    imitate: bool
    guidance: float
    winning: float
    smoothing: float
    temperature: float
    explore: float
    shaping: Shaping = Shaping()
    horizon: int = 0
    ending: int = 0
    trace: float = 0.0
    measured: float = 1.0


class Players(NamedTuple):
    """Who plays one round's hands."""

    nets: Packed
    critic: Packed
    """Has no layers if there is no critic."""
    by_member: Ints
    """The compiled player for each member of the pool. The first is the learner."""
    lineups: Ints
    """(L, seats) members. Each hand is played by a random one of these."""


class Decisions(NamedTuple):
    """N decisions with up to K candidates each. A candidate that isn't there has no marks."""

    positions: Marks  # (N, marks)
    actions: Marks  # (N, K, marks)
    results: NDArray[np.float32]  # (N, K, 1 + seats): points, then tricks from the deciding seat on


class Tricks(NamedTuple):
    """Room for N starts of tricks, for the critic to learn from. One that isn't there has no marks."""

    positions: Marks  # (N, marks)
    targets: NDArray[np.float32]  # (N, teams + seats)


@kernel
def gather(
    books: Rulebooks,
    tunings: Tunings,
    players: Players,
    settings: GatherSettings,
    seed: int,
    out: Decisions,
    tricks: Tricks,
) -> None:
    """Fill `out` from new games, and as much of `tricks` as they allow."""
    rules, table, stream, filled = books[0], stack(1, TABLE)[0], stack(1, np.int64), stack(2, np.int64)
    stream[0] = derive(seed, 0)
    filled[0] = filled[1] = games = 0
    while filled[0] < len(out.results):
        new_game(table, rules, seed, games, _TRAINING_EPISODES)
        games += 1
        while filled[0] < len(out.results):
            members = players.lineups[draw(stream, len(players.lineups))]
            _play_hand(table, rules, tunings[0], players, members, settings, stream, out, tricks, filled)
            if table.phase == OVER or table.hands == _MOST_HANDS:
                break
            next_hand(table, rules)


@inner
def _play_hand(
    table: Table,
    rules: Rulebook,
    tuning: Tuning,
    players: Players,
    members: Ints,
    settings: GatherSettings,
    stream: Stream,
    out: Decisions,
    tricks: Tricks,
    filled: Ints,
) -> None:
    """`filled` counts the rows of `out` and of `tricks` that are in use."""
    actions, values, stakes = (
        stack(MAX_CHOICES, np.int64),
        stack(MAX_CHOICES, np.float32),
        stack(1, STAKES)[0],
    )
    set_stakes(table, rules, settings.winning, stakes)
    # The players are deterministic, so the playout of the action taken already shows how the first
    # candidate at the next decision ends, until the critic is due at another trick.
    ends, outcome, foreseen = stack(2, TABLE), stack(OUTCOME, np.float32), stack(OUTCOME, np.float32)
    history, n_tricks, is_foreseen = stack(_MOST_TRICKS, _TRICK), 0, False
    while True:
        if len(players.critic.layers) and _is_judged(table, rules, settings):
            history[n_tricks].start, history[n_tricks].had_explored = table, False
            if is_foreseen and ends[1].plays == table.plays:
                _copy(history[n_tricks].expected, foreseen)
            else:
                predict_outcome(table, rules, players.critic, members, history[n_tricks].expected)
            n_tricks, is_foreseen = n_tricks + 1, is_foreseen and not settings.horizon
        player = players.by_member[members[table.turn]]
        is_measured = filled[0] < len(out.results) and (settings.scripted or player == LEARNER)
        n = value_choices(table, rules, players.nets, LEARNER, actions, values) if is_measured else 0
        if n and player == LEARNER:
            action = actions[best_of(values, n)]
        else:
            action = action_of(player, table, rules, tuning, players.nets)
        if n > 1:
            own, row = representative(table, rules, action), filled[0]
            most = out.results.shape[1]
            if settings.horizon and table.phase != PLAY:
                most = min(most, _LONG_PLAYOUTS)
            n = _choose_candidates(actions, values, n, most, own, settings, stream)
            explore = settings.explore
            taken = 1 if uniform(stream) < explore else 0
            if uniform(stream) >= settings.measured ** (tricks_left(table, rules) / rules.hand_size):
                if taken:
                    action, is_foreseen = actions[1], False
                    if n_tricks and not history[n_tricks - 1].had_explored:
                        history[n_tricks - 1].had_explored = True
                        _copy(history[n_tricks - 1].instead, history[n_tricks - 1].expected)
                n = 0
        if n > 1:
            describe(
                table,
                rules,
                players.nets.layers[LEARNER].version,
                actions,
                n,
                out.positions[row],
                out.actions[row],
            )
            actions[0] = action
            for place in range(0 if settings.imitate else n):
                if place == 0 and is_foreseen:
                    ends[0] = ends[1]
                    _copy(outcome, foreseen)
                else:
                    ends[0] = table
                    _look_ahead(
                        ends[0], rules, tuning, players, members, settings, stakes, actions[place], outcome
                    )
                _record(table, ends[0], rules, settings, stakes, outcome, out.results[row, place])
                if place == 0 and taken and n_tricks and not history[n_tricks - 1].had_explored:
                    history[n_tricks - 1].had_explored = True
                    _copy(history[n_tricks - 1].instead, outcome)
                if place == taken:
                    ends[1] = ends[0]
                    _copy(foreseen, outcome)
            out.results[row, 0, 0] += settings.guidance
            action, is_foreseen, filled[0] = actions[taken], not settings.imitate, row + 1
        if step(table, rules, action):
            break
    outcome_of(table, rules, stakes, outcome)
    for place in range(n_tricks - 1, -1, -1):
        trick = history[place]
        if trick.had_explored:
            _copy(outcome, trick.instead)
        if filled[1] < len(tricks.targets):
            describe_open(trick.start, rules, members, tricks.positions[filled[1]])
            as_target(trick.start, rules, outcome, tricks.targets[filled[1]])
            filled[1] += 1
        for part in range(OUTCOME):
            outcome[part] += (1 - settings.trace) * (trick.expected[part] - outcome[part])


@inline
def _copy(outcome: Floats, source: Floats) -> None:
    for part in range(OUTCOME):
        outcome[part] = source[part]


@inline
def _is_judged(table: Table, rules: Rulebook, settings: GatherSettings) -> bool:
    """Whether this is the start of a trick that the critic has a say on."""
    is_start = table.phase == PLAY and table.trick_size == 0
    return is_start and tricks_left(table, rules) > settings.ending


@inner
def _look_ahead(
    table: Table,
    rules: Rulebook,
    tuning: Tuning,
    players: Players,
    members: Ints,
    settings: GatherSettings,
    stakes: Table,
    action: int,
    outcome: Floats,
) -> None:
    """Take `action`, and play on until the critic is due or the hand is over."""
    horizon, passed = settings.horizon, 0
    if horizon and table.phase != PLAY:
        # Early on, the critic takes a high bid for a sign of good cards, and would reward overbidding.
        horizon = max(horizon, rules.hand_size // 2 + 2)
    while not step(table, rules, action):
        if _is_judged(table, rules, settings):
            passed += 1
            if passed == horizon:
                predict_outcome(table, rules, players.critic, members, outcome)
                return
        action = action_of(players.by_member[members[table.turn]], table, rules, tuning, players.nets)
    outcome_of(table, rules, stakes, outcome)


@inner
def _record(
    now: Table,
    end: Table,
    rules: Rulebook,
    settings: GatherSettings,
    stakes: Table,
    outcome: Floats,
    result: Floats,
) -> None:
    """A playout's result for the seat to act `now`."""
    team = rules.team[now.turn]
    result[0] = outcome[team]
    if not settings.horizon:
        result[0] = result_of(now, end, rules, stakes.rate[team], settings.winning, settings.smoothing)
        result[0] += shaped_reward(end, rules, now.turn, settings.shaping)
    for steps in range(rules.players):
        result[1 + steps] = outcome[TRICKS + seat_after(rules, now.turn, steps)]


@inner
def _choose_candidates(
    actions: Ints, values: Floats, n: int, most: int, first: int, settings: GatherSettings, stream: Stream
) -> int:
    """Move the `first` action to the front, and after it others drawn by their values.

    The chances fall off slowly, so that an action that is wrongly thought bad still gets tried.
    """
    chosen = best_of(values, n)
    top = values[chosen]
    for index in range(n):
        chosen = index if actions[index] == first else chosen
    for place in range(min(n, most)):
        total = 0.0
        for index in range(place if place else n, n):
            weight = (1 + (top - values[index]) / settings.temperature) ** -2
            total += weight
            chosen = index if index == place or uniform(stream) * total < weight else chosen
        actions[place], actions[chosen] = actions[chosen], actions[place]
        values[place], values[chosen] = values[chosen], values[place]
    return min(n, most)


@inner
def describe(
    table: Table, rules: Rulebook, version: int, actions: Ints, n: int, position: Marks, candidates: Marks
) -> None:
    notes, choices = stack(1, NOTES)[0], distinct_choices(table, rules)[1]
    describe_position(table, rules, version, notes, position)
    for place in range(n):
        describe_action(table, rules, version, notes, choices, actions[place], candidates[place])
