"""What the run loop asks of a learner, which it builds as `Learner(recipe, pool, ranks)`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from numpy.typing import NDArray
from torch import Tensor

from spades_agents.loading.weights import Header
from spades_env.game.state import View

State: TypeAlias = dict[str, Tensor]


class Network(Protocol):
    """An agent that is wholly described by a weights file."""

    def __init__(self, tensors: dict[str, NDArray[Any]], header: Header) -> None: ...

    @property
    def tensors(self) -> Mapping[str, NDArray[Any]]:
        """Its weights, by name."""
        ...

    @property
    def header(self) -> Header:
        """What the weights are for."""
        ...

    def act(self, view: View) -> int:
        """A legal action."""
        ...


class Learner(Protocol):
    """A training algorithm, advanced a round at a time."""

    round_size: int
    """Decisions in a round, on one rank."""

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        """Learn for about a second. Gives the decisions made on this rank, and metrics with a "loss".

        `progress` runs from 0 to 1, alike on every rank, and drives all schedules: a learner that
        read the clock could not be repeated.
        """
        ...

    def agent(self) -> Network:
        """The current policy, which plays without torch. It must not disturb the learning."""
        ...

    def state(self) -> State:
        """All that a resumed run needs. Only the first rank is asked, and every rank is given it back."""
        ...

    def restore(self, state: State) -> None:
        """Go on from what `state` gave."""
        ...


@runtime_checkable
class Exporter(Protocol):
    """A learner with files of its own for the run folder."""

    def export(self, folder: Path) -> None:
        """Write those files."""
        ...
