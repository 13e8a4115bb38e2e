"""One learner's seat, with the other three played on the device."""

from typing import Any

import jax
import jax.numpy as jnp
import pgx
from jax import Array

from spades_agents.jax._policies import PolicyFunction, as_pytree
from spades_env.errors import InputError
from spades_env.jax import Spades, SpadesPgxState


class OneSeat(pgx.Env):  # type: ignore[misc]
    """A `pgx.Env` for one player, who sits in seat 0. The first dealer is random.

    A step goes on until it is the learner's turn again or the episode ends. `rewards` has shape (1,), and is
    what the learner's team got meanwhile. The others must play legally, as every policy from `load` does.

    Args:
        env: The table's rules, episodes, encoding and reward.
        opponents: A function `(state, key) -> action` for the seats of the other teams.
        partner: One for the learner's partner. By default it is `opponents`.
    """

    def __init__(self, env: Spades, opponents: PolicyFunction, partner: PolicyFunction | None = None) -> None:
        if not isinstance(env, Spades):
            raise InputError(f"OneSeat takes a spades_env.jax.Spades, not {env!r:.80}.")
        if partner is not None and env.rules.team_size == 1:
            raise InputError(f"Nobody has a partner under these rules ({env.rules}).")
        self.env, self.rules, self.encoding = env, env.rules, env.encoding
        self._opponents = as_pytree(opponents, "opponents")
        self._partner = None if partner is None or partner is opponents else as_pytree(partner, "partner")

    @property
    def id(self) -> str:
        """The name `"spades"`."""
        return self.env.id

    @property
    def version(self) -> str:
        """That of the table's environment."""
        return self.env.version

    @property
    def num_players(self) -> int:
        """The number of learners, which is 1."""
        return 1

    def step(self, state: SpadesPgxState, action: Any, key: Array | None = None) -> SpadesPgxState:
        """Take the learner's action at one table, and then the others'.

        Args:
            state: The table's state.
            action: As for `Spades.step`.
            key: The source of the others' random choices. By default they follow from the key of `init`.

        Returns:
            The state at the learner's next turn, or at the end of the episode.
        """
        if key is None:
            own = jax.random.wrap_key_data(~state.board.deal_key, impl="threefry2x32")
            key = jax.random.fold_in(own, state._step_count)
        after = self.env.step(state.replace(rewards=jnp.zeros(self.env.num_players, jnp.float32)), action)
        after = self._until_own_turn(after, key)
        return after.replace(observation=self.observe(after))

    def _init(self, key: Array) -> SpadesPgxState:
        deal_key, others_key = jax.random.split(key)
        return self._until_own_turn(self.env.init(deal_key), others_key)

    def _step(self, state: SpadesPgxState, action: Array, key: Array | None) -> SpadesPgxState:
        return self.step(state, action, key)

    def _observe(self, state: SpadesPgxState, player_id: Array) -> Array:
        return self.env.observe(state.replace(current_player=jnp.int32(0)))

    def _until_own_turn(self, state: SpadesPgxState, key: Array) -> SpadesPgxState:
        def is_waiting(carried: tuple[SpadesPgxState, Array]) -> Array:
            return (carried[0].current_player != 0) & ~(carried[0].terminated | carried[0].truncated)

        def move(carried: tuple[SpadesPgxState, Array]) -> tuple[SpadesPgxState, Array]:
            state, (key, own) = carried[0], jax.random.split(carried[1])
            action = self._opponents(state, own)
            if self._partner is not None:
                action = jnp.where(state.current_player == 2, self._partner(state, own), action)
            after = self.env.step(state, action)
            return after.replace(rewards=state.rewards + after.rewards), key

        state = jax.lax.while_loop(is_waiting, move, (state, key))[0]
        return state.replace(rewards=state.rewards[:1], current_player=jnp.int32(0))
