"""Keeping finished batches on disk, so that a run that is stopped in any way can go on.

A checkpoint is a header, and then a line for each batch. It and the record only grow: a batch's games go to
the record first, and count once its checkpoint line is whole. Kept games count as the run's own only if their
agents are unchanged, and play a sample of them alike.
"""

import json
import logging
import math
import os
import secrets
import time
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from filelock import FileLock, Timeout

from spades_agents.arena.matches import Conditions, Match
from spades_agents.arena.play import FIRST_MARGIN, SAMPLE_DEALS, UNPLAYED, Played, Totals
from spades_agents.arena.upgrades import UPGRADES, Content, Fields, is_named_for
from spades_agents.deals import digest_of, read_deals
from spades_agents.loading.migrate import migrate
from spades_env import InputError, Rules
from spades_env.files import write_file
from spades_env.game.words import printable
from spades_env.records.file import is_gzip, packed

FORMAT = "spades-checkpoint"
VERSION = len(UPGRADES) + 1
_SETTINGS = {"recording", "deals", "deals_digested", "own_deals", "command"}
_RECORD_OPENING = b'{"format": "spades-record"'
_MAX_LINE_BYTES = 16_000_000
_GZIP_OPENING_BYTES = 8
_SYNC_SECONDS = 10
_SAMPLE_SHARE = 1 / 8
_SLOW_SAMPLE_DEALS = 2
_WAYS_OUT = "To reuse them regardless, add --resume. To start again, add --fresh."

Place: TypeAlias = str | os.PathLike[str] | None
Replay: TypeAlias = Callable[[list[Match], Conditions], Iterable[Played]]


class _Stale(InputError):
    """The kept games are not those that this run would play."""


class _CannotLock(OSError):
    """The folder can't be written to, or its file system has no locks."""


class _Kept(NamedTuple):
    """One line of a checkpoint: some deals of a match, who played them, and their totals."""

    names: tuple[str, str]
    deals: range
    agents: list[list[str | None]]
    """Each entrant's spec and fingerprint. An older release's may be None, or missing."""
    weights: list[list[float]]
    """By side, for a mix."""
    given: str | None
    """A digest of the deals, if they came from a file."""
    totals: Totals
    unchecked: int


class Store:
    """What a run has kept, if it keeps nothing. Call `reuse`, and then `add` each batch that is played."""

    path: Path | None = None

    def __init__(self, matches: Sequence[Match], conditions: Conditions) -> None:
        self._matches, self._deals = matches, 0
        self.conditions = conditions
        """Those that the run must go on under, once `reuse` has been called."""
        self.unchecked = 0
        """How many games this run or an earlier one took on without checking their agents."""

    def reuse(self, forgives: bool, replay: Replay | None) -> list[Totals]:
        """The totals that are kept of each match. Without `replay`, the agents go unchecked."""
        return [Totals.blank(self.conditions.rules, len(match.deals)) for match in self._matches]

    def add(self, batch: Match, played: Played) -> int:
        """Keep a batch. Returns how many deals come before it in the record."""
        self._deals += len(batch.deals)
        return self._deals - len(batch.deals)


