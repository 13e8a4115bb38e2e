"""Value networks with random weights, made without torch."""

import numpy as np

from spades_agents.loading.weights import Header
from spades_agents.network import ValueNetwork, fields


def untrained(rules, seed=0, version=fields.VERSION):
    position, suit, action = fields.input_sizes(rules, version)
    shapes = {"position.weight": (position, 64), "action.weight": (action, 64), "output.weight": (2, 64)}
    shapes |= {"trunk.0.weight": (64, 64), "trunk.0.bias": (64,)}
    if suit:
        shapes |= {"suit.weight": (suit, 64), "trunk.0.weight": (128, 128), "trunk.0.bias": (128,)}
    rng = np.random.default_rng(seed)
    tensors = {name: rng.normal(0, 0.05, shape).astype(np.float32) for name, shape in shapes.items()}
    return ValueNetwork(tensors, Header("values", rules, fields.NAME, version))
