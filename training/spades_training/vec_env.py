"""The one-seat environment for Stable-Baselines3, natively batched."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from spades_env.envs.one_seat import OneSeatBatch
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError
from spades_env.seats.seating import Mix


class SpadesVecEnv(VecEnv):
    """N tables with the learner in one seat, or with `partner="self"` in all its team's seats.

    All the tables are one environment: they share a seed, reset options and attributes.

    Args:
        num_envs: How many tables.
        opponents: An agent or its spec, or a mix as `{spec: weight}`, drawn anew for each episode.
        partner: The same, or `"self"`.
        trust: As for `spades_agents.load`.
        render_mode: `ansi`, `human` or `rgb_array`.
        settings: Those of `gymnasium.make`, such as `rules`, `encoding` and `reward`.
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
        self._screen = Screen(render_mode)
        self.core = core = OneSeatBatch(
            num_envs, autoreset="same_step", opponents=opponents, partner=partner, trust=trust, **settings
        )
        self.batch = core.batch
        """The `BatchEnv` underneath."""
        self.rules, self.encoding, self.render_mode = core.rules, core.encoding, self._screen.mode
        self._actions: NDArray[Any] = np.zeros(0, np.int64)
        super().__init__(core.num_envs, core.observation_space, core.action_space)
        self.metadata, self.state_layout = dict[str, Any](RENDERING), core.batch.state_layout

    def reset(self) -> NDArray[Any]:
        """Start an episode at every table, and return the (N, D) observations."""
        step = self.core.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._show()
        return step.observation

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Give the options for the next `reset`, as one dict for all the tables."""
        if isinstance(options, list):
            raise InputError("All the tables share their reset options: give one dict, not a list.")
        super().set_options(options)

    def step_async(self, actions: NDArray[Any]) -> None:
        """Take the (N,) actions that `step_wait` will play."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Play the actions, and return observations, rewards, dones and infos. Finished tables restart."""
        step = self.core.step(self._actions)
        done = step.terminated | step.truncated
        infos: list[dict[str, Any]] = [{"illegal_action": each} for each in step.illegal_action.tolist()]
        if done.any():
            for row, final in zip(np.flatnonzero(done).tolist(), self.core.final_observations(), strict=True):
                infos[row]["terminal_observation"] = final
                infos[row]["TimeLimit.truncated"] = not step.terminated.item(row)
                infos[row] |= {
                    role: self.core.agent_names[drawn[row]]
                    for role, drawn in self.core.earlier_company.items()
                }
        self._show()
        return step.observation, step.reward, done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """(N, A): which actions are legal, as MaskablePPO asks for them."""
        return self.core.action_masks()

    def state(self) -> NDArray[Any]:
        """(N, S), for a central critic: everything, hidden cards too, counting from the seat to act."""
        return self.batch.state()

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        self.core.set_opponents(opponents, partner, trust)

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        """Each table, rendered."""
        return [self._screen.render(self.batch.game(row)) for row in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """All the tables in one picture for `rgb_array`, and the first table for `ansi` and `human`."""
        if self.render_mode == "rgb_array":
            return super().render(mode)
        return self._screen.render(self.batch.game(0))

    def close(self) -> None:
        """Release the tables, and close the agents that were loaded by name."""
        self.core.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of the environment, repeated for each of the tables."""
        return [getattr(self, attr_name)] * len(self._rows(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of the environment. `indices` must cover every table."""
        self._require_all(indices, f"set {attr_name}")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> Any:
        """Call a method once, and repeat its result for each table. `action_masks` gives each its own."""
        if method_name == "action_masks":
            return self.action_masks()[slice(None) if indices is None else self._rows(indices)]
        self._require_all(indices, f"call {method_name}")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """False for each table: none is a Gymnasium environment of its own."""
        return [False] * len(self._rows(indices))

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        return list(self._get_indices(indices))

    def _require_all(self, indices: VecEnvIndices, deed: str) -> None:
        if len(set(self._rows(indices))) != self.num_envs:
            raise InputError(f"Can't {deed} for only some of the tables: they are one environment.")
