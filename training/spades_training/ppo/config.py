"""The `[ppo]` section of a recipe."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from spades_agents.loading.specs import is_reference
from spades_env.errors import InputError, unknown
from spades_env.settings import Settings

_MAX_ROLLOUT = 2**21
_Width = Annotated[int, Field(ge=1, le=4096)]
_Share = Annotated[float, Field(ge=0, le=1)]
CODE_PARTS = {
    "network": (),
    "encoding": ("relative", "flat", "history", "slots"),
    "reward": ("margin", "chance", "win", "points"),
}
"""The settings that may be the user's own code, and their built-in choices."""


def is_label(text: str) -> bool:
    """Whether this stands, in a saved recipe, for an object that can't be imported by name."""
    return text.startswith("<") and text.endswith(">")


class PPOConfig(Settings):
    """MaskablePPO and its warm start."""

    DEFAULT_OPPONENTS: ClassVar[dict[str, float]] = {"heuristic": 1.0}
    DEFAULT_PARTNERS: ClassVar[dict[str, float]] = {"self": 1.0}

    network: Any = None
    """Your own, as `module:attribute`: called with the encoding, it gives a torch module."""
    encoding: Any = "relative"
    """A built-in encoding's name, or your own as `module:attribute`. With `init`, that network's own."""
    episode: Literal["hand", "game"] = "hand"
    """One deal, from random scores and bags, or a whole game."""
    reward: Any = Field(
        default_factory=lambda given: "chance" if given.get("episode") == "game" else "margin"
    )
    """For games it is `chance`. Also `win`, `points`, or a reward function as `module:attribute`."""
    truncate_after: Annotated[int, Field(ge=1, le=10_000, strict=True)] | Literal["auto"] = "auto"
    """Hands after which a game goes to the leader. `auto` is as in the environments."""
    stagger: bool = True
    """As in the environments. PPO skips forced moves, so its tables drift apart either way."""
    actor: tuple[_Width, ...] = Field(default=(128, 128, 128), min_length=1, max_length=8)
    """Widths of the policy's hidden layers. With `init`, that network's own are used."""
    critic: tuple[_Width, ...] = Field(default=(32,), min_length=1, max_length=8)
    """Widths of the critic's hidden layers. It also sees how `heuristic` would finish the hand."""
    warm_start: bool = True
    """Whether to imitate `teacher`, and then train the critic alone, before PPO begins."""
    teacher: str = "heuristic"
    """The agent to imitate. With `init`, imitation is skipped."""
    imitation: _Share = 0.15
    """The share of the run spent imitating."""
    critic_first: _Share = 0.01
    """The share spent, after that, on the critic alone."""
    imitation_learning_rate: float = Field(default=2e-2, gt=0, le=1)
    """At the start of imitation. It falls in a straight line to a tenth of that."""
    envs: int = Field(default=4096, ge=1, le=65_536)
    """Tables played at once."""
    horizon: int = Field(default=8, ge=2, le=4096)
    """Decisions at each table between two updates."""
    batch_size: int = Field(default=2048, ge=2, le=_MAX_ROLLOUT)
    """Decisions in one gradient step."""
    epochs: int = Field(default=1, ge=1, le=100)
    """Passes over each rollout."""
    learning_rate: float = Field(default=4e-3, gt=0, le=1)
    """At the start. It falls in a straight line to 0."""
    entropy: _Share = 0.06
    """The entropy bonus at the start. It falls in a straight line to 0."""
    guidance: _Share = 0.03
    """The weight of an imitation loss during PPO, for habits that rewards are too noisy to teach."""
    gamma: _Share = 1.0
    """The discount, from one decision of the learner to its next."""
    gae_lambda: _Share = 0.3
    """How far advantages rest on what happened (1), rather than on the critic (0)."""
    clip_range: float = Field(default=0.2, gt=0, le=1)
    """How far one update may move an action's probability, as a ratio."""
    snapshot_every: int = Field(default=20, ge=1)
    """Updates between two snapshots for the pool's `past`."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """For the networks' products. `auto` is bfloat16 where the processor has it natively."""

    @field_validator(*CODE_PARTS, mode="before")
    @classmethod
    def _check_part(cls, part: Any, info: ValidationInfo) -> Any:
        kind = info.field_name or ""
        names = CODE_PARTS[kind]
        if not isinstance(part, str):
            if callable(getattr(part, "encode", part)) or (part is None and not names):
                return part
            raise InputError(f"give a name, module:attribute or a function, not {part!r:.80}.")
        text = part.strip()
        if text.lower() in names:
            return text.lower()
        if is_reference(text) or is_label(text):
            return text
        raise unknown(kind, part, (*names, "module:attribute"))

    @field_validator("actor", "critic", mode="before")
    @classmethod
    def _check_list(cls, widths: Any) -> Any:
        if isinstance(widths, str | int):
            raise InputError(f"write the widths as a list, such as [64,64], not {widths!r:.80}.")
        return widths

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.envs * self.horizon > _MAX_ROLLOUT:
            raise InputError(
                f"envs={self.envs} times horizon={self.horizon} is over the limit of {_MAX_ROLLOUT:,}."
            )
        if self.envs * self.horizon % self.batch_size == 1:
            raise InputError(
                f"envs times horizon leaves a last batch of one decision, which PPO can't learn from. "
                f"Choose a batch_size that divides {self.envs * self.horizon}."
            )
        if self.imitation + self.critic_first > 1:
            raise InputError("imitation and critic_first are shares of the run, and add up to more than 1.")
        return self
