"""What a review finds."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

VERSION = 1


@dataclass(frozen=True)
class Decision:
    """A move that the grading agent values below another. Its position is `record.game(hand, step)`."""

    loss: float
    """The best action's value less that of the action taken, in `Review.unit`."""
    game: int
    """The index of the game among those reviewed, from 0."""
    hand: int
    """The index of the hand in that game, from 0."""
    step: int
    """How many actions of that hand came before it."""
    seat: int
    """The seat that made the move."""
    player: str
    """That seat's name in the record."""
    action: str
    """The name of the action taken."""
    best: str
    """The name of the action that the grading agent prefers."""


@dataclass(frozen=True)
class Grade:
    """The grading agent's opinion of one player, over all the seats with that name."""

    name: str
    """The player's name in the records."""
    is_person: bool
    """Whether the records say that a person played these seats."""
    hands: int
    """How many finished hands it played, counted once for each seat."""
    decisions: int
    """How many of its decisions had more than one legal action."""
    agreement: float | None
    """The share of those in which it chose as the grading agent would, or None if there were none."""
    bidding_loss: float | None
    """The mean loss in a hand before the first lead. None without values or a finished hand."""
    play_loss: float | None
    """The mean loss in a hand from the first lead on. None in the same cases."""
    worst: tuple[Decision, ...]
    """Its decisions with the largest losses, the worst first."""


@dataclass(frozen=True)
class Counterfactual:
    """A player's result beside that of the reference agent in the same seats, on the same deals."""

    player: str
    """The player's name. Partners who were both replaced are `A+B`."""
    reference: str
    """The reference agent's name."""
    hands: int
    """How many finished hands were compared."""
    deals: int
    """How many different deals they had. The interval treats each as one sample."""
    margin_per_hand: float
    """The team's points less the mean of the other teams', with each bag charged when it is taken."""
    reference_margin_per_hand: float
    """The same margin with the reference agent in the player's seats."""
    difference: float
    """`margin_per_hand` less `reference_margin_per_hand`."""
    difference_ci: tuple[float, float]
    """The 95% interval of `difference`. It is infinite after a single deal."""


@dataclass(frozen=True)
class Review:
    """What `review` returns. The grades are one agent's opinion, and the comparisons are a measurement."""

    agent: str
    """The name of the grading agent."""
    unit: str | None
    """The unit of the losses, such as `"points"`, or None if the agent has no `values`."""
    games: int
    """How many games were reviewed."""
    players: tuple[Grade, ...]
    """A grade for each player, people first."""
    worst: tuple[Decision, ...]
    """The decisions with the largest losses over all the players, the worst first."""
    comparisons: tuple[Counterfactual, ...]
    """A comparison with the reference agent for each player whose hands could be replayed."""
    not_compared: Mapping[str, int]
    """For each reason, how many games the comparisons leave out."""

    def to_dict(self) -> dict[str, Any]:
        """Return everything as JSON values. An infinite bound becomes None."""
        content = asdict(self)
        for each in content["comparisons"]:
            each["difference_ci"] = [None if math.isinf(bound) else bound for bound in each["difference_ci"]]
        return {"format": "spades-review", "version": VERSION} | content
