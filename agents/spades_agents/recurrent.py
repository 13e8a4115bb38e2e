"""The recurrent policy of `training/train_mappo.py` as an agent, without torch."""

from collections import OrderedDict
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_agents.loading.weights import Header, Tensors, check_fit
from spades_env.encodings import as_encoding
from spades_env.engine.table import Ints
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.turns import Turns

Floats: TypeAlias = NDArray[np.float64]

MAX_SEATS_REMEMBERED = 2**18
"""No one tells an agent that a game was cut off, so the memories that were used longest ago make room."""


class RecurrentNetwork:
    """A ReLU layer, a GRU cell, and a ReLU layer that reads both. It plays its likeliest legal action.

    Each seat has a memory for its whole game, which advances only where it has a choice.

    Args:
        tensors: PyTorch's for `embed`, `cell`, `body` and `policy`; and `probe.observations` and
            `probe.logits`, a sequence and what the trained network made of it.
        header: The rules and the encoding that they are for.

    Raises:
        InputError: If the weights are those of another network.
    """

    def __init__(self, tensors: Tensors, header: Header) -> None:
        self.tensors, self.header = tensors, header
        self._encoding = encoding = as_encoding(str(header.encoding), header.rules)
        if header.encoding_version != encoding.version:
            raise InputError(
                f"These weights are for version {header.encoding_version!r:.20} of the {encoding.name} "
                f"encoding, but this release has version {encoding.version}."
            )
        # In float32, rounding that depends on the size of the batch would decide some close choices.
        self._weights = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
        self._memories: OrderedDict[int, Floats] = OrderedDict()
        try:
            self._blank = np.zeros(self._weights["cell.weight_hh"].shape[1])
            fits = self._repeats(tensors["probe.observations"], tensors["probe.logits"])
        except (KeyError, IndexError, ValueError):
            fits = False
        if not fits:
            raise InputError(
                "These weights are not for the layers of train_mappo.py as it is shipped. For a network of "
                "your own, load them in an agent like that of examples/recurrent_policy.py."
            )

    def _repeats(self, observations: NDArray[Any], expected: NDArray[Any]) -> bool:
        """Whether it gives these (L, A) logits along (L, D) observations. Shapes don't show every edit."""
        memory, found = self._blank[None], []
        for observation in observations.reshape(len(observations), 1, self._encoding.size):
            logits, memory = self._forward(observation, memory)
            found.append(logits.reshape(self._encoding.num_actions))
        return len(found) > 0 and np.allclose(found, expected, rtol=1e-4, atol=1e-3)

    def _forward(self, observations: NDArray[Any], memory: Floats) -> tuple[Floats, Floats]:
        """(n, A) logits and the next (n, H) memories."""

        def linear(name: str, inputs: NDArray[Any], suffix: str = "") -> Floats:
            return inputs @ self._weights[f"{name}.weight{suffix}"].T + self._weights[f"{name}.bias{suffix}"]

        now = np.maximum(linear("embed", observations), 0)
        given, kept = (np.split(linear("cell", *each), 3, axis=1) for each in ((now, "_ih"), (memory, "_hh")))
        reset, update = (0.5 + 0.5 * np.tanh((given[gate] + kept[gate]) / 2) for gate in range(2))
        memory = update * memory + (1 - update) * np.tanh(given[2] + reset * kept[2])
        return linear("policy", np.maximum(linear("body", np.hstack([now, memory])), 0)), memory

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if its inputs or actions have other shapes under these rules."""
        if rules is not self._encoding.rules and rules != self._encoding.rules:
            check_fit(self.header.rules, rules)
            needed = as_encoding(self._encoding, rules)
            if (needed.size, needed.num_actions) != (self._encoding.size, self._encoding.num_actions):
                raise InputError(f"This policy's inputs or actions don't fit these rules ({rules}).")
            self._encoding = needed

    def act_many(self, turns: Turns) -> Ints:
        """Return (n,) actions, and advance the memories of the seats that have a choice."""
        self.check_rules(turns.rules)
        observations, masks = turns.encode(self._encoding.name)
        ids, actions = turns.ids.tolist(), masks.argmax(axis=1)
        try:
            before = [
                self._blank if first else self._memories.pop(key)
                for key, first in zip(ids, turns.first.tolist(), strict=True)
            ]
        except KeyError:
            raise InputError(f"It can remember only {MAX_SEATS_REMEMBERED:,} seats at once.") from None
        memory, free = np.array(before), np.count_nonzero(masks, axis=1) > 1
        if free.any():
            logits, memory[free] = self._forward(observations[free], memory[free])
            actions[free] = np.where(masks[free], logits, -np.inf).argmax(axis=1)
        self._memories.update(zip(ids, map(np.copy, memory), strict=True))
        while len(self._memories) > MAX_SEATS_REMEMBERED:
            self._memories.popitem(last=False)
        return turns.to_game(self._encoding.name, actions)

    def hand_ended(self, view: View) -> None:
        """Free a seat's memory once its game is over."""
        if view.phase == "over":
            self._memories.pop(view.id, None)  # type: ignore[arg-type]
