"""A network's tensors, checked and laid out as the kernels read them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.loading.weights import Tensors
from spades_agents.network.fields import Sizes
from spades_env.engine.layers import GROUP, pack_weights
from spades_env.errors import InputError

MAX_WIDTH = 1024
MAX_JOINED = 3 * MAX_WIDTH
"""The widest that a trunk's input can be: the table's units, the side suits' and the spades'."""
_CACHE_LINE = 64

Floats = NDArray[np.float32]
_Layer = tuple[Floats, Floats]

_LAYER = np.dtype(
    [(name, "i8") for name in ("words", "bias", "inputs", "width", "version", "to_head", "to_output")]
)


class Packed(NamedTuple):
    """Networks as kernels read them. A network goes by the index of its first layer."""

    layers: NDArray[Any]
    words: NDArray[np.uint32]
    floats: Floats


def pack(networks: Sequence[Packed]) -> tuple[Packed, list[int]]:
    """Several networks in one place, and the index by which each goes."""
    starts = np.cumsum([(0, 0, 0), *(tuple(map(len, network)) for network in networks)], axis=0)
    layers = np.concatenate([np.zeros(0, _LAYER), *(network.layers for network in networks)])
    for (first, words, floats), (last, *_) in itertools.pairwise(starts):
        layers["words"][first:last] += words
        layers["bias"][first:last] += floats
    floats = np.concatenate([np.zeros(0, np.float32), *(network.floats for network in networks)])
    return Packed(layers, _aligned([network.words for network in networks]), floats), starts[:-1, 0].tolist()


def pack_value_network(tensors: Tensors, sizes: Sizes) -> Packed:
    """The layers in running order: position, suit, trunk, action, head and output."""
    trunk = _trunk(tensors, sizes)
    head = [_sparse(tensors, "action", sizes.action)]
    head += _dense(tensors, "head", len(head[0][1]))
    # Version 2's trunk gives the head a gate as well as a sum.
    if len(trunk[-1][1]) != len(head[0][1]) * (2 if sizes.suit else 1):
        raise InputError(
            f"The trunk ends with width {len(trunk[-1][1])}, but the head has {len(head[0][1])}."
        )
    # Of the outputs only the value is needed. It stays float32, where a bias would be.
    value = _matrix(tensors, "output", len(head[-1][1]), True)[:, 0]
    return _packed([*trunk, *head, (np.zeros((0, GROUP), np.float32), value)], sizes, len(trunk))


def pack_trunk(tensors: Tensors, sizes: Sizes) -> Packed:
    """A network with no head, whose trunk's last layer is its output."""
    trunk = _trunk(tensors, sizes)
    return _packed(trunk, sizes, len(trunk))


def _trunk(tensors: Tensors, sizes: Sizes) -> list[_Layer]:
    layers = [_sparse(tensors, "position", sizes.position)]
    width = len(layers[0][1])
    if sizes.suit:
        layers.append(_sparse(tensors, "suit", sizes.suit))
        if width < len(layers[1][1]) or "trunk.0.weight" not in tensors:
            raise InputError("suit.weight needs a position.weight at least as wide, and a trunk after it.")
        width += len(layers[1][1])
    return layers + _dense(tensors, "trunk", width)


def _sparse(tensors: Tensors, name: str, inputs: int) -> _Layer:
    weights = _matrix(tensors, name, inputs, False)
    return weights, np.zeros(weights.shape[1], np.float32)


def _dense(tensors: Tensors, prefix: str, inputs: int) -> list[_Layer]:
    layers: list[_Layer] = []
    while (name := f"{prefix}.{len(layers)}") + ".weight" in tensors:
        weights = _matrix(tensors, name, inputs, True)
        inputs = weights.shape[1]
        if np.shape(tensors.get(f"{name}.bias", ())) != (inputs,):
            raise InputError(f"{name} needs a bias of length {inputs}.")
        layers.append((weights, tensors[f"{name}.bias"].astype(np.float32)))
    return layers


def _matrix(tensors: Tensors, name: str, inputs: int, transposed: bool) -> Floats:
    """(inputs, width) weights, checked: the kernels would read past a wrong shape."""
    found = tensors.get(f"{name}.weight", np.zeros(0))
    weights = found.T if transposed else found
    if found.ndim != 2 or len(weights) != inputs or not found.size:
        raise InputError(f"{name}.weight should have {inputs} inputs, but its shape is {found.shape}.")
    if name != "output" and (weights.shape[1] % GROUP or weights.shape[1] > 2 * MAX_WIDTH):
        raise InputError(f"{name}.weight needs a width in {GROUP}s, up to {2 * MAX_WIDTH}.")
    if name == "suit" and weights.shape[1] > MAX_WIDTH:
        raise InputError(f"suit.weight needs a width of at most {MAX_WIDTH}.")
    return weights.astype(np.float32)


def _packed(layers: Sequence[_Layer], sizes: Sizes, trunk_length: int) -> Packed:
    words, floats = [pack_weights(weights) for weights, _ in layers], [bias for _, bias in layers]
    places = np.zeros(len(layers), _LAYER)
    places["words"][1:], places["bias"][1:] = (np.cumsum([*map(len, part)])[:-1] for part in (words, floats))
    places["inputs"], places["width"] = [len(weights) for weights, _ in layers], [*map(len, floats)]
    places["version"], places["to_head"] = 2 if sizes.suit else 1, trunk_length
    places["to_output"] = len(layers) - 1
    return Packed(places, _aligned(words), np.concatenate(floats))


def _aligned(parts: Sequence[NDArray[np.uint32]]) -> NDArray[np.uint32]:
    size = sum(map(len, parts))
    room = np.empty(size + _CACHE_LINE, np.uint32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return np.concatenate([room[:0], *parts], out=room[start : start + size])
