"""Files of records: one line of JSON for each game, read and written a game at a time."""

import codecs
import functools
import gzip
import json
import os
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic_core import from_json

from spades_env.actions import action_name, parse_action
from spades_env.cards import parse_card
from spades_env.errors import InputError, whole_number
from spades_env.files import replacing
from spades_env.game.setup import Deal
from spades_env.pbn import parse_deal
from spades_env.records._record import Record, RecordedHand
from spades_env.rules import MAX_POINTS, Rules, changed_fields
from spades_env.settings import Settings

FORMAT = "spades-record"
VERSION = 1
MAX_HANDS = 10_000
MAX_LINE_BYTES = 16_000_000

_COMPRESSION = 6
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


def read_records(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Read a file of games lazily, checking each by replaying it.

    A last line that was cut short, as by a crash, is dropped with a warning.

    Args:
        path: A JSON Lines file. If its name ends in `.gz`, it is compressed with gzip.

    Yields:
        A `Record` for each game, in order.

    Raises:
        InputError: The file can't be read, or a line is no valid game. The message gives its number.
    """
    return (record for _, record in numbered_records(path))


def numbered_records(
    path: str | os.PathLike[str], wanted: Callable[[bytes], bool] = bool
) -> Iterator[tuple[int, Record]]:
    """Like `read_records`, with each game's number from 1. Lines that aren't `wanted` are not replayed."""
    lines = _lines(Path(path))
    for game, (number, line) in enumerate(lines, 1):
        try:
            if wanted(line):
                yield game, decode(line)
        except InputError as error:
            if not _is_cut_short(line) or next(lines, None):
                raise InputError(f"{path}, line {number}: {error}") from None
            warnings.warn(f"{path}, line {number} is cut short, so that game is left out.", stacklevel=3)


def write_records(path: str | os.PathLike[str], records: Iterable[Record]) -> None:
    """Write a file of games, one on each line.

    Args:
        path: The file to write, compressed if its name ends in `.gz`. One that exists is replaced only once
            the new one is complete.
        records: The games.
    """
    with replacing(path) as file:
        lines = map(encode, records)
        if is_gzip(path):
            with gzip.GzipFile("", "wb", _COMPRESSION, file, mtime=0) as compressed:
                compressed.writelines(lines)
        else:
            file.writelines(lines)


def is_gzip(path: str | os.PathLike[str]) -> bool:
    """Whether a record file's name says that it is compressed."""
    return Path(path).suffix.lower() == ".gz"


def packed(lines: bytes) -> bytes:
    """Compress lines into a gzip member, which can be appended to a `.gz` file."""
    return gzip.compress(lines, _COMPRESSION, mtime=0)


def pick_record(path: Path, game: int) -> Record:
    """Read the file's game of this number, from 1. Earlier games are skipped without being replayed."""
    game, games = whole_number("game", game, 1), 0
    for games, (number, line) in enumerate(_lines(path), 1):
        if games == game:
            try:
                return decode(line)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    raise InputError(f"There is no game {game:,} in {path}, which holds {games:,}.")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                if number == 1 and line.startswith(b"\x1f\x8b"):
                    raise InputError(f"{path} is compressed with gzip. Give it a name that ends in .gz.")
                if len(line) > MAX_LINE_BYTES:
                    raise InputError(f"{path}, line {number} is over the limit of {MAX_LINE_BYTES:,} bytes.")
                if (line := line.removeprefix(codecs.BOM_UTF8)).strip():
                    yield number, line
    except EOFError:
        warnings.warn(f"{path} is cut short, so its last games are left out.", stacklevel=3)
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, or not compressed with gzip as its name says: {error}."
        ) from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None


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
        "start": dict(zip(("hands", "scores", "bags"), record.start, strict=True)),
        # As text, because many JSON readers round 64-bit numbers.
        "keys": [key.to_bytes(8, "big", signed=True).hex() for key in record.random_keys],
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


def _is_cut_short(line: bytes) -> bool:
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


def first_deal(line: bytes, rules: Rules) -> Deal | None:
    """Return the first deal in a line, far faster than `decode`, or None if that takes a closer look."""
    try:
        return _read_deal(rules, from_json(line)["hands"][0]["deal"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _read_deal(rules: Rules, texts: list[str]) -> Deal:
    if len(texts) == 1 and "." in texts[0]:
        return parse_deal(texts[0], rules)
    seats = tuple(_parse_cards(rules, cards) for cards in texts)
    return sum(seats, ()) if rules.has_draw else seats


def _read_hand(rules: Rules, hand: _Hand, number: int) -> RecordedHand:
    try:
        deal = _read_deal(rules, hand.deal)
        actions = [_parse_action(rules, name) for name in hand.bidding.split(",") if name.strip()]
        actions += _parse_cards(rules, " ".join(hand.tricks))
    except InputError as error:
        raise InputError(f"Hand {number}: {error}") from None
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
