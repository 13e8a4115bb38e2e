"""The value network and the critic in torch, and their losses. Kernels run the same weights without torch."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from spades_agents.network.fields import Sizes
from spades_agents.network.forward import POINTS
from spades_training.playout.sparse import read_actions, read_positions

_SPREAD_LOSS = 0.05
_LEAST_VARIANCE = 0.005
_CRITICS_TRICKS = 0.4
"""The weight of the critic's errors in tricks, which are far less noisy than its errors in points."""


class _Rows(nn.Module):
    def __init__(self, inputs: int, width: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(inputs, width))


def _layers(widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(widths))


class Trunk(nn.Module):
    """Reads positions. `widths` start with the table's units; each suit has `suit_width`, which may be 0."""

    def __init__(self, sizes: Sizes, suit_width: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.position = _Rows(sizes.position, widths[0] + suit_width, 0.06)
        self.suit = _Rows(sizes.suit, suit_width, 0.06) if suit_width else None
        self.trunk = _layers((widths[0] + 2 * suit_width, *widths[1:]))

    def read(self, positions: Tensor) -> Tensor:
        """(B, widths[-1]) results for (B, marks) positions."""
        table = self.position.weight
        hidden = read_positions(table, self.suit.weight if self.suit else table.new_zeros(0, 0), positions)
        for depth, layer in enumerate(self.trunk):
            hidden = layer(hidden.relu_() if depth else hidden)
        return hidden

    def holding(self, tensors: Mapping[str, Any]) -> Self:
        """This model, with its weights set to those of `tensors`."""
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})
        return self


def widths_of(tensors: Mapping[str, Any]) -> tuple[int, list[int], list[int]]:
    """The widths of stored weights: a suit's, the trunk's from first to last, and the head's."""

    def later(prefix: str) -> list[int]:
        names = itertools.takewhile(tensors.__contains__, (f"{prefix}.{n}.bias" for n in itertools.count()))
        return [len(tensors[name]) for name in names]

    suit, table, action = (
        tensors[name].shape[1] if name in tensors else 0
        for name in ("suit.weight", "position.weight", "action.weight")
    )
    return suit, [table - suit, *later("trunk")], [action, *later("head")]


class ValueModel(Trunk):
    """The network that plays. `outputs` counts the value, its log variance, and any auxiliary predictions."""

    def __init__(
        self, sizes: Sizes, suit_width: int, trunk: Sequence[int], head: Sequence[int], outputs: int
    ) -> None:
        super().__init__(sizes, suit_width, (*trunk, head[0] * (2 if suit_width else 1)))
        self.action = _Rows(sizes.action, head[0], 0.12)
        self.head = _layers(head)
        self.output = nn.Linear(head[-1], outputs, bias=False)

    def forward(self, positions: Tensor, actions: Tensor, owners: Tensor) -> Tensor:
        """(A, outputs) predictions for (A, marks) actions, whose `owners` number the `positions`."""
        hidden = read_actions(self.action.weight, self.read(positions), actions, owners)
        for layer in self.head:
            hidden = layer(hidden).relu_()
        return self.output(hidden).float()


def playout_loss(
    predicted: Tensor, results: Tensor, owners: Tensor, noise_weighting: float, auxiliary: float
) -> Tensor:
    """Squared error in the differences between a decision's candidates.

    What they share, which is mostly the luck of the deal, cancels. Candidates with wild results, like
    those that risk a nil, are weighted down so that they don't drown the quiet ones. The weights depend on the
    view alone, so the values are still expectations.

    Args:
        predicted: For each of A candidates: its value, its log variance, and any predictions of tricks.
        results: (A, 1 + seats): each candidate's result in points, and the tricks that each seat then took.
        owners: (A,) rising numbers of the decisions that the candidates belong to.
        noise_weighting: The power of the predicted spread that errors are divided by.
        auxiliary: The weight of the errors in tricks.
    """
    decisions = int(owners[-1]) + 1

    def squared(errors: Tensor, weights: Tensor) -> Tensor:
        totals = (
            part.new_zeros(decisions).index_add_(0, owners, part)
            for part in (weights * errors.detach(), weights)
        )
        return (errors - torch.div(*totals)[owners]).square()

    values, log_variances, *tricks = predicted.T.contiguous()
    variances = log_variances.clamp(max=10).exp() + _LEAST_VARIANCE
    weights = variances.detach() ** (-noise_weighting / 2)
    errors = squared(values - results[:, 0] / POINTS, weights)
    loss = weights * errors + _SPREAD_LOSS * (errors.detach() / variances + variances.log())
    for seat, own in enumerate(tricks if auxiliary else ()):
        loss = loss + auxiliary * squared(own - results[:, 1 + seat], torch.ones_like(own))
    return loss.mean()


def critic_loss(predicted: Tensor, targets: Tensor, teams: int) -> Tensor:
    """Squared error in the teams' results and the seats' tricks. One more output is a log variance."""
    predicted = predicted[:, : targets.shape[1] + 1].float()
    errors = (predicted[:, :-1] - targets).square()
    points, variances = (
        4 * errors[:, :teams].mean(1),
        predicted[:, -1].clamp(max=10).exp() + 4 * _LEAST_VARIANCE,
    )
    loss = points * variances.detach().rsqrt() + _SPREAD_LOSS * (
        points.detach() / variances + variances.log()
    )
    return loss.mean() + _CRITICS_TRICKS * errors[:, teams:].mean()
