"""The one-seat environment for TorchRL, natively batched."""

from typing import Any

try:
    import torch
    from tensordict import TensorDict
    from torchrl import data as specs
    from torchrl.envs import EnvBase
except ModuleNotFoundError as _error:
    _advice = 'SpadesTorchEnv needs TorchRL: in the project, run pip install ".[torchrl]".'
    raise ModuleNotFoundError(_advice, name=_error.name) from None

from spades_agents.environments import NamedAgentsBatch
from spades_env.envs.one_seat import SeatStep
from spades_env.errors import InputError
from spades_env.seats.seating import Mix

__all__ = ["SpadesTorchEnv"]

_ENDINGS = ("done", "terminated", "truncated")


class SpadesTorchEnv(EnvBase):  # type: ignore[misc]
    """A TorchRL environment of batch size (N,), with the arguments of `SpadesVecEnv`.

    It shows `observation` and `action_mask`, and takes `action` as a number. The games run on the CPU, and
    `device` is where the tensors go.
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
        core = NamedAgentsBatch(
            num_envs, autoreset="same_step", opponents=opponents, partner=partner, trust=trust, **settings
        )
        n, actions, space = core.num_envs, core.encoding.num_actions, core.observation_space
        super().__init__(device=device, batch_size=(n,))
        self._core, self.rules, self.encoding = core, core.rules, core.encoding
        low, high = (torch.from_numpy(bound).expand(n, -1) for bound in (space.low, space.high))
        self.observation_spec = specs.Composite(
            observation=specs.Bounded(low, high, low.shape, dtype=low.dtype),
            action_mask=specs.Binary(actions, (n, actions), dtype=torch.bool),
            shape=(n,),
        )
        self.action_spec = specs.Categorical(actions, (n,))
        self.reward_spec = specs.Unbounded((n, 1))
        flags = {name: specs.Categorical(2, (n, 1), dtype=torch.bool) for name in _ENDINGS}
        self.done_spec = specs.Composite(flags, shape=(n,))
        self._next_seed: int | None = None
        self._latest: SeatStep | None = None
        self._waiting = torch.zeros(n, dtype=torch.bool)  # done, and not reset yet

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        self._core.change_seats(opponents, partner, trust)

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
        asked = None if tensordict is None else tensordict.get("_reset", None)
        # A table whose episode ended has dealt the next one already, and only has to show it.
        if self._latest is None or asked is None or not torch.equal(asked.cpu().flatten(), self._waiting):
            if asked is not None and not asked.all():
                raise InputError(
                    "Reset exactly the tables that are done, or all of them. To limit an episode's length, "
                    "use truncate_after rather than a transform."
                )
            self._latest, self._next_seed = self._core.reset(self._next_seed, options), None
        self._waiting = torch.zeros_like(self._waiting)
        return self._tensors(
            observation=self._latest.observation,
            action_mask=self._core.action_masks(),
            **{name: torch.zeros(len(self._waiting), 1, dtype=torch.bool) for name in _ENDINGS},
        )

    def _step(self, tensordict: Any) -> Any:
        if self._waiting.any():
            raise InputError("Reset the tables that are done first, as step_and_maybe_reset does.")
        self._latest = step = self._core.step(tensordict["action"].numpy(force=True))
        done, observation = step.terminated | step.truncated, step.observation.copy()
        if done.any():
            observation[done] = self._core.final_observations()
        self._waiting = torch.tensor(done)
        return self._tensors(
            observation=observation,
            action_mask=self._core.action_masks() | done[:, None],  # a policy can't sample from an empty mask
            reward=step.reward[:, None],
            done=done[:, None],
            terminated=step.terminated[:, None],
            truncated=step.truncated[:, None],
        )

    def _tensors(self, **arrays: Any) -> Any:
        tensors = {name: torch.as_tensor(array) for name, array in arrays.items()}
        return TensorDict(tensors, self.batch_size, self.device)
