"""One seat among agents, played in words."""

import math
import numbers
from contextlib import ExitStack
from typing import Any

import numpy as np

from spades_agents.environments import NamedAgentsEnv
from spades_agents.loading import AgentLike, Loader
from spades_env.actions import action_name
from spades_env.agent import has_values
from spades_env.errors import WRONG_ANSWERS, InputError, whole_number
from spades_env.game import Game
from spades_env.render.opinion import unit_of
from spades_env.text import parse_reply, prompt
from spades_env.view import View

_POINTS_PER_REWARD = 100


class TextEnv:
    """Prompts out and replies in, with Gymnasium's `reset` and `step`. Each prompt stands on its own.

    A reply that is unclear or illegal costs `penalty`, and is asked for again `retries` times; then a random
    move is played. With a `judge`, an agent that has `values`, each move also costs `judge_weight` for every
    100 points by which it falls short of the judge's best. `settings` are those of `gymnasium.make`.
    """

    def __init__(
        self,
        *,
        episode: str = "hand",
        judge: AgentLike | None = None,
        judge_weight: float = 1.0,
        retries: int = 2,
        penalty: float = 0.1,
        trust: bool = False,
        **settings: Any,
    ) -> None:
        self._judge_weight, self._penalty = _amount("judge_weight", judge_weight), _amount("penalty", penalty)
        self._retries = whole_number("retries", retries, 0)
        for name in settings.keys() & {"encoding", "dtype", "illegal_action"}:
            raise InputError(f"{name} doesn't apply to text. For wrong replies, see retries and penalty.")
        with ExitStack() as made:
            self._table = made.enter_context(NamedAgentsEnv(episode=episode, trust=trust, **settings))
            self.rules = self._table.rules
            loader = made.enter_context(Loader(trust))
            self._judge: Any = None if judge is None else loader.load(judge, self.rules)
            if judge is not None and not has_values(self._judge):
                raise InputError(
                    f"The judge {judge!r:.80} has no values(view). pretrained, search and expert have."
                )
            if self._judge is not None and unit_of(self._judge) != "points":
                raise InputError(
                    f"The judge {judge!r:.80} values moves in {unit_of(self._judge)}, not in points."
                )
            self._made = made.pop_all()
        self._view: View | None = None  # None unless a reply is awaited
        self._failures = 0

    @property
    def game(self) -> Game:
        """The live game, hidden cards and all. Step a `copy()` of it, never the game itself."""
        return self._table.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """The first prompt, and an info with `seat` and `legal_moves`."""
        return self._show(self._table.reset(seed=seed, options=options)[1]["seat"], is_over=False)

    def step(self, reply: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """The next prompt, the reward, terminated, truncated and an info.

        The info adds `move`, the one played, if any; `error`, what was wrong with the reply, if anything; and
        `rewards`, the reward's parts: `result`, `judge` and `penalty`.
        """
        if (view := self._view) is None:
            raise InputError("Call reset() first: no episode is running.")
        rewards, error = {"result": 0.0, "judge": 0.0, "penalty": 0.0}, None
        try:
            action = parse_reply(view, reply)
        except WRONG_ANSWERS as wrong:
            error, rewards["penalty"] = str(wrong), -self._penalty
            if self._failures < self._retries:
                self._failures += 1
                info = _about(view, view.legal_actions) | {"move": None, "error": error, "rewards": rewards}
                return (
                    f"{prompt(view)}\n\nYour last reply failed. {error}",
                    -self._penalty,
                    False,
                    False,
                    info,
                )
            action = int(np.random.default_rng(view.seed).choice(view.legal_actions))
        if self._judge is not None and len(view.legal_actions) > 1:
            values = self._judge.values(view)
            shortfall = values[action] - max(values.values())
            if not np.isfinite(shortfall):
                raise InputError(
                    f"The judge gave {action_name(self.rules, action)} a value that is no finite number."
                )
            rewards["judge"] = float(self._judge_weight * shortfall / _POINTS_PER_REWARD)
        _, rewards["result"], terminated, truncated, seen = self._table.step(action)
        text, info = self._show(seen["seat"], terminated or truncated)
        info |= {"move": action_name(self.rules, action), "error": error, "rewards": rewards}
        return text, sum(rewards.values()), terminated, truncated, info

    def close(self) -> None:
        self._made.close()

    def _show(self, seat: int, is_over: bool) -> tuple[str, dict[str, Any]]:
        view = self.game.view(seat)
        self._view, self._failures = None if is_over else view, 0
        if is_over:
            return f"The episode is over. The scores by team are {list(view.scores)}.", _about(view, ())
        return prompt(view), _about(view, view.legal_actions)


def _about(view: View, legal: tuple[int, ...]) -> dict[str, Any]:
    return {"seat": view.seat, "legal_moves": [action_name(view.rules, action) for action in legal]}


def _amount(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r:.80}.")
    return float(value)