@contextmanager
def open_store(
    checkpoint: Place, record: Place, matches: Sequence[Match], conditions: Conditions, fresh: bool
) -> Iterator[Store]:
    """The run's `checkpoint`, or else the one beside its `record`. No other run can open either meanwhile.

    In a folder, it is a temporary one, which the same command finds again and which ends with the run.
    """
    if checkpoint is None and record is None:
        yield Store(matches, conditions)
        return
    path = Path(f"{record}.checkpoint" if checkpoint is None else checkpoint)
    games = None if record is None else Path(record)
    if games and (games.is_dir() or not games.parent.is_dir() or games.resolve() == path.resolve()):
        raise InputError(f"Can't record to {games}: it must be a file of its own, in a folder that exists.")
    if games and conditions.file and games.exists() and games.samefile(conditions.file):
        raise InputError(f"{games} can't both give the deals and take the record. Choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"Can't keep a checkpoint in {path}: it must be in a folder that exists.")
    with ExitStack() as stack:
        kept = _Checkpoint(matches, conditions, path, games, named=checkpoint is not None)
        try:
            kept.take(stack, fresh)
        except _CannotLock as error:
            if games or not kept.temporary:
                raise
            warnings.warn(f"This run can't be continued without --checkpoint. {error}", stacklevel=5)
        else:
            yield kept
            kept.complete = True
            return
    yield Store(matches, conditions)


class _Checkpoint(Store):
    path: Path

    def __init__(
        self, matches: Sequence[Match], conditions: Conditions, path: Path, games: Path | None, named: bool
    ) -> None:
        super().__init__(matches, conditions)
        self.path, self.temporary, self.complete = path, named and path.is_dir(), False
        self._asked, self._games, self._named = conditions, games, named
        self._command = json.dumps([(*m.names, m.deals.start, m.deals.stop) for m in matches]).encode()
        self._wanted = conditions.to_dict() | {
            "recording": games is not None,
            # A run may grow by more of the file's deals, so the rest are checked batch by batch.
            "deals": conditions.deals and digest_of(matches[0].given[:1]),
            "deals_digested": 1,
            "command": _checksum(self._command),
        }
        header = {"format": FORMAT, "version": VERSION, "settings": self._wanted}
        self._header = json.dumps(header).encode() + b"\n"
        self._record: BinaryIO | None = None
        self._ends: dict[BinaryIO, int] = {}
        """Where each file's last whole batch ends, until the next is added."""
        self._synced = time.monotonic()

    # Opening and closing

    def take(self, stack: ExitStack, fresh: bool) -> None:
        games = self._games
        if games and not _lock(games, stack):
            raise InputError(f"Another run is writing {games}.")
        if self.temporary:
            self.path = next(path for path in self._candidates(self.path) if _lock(path, stack))
        elif not _lock(self.path, stack):
            raise InputError(f"Another run is writing {self.path}.")
        has_games = games and games.exists() and games.stat().st_size
        if has_games and not self.path.exists():
            raise InputError(f"{games} already exists. Delete it, or choose another name.")
        if not self.path.exists() or not (self._named or has_games):
            write_file(self.path, self._header)
        if games:
            games.touch()
            self._record = stack.enter_context(games.open("r+b"))
        self._file: BinaryIO = self.path.open("r+b")
        stack.callback(self._close)
        if fresh:
            self._start_again()
        if changed := self._changed(_settings(self._file)):
            raise InputError(
                f"{self.path if self._named else games} holds a run with other settings "
                f"({', '.join(changed)}), and games can't be mixed. "
                "Repeat that run's settings, choose another name, or start again with --fresh."
            )

    def _candidates(self, folder: Path) -> Iterator[Path]:
        """A folder's checkpoints of this command, which may be running twice, and then a new one."""
        for path in sorted(folder.glob("*.checkpoint")):
            is_ours = False
            with suppress(OSError, InputError), path.open("rb") as file:
                found = _settings(file)
                is_ours = found["command"] == self._wanted["command"] or is_named_for(path, self._command)
                is_ours = is_ours and not self._changed(found)
            if is_ours:
                yield path
        yield folder / f"{secrets.token_hex(4)}.checkpoint"

    def _changed(self, found: Fields) -> list[str]:
        """The settings in which a header differs from this run."""
        asked, wanted = self._asked, self._wanted | {"rules": self._asked.rules}
        names = ("seed", "truncate_after", "episode", "rules", "recording")
        changed = [name for name in names if found.get(name) != wanted[name]]
        digest = wanted["deals"]
        if asked.file and found["deals"] and found["deals_digested"] != 1 and not changed:
            digest = digest_of(read_deals(asked.file, asked.rules, asked.one_hand, found["deals_digested"]))
        return changed + ["deals"] * (found["deals"] != digest or found["own_deals"] > asked.own_deals)

    def _start_again(self) -> None:
        """Drop the kept games. A record is emptied only if it holds just what this checkpoint says."""
        was_recording = _settings(self._file)["recording"]
        if (record := self._record) and os.fstat(record.fileno()).st_size:
            if not was_recording:
                raise _not_as_left(record)
            deque(self._batches(), 0)
            self._check_rest_of_record(record, packed(b"") if is_gzip(record.name) else _RECORD_OPENING)
            record.truncate(record.seek(0))
        self._replace(self._header)

    def _replace(self, content: bytes) -> None:
        self._file.close()
        write_file(self.path, content)
        self._file, self._ends = self.path.open("r+b"), {}

    def _close(self) -> None:
        self._file.close()
        if self.temporary and (self.complete or self.path.stat().st_size == len(self._header)):
            self.path.unlink()
        if self.temporary and self.complete:
            self.path.with_suffix(".stale").unlink(missing_ok=True)

    # Reading and writing batches

    def _batches(self) -> Iterator[_Kept]:
        """Those that are whole in both files, in the order that they were added."""
        try:
            for line in _read(self._file, self._lines())[1]:
                totals, first = Totals.from_fields(line), line["first"]
                about = line["agents"], line["weights"], line["given"]
                deals = range(first, first + len(totals.deals))
                yield _Kept(tuple(line["names"]), deals, *about, totals, line["unchecked"])
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise self._damaged() from None

    def _lines(self) -> Iterator[Fields]:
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
            if checksum != _checksum(text + b"\n").encode():
                raise self._damaged()
            batch = json.loads(text)
            games = self._record.read(batch["record_bytes"]) if self._record else b""
            if len(games) < batch["record_bytes"]:
                return  # the record lost its end, so these games are played again
            if self._record and zlib.crc32(games) != batch["record_crc"]:
                raise _not_as_left(self._record)
            yield batch

    def add(self, batch: Match, played: Played) -> int:
        """Append a batch and its record lines, after dropping whatever an interruption left half written."""
        record = self._record
        games = packed(played.lines) if record and is_gzip(record.name) else played.lines
        if record and self._ends:
            opening = games if is_gzip(record.name) else games[: games.index(b'"agents"')]
            self._check_rest_of_record(record, opening)
        while self._ends:
            file, end = self._ends.popitem()
            file.truncate(file.seek(end))
        line = played.totals.to_fields() | {
            "version": VERSION,
            "names": batch.names,
            "first": batch.deals.start,
            "agents": [(each.spec and each.spec.text, each.fingerprint) for each in batch.entrants],
            "weights": (batch.a.weights, batch.b.weights),
            "given": digest_of(batch.given) if batch.given else None,
            "unchecked": self.unchecked,
            "record_bytes": len(games),
            "record_crc": zlib.crc32(games),
        }
        text = json.dumps(line, separators=(",", ":")).encode() + b"\n"
        sync = time.monotonic() > self._synced + _SYNC_SECONDS
        if record:
            _append(record, games, sync)
        _append(self._file, f"{_checksum(text)} ".encode() + text, sync)
        if sync:
            self._synced = time.monotonic()
        return super().add(batch, played)

    def _check_rest_of_record(self, record: BinaryIO, opening: bytes) -> None:
        """What follows the last whole batch must be the start of such games, and not someone's own text."""
        opening = opening[:_GZIP_OPENING_BYTES] if is_gzip(record.name) else opening
        record.seek(self._ends[record])
        if not opening.startswith(record.read(len(opening))):
            raise _not_as_left(record)

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is damaged. Delete it to start again.")

    # Which kept games the run may count

    def reuse(self, forgives: bool, replay: Replay | None) -> list[Totals]:
        """A temporary checkpoint's stale games wait in another file, in case the user insists on them."""
        aside, notices = self.path.with_suffix(".stale"), logging.getLogger(__name__)
        may_go_back = self.temporary and not replay and aside.exists()
        if may_go_back and aside.stat().st_size > self.path.stat().st_size:
            self._replace(aside.read_bytes())
        self.conditions = replace(self._asked, own_deals=_settings(self._file)["own_deals"])
        try:
            totals = self._take_in(forgives, replay)
        except _Stale as error:
            if not self.temporary or self._record:
                raise
            write_file(aside, self.path.read_bytes())
            self._replace(self._header)
            reason = printable(error).removesuffix(_WAYS_OUT)
            notices.warning(f"{reason}Starting again. To reuse them, stop this run and add --resume.")
            self.conditions, self._deals, self.unchecked = self._asked, 0, 0
            return super().reuse(forgives, replay)
        if not replay:
            counted = sum(int((whole.places != UNPLAYED).sum()) for whole in totals)
            self.unchecked = self._asked.rules.teams * counted
        return totals

    def _take_in(self, forgives: bool, replay: Replay | None) -> list[Totals]:
        totals, numbers = super().reuse(forgives, replay), {m.names: n for n, m in enumerate(self._matches)}
        samples: dict[int, list[_Kept]] = {}
        for batch in self._batches():
            place, self._deals = self._deals, self._deals + len(batch.deals)
            if batch.names not in numbers:
                raise self._other("agents", "it has games of {!r} against {!r}".format(*batch.names))
            match, whole = self._matches[number := numbers[batch.names]], totals[number]
            first = batch.deals.start - match.deals.start
            free = whole.places[max(first, 0) : max(first + len(batch.deals), 0)] == UNPLAYED
            if free.sum() < len(batch.deals):
                if match.is_share:
                    continue
                raise self._other("games", "it has more than are asked for now")
            if batch.given and batch.given != digest_of(match.part(batch.deals).given):
                raise self._other("deals", f"{self._asked.file} has changed")
            if batch.weights != [list(match.a.weights), list(match.b.weights)]:
                raise self._other("agents", "a mix had other weights")
            if batch.totals.substituted.any() and not forgives:
                raise self._other("on_illegal", "illegal actions were replaced in its games")
            if replay and (changed := _changed_agent(batch, match)):
                raise _Stale(
                    f"The games in {self.path} were played by {changed!r} with other code or weights. "
                    + _WAYS_OUT
                )
            self.unchecked = max(self.unchecked, batch.unchecked)
            whole.add(batch.totals, first, place)
            # The first batch and the latest, since an agent may have changed between them.
            samples.setdefault(number, [])[1:] = [batch]
        if replay:
            self._replay_samples(totals, samples, replay)
        return totals

    def _replay_samples(self, totals: list[Totals], samples: dict[int, list[_Kept]], replay: Replay) -> None:
        """Play again a few deals of each agent's, from the quickest match that it has."""
        parts: list[tuple[Match, Totals]] = []
        checked: set[str] = set()
        for number in sorted(samples, key=lambda n: sum(e.pace.slow for e in self._matches[n].entrants)):
            match, batches = self._matches[number], samples[number]
            if checked >= (entrants := {entrant.token for entrant in match.entrants}):
                continue
            checked |= entrants
            most = _SLOW_SAMPLE_DEALS if match.pace.slow else SAMPLE_DEALS
            wanted = math.ceil(_SAMPLE_SHARE * np.count_nonzero(totals[number].places != UNPLAYED))
            if not all(batch.agents and all(each[1] for each in batch.agents) for batch in batches):
                wanted = most  # without fingerprints, the sample is the only check
            share = max(min(most, wanted) // len(batches), 1)
            parts += [(match.part(batch.deals[:share]), batch.totals) for batch in batches]
        again = replay([match for match, _ in parts], self.conditions)
        for (match, before), (_, now, _) in zip(parts, again, strict=True):
            same_moves = before.moves[: len(now.moves)] in ([], now.moves)
            kept, played = (each.deals[: len(now.deals), :FIRST_MARGIN] for each in (before, now))
            if not (same_moves and np.array_equal(kept, played)):
                a, b = match.names
                raise _Stale(
                    f"The games in {self.path} don't repeat: {a!r} or {b!r} now plays other moves. One of "
                    f"them has changed, or takes its randomness from elsewhere than view.seed. {_WAYS_OUT}"
                )

    def _other(self, setting: str, reason: str) -> _Stale:
        return _Stale(
            f"{self.path} holds a run with other settings ({setting}): {reason}. A run can grow by more "
            "games or more agents, in the same order. Choose another name, or start again with --fresh."
        )


def _changed_agent(batch: _Kept, match: Match) -> str | None:
    for entrant, (spec, fingerprint) in zip(match.entrants, batch.agents, strict=False):
        if spec != (entrant.spec and entrant.spec.text) or not entrant.fingerprint.startswith(
            fingerprint or ""
        ):
            return entrant.name
    return None


def _settings(file: BinaryIO) -> Fields:
    return _read(file, iter(()))[0]


def _read(file: BinaryIO, batches: Iterator[Fields]) -> Content:
    """The settings in a checkpoint's header, and the `batches` that follow it, in today's format."""
    file.seek(0)
    foreign = InputError(f"{file.name} is not a checkpoint of an evaluation. Choose another name.")
    try:
        header = json.loads(file.readline(_MAX_LINE_BYTES))
        kind, version, settings = header["format"], header["version"], dict(header["settings"])
        settings["rules"] = Rules(**settings["rules"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise foreign from None
    if kind != FORMAT:
        raise foreign
    settings, batches = migrate((settings, batches), version, UPGRADES, file.name)
    if not (settings.keys() >= _SETTINGS and isinstance(settings["own_deals"], bool)):
        raise foreign
    return settings, batches


def _lock(path: Path, stack: ExitStack) -> bool:
    """Keep other runs from a file until the stack closes. False if one has it already."""
    lock = path.with_name(f".{path.name}.lock")
    try:
        stack.enter_context(FileLock(lock).acquire(blocking=False))
    except Timeout:
        return False
    except OSError as error:
        _remove(lock)
        raise _CannotLock(
            f"Can't lock {path}: {error.strerror}. Choose a place on another file system."
        ) from error
    stack.callback(_remove, lock)
    return True


def _remove(lock: Path) -> None:
    with suppress(OSError):  # Windows refuses, and there filelock removes it
        lock.unlink()


def _not_as_left(record: BinaryIO) -> InputError:
    return InputError(f"{record.name} is not as this run left it. Choose another name.")


def _checksum(text: bytes) -> str:
    return f"{zlib.crc32(text):08x}"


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
