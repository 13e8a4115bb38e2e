"""Keeping finished batches on disk, so that a run that is stopped in any way can go on.

Both files only grow. A batch's games go to the record first, and count once its checkpoint line is whole.
"""

import itertools
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from spades_agents.arena._totals import Totals
from spades_env import InputError
from spades_env.files import replacing

FORMAT = "spades-checkpoint"
VERSION = 1
_MAX_LINE_BYTES = 16_000_000
_SYNC_SECONDS = 10


class Checkpoint:
    """Read `finished()` to its end, then `add` the batches that follow."""

    def __init__(self, file: BinaryIO, record: BinaryIO | None) -> None:
        self.name = file.name
        self._file, self._record = file, record
        self._synced = time.monotonic()
        self._ends: dict[BinaryIO, int] = {}

    def finished(self) -> Iterator[Totals]:
        while True:
            self._ends = {file: file.tell() for file in (self._file, self._record) if file}
            line = self._file.readline(_MAX_LINE_BYTES)
            if not line.endswith(b"\n"):
                return
            checksum, _, text = line.partition(b" ")
            if checksum != _checksum(text):
                raise InputError(f"{self.name} is damaged. Delete it to start again.")
            batch = json.loads(text)
            games = self._record.read(batch["record_bytes"]) if self._record else b""
            if len(games) < batch["record_bytes"]:
                return  # the record lost its end, so these games are played again
            if self._record and zlib.crc32(games) != batch["record_crc"]:
                raise _changed(self._record)
            deals, counts, bids = (np.array(batch[name], np.int64) for name in ("deals", "counts", "bids"))
            yield Totals(deals, counts, bids, [tuple(swing) for swing in batch["swings"]])

    def add(self, sheet: Totals, games: bytes) -> None:
        if self._record and self._ends:
            # What is about to be dropped must be the start of these same games, and not someone's own.
            opening = games[: games.index(b'"table"')]
            self._record.seek(self._ends[self._record])
            if not opening.startswith(self._record.read(len(opening))):
                raise _changed(self._record)
        while self._ends:
            file, end = self._ends.popitem()
            file.truncate(file.seek(end))
        batch = vars(sheet) | {"record_bytes": len(games), "record_crc": zlib.crc32(games)}
        text = json.dumps(batch, default=np.ndarray.tolist, separators=(",", ":")).encode() + b"\n"
        sync = time.monotonic() > self._synced + _SYNC_SECONDS
        if self._record:
            _append(self._record, games, sync)
        _append(self._file, _checksum(text) + b" " + text, sync)
        if sync:
            self._synced = time.monotonic()


@contextmanager
def open_checkpoint(path: Path | None, record: Path | None, settings: dict[str, Any]) -> Iterator[Checkpoint]:
    """The checkpoint at `path`, or else beside `record`. In a folder, it is one that lasts until the end."""
    header = {"format": FORMAT, "version": VERSION, "settings": settings | {"recording": record is not None}}
    first_line = json.dumps(header).encode() + b"\n"
    beside_record, temporary = path is None, path is not None and path.is_dir()
    path = path or Path(f"{record}.checkpoint")
    if record and (record.is_dir() or not record.parent.is_dir() or record.resolve() == path.resolve()):
        raise InputError(f"Can't record to {record}: it must be a file of its own, in a folder that exists.")
    with ExitStack() as stack:
        if record and not _lock(record, stack):
            raise InputError(f"Another run is writing {record}.")
        if temporary:
            # The same command may be running twice.
            stem = path / _checksum(first_line).decode()
            paths = (Path(f"{stem}-{copy}.checkpoint") for copy in itertools.count())
            path = next(path for path in paths if _lock(path, stack))
        elif not _lock(path, stack):
            raise InputError(f"Another run is writing {path}.")
        has_games = record and record.exists() and record.stat().st_size
        if beside_record and not has_games:
            path.unlink(missing_ok=True)
        if not path.exists():
            if has_games:
                raise InputError(f"{record} already exists. Delete it, or choose another name.")
            with replacing(path) as new:
                new.write(first_line)
        lines = stack.enter_context(path.open("r+b"))
        _check_header(lines, json.loads(first_line), record if beside_record and record else path)
        if record:
            record.touch()
        complete = False
        try:
            yield Checkpoint(lines, stack.enter_context(record.open("r+b")) if record else None)
            complete = True
        finally:
            if temporary and (complete or lines.seek(0, os.SEEK_END) == len(first_line)):
                lines.close()
                path.unlink()


def _lock(path: Path, stack: ExitStack) -> bool:
    """Keep other runs from a file until the stack closes. False if one has it already."""
    lock = path.with_name(f".{path.name}.lock")
    try:
        stack.enter_context(FileLock(lock).acquire(blocking=False))
    except Timeout:
        return False
    if os.name == "posix":
        stack.callback(lock.unlink, missing_ok=True)
    return True


def _check_header(file: BinaryIO, wanted: dict[str, Any], culprit: Path) -> None:
    try:
        found = json.loads(file.readline(_MAX_LINE_BYTES))
        known, version, settings = found["format"] == FORMAT, found["version"], dict(found["settings"])
    except (ValueError, KeyError, TypeError, RecursionError):
        known = False
    if not known:
        raise InputError(f"{file.name} is not a checkpoint of an evaluation. Choose another name.")
    if version != VERSION:
        raise InputError(f"{file.name} has version {version!r:.20}, and this release reads {VERSION}.")
    changed = [name for name, value in wanted["settings"].items() if settings.get(name) != value]
    if changed:
        raise InputError(
            f"{culprit} holds a run with other settings ({', '.join(changed)}), and games can't be mixed. "
            "Repeat that run's settings, choose another name, or delete the file."
        )


def _changed(record: BinaryIO) -> InputError:
    return InputError(f"{record.name} is not as this run left it. Choose another name.")


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _append(file: BinaryIO, content: bytes, sync: bool) -> None:
    """Write past the file's buffer, which after a full disk would only fail again on closing."""
    end, descriptor = file.seek(0, os.SEEK_END), file.fileno()
    try:
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if sync:
            os.fsync(descriptor)
    except OSError as error:
        os.ftruncate(descriptor, end)
        raise OSError(error.errno, error.strerror, file.name) from error
