"""A user's own torch network as an agent."""

import copy
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spades_agents.faults import blaming
from spades_agents.loading.weights import Header, Tensors, check_fit
from spades_agents.policy import PolicyAgent
from spades_env import BatchEnv
from spades_env.encodings import Encoding, as_encoding
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training import parts
from spades_training.ppo.config import is_label

_MLP = "mlp,"
_PROBES = 3


class Logits(nn.Module):
    """The user's `network`, times a `sharpness` that training lowers after imitation."""

    sharpness: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("sharpness", torch.ones(1))

    def forward(self, observations: Tensor) -> Tensor:
        """(N, A) float32 logits from (N, D) observations."""
        return self.network(observations).float() * self.sharpness


def mlp_named(widths: tuple[int, ...]) -> str:
    """The name of the built-in network, for use on an encoding of the user's own."""
    return _MLP + ",".join(map(str, widths))


def build(name: str, objects: Mapping[str, Any], encoding: Encoding) -> Logits:
    """The network of this name, tried on real observations."""
    if name.startswith(_MLP):
        sizes = (encoding.size, *map(int, name.removeprefix(_MLP).split(",")), encoding.num_actions)
        layers = [each for pair in itertools.pairwise(sizes) for each in (nn.Linear(*pair), nn.ReLU())]
        return Logits(nn.Sequential(*layers[:-1]))
    make = parts.find("network", name, objects)
    observations = torch.from_numpy(
        BatchEnv(_PROBES, encoding.rules, 0, encoding=encoding).reset().observation
    )
    with blaming(f"The network {name!r}"):
        network = copy.deepcopy(make) if isinstance(make, nn.Module) else make(encoding)
        if not isinstance(network, nn.Module):
            raise InputError(f"The network {name!r} must give a torch Module, not {network!r:.80}.")
        with torch.no_grad():
            output = network.cpu().eval()(observations)
    wanted = (_PROBES, encoding.num_actions)
    if not (isinstance(output, Tensor) and output.shape == wanted and output.is_floating_point()):
        found = (
            f"{output.dtype} of shape {tuple(output.shape)}"
            if isinstance(output, Tensor)
            else type(output).__name__
        )
        raise InputError(
            f"From observations of shape {tuple(observations.shape)}, the network {name!r} must give logits "
            f"of shape {wanted}, one for each action, not {found}."
        )
    if not output.isfinite().all():
        raise InputError(f"The network {name!r} gives NaN or infinity. It needn't mask illegal actions.")
    return Logits(network)


class ModuleAgent(PolicyAgent):
    """Plays the likeliest legal action of a copy of `logits`."""

    def __init__(
        self, logits: Logits, encoding: Encoding, header: Header, tensors: Tensors | None = None
    ) -> None:
        self.logits, self.header, self._encoding = copy.deepcopy(logits).cpu().eval(), header, encoding
        self.logits.zero_grad()
        # An attention mask holds minus infinity, and is built again with the network.
        masks = {name for name, buffer in self.logits.named_buffers() if buffer.isinf().any()}
        own = {name: each for name, each in self.logits.state_dict().items() if name not in masks}
        if tensors is not None:
            for name in own.keys() | tensors.keys():
                shapes = [
                    torch.atleast_1d(torch.as_tensor(each[name])).shape if name in each else None
                    for each in (own, tensors)
                ]
                if shapes[0] != shapes[1]:
                    raise InputError(
                        f"The weights don't fit the network {header.network!r} as it is now, at {name!r}."
                    )
                own[name].copy_(torch.tensor(tensors[name]).view_as(own[name]))
        self.tensors = {name: each.numpy() for name, each in own.items()}

    def with_tensors(self, tensors: Tensors) -> Self:
        """An agent of the same network with other weights."""
        return type(self)(self.logits, self._encoding, self.header, tensors)

    def _check_fit(self, rules: Rules) -> None:
        check_fit(self.header.rules, rules)

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        with torch.no_grad():
            return np.where(masks, self.logits(torch.from_numpy(observations)).numpy(), -np.inf)


def load_module(folder: Path, tensors: Tensors, header: Header) -> ModuleAgent:
    """The agent in a trusted weights file, whose header names the code to import."""
    network, name = str(header.network), str(header.encoding)
    objects = parts.unpack(folder) if is_label(network) or is_label(name) else {}
    encoding = as_encoding(parts.find("encoding", name, objects), header.rules)
    if encoding.version != header.encoding_version:
        raise InputError(
            f"{folder} has weights for version {header.encoding_version!r:.20} of the encoding {name}, "
            f"which is now at version {encoding.version}."
        )
    with torch.random.fork_rng([]):
        return ModuleAgent(build(network, objects, encoding), encoding, header, tensors)
