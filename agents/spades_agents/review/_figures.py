"""What a review finds."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

VERSION = 1


@dataclass(frozen=True)
class Decision:
    """A move that the grading agent thinks worse than another. Games, hands and steps count from 0."""

    loss: float
    game: int
    hand: int
    step: int
    """The position is `record.game(hand, step)`."""
    seat: int
    player: str
    action: str
    best: str


@dataclass(frozen=True)
class Grade:
    """The grading agent's opinion of one player, over all the seats with that name."""

    name: str
    is_person: bool
    hands: int
    """Finished hands, counted once for each seat."""
    decisions: int
    """Those with more than one legal action."""
    agreement: float | None
    """The share of them in which it chose as the grading agent would."""
    bidding_loss: float | None
    """A hand, in all that comes before the first lead. None without values, or without a finished hand."""
    play_loss: float | None
    worst: tuple[Decision, ...]


@dataclass(frozen=True)
class Counterfactual:
    """A result against that of the reference agent in the same seats, on the same hands."""

    player: str
    """Partners who were both replaced are `A+B`."""
    reference: str
    hands: int
    deals: int
    """How many of the hands differ. The interval is over these."""
    margin_per_hand: float
    """The team's points less the mean of the other teams', with each bag charged when it is taken."""
    reference_margin_per_hand: float
    difference: float
    difference_ci: tuple[float, float]
    """95%. Infinite after a single deal."""


@dataclass(frozen=True)
class Review:
    """Graded decisions, which are an opinion, and comparisons, which are a measurement."""

    agent: str
    unit: str | None
    """Of the losses. None if the agent has no `values`."""
    games: int
    players: tuple[Grade, ...]
    worst: tuple[Decision, ...]
    comparisons: tuple[Counterfactual, ...]
    not_compared: Mapping[str, int]
    """For each reason, how many games the comparisons leave out."""

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. An infinite bound is None."""
        content = asdict(self)
        for each in content["comparisons"]:
            each["difference_ci"] = [None if math.isinf(bound) else bound for bound in each["difference_ci"]]
        return {"format": "spades-review", "version": VERSION} | content
