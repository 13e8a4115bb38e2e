"""Agents as pure functions `(state, key) -> action` of one table, for `jit` and `vmap`."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_agents import champion
from spades_agents.champion import network
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import Header, check_fit, read_weights
from spades_agents.policy import PolicyNetwork
from spades_env.deck import CARDS, NIL, RANKS, SPADES
from spades_env.engine.table import BID
from spades_env.errors import InputError, choose, unknown
from spades_env.jax import SpadesPgxState, core
from spades_env.jax.core import BIDS, DECK, NO_CARD, SUIT_OF, GameArrays
from spades_env.jax.encodings import ported
from spades_env.rules import Rules

PolicyFunction: TypeAlias = Callable[[SpadesPgxState, Array], Array]

_SCRIPTED = ("random", "greedy")
_CHOICES = "random, greedy, champion, heuristic-imitation, and the weights of train_jax.py or of a PPO run"
_BY_RANK = np.int32((SUIT_OF == SPADES) * CARDS + DECK % RANKS * 4 + SPADES - SUIT_OF)
_HIGH_CARDS = np.where(SUIT_OF == SPADES, RANKS - 3, RANKS - 2) <= DECK % RANKS
_USUAL_SPADES = 3
_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PurePolicy:
    """What `load` returns: call it with one table's state and a key, for an action in the state's numbering.

    It reads only what the seat to act may know. It is also a pytree: as an argument of a jitted function,
    its weights are not compiled in.
    """

    weights: dict[str, Array]
    """The network's tensors, if it has any."""
    _noise: Array | None  # epsilon and temperature
    _kind: str = dataclasses.field(metadata=_STATIC)
    _encoding: str = dataclasses.field(default="flat", metadata=_STATIC)
    _rules: Rules | None = dataclasses.field(default=None, metadata=_STATIC)

    def __call__(self, state: SpadesPgxState, key: Array) -> Array:
        if state.current_player.ndim:
            raise InputError("A policy takes the state of one table. For many, use jax.vmap.")
        rules, board = state.rules, state.board
        own, (luck_key, choice_key) = ported(self._encoding, rules), jax.random.split(key)
        if self._kind in _SCRIPTED:
            action = _greedy(rules, board) if self._kind == "greedy" else _random(rules, board, key)
        else:
            mask = own.mask(board)
            logits = self._logits(own.observe(board, board.turn), mask, rules)
            if self._noise is not None:
                logits += self._noise[1] * jax.random.gumbel(choice_key, logits.shape, jnp.float32)
            action = own.to_game(board, jnp.int32(jnp.where(mask, logits, -jnp.inf).argmax()))
        if self._noise is not None:
            slips = jax.random.uniform(luck_key, (), jnp.float32) < self._noise[0]
            action = jnp.where(slips, _random(rules, board, choice_key), action)
        return ported(state.encoding, rules).from_game(board, action)

    def _logits(self, observation: Array, mask: Array, rules: Rules) -> Array:
        assert self._rules is not None
        if self._kind == champion.KIND:
            champion.check_rules(self._rules, rules)
            logits = jnp.float32(network.policy(jnp, self.weights, observation).logits)
            return network.for_forced_bids(jnp, logits, mask, self._rules)
        check_fit(self._rules, rules)
        hidden = observation * jnp.asarray(ported(self._encoding, rules).encoding.scale)
        for depth in range(len(self.weights) // 2):
            weight, bias = (self.weights[f"layers.{depth}.{part}"] for part in ("weight", "bias"))
            hidden = weight @ (jax.nn.relu(hidden) if depth else hidden).astype(weight.dtype) + bias
        return jnp.float32(hidden)


def _random(rules: Rules, board: GameArrays, key: Array) -> Array:
    counted = jnp.cumsum(core.legal(rules, board), dtype=jnp.int32)
    return jnp.int32((counted > jax.random.randint(key, (), 0, counted[-1], jnp.int32)).argmax())


def _greedy(rules: Rules, board: GameArrays) -> Array:
    hand, legal = core.hand_of(board, board.turn), core.legal(rules, board)
    wanted = (hand & _HIGH_CARDS).sum() + ((hand & (SUIT_OF == SPADES)).sum() - _USUAL_SPADES).clip(0)
    distance = jnp.where((BIDS == 0) & rules.nil, 2 * RANKS, abs(BIDS - wanted))
    bid = jnp.where(legal[NIL:], distance, 3 * RANKS).argmin()
    winners = legal[:CARDS] & core.beating(board)
    liking = jnp.where((board.trick == NO_CARD).all(), _BY_RANK, -_BY_RANK)
    card = jnp.where(jnp.where(winners.any(), winners, legal[:CARDS]), liking, -4 * CARDS).argmax()
    return jnp.int32(jnp.where(board.phase == BID, NIL + bid, card))


def load(name: str | os.PathLike[str], dtype: Any = "float32") -> PurePolicy:
    """Return an agent as a pure function. Loading never runs code.

    Args:
        name: `"random"`, `"greedy"`, `"champion"`, `"heuristic-imitation"`, or a run folder or weights file
            of `train_jax.py` or of PPO's built-in network. `epsilon` and `temperature` weaken it as they do
            elsewhere, as in `"champion,temperature=1"`.
        dtype: The type that a network computes in. `"bfloat16"` is faster on an accelerator.

    Raises:
        InputError: If there is no such agent, or it doesn't run on the device.
    """
    spec, named = Spec.parse(name), getattr(dtype, "__name__", str(dtype))
    dtype = choose("dtype", named, ("float32", "bfloat16", "float16"))
    if spec.kind == "built-in" and spec.name in _SCRIPTED:
        return PurePolicy({}, _noise_of(spec), spec.name)
    tensors, header = weights_of(spec)
    (champion.SlotsNetwork if header.kind == champion.KIND else PolicyNetwork)(tensors, header)  # checks them
    ported(header.encoding, header.rules)
    weights = {key: jnp.asarray(tensor, dtype) for key, tensor in tensors.items()}
    return PurePolicy(weights, _noise_of(spec), header.kind, header.encoding, header.rules)


def weights_of(spec: Spec) -> tuple[dict[str, Any], Header]:
    """Return the tensors and the header of a network that can run on the device."""
    if spec.kind == "invalid":
        raise InputError(spec.problem)
    if spec.kind == "file" or (spec.kind == "built-in" and champion.shipped(spec.name).is_file()):
        path = Path(spec.name).expanduser() if spec.kind == "file" else champion.shipped(spec.name)
        tensors, header = read_weights(path)
        if header.kind in ("mlp", champion.KIND):
            return tensors, header
    raise InputError(f"{spec} doesn't run on the device. These do: {_CHOICES}.")


def _noise_of(spec: Spec) -> Array | None:
    limits = {"epsilon": 1.0} | ({} if spec.name in _SCRIPTED else {"temperature": math.inf})
    for option, value in spec.options.items():
        if option not in limits:
            raise unknown(f"option of {spec.name}", option, limits)
        if type(value) not in (int, float) or not (0 <= value <= limits[option] and math.isfinite(value)):
            raise InputError(f"{option} must be a number from 0 to {limits[option]:g}, not {value!r:.40}.")
    noise = [spec.options.get(option, 0) for option in ("epsilon", "temperature")]
    return jnp.array(noise, jnp.float32) if spec.options else None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Many policies, as one function `(states, keys) -> actions` of a batch.

    The tables are shared out evenly among the policies, and each keeps its own from call to call. Networks of
    one shape run together, so a large population costs little more than one member.
    """

    _stacks: list[PurePolicy]
    _places: tuple[tuple[int, ...], ...] = dataclasses.field(metadata=_STATIC)
    _seed: int = dataclasses.field(metadata=_STATIC)

    @classmethod
    def of(cls, policies: Sequence[PurePolicy], seed: int = 0) -> Self:
        """Return the population of some policies from `load`. One that is repeated plays more tables.

        `seed` decides who gets which tables.
        """
        if not policies or not all(isinstance(policy, PurePolicy) for policy in policies):
            raise InputError("A population needs one or more policies from spades_agents.jax.load.")
        alike: dict[Any, list[int]] = {}
        for place, policy in enumerate(policies):
            leaves, structure = jax.tree.flatten(policy)
            alike.setdefault((structure, *((x.shape, x.dtype) for x in leaves)), []).append(place)
        stack = functools.partial(jax.tree.map, lambda *parts: jnp.stack(parts))
        stacks = [stack(*(policies[place] for place in places)) for places in alike.values()]
        return cls(stacks, tuple(map(tuple, alike.values())), seed)

    def __len__(self) -> int:
        return sum(map(len, self._places))

    def __call__(self, states: SpadesPgxState, keys: Array) -> Array:
        # Every policy gets as many places, and those past the last table are played for nothing.
        rows = np.random.default_rng(self._seed).permutation(len(keys) + -len(keys) % len(self))
        play, actions = (
            jax.vmap(lambda policy, tables: jax.vmap(policy)(*tables)),
            jnp.zeros(len(rows), jnp.int32),
        )
        for stack, places in zip(self._stacks, self._places, strict=True):
            own = rows.reshape(len(self), -1)[list(places)]
            theirs = jax.tree.map(lambda x, own=own: x[own % len(keys)], (states, keys))
            actions = actions.at[own].set(play(stack, theirs))
        return actions[: len(keys)]


def as_pytree(policy: PolicyFunction, role: str) -> Any:
    """Return any policy in a form that a jitted function can take as an argument."""
    if isinstance(policy, Population):
        raise InputError(f"{role} must play one table, and a Population plays a batch. Give one policy.")
    if not callable(policy):
        raise InputError(
            f"{role} must be a function (state, key) -> action, such as spades_agents.jax.load('greedy'), "
            f"not {policy!r:.80}."
        )
    return policy if isinstance(policy, PurePolicy | jax.tree_util.Partial) else jax.tree_util.Partial(policy)
