"""One network in training: its optimizer, the average of its weights, and its recent examples."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spades_training.learner import State
from spades_training.playout.config import PlayoutConfig
from spades_training.playout.optimizer import Optimizer
from spades_training.playout.replay import Replay
from spades_training.ranks import Ranks

_WARM_UP_STEPS = 50
_Model = TypeVar("_Model", bound=nn.Module)


class Trainee(Generic[_Model]):
    def __init__(
        self, model: _Model, replay: Replay, config: PlayoutConfig, dtype: torch.dtype, ranks: Ranks
    ) -> None:
        self.model, self.replay = model, replay
        self._batch_size, self._averaging, self._ranks = config.batch_size, config.averaging, ranks
        self.optimizer = Optimizer(model, config.optimizer == "muon", config.weight_decay, dtype)
        ranks.adopt(self.optimizer.weights)
        self._average = self.optimizer.weights.clone()

    def learn(
        self, loss_of: Callable[..., Tensor], rate: float, reuse: int, rng: np.random.Generator
    ) -> float:
        """Learn from the latest round, and give the mean loss. `loss_of` takes a batch's arrays."""
        optimizer, losses = self.optimizer, []
        for batch in self.replay.batches(self._batch_size, reuse, rng):
            loss = loss_of(*batch)
            gradient = optimizer.gradient(loss)
            self._ranks.average(gradient)
            optimizer.step(gradient, rate * min(1, (int(optimizer.steps) + 1) / _WARM_UP_STEPS))
            self._average.lerp_(optimizer.weights, 1 / (1 + self._averaging * int(optimizer.steps)))
            losses.append(loss.item())
        return sum(losses) / max(len(losses), 1)

    def tensors(self) -> dict[str, NDArray[Any]]:
        """A copy of the averaged weights."""
        parts = self.optimizer.by_parameter(self._average.to("cpu", copy=True))
        return {name: part.numpy() for name, part in zip(self.model.state_dict(), parts, strict=True)}

    def state(self) -> State:
        """The replay buffer is left out: it is large, and refills in a few minutes."""
        optimizer = self.optimizer
        return {
            "weights": optimizer.weights,
            "average": self._average,
            "mean": optimizer.mean,
            "squares": optimizer.squares,
            "steps": optimizer.steps,
        }
