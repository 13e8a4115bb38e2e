"""The Gymnasium environment: one learner at a table of agents."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from spades_env.envs._gymnasium import GymnasiumMixin
from spades_env.envs.batch import BatchEnv
from spades_env.envs.episodes import check_settings
from spades_env.envs.one_seat import OneSeatBatch, SeatStep
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError
from spades_env.game.state import Game
from spades_env.seats.seating import Mix


class SpadesEnv(GymnasiumMixin, gymnasium.Env[NDArray[Any], Any]):
    """The Gymnasium environment, in which one learner plays among agents.

    `gymnasium.make("spades_env:Spades-v0")` makes a subclass that also takes agents by name, with
    `"heuristic"` as the default for both. This class takes only agent objects.

    Args:
        opponents: An agent, a list of agents, or `{agent: weight}`. One is drawn for each opposing team in
            every episode.
        partner: The same for the partner, or `"self"` for the learner to act for all its team's seats.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None.
        illegal_action: `"random"` plays a random legal action instead of a masked one. `"raise"` raises.
        **settings: The learner's `seat`, by default 0; `skip_forced`, as for `BatchEnv`; and `rules` and the
            other settings of `spades_env.env`.
    """

    metadata = RENDERING
    """Gymnasium's metadata, with the render modes."""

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
        self._begin(core := OneSeatBatch(1, autoreset="next_step", stagger=False, **settings))
        self._screen = Screen(render_mode)
        self.rules, self.encoding, self.render_mode = core.rules, core.encoding, self._screen.mode
        self.observation_space, self.action_space = core.observation_space, core.action_space
        self.state_layout = core.batch.state_layout
        self._over = False

    @property
    def game(self) -> Game:
        """The live `Game`, hidden cards included. Step a `copy()` of it, never the game itself."""
        game = self._core.batch._running().game
        assert game is not None
        return game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start an episode, and let the agents play until it is the learner's turn.

        Args:
            seed: Start from episode 0 of this seed. By default, go on to the next episode.
            options: As for `SpadesAECEnv.reset`.

        Returns:
            The (D,) observation and an info. The info has `action_mask`, the `seat` to act, `illegal_action`,
            and the `opponent` and `partner` that were drawn, as indices into `agent_names`.
        """
        step = self._core.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return step.observation[0], self._info(step)

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Take the learner's action, and let the agents play until its next turn.

        Args:
            action: A number in the encoding's numbering.

        Returns:
            The observation, the reward, terminated, truncated, and an info like that of `reset`.

        Raises:
            IllegalAction: The action is out of range, or is masked and `illegal_action` is `"raise"`.
        """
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
        """Return the (A,) bool mask of legal actions. After the end it allows action 0, to be sampled."""
        return self._core.action_masks()[0]

    def state(self) -> NDArray[Any]:
        """Return the (S,) full state for a critic, hidden cards included, from the seat to act."""
        return self._core.batch.state()[0]

    def render(self) -> Any:
        """Return text for the mode `"ansi"` or an image for `"rgb_array"`. `"human"` prints the table."""
        return self._screen.render(self.game)
