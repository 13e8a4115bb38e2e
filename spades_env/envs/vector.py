"""The Gymnasium environment, natively batched."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from spades_env.envs._gymnasium import GymnasiumMixin
from spades_env.envs.batch import BatchEnv
from spades_env.envs.episodes import check_settings
from spades_env.envs.one_seat import USE_SYNC_MODE, OneSeatBatch, SeatStep
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError, choose
from spades_env.seats.seating import Mix

_MODES = {"next_step": AutoresetMode.NEXT_STEP, "same_step": AutoresetMode.SAME_STEP}
_MODE_NAMES = {form: name for name, mode in _MODES.items() for form in (mode, mode.value)}


class SpadesVectorEnv(GymnasiumMixin, VectorEnv[Any, Any, Any]):
    """`SpadesEnv` at N tables, natively batched, with one seed for them all.

    `gymnasium.make_vec("spades_env:Spades-v0")` makes a subclass that also takes agents by name.

    Args:
        num_envs: The number of tables, N.
        opponents: As for `SpadesEnv`.
        partner: As for `SpadesEnv`.
        autoreset_mode: Gymnasium's next-step or same-step mode, as an `AutoresetMode` or as `"next_step"` or
            `"same_step"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None.
        illegal_action: `"random"` plays a random legal action instead of a masked one. `"raise"` raises.
        **settings: Those of `SpadesEnv`, and `threads`, `stagger` and `first_table` as for `BatchEnv`.
    """

    metadata = RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    """Gymnasium's metadata, with the render modes and the autoreset mode."""

    def __init__(
        self,
        num_envs: int,
        *,
        opponents: Mix,
        partner: Mix,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        illegal_action: str = "random",
        **settings: Any,
    ) -> None:
        if settings.pop("max_episode_steps", None) is not None:
            raise InputError(
                f"These tables are cut off by hands, with truncate_after, not by steps. {USE_SYNC_MODE}"
            )
        check_settings(settings, BatchEnv, OneSeatBatch, SpadesVectorEnv, but=["agents", "autoreset"])
        mode = choose("autoreset_mode", _MODE_NAMES.get(autoreset_mode, autoreset_mode), tuple(_MODES))
        settings |= {"opponents": opponents, "partner": partner, "illegal_action": illegal_action}
        self._begin(core := OneSeatBatch(num_envs, autoreset=mode, **settings))
        self._screen = Screen(render_mode)
        self.metadata = self.metadata | {"autoreset_mode": _MODES[mode]}
        self.rules, self.encoding, self.render_mode = core.rules, core.encoding, self._screen.mode
        self.num_envs, self.state_layout = core.num_envs, core.batch.state_layout
        self.single_observation_space, self.single_action_space = core.observation_space, core.action_space
        self.observation_space = batch_space(core.observation_space, core.num_envs)
        self.action_space = batch_space(core.action_space, core.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start an episode at every table.

        Args:
            seed: One seed for all the tables. By default, each goes on to its next episode.
            options: As for `BatchEnv.reset`.

        Returns:
            (N, D) observations, and an info with the keys of `SpadesEnv.reset`, each with N entries.
        """
        step = self._core.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return step.observation, self._info(step)

    def step(
        self, actions: Any
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Take the learner's action at every table.

        Args:
            actions: (N,) integers in the encoding's numbering.

        Returns:
            (N, D) observations, (N,) rewards, terminations and truncations, and an info. In same-step mode,
            the info also has `final_obs` and `final_info` when an episode ends.
        """
        step = self._core.step(actions)
        info, done = self._info(step), step.terminated | step.truncated
        if self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP and done.any():
            final = np.full(self.num_envs, None, object)
            for row, observation in zip(np.flatnonzero(done), self._core.final_observations(), strict=True):
                final[row] = observation
            last = {
                "action_mask": np.outer(done, np.arange(self.encoding.num_actions) == 0).view(np.int8),
                "seat": done * self._core.first_seat,
                "illegal_action": step.illegal_action & done,
                **{name: done * names for name, names in self._core.earlier_company.items()},
            }
            info |= _with_presence_masks(
                {"final_obs": final, "final_info": _with_presence_masks(last, done)}, done
            )
        return step.observation, step.reward, step.terminated, step.truncated, info

    def _info(self, step: SeatStep) -> dict[str, Any]:
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": step.action_mask, "seat": step.seat, "illegal_action": step.illegal_action}
        info |= {name: names.copy() for name, names in self._core.company.items()}
        return _with_presence_masks(info, np.ones(self.num_envs, bool))

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the (N, A) bool masks of legal actions for the latest observations."""
        return self._core.action_masks()

    def state(self) -> NDArray[Any]:
        """Return (N, S) full states for a critic, hidden cards included, from the seats to act."""
        return self._core.batch.state()

    def render(self) -> tuple[Any, ...]:
        """Return a frame for each table. The mode `"human"` prints the first table only."""
        shown = 1 if self.render_mode in (None, "human") else self.num_envs
        return tuple(self._screen.render(self._core.batch.game(row)) for row in range(shown))

    def close_extras(self, **kwargs: Any) -> None:
        """Stop the environment's threads. Gymnasium's `close` calls this."""
        if hasattr(self, "_core"):  # Gymnasium also closes an environment whose settings were refused
            self._core.close()


def _with_presence_masks(info: dict[str, Any], rows: NDArray[np.bool_]) -> dict[str, Any]:
    """Gymnasium's form: beside each key, `_key` says which tables have it."""
    return info | {f"_{key}": rows.copy() for key in info}
