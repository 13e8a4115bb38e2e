"""The playout learner's network as an agent, without torch."""

import functools
from pathlib import Path
from typing import Any

from spades_agents.bases import ValuingAgent
from spades_agents.loading.weights import Header, Tensors, check_fit, read_weights
from spades_agents.network import fields
from spades_agents.network.dominance import demote_dominated
from spades_agents.network.forward import value_tables
from spades_agents.network.packing import Floats, pack_value_network
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules

__all__ = ["ValueNetwork", "pretrained"]

_FILES = {1: "pretrained.safetensors", 2: "pretrained-v2.safetensors"}


class ValueNetwork(ValuingAgent):
    """An agent that values each legal action from its seat's view, and takes the best.

    At the last trick but one, it avoids a card that is no better than its other card in any layout of the
    unseen cards, and worse in some. Networks with `pretrained-v1`'s inputs don't have this tie-break.

    Args:
        tensors: The playout learner's weights, by name.
        header: The rules and the version of the inputs that they were trained for.
    """

    def __init__(self, tensors: Tensors, header: Header) -> None:
        if header.encoding != fields.NAME or header.encoding_version not in range(1, fields.VERSION + 1):
            raise InputError(
                f"These weights are for encoding {header.encoding!r} version {header.encoding_version}, "
                f"but this release's value networks read {fields.NAME!r} up to version {fields.VERSION}."
            )
        self.tensors, self.header = tensors, header
        self.packed = pack_value_network(tensors, fields.input_sizes(header.rules, header.encoding_version))
        self._checked = header.rules

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueNetwork, (self.tensors, self.header)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if the network can't play under `rules`; warn if it learned other ones."""
        if rules is not self._checked:
            check_fit(self.header.rules, rules)
            self._checked = rules

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        self.check_rules(rules)
        value_tables(tables, rulebook(rules), self.packed, rows, actions, values)
        if self.header.encoding_version > 1:  # older weights play as they always did
            demote_dominated(tables, rulebook(rules), rows, actions, values)


def pretrained(version: int = max(_FILES)) -> ValueNetwork:
    """A network for the standard game that comes with the package.

    Args:
        version: 1 for `pretrained-v1`, and so on. By default, the newest.
    """
    return _shipped(whole_number("version", version, 1, max(_FILES)))


@functools.cache
def _shipped(version: int) -> ValueNetwork:
    return ValueNetwork(*read_weights(Path(__file__).with_name(_FILES[version])))
