"""The `[beliefs]` section of a recipe."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from spades_env.settings import Settings


class BeliefsConfig(Settings):
    """The games that a belief network learns from, and how it learns."""

    DEFAULT_OPPONENTS: ClassVar[None] = None
    DEFAULT_PARTNERS: ClassVar[None] = None

    agent: str = "pretrained"
    """The agent whose play the network should read best."""
    self_play: float = Field(default=0.6, ge=0, le=1)
    """The share of the hands in which that agent has every seat."""
    others: dict[str, Annotated[float, Field(gt=0, le=1e9)]] = Field(
        default={"heuristic": 1.0}, min_length=1, max_length=64
    )
    """Agents and their weights. In the other hands, each seat is drawn from these."""
    careless: float = Field(default=0.4, ge=0, le=1)
    """The share of those seats that play any one of equivalent cards, and make random plays."""
    mistakes: float = Field(default=0.1, ge=0, le=1)
    """The share of a careless seat's plays that are random."""
    tables: int = Field(default=4096, ge=1, le=65_536)
    """Hands played in a round."""
    views_per_hand: int = Field(default=12, ge=1, le=64)
    """How many views of each hand are learned from, each once. A view is one of the run's `steps`."""
    width: int = Field(default=128, ge=1, le=4096)
    """Of every layer."""
    batch_size: int = Field(default=1024, ge=1, le=2**16)
    """Views in one step of the optimizer."""
    learning_rate: float = Field(default=0.004, gt=0, le=1)
    """At its peak. It falls linearly to 0."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """For the layers' products. `auto` is bfloat16 where the processor has it natively."""
