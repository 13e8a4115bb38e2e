"""Keeping finished batches on disk, so that a run that is stopped in any way can go on.

Both files only grow. A batch's games go to the record first, and count once its checkpoint line is whole.
"""

import itertools
import json
import os
import re
import time
import zlib
from collections import deque
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pydantic import TypeAdapter

from spades_agents.arena._locks import try_lock
from spades_agents.arena._matches import Match
from spades_agents.arena._totals import Totals
from spades_agents.loading.versions import as_stored
from spades_env import InputError, Rules
from spades_env.files import replacing
from spades_env.records.file import is_gzip, packed

FORMAT = "spades-checkpoint"
VERSION = 2
_VERSION_1_SETTINGS = {"episode": "game", "deals": None}
_VERSION_1_AGENTS = "agents' code or weights"
_OPENING_OF_VERSION_1 = b'{"format": "spades-checkpoint", "version": 1,'
_RECORD_OPENING = b'{"format": "spades-record"'
_MAX_LINE_BYTES = 16_000_000
_GZIP_OPENING_BYTES = 8
_SYNC_SECONDS = 10


class Stale(InputError):
    """The kept games are not those that this run would play."""


class KeptBatch(NamedTuple):
    """One line of a checkpoint: some deals of a match, who played them, and their totals."""

    names: tuple[str, str]
    deals: range
    agents: list[list[Any]]
    """For each entrant of the match: its spec and fingerprint. In version 1, of every entrant in the run."""
    weights: list[list[float]]
    """By side, for a mix."""
    totals: Totals
    version: int
    unchecked: int = 0

    def with_versions(self, labels: Container[str]) -> "KeptBatch":
        """The batch with bare names as version 1. Names among `labels` are the user's own, and stay."""
        specs = {spec: as_stored(spec) for spec, *_ in self.agents if spec}
        if all(old == new for old, new in specs.items()):
            return self
        # A side's name is made of its specs, as in `pretrained (2)+greedy`.
        pattern = re.compile("|".join(map(re.escape, sorted(specs, key=len, reverse=True))))
        a, b = (
            name if name in labels else pattern.sub(lambda found: specs[found[0]], name)
            for name in self.names
        )
        return self._replace(names=(a, b), agents=[[specs.get(spec), *rest] for spec, *rest in self.agents])


