"""Playing games, and measuring at each decision what its candidate actions lead to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices, representative
from spades_agents.compiled.rollouts import action_of
from spades_agents.network.features import describe_action, describe_position
from spades_agents.network.fields import Marks, mark_limits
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
from spades_env.rules import Rules
from spades_training.playout.critic import (
    MOST_TRICKS,
    OUTCOME,
    STAKES,
    TRICK,
    TRICKS,
    Tricks,
    copy_outcome,
    note_exploring,
    outcome_of,
    predict_outcome,
    set_stakes,
    write_targets,
)
from spades_training.playout.results import Shaping, result_of, shaped_reward

LEARNER = 0
"""The player whose decisions are measured: the first packed network."""
_MOST_HANDS = 20
# Far beyond the benchmarks' episodes, so that no seed trains on their deals.
_TRAINING_EPISODES = 1 << 60
_LONG_PLAYOUTS = 3
"""With a critic, the most candidates for a bid, whose playouts then cost far more than a card's."""
_CERTAIN = 1e6
"""The weight that makes the network's best action a candidate, for a game that is to follow it."""
PLAYOUT = np.dtype([("end", TABLE), ("outcome", "f4", OUTCOME)], align=True)
"""Where a playout stopped, and how the hand ended or is expected to."""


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
    follow: float = 0.0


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


def empty_decisions(rules: Rules, version: int, n: int, candidates: int) -> Decisions:
    position, action = mark_limits(rules, version)
    return Decisions(
        np.zeros((n, position + 1), np.int16),
        np.zeros((n, candidates, action + 1), np.int16),
        np.zeros((n, candidates, 1 + rules.players), np.float32),
    )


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
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    stakes, history, n_tricks = stack(1, STAKES)[0], stack(MOST_TRICKS, TRICK), 0
    set_stakes(table, rules, settings.winning, stakes)
    # The players are deterministic, so the playout of the action taken already shows how the first
    # candidate at the next decision ends, until the critic is due at another trick.
    playouts, is_foreseen, version = stack(2, PLAYOUT), False, players.nets.layers[LEARNER].version
    trial, foreseen = playouts[0], playouts[1]
    while True:
        if len(players.critic.layers) and _is_judged(table, rules, settings):
            trick = history[n_tricks]
            trick.start, trick.had_explored = table, False
            if is_foreseen and foreseen.end.plays == table.plays:
                copy_outcome(trick.expected, foreseen.outcome)
            else:
                predict_outcome(table, rules, players.critic, members, trick.expected)
            n_tricks, is_foreseen = n_tricks + 1, is_foreseen and not settings.horizon
        player, row = players.by_member[members[table.turn]], filled[0]
        is_learning = row < len(out.results) and (settings.scripted or player == LEARNER)
        n = value_choices(table, rules, players.nets, LEARNER, actions, values) if is_learning else 0
        if n and player == LEARNER:
            action = actions[best_of(values, n)]
        else:
            action = action_of(player, table, rules, tuning, players.nets)
        if n > 1:
            most, own = out.results.shape[1], representative(table, rules, action)
            most = min(most, _LONG_PLAYOUTS) if settings.horizon and table.phase != PLAY else most
            n = choose_candidates(actions, values, n, most, own, settings, stream)
            taken = choose_taken(values, n, settings, stream)
            is_measured = uniform(stream) < settings.measured ** (tricks_left(table, rules) / rules.hand_size)
            if is_measured:
                describe(table, rules, version, actions, n, out.positions[row], out.actions[row])
                filled[0] += 1
            elif taken and n_tricks:
                note_exploring(history[n_tricks - 1], history[n_tricks - 1].expected)
            actions[0] = action
            for place in range(n if is_measured and not settings.imitate else 0):
                if place == 0 and is_foreseen:
                    playouts[0] = foreseen
                else:
                    trial.end = table
                    _look_ahead(trial, rules, tuning, players, members, settings, stakes, actions[place])
                record_result(table, trial, rules, settings, stakes, out.results[row, place])
                if place == 0 and taken and n_tricks:
                    note_exploring(history[n_tricks - 1], trial.outcome)
                if place == taken:
                    playouts[1] = trial
            if is_measured:
                out.results[row, 0, 0] += settings.guidance
            action = actions[taken]
            is_foreseen = not settings.imitate if is_measured else is_foreseen and not taken
        if step(table, rules, action):
            break
    outcome_of(table, rules, stakes, trial.outcome)
    filled[1] = write_targets(
        history, n_tricks, rules, members, trial.outcome, settings.trace, tricks, filled[1]
    )


@inner
def choose_candidates(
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
            weight = _CERTAIN if settings.follow and values[index] == top else weight
            total += weight
            chosen = index if index == place or uniform(stream) * total < weight else chosen
        actions[place], actions[chosen] = actions[chosen], actions[place]
        values[place], values[chosen] = values[chosen], values[place]
    return min(n, most)


@inline
def choose_taken(values: Floats, n: int, settings: GatherSettings, stream: Stream) -> int:
    """The place of the candidate that the game goes on with."""
    taken = 1 if uniform(stream) < settings.explore else 0
    if settings.follow and not taken and uniform(stream) < settings.follow:
        taken = best_of(values, n)
    return taken


@inner
def describe(
    table: Table, rules: Rulebook, version: int, actions: Ints, n: int, position: Marks, candidates: Marks
) -> None:
    notes, choices = stack(1, NOTES)[0], distinct_choices(table, rules)[1]
    describe_position(table, rules, version, notes, position)
    for place in range(n):
        describe_action(table, rules, version, notes, choices, actions[place], candidates[place])


@inline
def _is_judged(table: Table, rules: Rulebook, settings: GatherSettings) -> bool:
    """Whether this is the start of a trick that the critic predicts from."""
    return table.phase == PLAY and table.trick_size == 0 and tricks_left(table, rules) > settings.ending


@inner
def _look_ahead(
    playout: Table,
    rules: Rulebook,
    tuning: Tuning,
    players: Players,
    members: Ints,
    settings: GatherSettings,
    stakes: Table,
    action: int,
) -> None:
    """Take `action` at the playout's table, play on as far as the settings say, and fill in its outcome."""
    table, horizon, passed = playout.end, settings.horizon, 0
    if horizon and table.phase != PLAY:
        # Early on, the critic takes a high bid for a sign of good cards, and would reward overbidding.
        horizon = max(horizon, rules.hand_size // 2 + 2)
    while not step(table, rules, action):
        if _is_judged(table, rules, settings):
            passed += 1
            if passed == horizon:
                predict_outcome(table, rules, players.critic, members, playout.outcome)
                return
        action = action_of(players.by_member[members[table.turn]], table, rules, tuning, players.nets)
    outcome_of(table, rules, stakes, playout.outcome)


@inner
def record_result(
    now: Table, playout: Table, rules: Rulebook, settings: GatherSettings, stakes: Table, result: Floats
) -> None:
    """Write a playout's result for the seat to act `now`: points, then tricks from that seat on."""
    team = rules.team[now.turn]
    result[0] = playout.outcome[team]
    if not settings.horizon:
        result[0] = result_of(
            now, playout.end, rules, stakes.rate[team], settings.winning, settings.smoothing
        )
        result[0] += shaped_reward(playout.end, rules, now.turn, settings.shaping)
    for steps in range(rules.players):
        result[1 + steps] = playout.outcome[TRICKS + seat_after(rules, now.turn, steps)]
