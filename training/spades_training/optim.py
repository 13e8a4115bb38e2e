"""How every learner takes its gradient steps: the optimiser, and the number format of the products."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_MATCH_ADAM = 0.2


class Muon(torch.optim.AdamW):
    """Momentum with each matrix's update made orthogonal, and AdamW for the other parameters.

    These small networks learn far faster by it. Torch's own Muon always computes in bfloat16, which is very
    slow on processors that lack it. `matrices` are by default all the parameters that are one.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        dtype: torch.dtype,
        matrices: Iterable[Tensor] | None = None,
        weight_decay: float = 0.0,
        eps: float = 1e-7,
    ) -> None:
        super().__init__(parameters, lr, (_MOMENTUM, 0.99), eps, weight_decay, fused=True)
        chosen = self.param_groups[0]["params"] if matrices is None else matrices
        self._matrices = [each for each in chosen if each.ndim == 2 and min(each.shape) > 1]
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the matrices, and leave the other parameters to AdamW."""
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for weight in self._matrices:
            if weight.grad is not None:
                # Adam's loader expects a count of steps for every parameter.
                state = self.state[weight]
                state |= {} if state else {"step": torch.zeros(()), "mean": torch.zeros_like(weight)}
                ahead = weight.grad.lerp(state["mean"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                weight.mul_(1 - rate * decay).sub_(_orthogonal(ahead, self._dtype), alpha=rate)
                weight.grad = None
        return super().step(closure)

    def moments(self) -> dict[str, Tensor]:
        """Its state, for a checkpoint."""
        state = self.state_dict()["state"]
        return {f"{index}/{name}": tensor for index in state for name, tensor in state[index].items()}

    def restore(self, moments: dict[str, Tensor]) -> None:
        """Go on from what `moments` gave."""
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in moments.items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = tensor
        self.load_state_dict(self.state_dict() | {"state": state})


def _orthogonal(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values made about equal, at a size that suits Adam's learning rate."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = ((matrix.T if tall else matrix) / (matrix.norm() + 1e-12)).to(dtype)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.T if tall else x) * (_MATCH_ADAM * max(matrix.shape) ** 0.5)


def compute_dtype(precision: str, device: str = "cpu") -> torch.dtype:
    """For a recipe's `precision`. `auto` is bfloat16 only where the hardware has it: emulated, it is slow."""
    if precision != "auto":
        return getattr(torch, precision)
    if device == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
    else:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def autocast(dtype: torch.dtype, device: str = "cpu") -> torch.autocast:
    """A context in which float32 layers compute in `dtype`. The weights stay float32."""
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=dtype == torch.bfloat16)
