"""The `[playout]` section of a recipe."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from spades_env.errors import InputError, choose
from spades_env.settings import Settings

_Width = Annotated[int, Field(ge=64, le=1024, multiple_of=64)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Points = Annotated[float, Field(ge=-1000, le=1000, strict=True)]
_SHAPED = ("bid", "nil", "trick", "bag", "set")


class PlayoutConfig(Settings):
    """The playout learner's settings."""

    DEFAULT_OPPONENTS: ClassVar[dict[str, float]] = {
        "self": 0.7,
        "past": 0.15,
        "heuristic": 0.12,
        "greedy": 0.03,
    }
    DEFAULT_PARTNERS: ClassVar[dict[str, float]] = {"self": 0.85, "past": 0.05, "heuristic": 0.1}

    trunk: tuple[_Width, ...] = Field(default=(128, 128), min_length=1, max_length=8)
    """Widths of the layers that read the position, in multiples of 64. With `init`, its own are used."""
    head: tuple[_Width, ...] = Field(default=(64, 64), min_length=1, max_length=8)
    """Widths of the layers that value each action, which all actions share."""
    suit: int = Field(default=64, ge=0, le=1024, multiple_of=64)
    """Width of the layer that reads each suit, in multiples of 64."""
    horizon: int = Field(default=1, ge=0, le=32)
    """Tricks that a playout finishes before the critic judges it. With 0 there is no critic."""
    ending: int = Field(default=3, ge=1, le=32)
    """With this few tricks left, a playout goes on to the end of the hand."""
    trace: _Share = 0.7
    """The λ of the critic's TD(λ) targets. 1 uses the hand's result, and 0 its next prediction."""
    critic: tuple[_Width, ...] = Field(default=(128, 128), min_length=1, max_length=8)
    """Widths of the critic's layers. With `init`, its own critic is used, or none if it has none."""
    critic_suit: _Width = 128
    """Width of the critic's layer that reads each suit."""
    auxiliary: float = Field(default=0.3, ge=0, le=100)
    """The weight of an auxiliary loss, on how each action changes the tricks that each seat wins."""
    scripted: _Share | Literal["auto"] = "auto"
    """The scripted stage's share. `auto` is 0.9, or `warm_up` if sooner. Trained weights skip it."""
    warm_up: int = Field(default=5_000_000, ge=0)
    """Decisions before a new critic is consulted or saved. It starts to learn halfway through them."""
    target: Literal["playouts", "imitation"] = "playouts"
    """What the network learns: each action's result, or only which action the teacher takes."""
    follow: _Share = 1.0
    """In the scripted stage, how often a game continues with the network's action, and not the teacher's."""
    nil_caution: _Share = 0.12
    """In the scripted stage, a penalty for bidding nil, as a share of the nil's points."""
    guidance: float = Field(default=12.0, ge=0, le=1000)
    """In points: a bonus for the teacher's own action, which fades out over the scripted share of the run."""
    smoothing: float = Field(default=0.3, ge=0, le=1 / 3)
    """With no critic, the weight in a return of the same hand with one trick more, and with one fewer."""
    winning: _Share = 0.75
    """The weight in a return of the chance to win the game. The rest is the hand's margin in points."""
    shaping: dict[str, _Points] = Field(default_factory=dict)
    """Extra points for a seat's `bid` (a trick), `nil` and each `trick`, and its team's `bag` and `set`."""
    candidates: int = Field(default=4, ge=2, le=8)
    """Actions played out at a decision: the network's best, and others drawn by their values."""
    measured: float = Field(default=1.0, ge=0.01, le=1)
    """The share of first-trick decisions that get playouts. It rises towards 1 at the last trick."""
    temperature: float = Field(default=8.0, gt=0)
    """In points: how far below the best an action can be and still be a likely candidate."""
    explore: _Share = 0.04
    """The exploration rate: how often a game continues with a candidate other than the best."""
    round_size: int = Field(default=8192, ge=64, le=1_000_000)
    """Decisions collected in each iteration, on each rank."""
    buffer: int = Field(default=1_000_000, ge=64, le=50_000_000)
    """How many recent decisions are kept to learn from, on each rank."""
    reuse: int = Field(default=2, ge=1, le=100)
    """How often a decision is learned from, on average. In the scripted share it is once."""
    batch_size: int = Field(default=2048, ge=16, le=65_536)
    """Decisions in one gradient step, on each rank."""
    optimizer: Literal["muon", "adam"] = "muon"
    """Muon for the hidden layers with Adam for the rest, or Adam throughout."""
    learning_rate: Annotated[float, Field(gt=0, le=1, strict=True)] | Literal["auto"] = "auto"
    """At the start. `auto` is 0.01, or 0.001 for `init`'s weights. It decays as the next two settings say."""
    handover_learning_rate: _Share = 0.15
    """The learning rate when the scripted stage ends, as a share of the first. `auto` doesn't use it."""
    final_learning_rate: _Share = 0.02
    """The learning rate when self-play ends, as a share of the first."""
    weight_decay: _Share = 0.05
    """Decoupled, as in AdamW."""
    averaging: _Share = 0.1
    """The weights that play are an average over about this share of the run so far."""
    noise_weighting: float = Field(default=1.0, ge=0, le=2)
    """Squared errors are divided by the predicted standard deviation of the return, to this power."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """For the gradient steps. `auto` is bfloat16 where the processor has it natively."""

    @field_validator("shaping")
    @classmethod
    def _check_shaping(cls, shaping: dict[str, float]) -> dict[str, float]:
        return {choose("shaped reward", name, _SHAPED): points for name, points in shaping.items()}

    @model_validator(mode="after")
    def _check_buffer(self) -> Self:
        if self.buffer < self.round_size:
            raise InputError(f"buffer={self.buffer} can't hold one round of round_size={self.round_size}.")
        return self
