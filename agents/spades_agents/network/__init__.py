"""The playout learner's network as an agent, without torch."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from spades_agents.network import fields
from spades_agents.network.forward import MAX_WIDTH, Floats, Layers, pack, value_tables
from spades_agents.valuing import ValuingAgent
from spades_agents.weights import Header, Tensors, check_fit, read_weights
from spades_env.engine.layers import GROUP
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.errors import InputError
from spades_env.rules import Rules

__all__ = ["ValueNetwork", "pretrained"]


class ValueNetwork(ValuingAgent):
    """Values each action from its seat's view, and takes the best."""

    def __init__(self, tensors: Tensors, header: Header) -> None:
        if (header.encoding, header.encoding_version) != (fields.NAME, fields.VERSION):
            raise InputError(
                f"These weights are for encoding {header.encoding!r} version {header.encoding_version}, "
                f"but this release's value networks read {fields.NAME!r} version {fields.VERSION}."
            )
        self.tensors, self.header = tensors, header
        self._layers = _layers(tensors, header.rules)
        self._packed = pack([self._layers])[0]
        self._checked = header.rules

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueNetwork, (self.tensors, self.header)

    def check_rules(self, rules: Rules) -> None:
        if rules is not self._checked:
            check_fit(self.header.rules, rules)
            self._checked = rules

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        self.check_rules(rules)
        value_tables(tables, rulebook(rules), self._packed, rows, actions, values)


@functools.cache
def pretrained() -> ValueNetwork:
    """The network for the standard game that comes with the package."""
    return ValueNetwork(*read_weights(Path(__file__).with_name("pretrained.safetensors")))


def _layers(tensors: Tensors, rules: Rules) -> Layers:
    """The tensors in running order, checked: the kernels would read past a wrong shape."""

    def matrix(name: str, inputs: int, transposed: bool) -> Floats:
        found = tensors.get(f"{name}.weight", np.zeros(0))
        weights = found.T if transposed else found
        if found.ndim != 2 or len(weights) != inputs or not found.size:
            raise InputError(f"{name}.weight should have {inputs} inputs, but its shape is {found.shape}.")
        if name != "output" and (weights.shape[1] % GROUP or weights.shape[1] > MAX_WIDTH):
            raise InputError(f"{name}.weight needs a width in {GROUP}s, up to {MAX_WIDTH}.")
        return weights.astype(np.float32)

    def chain(first: str, inputs: int, rest: str) -> list[tuple[Floats, Floats]]:
        weights = matrix(first, inputs, False)
        layers = [(weights, np.zeros(weights.shape[1], np.float32))]
        while (name := f"{rest}.{len(layers) - 1}") + ".weight" in tensors:
            weights = matrix(name, weights.shape[1], True)
            if np.shape(tensors.get(f"{name}.bias", ())) != weights.shape[1:]:
                raise InputError(f"{name} needs a bias of length {weights.shape[1]}.")
            layers.append((weights, tensors[f"{name}.bias"].astype(np.float32)))
        return layers

    position_inputs, action_inputs = fields.input_sizes(rules)
    trunk, head = chain("position", position_inputs, "trunk"), chain("action", action_inputs, "head")
    if len(trunk[-1][1]) != len(head[0][1]):
        raise InputError(
            f"The trunk ends with width {len(trunk[-1][1])}, but the head has {len(head[0][1])}."
        )
    return Layers(trunk, head, matrix("output", len(head[-1][1]), True)[:, 0].copy())
