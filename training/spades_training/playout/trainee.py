"""One network in training: its recent examples, its optimizer, and the average of its weights."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spades_training.learner import State
from spades_training.optim import Muon
from spades_training.playout.config import PlayoutConfig
from spades_training.ranks import Ranks

_WARM_UP_STEPS = 50
_WINDOW_SHARE = 0.3
"""Of all examples so far, the latest share to draw from. With all, the first would be drawn too often."""
_Model = TypeVar("_Model", bound=nn.Module)


class Replay:
    """A ring of examples, each a row of several arrays. It is as long as the empty arrays of `room`."""

    def __init__(self, room: Sequence[NDArray[Any]]) -> None:
        self._kept, self._capacity, self._added, self._latest = room, len(room[0]), 0, 0

    def __len__(self) -> int:
        return min(self._capacity, max(self._latest, int(_WINDOW_SHARE * self._added)))

    def add(self, examples: Sequence[NDArray[Any]]) -> None:
        self._latest = len(examples[0])
        rows = np.arange(self._added, self._added + self._latest) % self._capacity
        for kept, new in zip(self._kept, examples, strict=True):
            kept[rows] = new
        self._added += self._latest

    def batches(self, size: int, reuse: int, rng: np.random.Generator) -> Iterator[list[NDArray[Any]]]:
        """The latest round's examples once each, mixed with `reuse - 1` times as many recent ones."""
        if not self._latest:
            return
        ages = np.append(np.arange(self._latest), rng.integers(len(self), size=(reuse - 1) * self._latest))
        for some in np.array_split(rng.permutation(ages), max(1, len(ages) // size)):
            yield [kept.take((self._added - 1 - some) % self._capacity, axis=0) for kept in self._kept]


class Trainee(Generic[_Model]):
    """The weights and their moments are views of flat vectors, which ranks can exchange in one message."""

    def __init__(
        self, model: _Model, replay: Replay, config: PlayoutConfig, dtype: torch.dtype, ranks: Ranks
    ) -> None:
        self.model, self.replay = model, replay
        self._batch_size, self._averaging, self._ranks = config.batch_size, config.averaging, ranks
        self._parameters = list(model.parameters())
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)
        ranks.adopt(self.weights)
        self._average, self._steps = self.weights.clone(), 0
        self._mean, self._squares = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        hidden = [each for name, each in model.named_parameters() if name.startswith(("trunk", "head"))]
        matrices = hidden if config.optimizer == "muon" else []
        self._optimizer = Muon(self._parameters, 0.0, dtype, matrices, config.weight_decay, eps=1e-8)
        self.restore(self.state())

    def learn(
        self, loss_of: Callable[..., Tensor], rate: float, reuse: int, rng: np.random.Generator
    ) -> float:
        """Learn from the latest round, and give the mean loss. `loss_of` takes a batch's arrays."""
        losses = []
        for batch in self.replay.batches(self._batch_size, reuse, rng):
            loss = loss_of(*batch)
            gradient = nn.utils.parameters_to_vector(torch.autograd.grad(loss, self._parameters))
            self._ranks.average(gradient)
            for parameter, own in zip(self._parameters, self._by_parameter(gradient), strict=True):
                parameter.grad = own
            self._steps += 1
            self._optimizer.param_groups[0]["lr"] = rate * min(1, self._steps / _WARM_UP_STEPS)
            self._optimizer.step()
            self._average.lerp_(self.weights, 1 / (1 + self._averaging * self._steps))
            losses.append(loss.item())
        return sum(losses) / max(len(losses), 1)

    def tensors(self) -> dict[str, NDArray[Any]]:
        """A copy of the averaged weights."""
        parts = self._by_parameter(self._average.to("cpu", copy=True))
        return {name: part.numpy() for name, part in zip(self.model.state_dict(), parts, strict=True)}

    def state(self) -> State:
        """The replay buffer is left out: it is large, and refills in a few minutes."""
        flat = {
            "weights": self.weights,
            "average": self._average,
            "mean": self._mean,
            "squares": self._squares,
        }
        return flat | {"steps": torch.tensor(self._steps)}

    def restore(self, state: State) -> None:
        """Go on from what `state` gave."""
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
        self._steps = int(state["steps"])
        moments = self._by_parameter(self._mean), self._by_parameter(self._squares)
        for parameter, mean, squares in zip(self._parameters, *moments, strict=True):
            step = parameter.new_tensor(self._steps)
            self._optimizer.state[parameter] = {
                "step": step,
                "mean": mean,
                "exp_avg": mean,
                "exp_avg_sq": squares,
            }

    def _by_parameter(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([parameter.numel() for parameter in self._parameters])
        return [part.view_as(parameter) for part, parameter in zip(parts, self._parameters, strict=True)]
