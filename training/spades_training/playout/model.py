"""The value network in torch, and its loss. `spades_agents.network` runs the same weights without torch."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spades_agents.network.fields import input_sizes
from spades_agents.network.forward import POINTS
from spades_env.rules import Rules

_SPREAD_LOSS = 0.05
_LEAST_VARIANCE = 0.02


class ValueModel(nn.Module):
    def __init__(self, rules: Rules, trunk: Sequence[int], head: Sequence[int]) -> None:
        super().__init__()
        position_inputs, action_inputs = input_sizes(rules)
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise((position_inputs, *trunk)))
        self.join = nn.Linear(trunk[-1], head[0])
        self.action = nn.Linear(action_inputs, head[0], bias=False)
        self.head = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(head))
        self.output = nn.Linear(head[-1], 2, bias=False)
        # Few inputs are on at a time, so the usual scale, by the count of all inputs, would be too small.
        nn.init.normal_(self.get_parameter("trunk.0.weight"), std=0.06)
        nn.init.normal_(self.action.weight, std=0.12)

    def forward(self, positions: Tensor, actions: Tensor) -> Tensor:
        """(K, B, 2): each action's value in units of POINTS, and the log variance of its result."""
        hidden = positions
        for layer in self.trunk:
            hidden = layer(hidden).relu_()
        hidden = self.action(actions).add_(self.join(hidden)).relu_()
        for layer in self.head:
            hidden = layer(hidden).relu_()
        return self.output(hidden).float()


def playout_loss(predicted: Tensor, results: Tensor, present: Tensor, noise_weighting: float) -> Tensor:
    """Squared error in the differences between a decision's candidates.

    What they share, which is mostly the luck of the deal, cancels. Decisions with wild results, such as
    those about a nil, are weighted down so that they don't drown the quiet ones. The weights depend on the
    view alone, so the values are still expectations.
    """
    values, log_variances = predicted.unbind(-1)
    share = present / present.sum(0)
    errors = values - results / POINTS
    squared = (share * (errors - (share * errors).sum(0)).square()).sum(0)
    variance = (share * log_variances.clamp(max=10).exp()).sum(0) + _LEAST_VARIANCE
    weighted = squared * variance.detach() ** (-noise_weighting / 2)
    return (weighted + _SPREAD_LOSS * (squared.detach() / variance + variance.log())).mean()
