"""Weakening any agent by `epsilon` and `temperature`, for a ladder of skill.

The randomness is the engine's, a function of what the seat can see. So a weakened agent plays alike in any
batch or process.
"""

import inspect
import math
import numbers
from collections.abc import Awaitable
from typing import Any, NamedTuple

import numpy as np

from spades_agents.compiled.choices import legal_masks
from spades_env.engine import jit
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import random_action
from spades_env.engine.rng import derive
from spades_env.engine.table import MAX_SEATS, ONLY_ROW, Ints, Rulebooks, Tables, rulebook
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import (
    Agent,
    BatchedAgent,
    Pace,
    Player,
    Team,
    adapt,
    close_agents,
    deciding_table,
)
from spades_env.seats.answers import Answers, Scores
from spades_env.seats.awaiting import resolved
from spades_env.seats.sitting import Sitting, new_games

NOISE_OPTIONS = ("epsilon", "temperature")

_STREAM = 0x6E6F697365
"""Keeps these random numbers apart from those that the agent itself draws."""
OWN_ACTION = -1
"""Marks a decision at which the agent's own action stands."""
_EXPLORE, _RANDOM_ACTION, _SAMPLE = range(3)


class Noise(NamedTuple):
    """How much an agent is weakened. With both 0 it takes its best action."""

    epsilon: float
    """The probability of a uniformly random legal action."""
    temperature: float | None
    """Of the softmax that its other actions are sampled from. None leaves those to the agent."""


def weakened(agent: Agent, name: str, owned: object, epsilon: Any = None, temperature: Any = None) -> Agent:
    """Return an agent that plays as `agent` does, but with noise. Each member of a team gets its own.

    Args:
        agent: Any agent.
        name: What messages and results call it.
        owned: What closing the result closes.
        epsilon: The probability, at each decision, of a uniformly random legal action.
        temperature: Sample actions in proportion to `probability ** (1 / temperature)` if the agent has
            `probabilities`, and otherwise to `exp(value / temperature)`. At 0, it takes the best.

    Raises:
        InputError: If an option is out of range, or `temperature` has nothing to work on.
    """
    if type(agent) is Team:
        pairs = zip(agent.members, agent.names, strict=True)
        return Team([weakened(each, its, each, epsilon, temperature) for each, its in pairs], owned=[owned])
    noise = Noise(
        0.0 if epsilon is None else _checked("epsilon", epsilon, 1, "from 0 to 1"),
        None if temperature is None else _checked("temperature", temperature, math.inf, "from 0 up"),
    )
    return Noisy(adapt(agent), name, noise, owned)