class Checkpoint:
    """Read `finished()` to its end, then `add` the batches that follow."""

    def __init__(self, path: Path, record: BinaryIO | None, header: bytes, temporary: bool) -> None:
        self.path, self.temporary, self.has_record = path, temporary, record is not None
        self._record, self._header = record, header
        self._synced = time.monotonic()
        self._ends: dict[BinaryIO, int] = {}
        self._file: BinaryIO = path.open("r+b")

    def settings(self) -> dict[str, Any]:
        """Those of the run that began the file."""
        self._file.seek(0)
        try:
            found = json.loads(self._file.readline(_MAX_LINE_BYTES))
            known, version, settings = found["format"] == FORMAT, found["version"], dict(found["settings"])
            known &= isinstance(settings.get("rules"), dict)
        except (ValueError, KeyError, TypeError, RecursionError):
            known = False
        if not known:
            raise InputError(f"{self.path} is not a checkpoint of an evaluation. Choose another name.")
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"{self.path} has version {version!r:.20}, and this release reads up to {VERSION}."
            )
        return _VERSION_1_SETTINGS | settings

    def finished(self) -> Iterator[KeptBatch]:
        """The batches that are whole in both files, in the order that they were added."""
        settings = self.settings()
        listed = self._matches_of_version_1(settings)
        first = stop = 0
        if self._record:
            self._record.seek(0)
        while True:
            self._ends = {file: file.tell() for file in (self._file, self._record) if file}
            line = self._file.readline(_MAX_LINE_BYTES)
            if not line.endswith(b"\n"):
                return
            if not line.strip():
                continue
            checksum, _, text = line.rstrip().partition(b" ")  # git may have changed the line ends
            if checksum != _checksum(text + b"\n"):
                raise InputError(f"{self.path} is damaged. Delete it to start again.")
            batch = json.loads(text)
            games = self._record.read(batch["record_bytes"]) if self._record else b""
            if len(games) < batch["record_bytes"]:
                return  # the record lost its end, so these games are played again
            if self._record and zlib.crc32(games) != batch["record_crc"]:
                raise _changed(self._record)
            totals = Totals.from_fields(batch)
            if "names" in batch:
                deals = range(batch["first"], batch["first"] + len(totals.deals))
                yield KeptBatch(
                    tuple(batch["names"]),
                    deals,
                    batch["agents"],
                    batch["weights"],
                    totals,
                    2,
                    batch.get("unchecked", 0),
                )
            else:
                if first == stop:
                    names, (first, stop) = next(listed)
                deals = range(first, first := first + len(totals.deals))
                yield KeptBatch(tuple(names), deals, settings[_VERSION_1_AGENTS], [[], []], totals, 1)

    def _matches_of_version_1(self, settings: dict[str, Any]) -> Iterator[Any]:
        """Each match's names and span of deals. Only the header has them, and it has no checksum."""
        lists = tuple[list[tuple[str, str]], list[tuple[int, int]], list[tuple[str | None, str, bool]]]
        with suppress(ValueError):
            found = [settings.get(name) for name in ("agents", "games", _VERSION_1_AGENTS)]
            names, spans, _ = TypeAdapter(lists).validate_python(found)
            yield from zip(names, spans, strict=True)
        raise InputError(f"{self.path} is damaged. Delete it to start again.")

    def add(self, match: Match, totals: Totals, games: bytes, unchecked: int) -> None:
        """Append a batch and its record lines, after dropping whatever an interruption left half written."""
        if self._record and is_gzip(self._record.name):
            games = packed(games)
        if self._record and self._ends:
            # What is about to be dropped must be the start of such games, and not someone's own text.
            opening = games[: _GZIP_OPENING_BYTES if is_gzip(self._record.name) else games.index(b'"agents"')]
            self._record.seek(self._ends[self._record])
            if not opening.startswith(self._record.read(len(opening))):
                raise _changed(self._record)
        if self._ends:
            self._file.seek(0)
            if self._file.read(len(_OPENING_OF_VERSION_1)) == _OPENING_OF_VERSION_1:
                self._file.seek(0)
                self._file.write(self._header[: len(_OPENING_OF_VERSION_1)])
                self._file.flush()
        while self._ends:
            file, end = self._ends.popitem()
            file.truncate(file.seek(end))
        batch = totals.to_fields() | {
            "names": match.names,
            "first": match.deals.start,
            "agents": [(entrant.spec, entrant.fingerprint) for entrant in match.entrants],
            "weights": (match.a.weights, match.b.weights),
            "unchecked": unchecked,
            "record_bytes": len(games),
            "record_crc": zlib.crc32(games),
        }
        text = json.dumps(batch, separators=(",", ":")).encode() + b"\n"
        sync = time.monotonic() > self._synced + _SYNC_SECONDS
        if self._record:
            _append(self._record, games, sync)
        _append(self._file, _checksum(text) + b" " + text, sync)
        if sync:
            self._synced = time.monotonic()

    def start_again(self) -> None:
        """Drop the kept games. A record is emptied only if it holds just what this checkpoint says."""
        if self._record and os.fstat(self._record.fileno()).st_size:
            if not self.settings()["recording"]:
                raise _changed(self._record)
            deque(self.finished(), 0)
            self._record.seek(self._ends[self._record])
            opening = packed(b"")[:_GZIP_OPENING_BYTES] if is_gzip(self._record.name) else _RECORD_OPENING
            if not opening.startswith(self._record.read(len(opening))):
                raise _changed(self._record)
            self._record.truncate(self._record.seek(0))
        self.settings()
        self._replace(self._header)

    @property
    def aside(self) -> Path:
        """Where a temporary checkpoint's stale games wait, in case the user insists on them."""
        return self.path.with_suffix(".stale")

    def set_aside(self) -> None:
        """Move the kept games to `aside`, and start again."""
        self._file.close()
        self.path.replace(self.aside)
        self._replace(self._header)

    def take_back(self) -> None:
        """Go on with the games that were set aside, if they are the more."""
        if self.aside.exists() and self.aside.stat().st_size > self.path.stat().st_size:
            self._replace(self.aside.read_bytes())

    def close(self, complete: bool) -> None:
        """A temporary checkpoint is deleted if the run is `complete`, or if it holds nothing."""
        self._file.close()
        if self.temporary and (complete or self.path.stat().st_size == len(self._header)):
            self.path.unlink()
        if self.temporary and complete:
            self.aside.unlink(missing_ok=True)

    def _replace(self, content: bytes) -> None:
        self._file.close()
        with replacing(self.path) as new:
            new.write(content)
        self._file, self._ends = self.path.open("r+b"), {}


