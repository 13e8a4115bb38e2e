"""The Gymnasium environment: one learner at a table of agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from spades_env.envs._episodes import check_settings
from spades_env.envs._gymnasium import OneSeatForm
from spades_env.envs.batch import BatchEnv
from spades_env.envs.one_seat import OneSeatBatch, SeatStep
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError
from spades_env.game import Game
from spades_env.seating import Mix


class SpadesEnv(OneSeatForm, gymnasium.Env[NDArray[Any], Any]):
    """The class behind `gymnasium.make`, which alone takes agents by name. Here they are objects.

    The mask is `info["action_mask"]`, and `action_masks()`.
    """

    metadata = RENDERING

    def __init__(
        self,
        *,
        opponents: Mix,
        partner: Mix,
        render_mode: str | None = None,
        illegal_action: str = "random",
        **settings: Any,
    ) -> None:
        check_settings(
            settings, BatchEnv, OneSeatBatch, SpadesEnv, but=["agents", "autoreset", "num_envs", "stagger"]
        )
        settings |= {"opponents": opponents, "partner": partner, "illegal_action": illegal_action}
        self._begin(core := OneSeatBatch(1, autoreset="next_step", **settings))
        self._screen = Screen(render_mode)
        self.rules, self.encoding, self.render_mode = core.rules, core.encoding, self._screen.mode
        self.observation_space, self.action_space = core.observation_space, core.action_space
        self.state_layout = core.batch.state_layout
        self._over = False

    @property
    def game(self) -> Game:
        """The live game, hidden cards and all. Step a `copy()` of it, never the game itself."""
        game = self._core.batch._running().game
        assert game is not None
        return game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        step = self._core.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return step.observation[0], self._info(step)

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if self._over:
            raise InputError("Call reset() first: the episode is over.")
        step = self._core.step([self._core.batch._running().number(0, action)])
        info = self._info(step)
        return step.observation[0], step.reward.item(), step.terminated.item(), step.truncated.item(), info

    def _info(self, step: SeatStep) -> dict[str, Any]:
        self._over = step.terminated.item() or step.truncated.item()
        if self.render_mode == "human":
            self.render()
        mask = self.action_masks().view(np.int8)
        info = {"action_mask": mask, "seat": step.seat.item(), "illegal_action": step.illegal_action.item()}
        return info | {name: names.item() for name, names in self._core.company.items()}

    def action_masks(self) -> NDArray[np.bool_]:
        """(A,), all False once the episode is over."""
        return self._core.action_masks()[0] & (not self._over)

    def state(self) -> NDArray[Any]:
        """Everything, hidden cards too, counting seats from the learner's."""
        return self._core.state()[0]

    def render(self) -> Any:
        return self._screen.render(self.game)
