"""One game out of a long file."""

from pathlib import Path

from spades_env.errors import InputError, whole_number
from spades_env.records._file import _lines
from spades_env.records._line import decode
from spades_env.records._record import Record


def pick_record(path: Path, game: int) -> Record:
    """The file's game of this number, from 1. Those before it are passed over without being replayed."""
    game, games = whole_number("game", game, 1), 0
    for games, (number, line) in enumerate(_lines(path), 1):
        if games == game:
            try:
                return decode(line)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    raise InputError(f"There is no game {game:,} in {path}, which holds {games:,}.")
