"""The value network's inputs as one flat observation, which is how an ONNX model takes them."""

import numpy as np

from spades_agents.compiled.choices import distinct_choices
from spades_agents.network import fields
from spades_agents.network.features import describe_action, describe_position
from spades_agents.network.fields import MOST_POSITION_MARKS, PART
from spades_agents.network.notes import NOTES
from spades_agents.network.packing import Floats
from spades_env.cards import SUITS
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import kernel, stack
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
from spades_env.errors import InputError
from spades_env.rules import Rules

_PASSED = 3  # leaves room for the usual passes, whichever rules the network learned


class Moves:
    """An observation has the table's inputs, each suit's, and then a list of inputs for each choice.

    The lists count from 1, and are filled up with 0. The model gives a value in points for each choice.
    """

    def __init__(self, rules: Rules, version: int) -> None:
        if version not in range(1, fields.VERSION + 1):
            raise InputError(
                f"It is for version {version} of the encoding {fields.NAME!r}, "
                f"but this release reads it up to version {fields.VERSION}."
            )
        self.version, self.sizes = version, fields.input_sizes(rules, version)
        self.choices = rules.hand_size + max(rules.most_passed, _PASSED)
        self.marks = fields.mark_limits(rules, version)[1]
        """The length of one choice's list."""
        self.size = self.sizes.position + SUITS * self.sizes.suit + self.choices * self.marks

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if a seat can have more choices than there is room for."""
        if (most := rules.hand_size + rules.most_passed) > self.choices:
            raise InputError(f"This model chooses among {self.choices} cards, and these rules need {most}.")

    def encode(self, rules: Rules, tables: Tables, rows: Ints) -> tuple[Floats, Ints]:
        """Return (n, size) observations, and (n, choices) actions with `num_actions` in unused places."""
        observations = np.zeros((len(rows), self.size), np.float32)
        actions = np.full((len(rows), self.choices), rules.num_actions)
        layout = self.version, self.sizes.position, self.sizes.suit, self.marks
        _encode(tables, rulebook(rules), rows, layout, observations, actions)
        return observations, actions


@kernel
def _encode(
    tables: Tables, books: Rulebooks, rows: Ints, layout: tuple[int, ...], observations: Floats, actions: Ints
) -> None:
    version, position, suit, length = layout
    notes, marks = stack(1, NOTES)[0], stack(MOST_POSITION_MARKS, np.int16)
    for index in range(len(rows)):
        table, seen = tables[rows[index]], observations[index]
        describe_position(table, books[0], version, notes, marks)
        for place in range(1, marks[0] + 1):
            part = marks[place] // PART
            seen[marks[place] % PART + (position + (part - 1) * suit if part else 0)] += 1
        first, choices = distinct_choices(table, books[0])
        n, waiting = 0, choices
        while waiting:
            actions[index, n] = first + lowest(waiting)
            describe_action(table, books[0], version, notes, choices, actions[index, n], marks)
            for place in range(marks[0]):
                seen[position + SUITS * suit + n * length + place] = marks[place + 1] + 1
            n, waiting = n + 1, without_lowest(waiting)
