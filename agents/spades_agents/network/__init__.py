"""The playout learner's network as an agent, without torch."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from spades_agents.network import fields
from spades_agents.network.forward import MAX_WIDTH, Floats, Layers, pack, value_tables
from spades_agents.network.simd import GROUP
from spades_agents.valuing import ValuingAgent
from spades_agents.weights import Header, Tensors, check_fit, read_weights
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

    def weight(name: str, inputs: int) -> Floats:
        found = tensors.get(f"{name}.weight", np.zeros(0))
        if found.ndim != 2 or found.shape[1] != inputs or not len(found):
            raise InputError(f"{name}.weight should have {inputs} inputs, but its shape is {found.shape}.")
        return found.T.astype(np.float32)

    def chain(names: list[str], inputs: int) -> list[tuple[Floats, Floats]]:
        layers = []
        for name in names:
            weights, bias = weight(name, inputs), tensors.get(f"{name}.bias", np.zeros(0))
            inputs = weights.shape[1]
            if inputs % GROUP or inputs > MAX_WIDTH or bias.shape != (inputs,):
                raise InputError(f"{name} needs a width in {GROUP}s, up to {MAX_WIDTH}, and a bias to match.")
            layers.append((weights, bias.astype(np.float32)))
        return layers

    def numbered(part: str) -> list[str]:
        return [f"{part}.{n}" for n in range(sum(k.startswith(part) and k.endswith("weight") for k in tensors))]

    position_inputs, action_inputs = fields.input_sizes(rules)
    trunk = chain([*numbered("trunk"), "join"], position_inputs)
    action, width = weight("action", action_inputs), len(trunk[-1][1])
    if action.shape[1] != width:
        raise InputError(f"action.weight has width {action.shape[1]}, but join.weight has {width}.")
    head = chain(numbered("head"), width)
    return Layers(trunk, action, head, weight("output", len((trunk + head)[-1][1]))[:, 0].copy())
