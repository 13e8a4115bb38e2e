"""The value network in torch, and its loss. `spades_agents.network` runs the same weights without torch."""

import itertools
from collections.abc import Sequence

from torch import Tensor, nn

from spades_agents.network.fields import input_sizes
from spades_agents.network.forward import POINTS
from spades_env.rules import Rules
from spades_training.playout.sparse import SparseLayer

_SPREAD_LOSS = 0.05
_LEAST_VARIANCE = 0.02


class ValueModel(nn.Module):
    def __init__(self, rules: Rules, trunk: Sequence[int], head: Sequence[int]) -> None:
        super().__init__()
        position_inputs, action_inputs = input_sizes(rules)
        self.position = SparseLayer(position_inputs, trunk[0], 0.06)
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise((*trunk, head[0])))
        self.action = SparseLayer(action_inputs, head[0], 0.12)
        self.head = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(head))
        self.output = nn.Linear(head[-1], 2, bias=False)

    def forward(self, positions: Tensor, actions: Tensor) -> Tensor:
        """For (B, marks) positions and (K, B, marks) actions, (K, B, 2) results.

        They are each action's value in units of POINTS, and the log variance of its result.
        """
        hidden = self.position(positions)
        for layer in self.trunk:
            hidden = layer(hidden.relu_())
        hidden = self.action(actions.flatten(0, 1)).unflatten(0, actions.shape[:2]) + hidden
        for layer in (*self.head, self.output):
            hidden = layer(hidden.relu())
        return hidden.float()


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
