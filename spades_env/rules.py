"""The rules of a game, as validated data."""

import functools
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticUseDefault

from spades_env.deck import (
    CARDS,
    FACE_NAMES,
    JOKERS,
    NIL,
    RANKS,
    SUITS,
    Pack,
    decks_for,
    make_pack,
    parse_face,
)
from spades_env.errors import InputError, unknown, whole_number
from spades_env.settings import Settings, read_toml

__all__ = ["PRESETS", "Rules", "RulesLike", "as_rules"]

MAX_POINTS = 1_000_000
MAX_HIGH_TRUMPS = 13
SUICIDE_BID = 4
_RULES_FORMAT = 1
_Points = Annotated[int, Field(ge=0, le=MAX_POINTS)]

# Without bags, a one-hand episode's reward is the hand's own points.
_ONE_HAND = {"max_hands": 1, "bag_penalty": 0}
_DUEL = {"players": 2, "draw": False, **_ONE_HAND}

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
    "jokers": {"high_trumps": ("BJ", "LJ"), "left_out": ("2♦", "2♥")},
    "joker-joker-deuce": {"high_trumps": ("BJ", "LJ", "2♠"), "left_out": ("2♦", "2♥")},
    "joker-joker-deuce-deuce": {"high_trumps": ("BJ", "LJ", "2♦", "2♠"), "left_out": ("2♣", "2♥")},
    "deuces-high": {"high_trumps": ("2♥", "2♣", "2♦", "2♠")},
    "tiny": {**_DUEL, "suits": 3, "ranks": 3, "hand_size": 2, "nil_points": 10},
    "small": {**_DUEL, "suits": 3, "ranks": 3, "hand_size": 3, "nil_points": 10},
    "medium": {**_DUEL, "ranks": 3, "hand_size": 3, "nil_points": 10},
    "tiny-pairs": {**_ONE_HAND, "suits": 2, "ranks": 4, "hand_size": 2, "nil_points": 10},
}
"""The named rule sets, each as the fields that differ from the standard game."""


def _default_teams(fields: dict[str, Any]) -> int:
    players = fields.get("players", 4)
    return players // 2 if players in (4, 6, 8) else players


def _default_hand_size(fields: dict[str, Any]) -> int:
    """An even share of the deck; 0 if it doesn't deal out."""
    usual = {"players": 4, "suits": SUITS, "ranks": RANKS, "high_trumps": (), "left_out": ()}
    if not usual.keys() <= fields.keys():
        return 0  # one of them is invalid, which is reported on its own
    players = fields["players"]
    cards = decks_for(players) * len(make_pack(*(fields[name] for name in usual)).cards)
    if players == 2 and fields.get("draw"):
        players = 4  # half of the stock is discarded
    elif players == 2:
        cards = min(cards, 2 * RANKS)
    return 0 if cards % players else cards // players


