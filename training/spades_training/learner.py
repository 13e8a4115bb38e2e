"""What a run asks of a learner."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray
from torch import Tensor

from spades_agents.loading.weights import Header

State: TypeAlias = dict[str, Tensor]


class Network(Protocol):
    """An agent, or a belief model, that is wholly described by a weights file."""

    @property
    def tensors(self) -> Mapping[str, NDArray[Any]]:
        """Its weights, by name."""
        ...

    @property
    def header(self) -> Header:
        """What the weights are for."""
        ...


class Learner(Protocol):
    """A training algorithm, advanced a round at a time."""

    round_size: int
    """Steps in a round, on one rank."""

    def advance(self, progress: float) -> dict[str, float]:
        """Learn for one round, of about a second, and give metrics with a "loss".

        `progress` runs from 0 to 1, alike on every rank, and drives all schedules: a learner that
        read the clock could not be repeated.
        """
        ...

    def network(self) -> Network:
        """A copy of what it has learned so far. This must not disturb the learning."""
        ...

    def state(self) -> State:
        """All that a resumed run needs. Only the first rank is asked, and every rank is given it back."""
        ...

    def restore(self, state: State, steps: int) -> None:
        """Go on from what `state` gave, after this many steps on all ranks together."""
        ...

    def export(self, folder: Path) -> None:
        """Write any files of its own to the run folder. By default it has none."""
        return


def part(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    """The tensors whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}


def prefixed(prefix: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """The tensors, with `prefix` before each name."""
    return {prefix + name: tensor for name, tensor in tensors.items()}
