"""The Gymnasium environments: one learner among agents, at one table or natively batched."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from spades_env.envs.batch import BatchEnv
from spades_env.envs.episodes import check_settings
from spades_env.envs.one_seat import USE_SYNC_MODE, OneSeatBatch, SeatStep
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import InputError, choose
from spades_env.game.state import Game
from spades_env.rules import Rules
from spades_env.seats.seating import Mix

_MODES = {"next_step": AutoresetMode.NEXT_STEP, "same_step": AutoresetMode.SAME_STEP}
_MODE_NAMES = {form: name for name, mode in _MODES.items() for form in (mode, mode.value)}


class _OneSeat:
    """The seeding, `spec` and opponents of an environment that wraps a `OneSeatBatch`."""

    _core: OneSeatBatch
    _spec: EnvSpec | None = None
    _np_random: Any
    _np_random_seed: int | None

    def _begin(self, core: OneSeatBatch) -> None:
        self._core = core
        # So that `np_random_seed` repeats the games of a reset that was given no seed.
        self._np_random, self._np_random_seed = seeding.np_random(core.batch.episodes.plans["seed"].item())

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's `EnvSpec`. A `Rules` in it is stored as a dict, so that `to_json` can write it."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and isinstance(rules := spec.kwargs.get("rules"), Rules):
            spec = replace(spec, kwargs=spec.kwargs | {"rules": rules.model_dump(mode="json")})
        self._spec = spec

    @property
    def agent_names(self) -> list[str]:
        """The names that `info["opponent"]` and `info["partner"]` index. The list only ever grows."""
        return list(self._core.agent_names)

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the seated agents, from each table's next episode on.

        Args:
            opponents: An agent or its name, a list of them, or `{agent: weight}`.
            partner: The same for the partner. By default it stays as it is.
            trust: Allow agent files that run code when they are loaded.
        """
        self._core.set_opponents(opponents, partner, trust)


class SpadesEnv(_OneSeat, gymnasium.Env[NDArray[Any], Any]):
    """The Gymnasium environment, in which one learner plays among agents.

    `gymnasium.make("spades_env:Spades-v0")` makes it.

    Args:
        opponents: An agent or its name, a list of them, or `{agent: weight}`. One is drawn for each opposing
            team in every episode.
        partner: The same for the partner, or `"self"` for the learner to act for all its team's seats.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None.
        illegal_action: `"random"` plays a random legal action instead of a masked one. `"raise"` raises.
        **settings: The learner's `seat`, by default 0; `trust` and `skip_forced`, as for `BatchEnv`; and
            `rules` and the other settings of `spades_env.env`.
    """

    metadata = RENDERING
    """Gymnasium's metadata, with the render modes."""

    def __init__(
        self,
        *,
        opponents: Mix = "heuristic",
        partner: Mix = "heuristic",
        render_mode: str | None = None,
        illegal_action: str = "random",
        **settings: Any,
    ) -> None:
        check_settings(
            settings, BatchEnv, OneSeatBatch, SpadesEnv, but=["agents", "autoreset", "num_envs", "stagger"]
        )
        settings |= {"opponents": opponents, "partner": partner, "illegal_action": illegal_action}
        self._screen = Screen(render_mode)
        self._begin(core := OneSeatBatch(1, autoreset="next_step", stagger=False, **settings))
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

    def close(self) -> None:
        """Close the agents that it loaded by name."""
        self._core.close()


class SpadesVectorEnv(_OneSeat, VectorEnv[Any, Any, Any]):
    """`SpadesEnv` at N tables, natively batched, with one seed for them all.

    `gymnasium.make_vec("spades_env:Spades-v0")` makes it.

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
        opponents: Mix = "heuristic",
        partner: Mix = "heuristic",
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
        self._screen = Screen(render_mode)
        self._begin(core := OneSeatBatch(num_envs, autoreset=mode, **settings))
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
        """Stop the threads, and close the agents that it loaded by name. Gymnasium's `close` calls this."""
        if hasattr(self, "_core"):  # Gymnasium also closes an environment whose settings were refused
            self._core.close()


def _with_presence_masks(info: dict[str, Any], rows: NDArray[np.bool_]) -> dict[str, Any]:
    """Gymnasium's form: beside each key, `_key` says which tables have it."""
    return info | {f"_{key}": rows.copy() for key in info}
