"""Muon and Adam over one flat gradient, which ranks can average in a single exchange."""

import torch
from torch import Tensor, nn

from spades_training.muon import orthogonal_update

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99


class Optimizer:
    """Torch's own Muon always computes in bfloat16, which is very slow on processors that lack it."""

    def __init__(self, model: nn.Module, muon: bool, weight_decay: float, dtype: torch.dtype) -> None:
        self._parameters = list(model.parameters())
        self._weight_decay, self._dtype = weight_decay, dtype
        self._by_muon = [
            muon and name.startswith(("trunk", "head")) and parameter.ndim == 2
            for name, parameter in model.named_parameters()
        ]
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)
        self.mean, self.squares = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps = torch.zeros((), dtype=torch.int64)

    def gradient(self, loss: Tensor) -> Tensor:
        return nn.utils.parameters_to_vector(torch.autograd.grad(loss, self._parameters))

    def by_parameter(self, flat: Tensor) -> list[Tensor]:
        """Views of a flat vector, in the shapes of the model's parameters."""
        parts = flat.split([parameter.numel() for parameter in self._parameters])
        return [part.view_as(parameter) for part, parameter in zip(parts, self._parameters, strict=True)]

    def step(self, gradient: Tensor, rate: float) -> None:
        self.steps += 1
        steps = int(self.steps)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.squares.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM)
        scale = (self.squares / (1 - _SQUARES_MOMENTUM**steps)).sqrt_().add_(1e-8)
        update = self.mean / (1 - _MOMENTUM**steps) / scale
        parts = (self.by_parameter(flat) for flat in (update, gradient, self.mean))
        for by_muon, part, latest, mean in zip(self._by_muon, *parts, strict=True):
            if by_muon:
                part.copy_(orthogonal_update(latest.lerp(mean, _MOMENTUM), self._dtype))
        self.weights.mul_(1 - rate * self._weight_decay).sub_(update, alpha=rate)
