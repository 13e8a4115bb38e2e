"""A policy with a row for every information state, as an agent and as a file."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spades_agents.bases import MixedAgent
from spades_agents.compiled.choices import legal_masks
from spades_agents.exact._kernels import KEYS, BySequence, draw_uniforms, state_keys
from spades_agents.exact._tree import SmallGame
from spades_agents.loading.weights import Header, Tensors, save_weights
from spades_env import InputError, Rules
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.rules import hand_differences

KIND = "table"
_TENSORS = {"keys": np.int64, "counts": np.uint8, "probabilities": np.float64}


class TabularPolicy(MixedAgent):
    """An agent that samples its actions from a table of probabilities for every information state.

    Get one from `equilibrium`, or load a file from `spades solve` with `spades_agents.load`.

    Args:
        tensors: The table. `keys` has the states' hashes in ascending order, `counts` each state's number of
            legal actions, and `probabilities` those actions' probabilities, state after state.
        header: The weights file's header, with the rules and the version of the keys.

    Raises:
        InputError: The table is damaged, or its keys are of another version.
    """

    def __init__(self, tensors: Tensors, header: Header) -> None:
        """`keys` rise; each state has `counts` legal actions, whose `probabilities` follow one another."""
        if (header.encoding, header.encoding_version) != KEYS:
            raise InputError(
                f"This table is filed by {header.encoding!r} version {header.encoding_version}, "
                f"but this release reads {KEYS[0]!r} version {KEYS[1]}."
            )
        for name, dtype in _TENSORS.items():
            if name not in tensors or tensors[name].dtype != dtype or tensors[name].ndim != 1:
                raise InputError(
                    f"The table is damaged: it needs a flat tensor {name!r} of {dtype.__name__}."
                )
        self.tensors, self.header = tensors, header
        self._keys, self._counts, self._probabilities = (tensors[name] for name in _TENSORS)
        self._starts = np.cumsum(self._counts, dtype=np.int64) - self._counts
        if not self._is_consistent():
            raise InputError("The table is damaged: its keys, counts and probabilities don't fit together.")

    def _is_consistent(self) -> bool:
        keys, counts, probabilities = self._keys, self._counts, self._probabilities
        if len(keys) != len(counts) or counts.sum() != len(probabilities) or not counts.all():
            return False
        sums = np.add.reduceat(probabilities, self._starts)
        return bool((keys[1:] > keys[:-1]).all() and (probabilities >= 0).all() and np.allclose(sums, 1))

    @classmethod
    def _of(cls, game: SmallGame, policy: BySequence) -> Self:
        states = game.tree.states
        order = np.argsort(states["key"])
        by_key = np.argsort(states["key"][game.state_of_sequence], kind="stable")
        tensors = {"keys": states["key"][order], "counts": states["actions"][order]}
        header = Header(KIND, game.rules, *KEYS)
        return cls(tensors | {"probabilities": policy[1:][by_key]}, header)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to `path`, as a file that `spades_agents.load` and every command take."""
        save_weights(path, self.tensors, self.header)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if a hand under `rules` differs from the one that was solved."""
        own = self.header.rules
        if rules is not own and (names := hand_differences(own, rules)):
            raise InputError(
                f"This policy was solved for the rules ({own}) and can't play by others: it has "
                f"{names[0]}={getattr(own, names[0])}, not {getattr(rules, names[0])}."
            )

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) actions at `tables[rows]`, sampled with each decision's own seed."""
        totals, uniforms = self.probabilities_batch(rules, tables, rows).cumsum(axis=1), np.empty(len(rows))
        draw_uniforms(tables, rows, uniforms)
        return (totals > uniforms[:, None] * totals[:, -1:]).argmax(axis=1)

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[Any]:
        """Return the (n, A) probabilities of the actions at `tables[rows]`."""
        self.check_rules(rules)
        masks, keys = legal_masks(rules, tables, rows), np.empty(len(rows), np.int64)
        state_keys(tables, rulebook(rules), rows, keys)
        found, free = masks.astype(np.float64), masks.sum(axis=1) > 1
        if not free.any():
            return found
        masks, keys = masks[free], keys[free]
        states = self._keys.searchsorted(keys, "right") - 1
        if (
            not len(self._keys)
            or ((self._keys[states] != keys) | (self._counts[states] != masks.sum(axis=1))).any()
        ):
            raise InputError(
                "This position is not in the policy's table, which holds the hands played at 0-0."
            )
        found[free] *= self._probabilities[
            self._starts[states, None] + np.maximum(masks.cumsum(axis=1) - 1, 0)
        ]
        return found
