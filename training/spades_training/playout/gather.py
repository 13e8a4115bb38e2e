"""Playing games, and measuring at each decision what its candidate actions lead to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices, representative
from spades_agents.compiled.odds import points_for_a_win
from spades_agents.compiled.rollouts import action_of, play_out
from spades_agents.network.features import NOTES, describe_action, describe_position
from spades_agents.network.fields import Marks
from spades_agents.network.forward import Floats, Packed, best_of, value_choices
from spades_agents.scripted.counting import Tuning, Tunings
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.rng import Stream, derive, draw, uniform
from spades_env.engine.step import step
from spades_env.engine.table import MAX_SEATS, OVER, TABLE, Ints, Rulebook, Rulebooks, Table
from spades_training.playout.results import Shaping, result_of, shaped_reward

LEARNER = 0
"""The player whose decisions are measured: the first packed network."""
_MOST_HANDS = 20
# Far beyond any episode that an evaluation reaches, so that no test deal is ever trained on.
_TRAINING_EPISODES = 1 << 60


class GatherSettings(NamedTuple):
    scripted: bool
    """Every decision is measured, whoever makes it."""
    imitate: bool
    guidance: float
    winning: float
    smoothing: float
    temperature: float
    explore: float
    shaping: Shaping = Shaping()


class Decisions(NamedTuple):
    """N decisions with up to K candidates each. A candidate that isn't there has no marks."""

    positions: Marks  # (N, marks)
    actions: Marks  # (N, K, marks)
    results: NDArray[np.float32]  # (N, K), in points


@kernel
def gather(
    books: Rulebooks,
    tunings: Tunings,
    nets: Packed,
    lineups: Ints,
    settings: GatherSettings,
    seed: int,
    out: Decisions,
) -> None:
    """Fill `out` from new games. Each hand is played by a random one of the (L, seats) `lineups`."""
    rules, table, stream = books[0], stack(1, TABLE)[0], stack(1, np.int64)
    stream[0] = derive(seed, 0)
    filled = games = 0
    while filled < len(out.results):
        new_game(table, rules, seed, games, _TRAINING_EPISODES)
        games += 1
        while filled < len(out.results):
            players = lineups[draw(stream, len(lineups))]
            filled = _play_hand(table, rules, tunings[0], nets, players, settings, stream, out, filled)
            if table.phase == OVER or table.hands == _MOST_HANDS:
                break
            next_hand(table, rules)


@inner
def _play_hand(
    table: Table,
    rules: Rulebook,
    tuning: Tuning,
    nets: Packed,
    players: Ints,
    settings: GatherSettings,
    stream: Stream,
    out: Decisions,
    filled: int,
) -> int:
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    rates = stack(MAX_SEATS, np.float64)
    for seat in range(rules.players):
        rates[seat] = points_for_a_win(table, rules, rules.team[seat])
    # The players are deterministic, so the playout of the action taken already shows how the first
    # candidate at the next decision ends. That saves one playout at each.
    ends = stack(2, TABLE)
    foreseen, trial, is_foreseen = 0, 1, False
    while True:
        seat, player = table.turn, players[table.turn]
        is_measured = filled < len(out.results) and (settings.scripted or player == LEARNER)
        n = value_choices(table, rules, nets, LEARNER, actions, values) if is_measured else 0
        if n and player == LEARNER:
            action = actions[best_of(values, n)]
        else:
            action = action_of(player, table, rules, tuning, nets)
        if n > 1:
            own = representative(table, rules, action)
            n = _choose_candidates(actions, values, n, out.results.shape[1], own, settings, stream)
            describe(table, rules, actions, n, out.positions[filled], out.actions[filled])
            taken = 1 if uniform(stream) < settings.explore else 0
            actions[0], results = action, out.results[filled]
            for place in range(0 if settings.imitate else n):
                if place == 0 and is_foreseen:
                    ends[trial] = ends[foreseen]
                else:
                    ends[trial] = table
                    play_out(ends[trial], rules, actions[place], players, tuning, nets)
                results[place] = result_of(
                    table, ends[trial], rules, rates[seat], settings.winning, settings.smoothing
                )
                results[place] += shaped_reward(ends[trial], rules, seat, settings.shaping)
                if place == taken:
                    ends[foreseen] = ends[trial]
            results[0] += settings.guidance
            action, is_foreseen, filled = actions[taken], True, filled + 1
        if step(table, rules, action):
            return filled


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
    table: Table, rules: Rulebook, actions: Ints, n: int, position: Marks, candidates: Marks
) -> None:
    notes, choices = stack(1, NOTES)[0], distinct_choices(table, rules)[1]
    describe_position(table, rules, notes, position)
    for place in range(n):
        describe_action(table, rules, notes, choices, actions[place], candidates[place])
