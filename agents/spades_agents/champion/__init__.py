"""`champion`, and any other policy that `training/train_jax.py` trains, as agents in numpy."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.champion import network
from spades_agents.champion.beliefs import SlotsBeliefs
from spades_agents.champion.network import Widths
from spades_agents.loading.weights import Header, Tensors, check_fit, read_weights
from spades_agents.policy import PolicyNetwork
from spades_env.encodings import Encoding, as_encoding
from spades_env.errors import InputError
from spades_env.rules import Rules

__all__ = ["SlotsNetwork", "champion_critic"]

KIND, CRITIC = "slots", "slots-critic"
CRITIC_FILE = "critic.safetensors"
_AT_ONCE = 256  # more would not fit the processor's cache


class SlotsNetwork(PolicyNetwork):
    """A policy of `spades_agents.champion.network`, which plays its likeliest action.

    Args:
        tensors: Its weights, by name. They stay in `tensors`, for JAX or torch to take.
        header: What they are for.

    Raises:
        InputError: If a tensor is missing or has the wrong shape.
    """

    def _load(self, tensors: Tensors, encoding: Encoding) -> None:
        check_tensors(tensors, self.header)
        self._typed: dict[Any, Tensors] = {}

    def weights(self, dtype: Any = np.float32) -> Tensors:
        """Return the tensors in the type to compute with. They are shared: copy them to change them."""
        if (dtype := np.dtype(dtype)) not in self._typed:
            self._typed[dtype] = {name: tensor.astype(dtype) for name, tensor in self.tensors.items()}
        return self._typed[dtype]

    @property
    def beliefs(self) -> SlotsBeliefs:
        """Its belief model: call it with a view."""
        return SlotsBeliefs(self.weights(), self.check_rules)

    def _check_fit(self, rules: Rules) -> None:
        check_rules(self.header.rules, rules)

    def logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        """Return masked (n, 66) logits for float32 `slots` observations."""
        return self._logits(observations, masks)

    def logits_and_trunk(self, observations: NDArray[Any], masks: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Return masked logits and the trunk's features, computed in the observations' floating type."""
        weights = self.weights(observations.dtype)
        logits, trunk = (
            np.empty((len(masks), n), observations.dtype) for n in (masks.shape[1], len(weights["out"]))
        )
        for first in range(0, len(masks), _AT_ONCE):
            rows = slice(first, first + _AT_ONCE)
            found = network.policy(np, weights, observations[rows])
            logits[rows], trunk[rows] = found.logits, found.trunk
        return np.where(masks, network.for_forced_bids(np, logits, masks, self.header.rules), -np.inf), trunk

    def _forward(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        return self.logits_and_trunk(observations, masks)[0]


def check_rules(trained: Rules, asked: Rules) -> None:
    """Refuse rules that the network can't read, and warn of others that it wasn't trained on."""
    try:
        as_encoding("slots", asked)
    except InputError as error:
        reason = str(error).partition(": it is")[0]
        raise InputError(f"{reason}, and this network reads no other. Use search or heuristic.") from None
    check_fit(trained, asked)


def check_tensors(tensors: Tensors, header: Header) -> None:
    """Raise `InputError` unless these are all of a policy's tensors, or a critic's, in shapes that fit."""
    if (header.encoding, header.encoding_version, header.rules.teams) != ("slots", 1, 2):
        raise InputError("This kind of network reads version 1 of the slots encoding, for two teams.")
    shapes = Widths.of(tensors).shapes(header.kind == CRITIC)
    for name in sorted({*shapes, *(name for name in tensors if not name.startswith("chance."))}):
        if (found := getattr(tensors.get(name), "shape", None)) != shapes.get(name):
            raise InputError(f"The tensor {name!r:.40} should have shape {shapes.get(name)}, not {found}.")


def shipped(name: str) -> Path:
    """Return the weights file that comes with the package for a built-in name with its version."""
    return Path(__file__).with_name(f"{name}.safetensors")


@functools.cache
def built_in(name: str) -> SlotsNetwork:
    """Return a built-in policy by its name with its version."""
    return SlotsNetwork(*read_weights(shipped(name)))


@functools.cache
def champion_critic() -> Tensors:
    """Return the float32 weights of the newest `champion`'s critic, for `network.critic`."""
    tensors = read_weights(shipped("critic"))[0]
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
