"""The random draws of a weakened agent."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.jit import inner, kernel
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import random_action
from spades_env.engine.rng import derive
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
from spades_env.rules import Rules

Floats: TypeAlias = NDArray[np.float64]

OWN_ACTION = -1
"""Marks a decision at which the agent's own action stands."""
_EXPLORE, _RANDOM_ACTION, _SAMPLE = range(3)


class Noise(NamedTuple):
    """How much an agent is weakened. With both 0 it takes its best action."""

    epsilon: float
    """The probability of a uniformly random legal action."""
    temperature: float | None
    """Of the softmax that its other actions are sampled from. None leaves those to the agent."""


def replacements(
    noise: Noise, stream: int, rules: Rules, tables: Tables, rows: Ints, scores: Floats | None
) -> Ints:
    """(n,): the action that noise gives each of `tables[rows]`, or `OWN_ACTION`.

    Actions are sampled from any (n, actions) `scores`. Each `stream` has random numbers of its own.
    """
    actions = np.full(len(rows), OWN_ACTION, np.int64)
    if scores is not None:
        _sample(tables, rows, stream, softmax(scores, noise.temperature or 0), actions)
    _explore(tables, rulebook(rules), rows, stream, noise.epsilon, actions)
    return actions


def softmax(scores: Floats, temperature: float) -> Floats:
    """(n, actions) probabilities from scores. At temperature 0, the best actions share them equally."""
    probabilities = np.zeros(scores.shape)
    _fill_softmax(np.ascontiguousarray(scores, np.float64), float(temperature), probabilities)
    return probabilities


@kernel
def _fill_softmax(scores: Floats, temperature: float, probabilities: Floats) -> None:
    """Few actions are legal, so skipping the others takes a fraction of numpy's time."""
    for row in range(len(scores)):
        best, total = -np.inf, 0.0
        for score in scores[row]:
            best = max(best, score)
        for action in range(scores.shape[1]):
            behind = best - scores[row, action]
            if behind == 0 or (temperature > 0 and behind < np.inf):
                probabilities[row, action] = math.exp(-behind / temperature) if behind else 1.0
                total += probabilities[row, action]
        for action in range(scores.shape[1] if total else 0):
            probabilities[row, action] /= total


@inner
def _uniform(bits: int) -> float:
    """A number in [0, 1) from random bits."""
    return (bits & (1 << 53) - 1) / (1 << 53)


@kernel
def _explore(
    tables: Tables, rules: Rulebooks, rows: Ints, stream: int, epsilon: float, actions: Ints
) -> None:
    """Replace each of (n,) `actions`, with probability `epsilon`, by a uniformly random legal one."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        key = derive(agent_bits(table), stream)
        if _uniform(derive(key, _EXPLORE)) < epsilon:
            actions[index] = random_action(table, rules[0], derive(key, _RANDOM_ACTION))


@kernel
def _sample(tables: Tables, rows: Ints, stream: int, probabilities: Floats, actions: Ints) -> None:
    """Draw each of (n,) `actions` from its row of (n, actions) `probabilities`."""
    for index in range(len(rows)):
        left = _uniform(derive(derive(agent_bits(tables[rows[index]]), stream), _SAMPLE))
        for action in range(probabilities.shape[1]):
            if left >= 0 and probabilities[index, action] > 0:
                actions[index] = action
                left -= probabilities[index, action]
