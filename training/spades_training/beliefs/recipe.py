"""What the training of a belief network is asked to do."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from spades_agents.belief.network import check_learnable
from spades_env.errors import InputError
from spades_env.rules import Rules, as_rules
from spades_env.settings import Settings, read_toml
from spades_training.precision import Precision


class BeliefRecipe(Settings):
    """The games that a belief network learns from, and how it learns."""

    format: Literal[1] = 1
    """The version of this format."""
    rules: Rules = Field(default_factory=Rules)
    """A preset name or a TOML path. They need one deck, all of it dealt, and no blind nil."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides the deals, the first weights and all sampling."""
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
    hands: int = Field(default=1_000_000, ge=1, le=10**12)
    """How many hands are played."""
    views_per_hand: int = Field(default=12, ge=1, le=64)
    """How many views of each hand are learned from, each once."""
    width: int = Field(default=128, ge=1, le=4096)
    """Of every layer."""
    batch_size: int = Field(default=1024, ge=1, le=2**16)
    """Views in one step of the optimizer."""
    learning_rate: float = Field(default=0.004, gt=0, le=1)
    """At its peak. It falls linearly to 0."""
    precision: Precision = "auto"
    """The number format of the layers' products."""

    @field_validator("rules", mode="before")
    @classmethod
    def _read_rules(cls, rules: Any) -> Rules:
        check_learnable(found := as_rules(rules))
        return found

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The recipe in a TOML file."""
        if not (fields := read_toml(Path(path))):
            raise InputError(f"{path} is empty.")
        try:
            return cls(**fields)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