class Noisy(Player, BatchedAgent):
    """A player with noise. It is its own agent, and is batched, awaited and remembered as `inner` is."""

    def __init__(self, inner: Player, name: str, noise: Noise, owned: object = None) -> None:
        vars(self).update(vars(inner))  # but for what follows, all that is true of `inner` is true of this
        self.agent, self.inner, self._name, self._noise, self._owned = self, inner, name, noise, owned
        self._stream: int = inner._stream + 1 if isinstance(inner, Noisy) else _STREAM
        self._tempers = bool(noise.temperature) or (noise.temperature == 0 and inner.samples)
        if noise.temperature is not None and not (inner.has_scores or inner.makes_players):
            raise InputError(
                f"temperature needs an agent with values(view) or probabilities(view), and {name!r:.80} has "
                "neither. epsilon weakens any agent."
            )
        self.has_probabilities = self.samples = not inner.makes_players and (
            inner.has_probabilities or (self._tempers and not inner.listens) or not inner.remembers
        )
        self.has_values, self.is_thread_safe = False, True
        self._latest: Noisy | None = None

    def __repr__(self) -> str:
        epsilon, temperature = self._noise
        options = [f"epsilon={epsilon:g}"] if epsilon or temperature is None else []
        return ",".join(
            [self._name, *options, *([] if temperature is None else [f"temperature={temperature:g}"])]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Noisy, (self.inner, self._name, self._noise, self._owned)

    def ask(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting) -> Answers:
        """Return the noise's action where it has one, and elsewhere the agent's."""
        inner = self.inner
        scores = inner.scores(rules, tables, rows, sitting) if self._tempers else None
        actions = replacements(self._noise, self._stream, rules, tables, rows, scores)
        stands = actions == OWN_ACTION
        # An agent that may be keeping notes is asked even when its answer is replaced.
        sees_all = inner.remembers or (inner.way == "act" and not self._tempers)
        asked = np.flatnonzero(stands | sees_all)
        if not len(asked):
            return actions
        answers = inner.ask(rules, tables, rows[asked], sitting)
        if isinstance(answers, np.ndarray):
            actions[stands] = answers[stands[asked]]
            return actions
        merged = actions.tolist()
        for index, answer in zip(asked.tolist(), answers, strict=True):
            if stands[index]:
                merged[index] = answer
            elif inspect.isawaitable(answer):
                merged[index] = _after(answer, merged[index])
        return merged

    def act(self, view: View) -> int:
        """Return an action for the view's seat. The agent itself is asked, as if it were called directly."""
        games = new_games(1) if view.id is None else np.array([view.id // MAX_SEATS])
        player = self if self.can_act else self.fresh()
        answer = resolved(player.ask(view.rules, deciding_table(view), ONLY_ROW, Sitting(games))[0])
        return answer.item() if isinstance(answer, np.integer) else answer

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) actions at `tables[rows]`, with no memory."""
        return self.decide(rules, tables, rows)

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Scores:
        """Return (n, actions): how it plays. An agent with no probabilities is sure of its own action."""
        epsilon, temperature = self._noise
        if self._tempers or self.inner.samples:
            own = softmax(self.inner.scores(rules, tables, rows), 1 if temperature is None else temperature)
        else:
            own = np.equal.outer(self.inner.decide(rules, tables, rows), np.arange(rules.num_actions))
        masks = legal_masks(rules, tables, rows)
        if (own * ~masks).any() or not own.any(axis=1).all():
            raise InputError(f"{self._name!r:.80} chose an illegal action.")
        return (1 - epsilon) * own + epsilon * masks / masks.sum(axis=1, keepdims=True)

    def scores(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting | None = None) -> Scores:
        """Return (n, actions) log-probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities_batch(rules, tables, rows))

    def fresh(self) -> Player:
        """Return the agent's player for one seat of one game, with the same noise."""
        if not self.makes_players:
            return self
        made, latest = self.inner.fresh(), self._latest
        if latest is None or latest.inner.agent is not made.agent:  # one object for many seats stays one
            latest = self._latest = Noisy(made, self._name, self._noise)
        return latest

    def hand_ended(self, view: View) -> None:
        """Show the agent a seat's view of a scored hand."""
        self.inner.hand_ended(view)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if the agent can't play by these rules."""
        self.inner.check_rules(rules)

    def close(self) -> None:
        """Close the agent, if it was loaded for this one."""
        close_agents(self._owned)

    @property
    def can_act(self) -> bool:
        """False for an agent that has only `fresh`."""
        return self.inner.can_act

    @property
    def pace(self) -> Pace:
        """The agent's."""
        return self.inner.pace

    @property
    def held(self) -> list[Any]:
        """The agent."""
        return [self.inner.agent]


async def _after(pending: Awaitable[Any], action: int) -> int:
    await pending
    return action


def _checked(option: str, value: Any, high: float, span: str) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= high and value < 1e300):
        raise InputError(f"{option} must be a number {span}, not {value!r:.40}.")
    return float(value)


def replacements(
    noise: Noise, stream: int, rules: Rules, tables: Tables, rows: Ints, scores: Scores | None
) -> Ints:
    """(n,): the action that noise gives each of `tables[rows]`, or `OWN_ACTION`.

    Actions are sampled from any (n, actions) `scores`. Each `stream` has random numbers of its own.
    """
    actions = np.full(len(rows), OWN_ACTION, np.int64)
    if scores is not None:
        _sample(tables, rows, stream, softmax(scores, noise.temperature or 0), actions)
    _explore(tables, rulebook(rules), rows, stream, noise.epsilon, actions)
    return actions


def softmax(scores: Scores, temperature: float) -> Scores:
    """(n, actions) probabilities from scores. At temperature 0, the best actions share them equally."""
    probabilities = np.zeros(scores.shape)
    _fill_softmax(np.ascontiguousarray(scores, np.float64), float(temperature), probabilities)
    return probabilities


@jit.kernel
def _fill_softmax(scores: Scores, temperature: float, probabilities: Scores) -> None:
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


@jit.inner
def _uniform(bits: int) -> float:
    """A number in [0, 1) from random bits."""
    return (bits & (1 << 53) - 1) / (1 << 53)


@jit.kernel
def _explore(
    tables: Tables, rules: Rulebooks, rows: Ints, stream: int, epsilon: float, actions: Ints
) -> None:
    """Replace each of (n,) `actions`, with probability `epsilon`, by a uniformly random legal one."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        key = derive(agent_bits(table), stream)
        if _uniform(derive(key, _EXPLORE)) < epsilon:
            actions[index] = random_action(table, rules[0], derive(key, _RANDOM_ACTION))


@jit.kernel
def _sample(tables: Tables, rows: Ints, stream: int, probabilities: Scores, actions: Ints) -> None:
    """Draw each of (n,) `actions` from its row of (n, actions) `probabilities`."""
    for index in range(len(rows)):
        left = _uniform(derive(derive(agent_bits(tables[rows[index]]), stream), _SAMPLE))
        for action in range(probabilities.shape[1]):
            if left >= 0 and probabilities[index, action] > 0:
                actions[index] = action
                left -= probabilities[index, action]
