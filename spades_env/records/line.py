"""A record as one line of JSON."""

import functools
import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic_core import from_json

from spades_env.actions import action_name, parse_action
from spades_env.cards import parse_card
from spades_env.errors import InputError, whole_number
from spades_env.pbn import parse_deal
from spades_env.records._record import Record, RecordedHand
from spades_env.rules import MAX_POINTS, Rules, changed_fields
from spades_env.settings import Settings

FORMAT = "spades-record"
VERSION = 1
MAX_HANDS = 10_000
MAX_LINE_BYTES = 16_000_000

_Text = Annotated[str, Field(max_length=1000)]
_Key = Annotated[str, Field(pattern="^[0-9a-fA-F]{16}$")]


class _Start(Settings):
    hands: int = Field(ge=0, le=MAX_POINTS)
    scores: tuple[int, ...]
    bags: tuple[int, ...]


class _Hand(Settings):
    dealer: int
    deal: list[_Text] = Field(max_length=8)
    bidding: _Text
    tricks: list[_Text] = Field(max_length=26)
    scores: tuple[int, ...] | None

    @field_validator("deal", mode="before")
    @classmethod
    def _one_text(cls, deal: Any) -> Any:
        return [deal] if isinstance(deal, str) else deal


class _Line(Settings):
    rules: dict[str, Any]
    agents: tuple[str, ...]
    notes: dict[str, Any] = Field(default_factory=dict)
    over: bool
    winner: int | None
    start: _Start
    keys: tuple[_Key, _Key]
    hands: list[_Hand] = Field(min_length=1, max_length=MAX_HANDS)


def encode(record: Record) -> bytes:
    """Return a record as one line of JSON in UTF-8, with its newline."""
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "rules": _changes(record.rules),
        "agents": record.agents,
        "notes": record.notes,
        "over": record.is_over,
        "winner": record.winner,
        "start": dict(zip(("hands", "scores", "bags"), record._start, strict=True)),
        # As text, because many JSON readers round 64-bit numbers.
        "keys": [key.to_bytes(8, "big", signed=True).hex() for key in record._keys],
        "hands": hand_fields(record.rules, record.hands),
    }
    line = json.dumps(fields, ensure_ascii=False).encode(errors="replace") + b"\n"
    if len(record.hands) > MAX_HANDS or len(line) > MAX_LINE_BYTES:
        raise InputError(f"A record is limited to {MAX_HANDS:,} hands and {MAX_LINE_BYTES:,} bytes.")
    return line


def hand_fields(rules: Rules, hands: Iterable[RecordedHand]) -> list[dict[str, Any]]:
    """Return the hands as the JSON objects that a line stores, with cards and actions by name."""
    name, players, fields = _action_names(rules).__getitem__, rules.players, []
    for hand in hands:
        seats: Any = [hand.deal] if rules.has_draw else hand.deal
        names = list(map(name, hand.actions))
        lead = _actions_before_play(rules, names)
        tricks = [" ".join(names[first : first + players]) for first in range(lead, len(names), players)]
        deal, bidding = [" ".join(map(name, cards)) for cards in seats], ", ".join(names[:lead])
        fields.append(
            {"dealer": hand.dealer, "deal": deal, "bidding": bidding, "tricks": tricks, "scores": hand.scores}
        )
    return fields


def is_cut_short(line: bytes) -> bool:
    """Whether this is the start of a JSON object, and no more. A power cut can leave zeros after it."""
    try:
        from_json(line.rstrip(b"\0\r\n"))
    except ValueError as error:
        return line.startswith((b"{", b"\0")) and str(error).startswith("EOF")
    return False


def decode(line: bytes) -> Record:
    """Parse one line into a record, and check it by replaying it in full. Raises `InputError`."""
    try:
        fields = from_json(line, allow_inf_nan=False)
    except ValueError as error:
        reason = str(error).replace("line 1 column", "column").removesuffix(" at line 2 column 0")
        raise InputError(
            f"This is not a line of JSON in UTF-8 ({reason}). A record has one game a line."
        ) from None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise InputError(f'This is not a game record, which has "format": "{FORMAT}".')
    version = whole_number("version", fields.pop("version", None), 1)
    if version > VERSION:
        raise InputError(f"Version {version} is newer than this release reads. Upgrade spades-env.")
    found = _Line(**fields)
    rules = Rules(**found.rules)
    if len(found.agents) != rules.players:
        raise InputError(f"agents needs {rules.players} names, one for each seat, not {len(found.agents)}.")
    hands = tuple(_read_hand(rules, hand, number) for number, hand in enumerate(found.hands, 1))
    if any(hand.scores is None for hand in hands[:-1]):
        raise InputError("Only the last hand may be without scores.")
    start = (found.start.hands, found.start.scores, found.start.bags)
    deal_key, agent_key = (int.from_bytes(bytes.fromhex(key), "big", signed=True) for key in found.keys)
    record = Record(
        rules, found.agents, hands, found.over, found.winner, found.notes, start, (deal_key, agent_key)
    )
    game = record.game()
    if (game.is_over, game.winner) != (found.over, found.winner):
        raise InputError(
            f"The hands lead to over={game.is_over} and winner={game.winner}, "
            f"not over={found.over} and winner={found.winner}."
        )
    return record


def _read_hand(rules: Rules, hand: _Hand, number: int) -> RecordedHand:
    try:
        if len(hand.deal) == 1 and "." in hand.deal[0]:
            seats = parse_deal(hand.deal[0], rules)
        else:
            seats = tuple(_parse_cards(rules, cards) for cards in hand.deal)
        actions = [_parse_action(rules, name) for name in hand.bidding.split(",") if name.strip()]
        actions += _parse_cards(rules, " ".join(hand.tricks))
    except InputError as error:
        raise InputError(f"Hand {number}: {error}") from None
    deal = sum(seats, ()) if rules.has_draw else seats
    return RecordedHand(hand.dealer, deal, tuple(actions), hand.scores)


_parse_action = functools.lru_cache(maxsize=1024)(parse_action)


def _parse_cards(rules: Rules, text: str) -> tuple[int, ...]:
    known = _card_numbers(rules)
    words = text.replace(",", " ").split()
    return tuple(known[word] if word in known else parse_card(word, rules) for word in words)


@functools.lru_cache(maxsize=64)
def _card_numbers(rules: Rules) -> dict[str, int]:
    return {rules.pack.name(card): card for card in rules.pack.cards}


def _actions_before_play(rules: Rules, names: list[str]) -> int:
    if rules.has_draw:
        return 2 * rules.hand_size + rules.players
    if not (rules.blind_nil or rules.nil_pass):
        return rules.players
    bids, passes = [name for name in names if name != "look"][: rules.players], 0
    for team in range(rules.teams):
        pair = bids[team :: rules.teams]
        passes += rules.blind_nil_pass if "blind nil" in pair else rules.nil_pass * (pair.count("nil") == 1)
    return names.count("look") + rules.players + 2 * passes


@functools.lru_cache(maxsize=64)
def _action_names(rules: Rules) -> list[str]:
    return [action_name(rules, action) for action in range(rules.num_actions)]


@functools.lru_cache(maxsize=64)
def _changes(rules: Rules) -> dict[str, Any]:
    """The table's shape, and the fields that differ from the standard game."""
    return {"players": rules.players, "teams": rules.teams} | changed_fields(rules)
