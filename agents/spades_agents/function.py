"""A policy from any library as an agent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_agents.policy import PolicyAgent
from spades_env.encodings import as_encoding
from spades_env.errors import InputError
from spades_env.rules import RulesLike

__all__ = ["FunctionAgent"]

_PADDED_SIZES = (1, 16, 64)  # and then the powers of two


class FunctionAgent(PolicyAgent):
    """Plays the legal action that `function` scores highest, at many tables in one call.

    Args:
        function: From (n, D) float32 observations to (n, A) logits or values, in the numbering of
            `encoding`. It needn't mask illegal actions.
        encoding: A name, or any encoding that `as_encoding` takes.
        rules: Those that it was trained on.
        pad: Fill each batch up with repeated rows to one of a few sizes, since a jitted function compiles
            anew for each size.
    """

    _how_to_fit = "Give FunctionAgent the policy's rules."
    probabilities = None  # type: ignore[assignment]  # its scores needn't be logits

    def __init__(
        self,
        function: Callable[[NDArray[np.float32]], ArrayLike],
        encoding: Any = "flat",
        rules: RulesLike = "standard",
        pad: bool = True,
    ) -> None:
        if not callable(function):
            raise InputError(f"FunctionAgent takes a function of observations, not {function!r:.80}.")
        self._function, self._encoding, self._pads = function, as_encoding(encoding, rules), pad

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        size = len(observations)
        padded = next((each for each in _PADDED_SIZES if each >= size), 1 << (size - 1).bit_length())
        if self._pads and padded > size:
            observations = observations[np.arange(padded) % size]
        scores, shape = np.asarray(self._function(observations)), (len(observations), masks.shape[1])
        if scores.shape != shape:
            raise InputError(f"The policy must give scores of shape {shape}, not {scores.shape}.")
        scores = scores[:size]
        if np.isnan(scores).any(where=masks != 0):
            raise InputError("The policy scored a legal action as NaN.")
        # A legal action scored minus infinity must still beat the illegal ones.
        return np.where(masks, np.nan_to_num(scores), -np.inf)
