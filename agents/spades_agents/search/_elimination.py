"""Playing the choices out in the same deals, and dropping each as soon as it is clearly behind."""

import math
from typing import NamedTuple

import numpy as np

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices, representative
from spades_agents.compiled.odds import points_for_a_win, worth
from spades_agents.compiled.rollouts import HEURISTIC, action_of, play_out
from spades_agents.network.forward import Floats, Packed, best_of, value_choices
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.search._worlds import CHAIN, KNOWN, SPARE, TABLES, WORLD, draw_world, weigh
from spades_env.engine.bits import bit, count, has, lowest, span, without_lowest
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import agent_bits, redact, tricks_left
from spades_env.engine.sample import PLACE
from spades_env.engine.table import MAX_CARDS, MAX_SEATS, TABLE, Ints, Rulebook, Rulebooks, Table, Tables

_WINNING = 0.75
_HABIT = 20.0
"""In points: the head start of the heuristic's own choice."""
_CLEAR = 2.5
"""Standard errors."""
_LEAST_SPREAD = 12.0
"""In points. Two choices that have ended alike so far may still differ in rare deals."""
_CHECK_EVERY = 12
_ENDGAME = 0.25
"""The share of the tricks below which the guide loses no more trust."""
_MOST_DRAWN = 4
"""For each sample of the budget, when many deals are dropped as unlikely."""

_TALLY = np.dtype(
    [
        ("guess", "f8"),  # the guide's value
        ("weight", "f8"),  # of the deals that this choice was played in
        ("weight_squared", "f8"),
        ("lead", "f8", MAX_CHOICES),  # its weighted lead over each other choice
        ("lead_squared", "f8", MAX_CHOICES),
    ]
)


class SearchSettings(NamedTuple):
    guide: int
    """The player that gives first guesses and plays every seat out."""
    samples: int
    trust: float
    """The guide's guess counts as this many deals, at the first trick."""
    reach: float
    """In points: choices that the guide puts further behind than this are not tried, at the first trick."""


@kernel
def search_tables(
    tables: Tables,
    rules: Rulebooks,
    tunings: Tunings,
    nets: Packed,
    settings: SearchSettings,
    rows: Ints,
    actions: Ints,
    values: Floats,
) -> None:
    """Fill (N, MAX_CHOICES) `actions` with the distinct choices, and `values` with their values in points."""
    own = stack(TABLES, TABLE)
    for index in range(len(rows)):
        own[KNOWN] = tables[rows[index]]
        redact(own[KNOWN], rules[0], own[KNOWN].turn)
        n = _guess(own[KNOWN], rules[0], tunings[0], nets, settings.guide, actions[index], values[index])
        if n > 1:
            _race(own, rules[0], tunings[0], nets, settings, actions[index], values[index], n)


@inner
def _guess(
    table: Table, rules: Rulebook, tuning: Tuning, nets: Packed, guide: int, actions: Ints, values: Floats
) -> int:
    if guide != HEURISTIC:
        return value_choices(table, rules, nets, guide, actions, values)
    habit = representative(table, rules, action_of(guide, table, rules, tuning, nets))
    first, choices = distinct_choices(table, rules)
    n = count(choices)
    for index in range(n):
        actions[index] = first + lowest(choices)
        values[index] = _HABIT * (actions[index] == habit)
        choices = without_lowest(choices)
    return n


@inner
def _race(
    tables: Tables,
    rules: Rulebook,
    tuning: Tuning,
    nets: Packed,
    settings: SearchSettings,
    actions: Ints,
    values: Floats,
    n: int,
) -> None:
    # Early playouts are long and noisy, and a guide is hard to better. Late ones see what it misses.
    to_come = max(tricks_left(tables[KNOWN], rules) / rules.hand_size, _ENDGAME)
    trust, reach = settings.trust * to_come**2, settings.reach / to_come
    tallies, best, running = stack(MAX_CHOICES, _TALLY), best_of(values, n), span(0, n - 1)
    for choice in range(n):
        tally = tallies[choice]
        tally.guess, tally.weight, tally.weight_squared = values[choice], 0.0, 0.0
        for other in range(n):
            tally.lead[other] = tally.lead_squared[other] = 0.0
        running &= ~(bit(choice) * (values[best] - values[choice] > reach))

    known, chain, places = tables[KNOWN], stack(1, CHAIN)[0], stack(MAX_CARDS, PLACE)
    chain.drawn, chain.likelihood = 0, 0.0
    results = stack(MAX_CHOICES, np.float64)
    stream, players = stack(1, np.int64), stack(MAX_SEATS, np.int64)
    for seat in range(MAX_SEATS):
        players[seat] = settings.guide
    stream[0] = agent_bits(known)
    team = rules.team[known.turn]
    rate, played = points_for_a_win(known, rules, team), 0
    while count(running) > 1 and played < settings.samples and chain.drawn < _MOST_DRAWN * settings.samples:
        draw_world(tables, rules, tuning, chain, places, stream)
        weight = 1.0 if settings.guide == HEURISTIC else weigh(tables[WORLD], rules, nets, chain, stream)
        if weight == 0:
            continue
        for choice in range(n):
            if has(running, choice):
                tables[SPARE] = tables[WORLD]
                play_out(tables[SPARE], rules, actions[choice], players, tuning, nets)
                results[choice] = worth(tables[SPARE], rules, team, rate, _WINNING)
        _add(tallies, running, results, weight, n)
        played += 1
        for choice in range(n):
            if has(running, choice) and _lead(tallies, choice, best, trust)[0] > 0:
                best = choice
        for choice in range(n if played % _CHECK_EVERY == 0 else 0):
            lead, error = _lead(tallies, choice, best, trust)
            running &= ~(bit(choice) * (lead < -_CLEAR * error))
    for choice in range(n):
        values[choice] = 0 if choice == best else min(_lead(tallies, choice, best, trust)[0], -1e-3)


@inner
def _add(tallies: Tables, running: int, results: Floats, weight: float, n: int) -> None:
    for choice in range(n):
        if has(running, choice):
            tally = tallies[choice]
            tally.weight += weight
            tally.weight_squared += weight * weight
            for other in range(n):
                lead = results[choice] - results[other] if has(running, other) else 0.0
                tally.lead[other] += weight * lead
                tally.lead_squared[other] += weight * lead * lead


@inner
def _lead(tallies: Tables, choice: int, best: int, trust: float) -> tuple[float, float]:
    """A choice's lead over one that is still running, drawn toward the guide's guess; and its error."""
    tally = tallies[choice]
    guess = tally.guess - tallies[best].guess
    if tally.weight == 0:
        return guess, 0.0
    deals = tally.weight * tally.weight / tally.weight_squared
    mean = tally.lead[best] / tally.weight
    variance = tally.lead_squared[best] / tally.weight - mean * mean + _LEAST_SPREAD * _LEAST_SPREAD
    return (deals * mean + trust * guess) / (deals + trust), math.sqrt(variance / (deals + trust))