def has_bare_names(path: Path | None, record: Path | None) -> bool:
    """Whether the checkpoint that a run would continue names `pretrained` or `expert` without a version."""
    if path is None and not (record and record.is_file() and record.stat().st_size):
        return False
    # A file that is missing, or is no checkpoint, is for `open_checkpoint` to deal with.
    with (
        suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError),
        (path or _beside(record)).open("rb") as file,
    ):
        lines = iter(lambda: file.readline(_MAX_LINE_BYTES), b"")
        header = json.loads(next(lines, b""))["settings"]
        batches = (json.loads(line.partition(b" ")[2]) for line in lines if line.strip())
        for agents in itertools.chain(
            [header.get(_VERSION_1_AGENTS)], (each.get("agents") for each in batches)
        ):
            if any(spec and as_stored(spec) != spec for spec, *_ in agents or ()):
                return True
    return False


@contextmanager
def open_checkpoint(
    path: Path | None, record: Path | None, settings: dict[str, Any], command: object, fresh: bool
) -> Iterator[Checkpoint]:
    """The checkpoint at `path`, or else beside `record`.

    In a folder, it is one that lasts until the end, and is found again by its `settings` and `command`.
    """
    settings = settings | {"recording": record is not None}
    header = json.dumps({"format": FORMAT, "version": VERSION, "settings": settings}).encode() + b"\n"
    beside_record, temporary = path is None, path is not None and path.is_dir()
    path = path or _beside(record)
    if record and (record.is_dir() or not record.parent.is_dir() or record.resolve() == path.resolve()):
        raise InputError(f"Can't record to {record}: it must be a file of its own, in a folder that exists.")
    with ExitStack() as stack:
        if record and not try_lock(record, stack):
            raise InputError(f"Another run is writing {record}.")
        if temporary:
            # The same command may be running twice.
            stem = path / _checksum(header + json.dumps(command).encode()).decode()
            paths = (Path(f"{stem}-{copy}.checkpoint") for copy in itertools.count())
            path = next(path for path in paths if try_lock(path, stack))
        elif not try_lock(path, stack):
            raise InputError(f"Another run is writing {path}.")
        has_games = record and record.exists() and record.stat().st_size
        if beside_record and not has_games:
            path.unlink(missing_ok=True)
        if not path.exists():
            if has_games:
                raise InputError(f"{record} already exists. Delete it, or choose another name.")
            with replacing(path) as new:
                new.write(header)
        if record:
            record.touch()
        kept = Checkpoint(
            path, stack.enter_context(record.open("r+b")) if record else None, header, temporary
        )
        complete = False
        try:
            if fresh:
                kept.start_again()
            _check_settings(kept.settings(), settings, record if beside_record and record else path)
            yield kept
            complete = True
        finally:
            kept.close(complete)


def _check_settings(found: dict[str, Any], wanted: dict[str, Any], culprit: Path) -> None:
    # Rules gain fields, with defaults that leave the old games as they were.
    found = found | {"rules": Rules(**found.get("rules", {})).model_dump()}
    names = ("seed", "truncate_after", "episode", "deals", "rules", "recording")
    if changed := [name for name in names if found.get(name) != wanted[name]]:
        raise InputError(
            f"{culprit} holds a run with other settings ({', '.join(changed)}), and games can't be mixed. "
            "Repeat that run's settings, choose another name, or start again with --fresh."
        )


def _beside(record: Path | None) -> Path:
    return Path(f"{record}.checkpoint")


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
