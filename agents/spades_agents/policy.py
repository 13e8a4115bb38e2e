"""A PPO policy as an agent, without torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.bases import MixedAgent
from spades_agents.loading.weights import Header, Tensors, check_fit
from spades_env.encodings import Encoding, as_encoding
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import deciding_table

NEAR_TIE = 1e-3
"""More than float32 logits differ by from one batch to another."""


def near_ties(logits: NDArray[Any]) -> NDArray[np.bool_]:
    """(n,): the rows to compute again in float64, lest rounding that varies with the batch decide."""
    return np.count_nonzero(logits > logits.max(axis=1, keepdims=True) - NEAR_TIE, axis=1) > 1


class PolicyAgent(MixedAgent):
    """A base for agents that score an encoding's actions, and take the best.

    Subclasses set `_encoding` and define `_logits`.
    """

    values_unit = "log-probability"
    _how_to_fit = "Train one for these rules."
    _encoding: Encoding
    """For the rules that it last played by."""

    def _encoding_for(self, rules: Rules) -> Encoding:
        """Raises `InputError` if the agent can't play by these rules."""
        encoding = self._encoding
        if rules is not encoding.rules and rules != encoding.rules:
            self._check_fit(rules)
            needed = as_encoding(encoding, rules)
            if (needed.size, needed.num_actions) != (encoding.size, encoding.num_actions):
                raise InputError(
                    f"This policy takes {encoding.size} values and has {encoding.num_actions} actions, but "
                    f"these rules ({rules}) need {needed.size} and {needed.num_actions}. {self._how_to_fit}"
                )
            self._encoding = encoding = needed
        return encoding

    def _check_fit(self, rules: Rules) -> None:
        """Refuse, or warn of, rules that differ from those it was trained on, if it knows them."""

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        """(n, A) from (n, D) and (n, A), with minus infinity for what is illegal."""
        raise NotImplementedError

    def _precise_logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        """`_logits`, as far as possible free of rounding that depends on the size of the batch."""
        return self._logits(observations, masks)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if the policy's inputs or actions have other shapes under these rules."""
        self._encoding_for(rules)

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """(n,): the legal action with the highest score at each of `tables[rows]`."""
        encoding = self._encoding_for(rules)
        observations, masks = encoding.encode_batch(tables, rows)
        actions = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():
            actions[free] = self._logits(observations[free], masks[free]).argmax(axis=1)
        return encoding.to_game_batch(tables, rows, actions)

    def scores_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(n, actions): the logits at each of `tables[rows]`, by the game's action numbers.

        Illegal actions get minus infinity. So do all but the lowest of a run of equivalent cards, if the
        encoding has one action for the run.
        """
        encoding = self._encoding_for(rules)
        observations, masks = encoding.encode_batch(tables, rows)
        logits = self._precise_logits(observations, masks)
        scores, (places, actions) = np.full((len(rows), rules.num_actions), -np.inf), masks.nonzero()
        scores[places, encoding.to_game_batch(tables, rows[places], actions)] = logits[places, actions]
        return scores

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(n, actions): the softmax of `scores_batch`. `act` doesn't sample it, but takes the likeliest."""
        scores = self.scores_batch(rules, tables, rows)
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, the log of its probability over the likeliest one's: 0 or negative."""
        encoding = self._encoding_for(view.rules)
        logits = self._logits(*encoding.encode_batch(deciding_table(view), np.zeros(1, np.int64)))[0]
        logits -= logits.max()
        return {action: float(logits[encoding.from_game(view, action)]) for action in view.legal_actions}


class PolicyNetwork(PolicyAgent):
    """A ReLU network, in tensors `layers.N.weight` (outputs, inputs) and `layers.N.bias`.

    Args:
        tensors: By name, as `read_weights` gives them.
        header: The rules and the encoding that they are for.

    Raises:
        InputError: If the tensors don't lead from that encoding's observations to its actions.
    """

    def __init__(self, tensors: Tensors, header: Header) -> None:
        encoding = as_encoding(str(header.encoding), header.rules)
        if header.encoding_version != encoding.version:
            raise InputError(
                f"These weights are for version {header.encoding_version!r:.20} of the {encoding.name} "
                f"encoding, but this release has version {encoding.version}."
            )
        self.tensors, self.header = tensors, header
        self._encoding = encoding
        self._load(tensors, encoding)

    def _load(self, tensors: Tensors, encoding: Encoding) -> None:
        self._layers = _layers(tensors, encoding)
        self.widths = tuple(len(bias) for _, bias in self._layers[:-1])
        """Of the hidden layers."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tensors, self.header)

    def _check_fit(self, rules: Rules) -> None:
        check_fit(self.header.rules, rules)

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        logits = self._forward(observations, masks).astype(np.float64)
        if (close := near_ties(logits)).any():
            logits[close] = self._precise_logits(observations[close], masks[close])
        return logits

    def _precise_logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        return self._forward(observations.astype(np.float64), masks)

    def _forward(self, hidden: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        for depth, (weight, bias) in enumerate(self._layers):
            hidden = (np.maximum(hidden, 0, out=hidden) if depth else hidden) @ weight
            hidden += bias
        return np.where(masks, hidden, -np.inf)


def _layers(tensors: Tensors, encoding: Encoding) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """(inputs, outputs) weights and their biases, checked to lead from an observation to the actions."""
    layers, width, absent = [], encoding.size, np.zeros(0)
    for depth in range(max(1, (len(tensors) + 1) // 2)):
        weight, bias = (tensors.get(f"layers.{depth}.{part}", absent) for part in ("weight", "bias"))
        if bias.ndim != 1 or weight.shape != (len(bias), width):
            raise InputError(
                f"layers.{depth} should have a weight of shape (N, {width}) and a bias of shape (N,), "
                f"but they are {weight.shape} and {bias.shape}."
            )
        layers.append((np.ascontiguousarray(weight.T, np.float32), bias.astype(np.float32)))
        width = len(bias)
    if width != encoding.num_actions:
        raise InputError(
            f"The last layer has {width} outputs, but the {encoding.name} encoding has "
            f"{encoding.num_actions} actions."
        )
    return layers
