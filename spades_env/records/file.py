"""Files of records, read and written a game at a time."""

import codecs
import gzip
import os
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from spades_env.errors import InputError, whole_number
from spades_env.files import replacing
from spades_env.records._record import Record
from spades_env.records.line import MAX_LINE_BYTES, decode, encode, is_cut_short

_COMPRESSION = 6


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
    lines = _lines(Path(path))
    for number, line in lines:
        try:
            yield decode(line)
        except InputError as error:
            if not is_cut_short(line) or next(lines, None):
                raise InputError(f"{path}, line {number}: {error}") from None
            warnings.warn(f"{path}, line {number} is cut short, so that game is left out.", stacklevel=2)


def write_records(path: str | os.PathLike[str], records: Iterable[Record]) -> None:
    """Write a file of games, one on each line.

    Args:
        path: The file to write, compressed if its name ends in `.gz`. One that exists is replaced only once
            the new one is complete.
        records: The games.
    """
    with replacing(Path(path)) as file:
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
