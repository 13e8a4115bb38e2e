"""The one-seat environment for TorchRL, natively batched."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import torch
    from tensordict import TensorDict
    from torchrl import data as specs
    from torchrl.envs import EnvBase
except ModuleNotFoundError as _error:
    _advice = 'SpadesTorchEnv needs TorchRL: in the project, run pip install ".[torchrl]".'
    raise ModuleNotFoundError(_advice, name=_error.name) from None

from spades_env.envs.one_seat import OneSeatBatch
from spades_env.errors import InputError
from spades_env.seats.seating import Mix

__all__ = ["SpadesTorchEnv"]

_ENDINGS = ("done", "terminated", "truncated")


class _Actions(specs.Categorical):  # type: ignore[misc]
    """The action spec, made to work with the stock `ActionMask` transform."""

    def __eq__(self, other: object) -> bool:
        # Whatever the masks, or TorchRL concludes that the transform renumbers the actions.
        return isinstance(other, _Actions) and (self.n, self.shape) == (other.n, other.shape)


class SpadesTorchEnv(EnvBase):  # type: ignore[misc]
    """A TorchRL environment of batch size (N,), with the arguments of `SpadesVecEnv`.

    It shows `observation` and `action_mask`, and takes `action` as a number. The games run on the CPU, and
    `device` is where the tensors go. `illegal_action` is `"random"` by default, as in Gymnasium.

    After `set_seed`, the next `reset` deals that seed's games. If a step comes first, as in a collector, it
    ignores its actions, which were chosen for other cards, and shows the first observations of those games.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        opponents: Mix = "heuristic",
        partner: Mix = "heuristic",
        trust: bool = False,
        device: Any = None,
        **settings: Any,
    ) -> None:
        # TorchRL draws actions from the spec, without the mask, in batched environments and collectors.
        settings = dict[str, Any](illegal_action="random", trust=trust) | settings
        core = OneSeatBatch(num_envs, autoreset="same_step", opponents=opponents, partner=partner, **settings)
        n, actions, space = core.num_envs, core.encoding.num_actions, core.observation_space
        super().__init__(device=device, batch_size=(n,))
        self._core, self.rules, self.encoding = core, core.rules, core.encoding
        low, high = (torch.from_numpy(bound).expand(n, -1) for bound in (space.low, space.high))
        self.observation_spec = specs.Composite(
            observation=specs.Bounded(low, high, low.shape, dtype=low.dtype),
            action_mask=specs.Binary(actions, (n, actions), dtype=torch.bool),
            shape=(n,),
        )
        self.action_spec = _Actions(actions, (n,))
        self.reward_spec = specs.Unbounded((n, 1))
        flags = {name: specs.Categorical(2, (n, 1), dtype=torch.bool) for name in _ENDINGS}
        self.done_spec = specs.Composite(flags, shape=(n,))
        self._next_seed: int | None = None
        # A table whose episode is done has dealt its next already, and shows it when it is reset.
        self._latest = np.zeros(0)  # observations of the episodes in progress
        self._shown: dict[str, NDArray[Any]] = {}
        self._untouched = np.ones(n, bool)  # the tables that have made no move in their present episodes

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        self._core.set_opponents(opponents, partner, trust)

    def rand_action(self, tensordict: Any = None) -> Any:
        """A random legal action at each table."""
        actions = torch.multinomial(torch.from_numpy(self._core.action_masks()).float(), 1)[:, 0]
        return (self._tensors() if tensordict is None else tensordict).set("action", actions)

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Release the tables, and close the agents that were loaded by name."""
        super().close(raise_if_closed=raise_if_closed)
        self._core.close()

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: Any = None, options: Any = None) -> Any:
        asked = self._flags(tensordict, "_reset")
        goes_on = self._shown and np.array_equal(asked, self._shown["done"]) and self._untouched[asked].all()
        if asked.all() and not (goes_on and self._next_seed is None and options is None):
            self._start(options)
        elif not goes_on:
            raise InputError(
                "Reset exactly the tables that have just finished, or all of them. To limit an episode's "
                "length, use truncate_after rather than a transform."
            )
        self._shown = {name: np.zeros_like(asked) for name in _ENDINGS}
        return self._tensors(observation=self._latest, action_mask=self._core.action_masks(), **self._shown)

    def _step(self, tensordict: Any) -> Any:
        masks = self._core.action_masks()
        idle, before = ~self._flags(tensordict, "_step"), self._shown
        if not np.array_equal(idle, before["done"]):
            raise InputError("Reset the tables that are done first, as step_and_maybe_reset does.")
        if self._next_seed is not None:
            terminated, truncated = np.zeros_like(idle), ~self._untouched
            reward = np.zeros(len(idle), np.float32)
            self._start(None)
            observation = self._latest
        else:
            # A batch can't leave tables out, so those that wait for the rest to finish play on unseen.
            actions = tensordict["action"].numpy(force=True)
            step = self._core.step(np.where(idle, masks.argmax(axis=1), actions) if idle.any() else actions)
            terminated, truncated, reward = step.terminated, step.truncated, step.reward
            self._latest, self._untouched = step.observation, terminated | truncated
            observation = step.observation.copy()
            if self._untouched.any():
                observation[self._untouched] = self._core.final_observations()
        shown = {"observation": observation, "terminated": terminated, "truncated": truncated}
        shown["done"] = terminated | truncated
        if idle.any():
            shown = {name: np.where(idle, before[name].T, now.T).T.copy() for name, now in shown.items()}
        self._shown = shown
        # A policy can't sample from an empty mask.
        masks = self._core.action_masks() | shown["done"][:, None]
        return self._tensors(action_mask=masks, reward=reward * ~idle, **shown)

    def _start(self, options: Any) -> None:
        self._latest, self._next_seed = self._core.reset(self._next_seed, options).observation, None
        self._untouched = np.ones_like(self._untouched)

    def _flags(self, tensordict: Any, name: str) -> NDArray[np.bool_]:
        """The (N,) tables that TorchRL asks to be reset or stepped. By default, all."""
        given = None if tensordict is None else tensordict.get(name, None)
        return np.ones_like(self._untouched) if given is None else given.numpy(force=True).reshape(-1)

    def _tensors(self, **arrays: NDArray[Any]) -> Any:
        tensors = {name: torch.tensor(array).reshape(len(array), -1) for name, array in arrays.items()}
        return TensorDict(tensors, self.batch_size, self.device)