class Rules(Settings):
    """One set of rules, immutable and validated. The defaults are the standard partnership game.

    Give any fields as keywords, as in `Rules(target=250, blind_nil=True)`, or start from a `preset`.

    Raises:
        InputError: A field is unknown or out of range, or contradicts another.
    """

    players: int = Field(default=4, ge=2, le=8)
    """Seats at the table, 2 to 8. Six or more play with two decks."""
    teams: int = Field(default_factory=_default_teams, ge=2, le=8)
    """Equal teams; seat `s` is on team `s % teams`. By default 4, 6 and 8 play in pairs, others alone."""
    target: int = Field(default=500, ge=1, le=MAX_POINTS)
    """The game ends after a hand that leaves any team at or over this score."""
    floor: int | None = Field(default=None, ge=-MAX_POINTS, le=MAX_POINTS)
    """The game also ends after a hand that leaves any team at or under this score."""
    max_hands: int | None = Field(default=None, ge=1, le=MAX_POINTS)
    """The leader after this many hands wins; a tie for first is then a draw."""
    nil_points: _Points = 100
    """The points won for a nil that takes no trick, and lost for one that takes any."""
    failed_nil_helps_partner: bool = False
    """Whether a failed nil's tricks count toward the contract. If not, each is a bag."""
    double_nil_bonus: _Points | None = None
    """If set, what two partners' nils score when both succeed; if either fails, they score nothing."""
    set_penalty: bool = True
    """Whether a missed contract loses its value. If not, it scores 0."""
    bag_limit: int = Field(default=10, ge=1, le=1000)
    """How many bags bring a penalty."""
    bag_penalty: _Points = 100
    """The points lost for `bag_limit` bags. 0 turns bags off; overtricks still score."""
    bag_penalty_to: Literal["own", "opponents"] = "own"
    """Whether the team that collected the bags pays the penalty, or every other team does."""
    spades_broken_by: Literal["spade", "heart_or_queen", "nothing"] = "spade"
    """What allows spade leads. It is any spade played, a heart or the Q♠ played off suit, or nothing."""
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
    nil: bool = True
    """Whether a bid of 0 is nil. If not, it is an ordinary bid, and the seat's tricks count for its team."""
    nil_pass: int = Field(default=0, ge=0, le=RANKS)
    """How many cards an ordinary nil passes to its partner, and then gets back."""
    failed_nil_bags: bool = True
    """Whether a failed nil's tricks are overtricks. If not, they score nothing and are no bags."""
    overtrick_points: int = Field(default=1, ge=-MAX_POINTS, le=MAX_POINTS)
    """What each overtrick scores."""
    boston: _Points | None = None
    """If set, what a team that takes every trick scores, in place of its contract and overtricks."""
    first_trick: Literal["free", "lowest_club"] = "free"
    """Whether the first trick is like any other, or everyone has to play their lowest club to it."""
    high_trumps: tuple[str, ...] = ()
    """Cards that rank above the A♠, highest first, and are spades in every way. `BJ` and `LJ` are jokers."""
    left_out: tuple[str, ...] = ()
    """Cards taken out of the deck, one at least for each joker. With none, twos go until it deals out."""
    suits: int = Field(default=SUITS, ge=1, le=SUITS)
    """How many suits the deck has. Clubs go first, then diamonds, then hearts."""
    ranks: int = Field(default=RANKS, ge=1, le=RANKS)
    """How many ranks each suit has, from the ace down."""
    draw: bool = True
    """Whether two players draw their cards from a stock. If not, they are dealt, as at larger tables."""
    hand_size: int = Field(default_factory=_default_hand_size, ge=1, le=CARDS // 2)
    """Cards for each seat, and so tricks in a hand. By default an even share, up to 13 for two players."""

    @field_validator("floor", "max_hands", "double_nil_bonus", "boston", "hand_size", mode="before")
    @classmethod
    def _read_none(cls, value: Any) -> Any:
        # TOML has no null with which to undo a preset's value.
        if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
            raise PydanticUseDefault
        return value

    @field_validator("high_trumps", "left_out", mode="before")
    @classmethod
    def _read_cards(cls, cards: Any, info: ValidationInfo) -> tuple[str, ...]:
        names = cards.replace(",", " ").split() if isinstance(cards, str) else cards
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise InputError(f'give a list of names, as in ["2♦", "2h"], not {cards!r:.80}.')
        faces: list[int] = []
        for face in map(parse_face, names):
            if face in faces:
                raise InputError(f"{FACE_NAMES[face]} is named twice.")
            faces.append(face)
        if info.field_name == "left_out":
            if set(faces) & set(JOKERS):
                raise InputError("a joker can't be left out: the deck has only those in high_trumps.")
            faces.sort()
        elif len(faces) > MAX_HIGH_TRUMPS:
            raise InputError(f"the limit is {MAX_HIGH_TRUMPS} cards, not {len(faces)}.")
        return tuple(FACE_NAMES[face] for face in faces)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        for check in (self._table_conflicts, self._deck_conflicts, self._nil_conflicts, self._bid_conflicts):
            for conflict in check():
                raise InputError(conflict)
        return self

    def _table_conflicts(self) -> Iterator[str]:
        if self.players % self.teams:
            fits = ", ".join(str(n) for n in range(2, self.players + 1) if self.players % n == 0)
            yield f"teams={self.teams} doesn't divide players={self.players}. It can be: {fits}."
        pairs_only = {
            "blind_nil": self.blind_nil,
            "bidding='suicide'": self.bidding == "suicide",
            "double_nil_bonus": self.double_nil_bonus is not None,
            "nil_pass": self.nil_pass,
        }
        for name, chosen in pairs_only.items():
            if chosen and self.team_size != 2:
                yield (
                    f"{name} needs teams of two, but players={self.players} and teams={self.teams} "
                    f"make teams of {self.team_size}."
                )
        if self.floor is not None and self.floor >= self.target:
            yield f"floor={self.floor} must be below target={self.target}."

    def _deck_conflicts(self) -> Iterator[str]:
        cards = len(self.deck)
        deck = (
            f"suits={self.suits}, ranks={self.ranks}, left_out and high_trumps make a deck of {cards} cards"
        )
        table = f"players={self.players}" + " with draw=true, which discards half" * self.has_draw
        if not self.hand_size:
            yield f"{deck}, and they don't deal out to {table}. Change left_out, or set hand_size."
        if self.cards_dealt > cards:
            yield f"hand_size={self.hand_size} takes {self.cards_dealt} cards for {table}, but {deck}."

    def _nil_conflicts(self) -> Iterator[str]:
        needing_nil = {
            "blind_nil": self.blind_nil,
            "nil_pass": self.nil_pass,
            "double_nil_bonus": self.double_nil_bonus is not None,
            f"bidding={self.bidding!r}": self.bidding in ("whiz", "suicide"),
        }
        for name, chosen in needing_nil.items():
            if chosen and not self.nil:
                yield f"{name} needs nil bids, which nil=false turns off."
        if self.failed_nil_helps_partner and not self.failed_nil_bags:
            yield "failed_nil_helps_partner counts a failed nil's tricks, and failed_nil_bags=false doesn't."
        passes = {"nil_pass": self.nil_pass, "blind_nil_pass": self.blind_nil * self.blind_nil_pass}
        for name, cards in passes.items():
            if cards > self.hand_size:
                yield f"{name}={cards} is more cards than a seat holds with hand_size={self.hand_size}."

    def _bid_conflicts(self) -> Iterator[str]:
        for name in ("blind_nil", "min_team_bid"):
            if getattr(self, name) and self.bidding != "free":
                yield f"{name} needs bidding='free', not bidding={self.bidding!r}."
        spades = self.decks * len(self.pack.trumps)
        may_pass_cap = spades > self.hand_size and (self.team_size > 1 or self.decks == 2)
        if self.bidding in ("whiz", "mirrors") and self.cap_team_bid and may_pass_cap:
            yield (
                f"bidding={self.bidding!r} with players={self.players} needs cap_team_bid=false: "
                f"the deck has {spades} spades, and a hand only {self.hand_size} tricks."
            )
        if self.bidding == "suicide" and self.hand_size < SUICIDE_BID:
            yield f"bidding='suicide' needs a hand_size of {SUICIDE_BID} or more, not {self.hand_size}."
        if self.min_team_bid > self.hand_size:
            yield (
                f"min_team_bid={self.min_team_bid} is more than the {self.hand_size} tricks "
                f"in a hand with players={self.players} and hand_size={self.hand_size}."
            )

    @classmethod
    def preset(cls, name: str, /, **changes: Any) -> Self:
        """Make a named set of rules.

        Args:
            name: A key of `PRESETS`, such as `"standard"`, `"solo"` or `"jokers"`.
            **changes: Fields to set differently from the preset.

        Returns:
            The rules.
        """
        key = str(name).strip().lower().replace("_", "-")
        if key not in PRESETS:
            raise unknown("rules preset", name, PRESETS)
        return cls(**PRESETS[key] | changes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read house rules from a TOML file.

        Args:
            path: A file that sets fields by name, as in `target = 250`. It may start from a `preset`.

        Returns:
            The rules.

        Raises:
            InputError: The file can't be read, or its rules are invalid.
        """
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
        """Return these rules with the fields in `update` changed. Unlike pydantic's own, it validates.

        A `hand_size` that is an even share of the deck stays one, if the table or the deck changes.
        """
        fields = dict(self)
        if "hand_size" not in changed_fields(self):
            del fields["hand_size"]
        return type(self)(**fields | dict(update or {}))

    @property
    def team_size(self) -> int:
        """How many seats each team has."""
        return self.players // self.teams

    @property
    def decks(self) -> int:
        """How many decks are used, which is 2 from six seats up and otherwise 1."""
        return decks_for(self.players)

    @property
    def pack(self) -> Pack:
        """The `Pack`, which has each card's suit, rank and name under these rules."""
        return make_pack(self.players, self.suits, self.ranks, self.high_trumps, self.left_out)

    @property
    def deck(self) -> tuple[int, ...]:
        """The numbers of the cards in play, in ascending order. With two decks each appears twice."""
        return tuple(sorted(self.pack.cards * self.decks))

    @property
    def has_draw(self) -> bool:
        """Whether a hand begins with the two-player draw."""
        return self.players == 2 and self.draw

    @property
    def cards_dealt(self) -> int:
        """How many cards a hand deals or draws. The rest of the deck stays unseen."""
        return self.players * self.hand_size * (2 if self.has_draw else 1)

    @property
    def most_passed(self) -> int:
        """The most cards that a seat can have to pass in a hand."""
        return max(self.nil_pass, self.blind_nil * self.blind_nil_pass)

    @property
    def extra_actions(self) -> tuple[str, ...]:
        """The names of the actions that follow the highest bid, for the draw or for blind nil."""
        if self.has_draw:
            return ("keep", "discard")
        return ("blind nil", "look") if self.blind_nil else ()

    @property
    def num_actions(self) -> int:
        """The size of the action space, which has 52 cards, the bids from nil up, and `extra_actions`."""
        return NIL + self.hand_size + 1 + len(self.extra_actions)

    def __str__(self) -> str:
        """The preset's name, or the fields that differ from the standard game."""
        if self in _preset_names():
            return _preset_names()[self]
        shown = {
            name: " ".join(value) if isinstance(value, tuple) else value
            for name, value in changed_fields(self).items()
        }
        return ", ".join(f"{name}={value}" for name, value in shown.items())


@functools.cache
def _preset_names() -> dict[Rules, str]:
    return {Rules.preset(name): name for name in PRESETS}


def changed_fields(rules: Rules) -> dict[str, Any]:
    """Return the fields that differ from their defaults, by name."""
    fields = dict(rules)
    usual = {name: field.default for name, field in Rules.model_fields.items()}
    usual |= {"teams": _default_teams(fields), "hand_size": _default_hand_size(fields)}
    return {name: value for name, value in fields.items() if value != usual[name]}


def hand_differences(one: Rules, other: Rules) -> list[str]:
    """Return the names of the fields that differ, apart from those that only say when a game ends."""
    ending = ("target", "floor", "max_hands")
    return [name for name, value in one if name not in ending and value != getattr(other, name)]


RulesLike: TypeAlias = Rules | str | os.PathLike[str]
"""What a `rules` argument takes. See `as_rules`."""


def as_rules(rules: RulesLike) -> Rules:
    """Convert anything that a `rules` argument accepts to a `Rules`.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.

    Returns:
        The rules. A `Rules` is returned as it is.

    Raises:
        InputError: The name is unknown, the file can't be read, or the fields are invalid.
    """
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, dict):
        return Rules(**{str(name): value for name, value in rules.items()})
    if not isinstance(rules, str | os.PathLike):
        raise InputError(f"rules must be a Rules, a preset name or a TOML path, not {rules!r:.80}.")
    if isinstance(rules, str) and (rules in PRESETS or not (Path(rules).suffix or os.path.isfile(rules))):
        return _shared_preset(rules)
    return Rules.load(rules)


@functools.lru_cache(maxsize=64)
def _shared_preset(name: str) -> Rules:
    """One object for a name, since caches keyed on rules find it far faster than an equal one."""
    return Rules.preset(name)
