"""A first layer for inputs that are nearly all zero: it adds up the weights of those that are set."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.network.fields import Marks
from spades_agents.network.forward import Floats
from spades_env.engine.jit import kernel


class SparseLayer(nn.Module):
    def __init__(self, inputs: int, width: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(inputs, width))

    def forward(self, marks: Tensor) -> Tensor:
        """(N, width) sums for (N, marks) int16 `Marks`."""
        if marks.is_cpu:
            return _OnCpu.apply(self.weight, marks.numpy())
        return embedded(self.weight, marks)


def embedded(weight: Tensor, marks: Tensor) -> Tensor:
    """The layer in torch's own operations. On a CPU their gradient is several times slower than ours."""
    is_set = torch.arange(1, marks.shape[1], device=marks.device) <= marks[:, :1]
    return nn.functional.embedding_bag(
        marks[:, 1:].long(), weight, mode="sum", per_sample_weights=is_set.to(weight.dtype)
    )


class _OnCpu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, marks: Marks) -> Tensor:
        context.marks, context.shape = marks, weight.shape
        sums = torch.zeros(len(marks), weight.shape[1])
        _add_rows(marks, weight.detach().numpy(), sums.numpy(), False)
        return sums

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, None]:
        gradient = torch.zeros(context.shape)
        _add_rows(context.marks, gradient.numpy(), slopes.contiguous().numpy(), True)
        return gradient, None


@kernel
def _add_rows(marks: Marks, by_input: Floats, by_sample: Floats, backward: bool) -> None:
    for sample in range(len(marks)):
        for place in range(1, marks[sample, 0] + 1):
            total, part = by_sample[sample], by_input[np.uint16(marks[sample, place])]
            if backward:
                total, part = part, total
            for column in range(len(total)):
                total[column] += part[column]
