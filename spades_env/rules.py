"""The rules of a game, as validated data."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from spades_env.cards import CARDS, NIL, RANKS
from spades_env.errors import InputError, unknown, whole_number
from spades_env.settings import Settings, read_toml

__all__ = ["PRESETS", "Rules", "RulesLike", "as_rules"]

MAX_POINTS = 1_000_000
_RULES_FORMAT = 1
_Points = Annotated[int, Field(ge=0, le=MAX_POINTS)]

PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "casual": {
        "bag_penalty": 0,
        "double_nil_bonus": 400,
        "failed_nil_helps_partner": True,
        "cap_team_bid": False,
    },
    "solo": {"teams": 4},
    "two-player": {"players": 2},
    "three-player": {"players": 3},
    "six-player": {"players": 6},
    "blind-nil": {"blind_nil": True},
    "whiz": {"bidding": "whiz"},
    "mirrors": {"bidding": "mirrors"},
    "suicide": {"bidding": "suicide"},
}


def _usual_teams(fields: dict[str, Any]) -> int:
    players = fields.get("players", 4)
    return players // 2 if players in (4, 6, 8) else players


class Rules(Settings):
    """One set of rules. The defaults are the standard partnership game."""

    players: int = Field(default=4, ge=2, le=8)
    """Seats at the table, 2 to 8. Six or more play with two decks."""
    teams: int = Field(default_factory=_usual_teams, ge=2, le=8)
    """Equal teams; seat `s` is on team `s % teams`. By default 4, 6 and 8 play in pairs, others alone."""
    target: int = Field(default=500, ge=1, le=MAX_POINTS)
    """The game ends after a hand that leaves any team at or over this score."""
    floor: int | None = Field(default=None, ge=-MAX_POINTS, le=MAX_POINTS)
    """The game also ends after a hand that leaves any team at or under this score."""
    max_hands: int | None = Field(default=None, ge=1, le=MAX_POINTS)
    """The leader after this many hands wins; a tie for first is then a draw."""
    nil_points: _Points = 100
    """Won for a nil that takes no trick, lost for one that takes any."""
    failed_nil_helps_partner: bool = False
    """Whether a failed nil's tricks count toward the contract. If not, each is a bag."""
    double_nil_bonus: _Points | None = None
    """If set, what two partners' nils score when both succeed; if either fails, they score nothing."""
    set_penalty: bool = True
    """Whether a missed contract loses its value. If not, it scores 0."""
    bag_limit: int = Field(default=10, ge=1, le=1000)
    """How many bags bring a penalty."""
    bag_penalty: _Points = 100
    """The penalty. 0 turns bags off; overtricks still score a point."""
    bag_penalty_to: Literal["own", "opponents"] = "own"
    """Who pays it: the team that collected the bags, or every other team."""
    spades_broken_by: Literal["spade", "heart_or_queen", "nothing"] = "spade"
    """What allows spade leads: any spade, a heart or the Q♠ played off suit, or nothing is needed."""
    cap_team_bid: bool = True
    """Whether a team's bids may add up to no more than the tricks in a hand."""
    min_team_bid: int = Field(default=0, ge=0)
    """The least a team's bids may add up to. Its last bidder has to make up the difference."""
    ten_for_200: bool = False
    """Whether a contract of 10 or more is worth 200, made or set, in place of 10 a trick."""
    bidding: Literal["free", "whiz", "mirrors", "suicide"] = "free"
    """Any bid; your count of spades or nil; your count of spades; or one partner nil, the other 4 or more."""
    blind_nil: bool = False
    """Whether one seat of a trailing team may bid nil before seeing its cards, for double points."""
    blind_nil_behind: _Points = 100
    """How far a team must be behind the leader to go blind."""
    blind_nil_pass: int = Field(default=2, ge=0, le=RANKS)
    """How many cards the blind bidder passes to its partner, and then gets back."""
    identical_card_wins: Literal["later", "earlier"] = "later"
    """With two decks, which of two identical cards in a trick is the higher."""

    @field_validator("floor", "max_hands", "double_nil_bonus", mode="before")
    @classmethod
    def _read_none(cls, value: Any) -> Any:
        # TOML has no null with which to undo a preset's value.
        return None if isinstance(value, str) and value.strip().lower() == "none" else value

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.players % self.teams:
            fits = ", ".join(str(n) for n in range(2, self.players + 1) if self.players % n == 0)
            raise InputError(f"teams={self.teams} doesn't divide players={self.players}. It can be: {fits}.")
        pairs_only = {
            "blind_nil": self.blind_nil,
            "bidding='suicide'": self.bidding == "suicide",
            "double_nil_bonus": self.double_nil_bonus is not None,
        }
        for name, chosen in pairs_only.items():
            if chosen and self.team_size != 2:
                raise InputError(
                    f"{name} needs teams of two, but players={self.players} and teams={self.teams} "
                    f"make teams of {self.team_size}."
                )
        for name in ("blind_nil", "min_team_bid"):
            if getattr(self, name) and self.bidding != "free":
                raise InputError(f"{name} needs bidding='free', not bidding={self.bidding!r}.")
        if self.bidding in ("whiz", "mirrors") and self.decks == 2 and self.cap_team_bid:
            raise InputError(
                f"bidding={self.bidding!r} with players={self.players} needs cap_team_bid=false: "
                "with two decks a team can hold more spades than there are tricks."
            )
        if self.min_team_bid > self.hand_size:
            raise InputError(
                f"min_team_bid={self.min_team_bid} is more than the {self.hand_size} tricks "
                f"in a hand with players={self.players}."
            )
        if self.floor is not None and self.floor >= self.target:
            raise InputError(f"floor={self.floor} must be below target={self.target}.")
        return self

    @classmethod
    def preset(cls, name: str, /, **changes: Any) -> Self:
        """A named set of rules, with any fields changed."""
        key = str(name).strip().lower().replace("_", "-")
        if key not in PRESETS:
            raise unknown("rules preset", name, PRESETS)
        return cls(**PRESETS[key] | changes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """House rules from a TOML file of fields, which may start from a `preset`."""
        written = read_toml(Path(path))
        fields = {key.lower(): value for key, value in written.items()}
        try:
            if not fields:
                raise InputError('The file sets no rules. For the standard game, write preset = "standard".')
            if len(fields) < len(written):
                repeated = Counter(map(str.lower, written)).most_common(1)[0][0]
                raise InputError(f"{repeated!r:.80} is given twice.")
            version = whole_number("format", fields.pop("format", _RULES_FORMAT), 1)
            if version > _RULES_FORMAT:
                raise InputError(f"Format {version} is newer than this release reads. Upgrade spades-env.")
            return cls.preset(fields.pop("preset", "standard"), **fields)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """These rules with some fields changed. Unlike pydantic's own, it checks them: the engine doesn't."""
        return type(self)(**{**self.model_dump(), **(update or {})})

    @property
    def team_size(self) -> int:
        """Seats on each team."""
        return self.players // self.teams

    @property
    def decks(self) -> int:
        """1, or 2 from six seats up."""
        return 2 if self.players >= 6 else 1

    @property
    def deck(self) -> tuple[int, ...]:
        """Every card in play, in order. Twos are left out, clubs first, until the deal comes out even."""
        twos_out = self.decks * CARDS % self.players // self.decks
        left_out = range(0, twos_out * RANKS, RANKS)
        return tuple(card for card in range(CARDS) if card not in left_out for _ in range(self.decks))

    @property
    def hand_size(self) -> int:
        """Cards for each seat, and so tricks in a hand."""
        return RANKS if self.players == 2 else self.decks * CARDS // self.players

    @property
    def extra_actions(self) -> tuple[str, ...]:
        """The names of the actions that follow the highest bid."""
        if self.players == 2:
            return ("keep", "discard")
        return ("blind nil", "look") if self.blind_nil else ()

    @property
    def num_actions(self) -> int:
        """The 52 cards, the bids from nil up, and the `extra_actions`."""
        return NIL + self.hand_size + 1 + len(self.extra_actions)

    def __str__(self) -> str:
        """The preset's name, or the fields that differ from the standard game."""
        for name in PRESETS:
            if self == Rules.preset(name):
                return name
        usual = Rules(players=self.players).model_dump() | {"players": 4}
        return ", ".join(f"{name}={value}" for name, value in self if value != usual[name])


RulesLike: TypeAlias = Rules | str | os.PathLike[str]


def as_rules(rules: RulesLike) -> Rules:
    """The rules that a `Rules`, a preset name or a TOML path stands for."""
    if isinstance(rules, Rules):
        return rules
    if not isinstance(rules, str | os.PathLike):
        raise InputError(f"rules must be a Rules, a preset name or a TOML path, not {rules!r:.80}.")
    if isinstance(rules, str) and (rules in PRESETS or not (Path(rules).suffix or os.path.isfile(rules))):
        return Rules.preset(rules)
    return Rules.load(rules)
