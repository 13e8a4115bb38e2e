"""Spades for training language models. `spades_agents.language.server` serves it through OpenEnv."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from spades_agents.loading.loader import AgentLike, Loader
from spades_env.actions import action_name
from spades_env.engine.score import POINTS_PER_REWARD
from spades_env.envs import SpadesEnv
from spades_env.errors import WRONG_ANSWERS, InputError, real_number, whole_number
from spades_env.game.state import Game, View
from spades_env.seats.agent import adapt
from spades_env.text import parse_reply, prompt

__all__ = ["TextEnv"]


class TextEnv:
    """An environment whose observations are prompts and whose actions are replies, for language models.

    It has Gymnasium's `reset` and `step`. Each prompt is self-contained, so a model needs no chat history.

    Args:
        episode: `"hand"` or `"game"`.
        judge: An agent with `values` in points, or its name, which gives a dense reward for each move.
        judge_weight: What a move costs for every 100 points by which the judge values it below the best.
        retries: How many times an unclear or illegal reply is asked for again, before a random move is
            played.
        penalty: What each such reply costs.
        trust: Whether to allow agent files that run code when they are loaded.
        **settings: Those of `gymnasium.make("spades_env:Spades-v0")`, such as `opponents`, `partner`, `rules`
            and `reward`, but not `encoding`, `dtype` or `illegal_action`.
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
        self._judge_weight = real_number("judge_weight", judge_weight)
        self._penalty = real_number("penalty", penalty)
        self._retries = whole_number("retries", retries, 0)
        for name in settings.keys() & {"encoding", "dtype", "illegal_action"}:
            raise InputError(f"{name} doesn't apply to text. For wrong replies, see retries and penalty.")
        with ExitStack() as resources:
            self._env = resources.enter_context(SpadesEnv(episode=episode, trust=trust, **settings))
            self.rules = self._env.rules
            loader = resources.enter_context(Loader(trust))
            self._judge = None if judge is None else adapt(loader.load(judge, self.rules))
            if self._judge and not self._judge.has_values:
                raise InputError(
                    f"The judge {judge!r:.80} has no values(view). pretrained, search and expert have."
                )
            if self._judge and self._judge.unit != "points":
                raise InputError(
                    f"The judge {judge!r:.80} values moves in {self._judge.unit}, not in points."
                )
            self._resources = resources.pop_all()
        self._view: View | None = None  # None unless a reply is awaited
        self._failures = 0

    @property
    def game(self) -> Game:
        """The live `Game`, hidden cards included. Step a `copy()` of it, never the game itself."""
        return self._env.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Start from episode 0 of this seed. By default, go on to the next episode.
            options: As for `SpadesAECEnv.reset`.

        Returns:
            The first prompt, and an info with the `seat` to act and the names of its `legal_moves`.
        """
        return self._show(self._env.reset(seed=seed, options=options)[1]["seat"], is_over=False)

    def step(self, reply: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Play the move that a reply chooses, or ask for it again.

        Args:
            reply: The model's whole reply, which `parse_reply` reads.

        Returns:
            The next prompt, the reward, terminated, truncated and an info. Beside the keys of `reset`, the
            info has the `move` played, if any; the `error` in the reply, if any; and `rewards`, which splits
            the reward into `result`, `judge` and `penalty`.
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
                info = _info(view, view.legal_actions) | {"move": None, "error": error, "rewards": rewards}
                again = f"{prompt(view)}\n\nYour last reply failed. {error}"
                return again, -self._penalty, False, False, info
            action = int(np.random.default_rng(view.seed).choice(view.legal_actions))
        if self._judge is not None and len(view.legal_actions) > 1:
            values = self._judge.values(view)
            if action not in values:
                raise InputError(
                    f"The judge gave {action_name(self.rules, action)} a value that is no finite number."
                )
            shortfall = values[action] - max(values.values())
            rewards["judge"] = self._judge_weight * shortfall / POINTS_PER_REWARD
        _, rewards["result"], terminated, truncated, seen = self._env.step(action)
        text, info = self._show(seen["seat"], terminated or truncated)
        info |= {"move": action_name(self.rules, action), "error": error, "rewards": rewards}
        return text, sum(rewards.values()), terminated, truncated, info

    def close(self) -> None:
        """Close the agents that were loaded by name."""
        self._resources.close()

    def _show(self, seat: int, is_over: bool) -> tuple[str, dict[str, Any]]:
        view = self.game.view(seat)
        self._view, self._failures = None if is_over else view, 0
        if is_over:
            return f"The episode is over. The scores by team are {list(view.scores)}.", _info(view, ())
        return prompt(view), _info(view, view.legal_actions)


def _info(view: View, legal: tuple[int, ...]) -> dict[str, Any]:
    return {"seat": view.seat, "legal_moves": [action_name(view.rules, action) for action in legal]}
