"""The one-seat environment for Stable-Baselines3, natively batched."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from spades_agents.environments import change_seats, loading_seats
from spades_agents.loading import Loader
from spades_env.envs.one_seat import OneSeatBatch
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError
from spades_env.seating import Mix


class SpadesVecEnv(VecEnv):
    """N tables with the learner in one seat, or with `partner="self"` in all its team's seats.

    `opponents` and `partner` are agents or their names, or `{name: weight}` mixes. `settings` are those of
    `gymnasium.make`. All the tables are one environment: they share a seed, reset options and attributes.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        opponents: Mix = "heuristic",
        partner: Mix = "heuristic",
        trust: bool = False,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self._loader = Loader()
        settings |= {"opponents": opponents, "partner": partner, "trust": trust}
        with loading_seats(self._loader, settings) as loaded:
            self._core = core = OneSeatBatch(num_envs, autoreset="same_step", **loaded)
        self._screen = Screen(render_mode)
        self.rules, self.encoding, self.render_mode = core.rules, core.encoding, self._screen.mode
        self._actions: NDArray[Any] = np.zeros(0, np.int64)
        super().__init__(core.num_envs, core.observation_space, core.action_space)
        self.metadata, self.state_layout = dict[str, Any](RENDERING), core.batch.state_layout
        core.name_agents(self._loader.name_of)

    def reset(self) -> NDArray[Any]:
        step = self._core.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._show()
        return step.observation

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        if isinstance(options, list):
            raise InputError("All the tables share their reset options: give one dict, not a list.")
        super().set_options(options)

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self._core.step(self._actions)
        done = step.terminated | step.truncated
        infos: list[dict[str, Any]] = [{"illegal_action": each} for each in step.illegal_action.tolist()]
        if done.any():
            for row, final in zip(
                np.flatnonzero(done).tolist(), self._core.final_observations(), strict=True
            ):
                infos[row]["terminal_observation"] = final
                infos[row]["TimeLimit.truncated"] = step.truncated.item(row)
                infos[row] |= {
                    role: self._core.agent_names[drawn[row]]
                    for role, drawn in self._core.earlier_company.items()
                }
        self._show()
        return step.observation, step.reward, done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """(N, A)"""
        return self._core.action_masks()

    def state(self) -> NDArray[Any]:
        """(N, S), for a central critic: everything, hidden cards too, counting seats from the learner's."""
        return self._core.state()

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        change_seats(self._core, self._loader, opponents, partner, trust)

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        return [self._screen.render(self._core.batch.game(row)) for row in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """All the tables in one picture for `rgb_array`, and the first table for `ansi` and `human`."""
        if self.render_mode == "rgb_array":
            return super().render(mode)
        return self._screen.render(self._core.batch.game(0))

    def close(self) -> None:
        self._core.close()
        self._loader.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(self._rows(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices, f"set {attr_name}")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> Any:
        if method_name == "action_masks":
            return self.action_masks()[slice(None) if indices is None else self._rows(indices)]
        self._require_all(indices, f"call {method_name}")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False] * len(self._rows(indices))

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        return list(self._get_indices(indices))

    def _require_all(self, indices: VecEnvIndices, deed: str) -> None:
        if len(set(self._rows(indices))) != self.num_envs:
            raise InputError(f"Can't {deed} for only some of the tables: they are one environment.")
