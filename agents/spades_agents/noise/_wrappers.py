"""Wrappers that add noise to an agent's actions, one for each way in which agents are asked."""

import inspect
from typing import Any

import numpy as np

from spades_agents.mixed import MixedAgent, legal_masks
from spades_agents.noise._draws import OWN_ACTION, Floats, Noise, replacements, softmax
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import (
    check_agent,
    deciding_table,
    first_defined,
    gives_probabilities,
    has_method,
    has_values,
    is_agent,
    is_async,
    way_to_ask,
)
from spades_env.seats.awaiting import resolved
from spades_env.seats.player import ask_afresh
from spades_env.seats.turns import Turns

_NOISE = 0x6E6F697365
"""Keeps these random numbers apart from those that the agent itself draws."""
_ONLY_ROW = np.zeros(1, np.int64)


def wrapped(agent: Any, name: str, noise: Noise, is_player: bool) -> Any:
    """A wrapper that is asked in the same way as the agent, so that batches, memory and `async` all work."""
    way = way_to_ask(agent)
    if not hasattr(agent, way):
        return _NoisyMaker(agent, name, noise, is_player)
    if way == "act_batch":
        return _NoisyBatch(agent, name, noise, is_player)
    if way == "act_many":
        return (_NoisyAsyncMany if is_async(agent) else _NoisyMany)(agent, name, noise, is_player)
    return (_NoisyAsync if is_async(agent) else _NoisyPlain)(agent, name, noise, is_player)


