"""Muon: momentum with each layer's update made orthogonal. These small networks learn far faster by it."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_MATCH_ADAM = 0.2


def orthogonal_update(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values made about equal, at a size that suits Adam's learning rate."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = ((matrix.T if tall else matrix) / (matrix.norm() + 1e-12)).to(dtype)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.T if tall else x) * (_MATCH_ADAM * max(matrix.shape) ** 0.5)


class Muon(torch.optim.Adam):
    """Muon for matrices and Adam for the rest.

    Torch's own Muon always computes in bfloat16, which is very slow on processors that lack it.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, lr, betas=(_MOMENTUM, 0.99), eps=1e-7, fused=True)
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the matrices, and leave the other parameters to Adam."""
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is not None and weight.ndim == 2 and min(weight.shape) > 1:
                # Adam's loader expects a count of steps for every parameter.
                state = self.state[weight]
                state |= {} if state else {"step": torch.zeros(()), "mean": torch.zeros_like(weight)}
                ahead = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                weight.sub_(orthogonal_update(ahead, self._dtype), alpha=group["lr"])
                weight.grad = None
        return super().step(closure)