class _Noisy:
    """What all the wrappers share. `is_player`: the agent came from `fresh`, and so may have a memory."""

    def __init__(self, agent: Any, name: str, noise: Noise, is_player: bool) -> None:
        self.agent, self._name, self._noise, self._is_player = agent, name, noise, is_player
        self._stream: int = agent._stream + 1 if isinstance(agent, _Noisy) else _NOISE
        self._remembers = (
            is_player
            or way_to_ask(agent) == "act_many"
            or any(has_method(agent, method) for method in ("fresh", "hand_ended"))
        )
        self._has_probabilities = gives_probabilities(agent) or (
            has_method(agent, "fresh") and first_defined(agent, "probabilities") is not None
        )
        self._has_batch_scores = first_defined(
            agent, "scores_batch", "values", "probabilities"
        ) == "scores_batch" and has_values(agent)
        # A built-in network has scores, and plays the best of them whatever its probabilities say.
        self._samples_itself = self._has_probabilities and not self._has_batch_scores
        self._samples = bool(noise.temperature) or (noise.temperature == 0 and self._samples_itself)
        self._fits = noise.temperature is None or self._has_probabilities or has_values(agent)
        if not self._fits and (is_player or not has_method(agent, "fresh")):  # else its players may fit
            raise InputError(
                f"temperature needs an agent with values(view) or probabilities(view), and {name!r:.80} has "
                "neither. epsilon weakens any agent."
            )
        # The driver goes by which methods an object has, so the wrapper has just those of the agent.
        for method in ("hand_ended", "close"):
            if has_method(agent, method):
                setattr(self, method, getattr(agent, method))
        if has_method(agent, "fresh"):
            self.fresh = self._fresh
        if first_defined(agent, "skip_forced"):
            self.skip_forced = agent.skip_forced

    def __repr__(self) -> str:
        epsilon, temperature = self._noise
        options = [f"epsilon={epsilon:g}"] if epsilon or temperature is None else []
        return ",".join(
            [self._name, *options, *([] if temperature is None else [f"temperature={temperature:g}"])]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return wrapped, (self.agent, self._name, self._noise, self._is_player)

    def check_rules(self, rules: Rules) -> None:
        check_agent(self.agent, rules)

    def _fresh(self) -> Any:
        player = resolved(self.agent.fresh())
        if player is self.agent and self._fits:
            return self
        return wrapped(player, self._name, self._noise, True) if is_agent(player) else player

    def _opinion(self, view: View) -> Any:
        """The agent's probabilities or its values, which may have to be awaited."""
        return (self.agent.probabilities if self._has_probabilities else self.agent.values)(view)

    def _scores_from(self, opinion: Any, view: View) -> Floats:
        """(actions,): values or log-probabilities, with minus infinity for actions that are never taken."""
        scores, legal = np.full(view.rules.num_actions, -np.inf), list(view.legal_actions)
        try:
            given = np.array(
                [opinion.get(a, 0 if self._has_probabilities else -np.inf) for a in legal], float
            )
        except (AttributeError, TypeError, ValueError):
            given = np.full(len(legal), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores[legal] = np.log(given) if self._has_probabilities else given
        if not np.isfinite(scores.max()):
            method, best = ("probabilities", "above 0") if self._has_probabilities else ("values", "finite")
            raise InputError(
                f"{method}(view) of {self._name!r:.80} must give a dict of legal actions and their numbers, "
                f"with the highest {best} and none NaN, not {opinion!r:.200}."
            )
        return scores

    def _scores(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        """(n, actions): `_scores_from` at each of `tables[rows]`, in one call if the agent allows."""
        if self._has_batch_scores:
            return self.agent.scores_batch(rules, tables, rows)
        own_form = first_defined(self.agent, "probabilities_batch", "probabilities")
        if self._has_probabilities and own_form == "probabilities_batch":
            with np.errstate(divide="ignore"):
                return np.log(self.agent.probabilities_batch(rules, tables, rows))
        views = (View(rules, tables[row : row + 1], tables["turn"].item(row)) for row in rows.tolist())
        scores = [self._scores_from(resolved(self._opinion(view)), view) for view in views]
        return np.reshape(scores, (len(rows), rules.num_actions))

    def _replacements(self, rules: Rules, tables: Tables, rows: Ints, scores: Floats | None) -> Ints:
        return replacements(self._noise, self._stream, rules, tables, rows, scores)

    def _probabilities(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        """(n, actions): how the wrapper plays. An agent with no probabilities is sure of its own action."""
        epsilon, temperature = self._noise
        if self._samples or self._samples_itself:
            own = softmax(self._scores(rules, tables, rows), 1 if temperature is None else temperature)
        else:
            own = np.equal.outer(ask_afresh(self.agent, rules, tables, rows), np.arange(rules.num_actions))
        masks = legal_masks(rules, tables, rows)
        if (own * ~masks).any() or not own.any(axis=1).all():
            raise InputError(f"{self._name!r:.80} chose an illegal action.")
        return (1 - epsilon) * own + epsilon * masks / masks.sum(axis=1, keepdims=True)


class _NoisyMaker(_Noisy):
    """For an agent that has only `fresh`."""


class _NoisyBatch(_Noisy, MixedAgent):
    """For the built-in agents, which answer for many tables in one call."""

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        scores = self._scores(rules, tables, rows) if self._samples else None
        actions = self._replacements(rules, tables, rows, scores)
        own = actions == OWN_ACTION
        if self._remembers:
            return np.where(own, self.agent.act_batch(rules, tables, rows), actions)
        if own.any():
            actions[own] = self.agent.act_batch(rules, tables, rows[own])
        return actions

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        return self._probabilities(rules, tables, rows)


class _NoisyByView(_Noisy):
    """For a user's agent. One that may have a memory is asked even when its answer is replaced."""

    def __init__(self, agent: Any, name: str, noise: Noise, is_player: bool) -> None:
        super().__init__(agent, name, noise, is_player)
        if self._has_probabilities or self._samples or not self._remembers:
            self.probabilities = self._probabilities_at

    def _probabilities_at(self, view: View) -> dict[int, float]:
        row = self._probabilities(view.rules, deciding_table(view), _ONLY_ROW)[0]
        return {action: float(row[action]) for action in view.legal_actions}

    def _replacement(self, view: View, opinion: Any) -> int:
        scores = self._scores_from(opinion, view)[None] if self._samples else None
        return self._replacements(view.rules, deciding_table(view), _ONLY_ROW, scores).item()

    def _merged(self, turns: Turns, opinions: list[Any], own: Any) -> Any:
        if np.shape(own) != (len(turns),):
            return own  # for the driver to refuse
        scores = [self._scores_from(opinion, turns.view(index)) for index, opinion in enumerate(opinions)]
        actions = self._replacements(
            turns.rules, turns.tables, turns._rows, np.array(scores) if scores else None
        )
        return [
            mine if action == OWN_ACTION else action
            for mine, action in zip(own, actions.tolist(), strict=True)
        ]

    def _views_to_score(self, turns: Turns) -> list[View]:
        return list(map(turns.view, range(len(turns)))) if self._samples else []


class _NoisyPlain(_NoisyByView):
    def act(self, view: View) -> Any:
        action = self._replacement(view, self._samples and resolved(self._opinion(view)))
        own = resolved(self.agent.act(view)) if self._remembers or not self._samples else None
        return own if action == OWN_ACTION else action


class _NoisyAsync(_NoisyByView):
    async def act(self, view: View) -> Any:
        action = self._replacement(view, self._samples and await _awaited(self._opinion(view)))
        own = await self.agent.act(view) if self._remembers or not self._samples else None
        return own if action == OWN_ACTION else action


class _NoisyMany(_NoisyByView):
    def act_many(self, turns: Turns) -> Any:
        opinions = [resolved(self._opinion(view)) for view in self._views_to_score(turns)]
        return self._merged(turns, opinions, resolved(self.agent.act_many(turns)))

    def act(self, view: View) -> int:
        return ask_afresh(self, view.rules, deciding_table(view), _ONLY_ROW).item()


class _NoisyAsyncMany(_NoisyByView):
    async def act_many(self, turns: Turns) -> Any:
        opinions = [await _awaited(self._opinion(view)) for view in self._views_to_score(turns)]
        return self._merged(turns, opinions, await self.agent.act_many(turns))


async def _awaited(answer: Any) -> Any:
    return await answer if inspect.isawaitable(answer) else answer
