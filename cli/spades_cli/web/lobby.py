"""The folder of tables, the secret links to their seats, and which tables are in memory."""

import asyncio
import dataclasses
import hmac
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spades_agents.notes import TableNotes
from spades_cli.web import limits
from spades_cli.web.live import LiveTable
from spades_cli.web.study import Plan, participant_ids
from spades_cli.web.table import HostedTable, Refusal, log, read_table
from spades_env import InputError
from spades_env.files import replacing
from spades_env.records import Record, write_records

_TABLE = "[0-9]{8}-[0-9]{6}-[0-9a-f]{8}"
_TOKEN = re.compile(rf"({_TABLE})-([0-7])-[0-9a-f]{{32}}")
_KEY_BYTES = 32
_IDLE_SECONDS = 60


class Saved(NamedTuple):
    """A table in the folder."""

    name: str
    record: Record
    notes: TableNotes


@dataclass
class _Open:
    loading: asyncio.Future[LiveTable]
    visitors: int = 0
    left: float = 0

    @property
    def is_loaded(self) -> bool:
        return self.loading.done() and not self.loading.cancelled()

    @property
    def is_idle(self) -> bool:
        return self.is_loaded and not self.visitors and not self.loading.result().is_busy


class Lobby:
    """Creates the folder's tables, signs the links to their seats, and loads them while they have visitors.

    A link is signed with the folder's key, so records hold no secret, and links outlast the server.
    """

    def __init__(self, plans: Sequence[Plan], folder: Path, trust: bool) -> None:
        self.plans, self._folder, self._trust, self._key = plans, folder, trust, _key(folder / ".key")
        self._first_deals: dict[str, Any] = {}
        """By table, as last read. None once it is over."""
        self._open: dict[str, _Open] = {}
        self._new_tables = limits.TokenBucket(*limits.NEW_TABLES)
        self._saved = len(list(folder.glob("*.jsonl")))
        # A thread for every table, so that none waits for another's slow agent.
        self._threads = ThreadPoolExecutor(limits.OPEN_TABLES + 8)

    def token(self, table: str, seat: int) -> str:
        """Return the secret part of the link to a seat."""
        signature = hmac.digest(self._key, f"{table}-{seat}".encode(), "sha256")[:16].hex()
        return f"{table}-{seat}-{signature}"

    def seat_of(self, token: str) -> tuple[str, int] | None:
        """Return a token's table and seat, or None if its signature is wrong or its table is gone."""
        found = _TOKEN.fullmatch(token)
        if not (found and hmac.compare_digest(token, self.token(found[1], int(found[2])))):
            return None
        return (found[1], int(found[2])) if found[1] in self._open or self._path(found[1]).exists() else None

    def next_token(self, notes: TableNotes) -> str:
        """Return the token of a participant's next game."""
        return self.token(_name(notes.study.id, notes.study.table + 1), notes.people[0])

    def _make_table(self, plan: Plan) -> Saved:
        plan = plan.enrolled(id=plan.notes.study.id or _new_id())
        made = Saved(_name(plan.notes.study.id, plan.notes.study.table), plan.record(), plan.notes)
        if not self._path(made.name).exists():  # a damaged table is the host's to mend
            write_records(self._path(made.name), [made.record])
        return made

    async def admit(self) -> str:
        """Start a table for a visitor, and return their token. Raises `Refusal` if that isn't allowed."""
        if self.plans[0].notes.serve.invited:
            raise Refusal("The tables here are by invitation. Ask the host for your link.")
        if self._saved >= limits.SAVED_TABLES:
            raise Refusal(f"The host's folder has its limit of {limits.SAVED_TABLES:,} tables.")
        if not self._new_tables.take():
            raise Refusal("Too many tables are being started. Try again in a moment.")
        self._saved += 1
        try:
            made = await asyncio.get_running_loop().run_in_executor(
                self._threads, self._make_table, self.plans[0]
            )
        except OSError as error:
            log.error("%s", error)
            raise Refusal("A table can't be started, and the host is told why.") from None
        return self.token(made.name, made.notes.people[0])

    def invite(self) -> list[Saved]:
        """Return the planned tables, making those that the folder lacks.

        Raises:
            InputError: The folder holds another study. Nothing is then written.
        """
        first = self.plans[0]
        saved = [each for name in self._names() if (each := self._read(name)) and each.notes.serve.invited]
        if first.notes.study.size is None:  # no study, but one game among friends
            saved = [each for each in saved if not (each.record.is_over or each.notes.study.size)]
            saved = [each for each in saved if not first.differences(each.record, each.notes)]
            return saved[-1:] or [self._make_table(first)]
        ours = {each.notes.study.table: each for each in saved if each.notes.study.size}
        # Tables from before there were studies join this one if they fit it.
        older = [each for each in saved if not each.notes.study.id]
        joining = [each for each in older if not first.differences(each.record, each.notes)]
        others = [] if ours or joining else [each for each in older if not each.record.is_over]
        for each in (*ours.values(), *others):
            if found := self._plan(each.notes.study.table).differences(each.record, each.notes):
                raise InputError(
                    f"{self._folder} holds another study. At its table {each.notes.study.table + 1} "
                    f"({each.notes.condition}), {'; '.join(found[:4])}. Change that back, or give this study "
                    "its own --folder."
                )
        study = next((each.notes.study.id for each in ours.values()), _new_id())
        for number in range(max(len(self.plans), len(ours) + len(joining))):
            if number in ours:
                continue
            plan = self._plan(number).enrolled(id=study)
            if joining:
                ours[number] = self._enrol(joining.pop(0), plan)
            else:
                alike = (
                    plan.like(each.record)
                    for each in ours.values()
                    if self._plan(each.notes.study.table).notes.condition == plan.notes.condition
                )
                ours[number] = self._make_table(next(alike, plan))
        return [ours[number] for number in sorted(ours)]

    def _plan(self, number: int) -> Plan:
        """An older folder may have more tables than were asked for, which are all alike."""
        if number < len(self.plans):
            return self.plans[number]
        people = len(self.plans[0].notes.people)
        return self.plans[0].enrolled(participant_ids(number, people), table=number)

    def _enrol(self, table: Saved, plan: Plan) -> Saved:
        place = {name: getattr(plan.notes, name) for name in ("participants", "study", "serve")}
        notes = table.notes.model_copy(update=place)
        record = dataclasses.replace(table.record, notes=notes.model_dump(mode="json"))
        write_records(self._path(table.name), [record])
        return Saved(table.name, record, notes)

    async def others_are_playing(self, table: HostedTable) -> bool:
        """Whether an invited table's deals are those of another that isn't finished."""

        def look() -> bool:
            for name in self._names():
                if name != table.path.stem and self._first_deals.get(name, deal) == deal:
                    other = self._read(name)
                    self._first_deals[name] = (
                        other.record.hands[0].deal if other and not other.record.is_over else None
                    )
                    if self._first_deals[name] == deal:
                        return True
            return False

        deal = table.first_deal
        return table.terms.invited and await asyncio.get_running_loop().run_in_executor(self._threads, look)

    @asynccontextmanager
    async def visit(self, name: str) -> AsyncIterator[LiveTable]:
        """Keep a table in memory for a visit, loading it if need be. Raises `Refusal` if it can't be."""
        if name not in self._open:
            if len(self._open) >= limits.OPEN_TABLES:
                self._close_idle(0)
            if len(self._open) >= limits.OPEN_TABLES:
                raise Refusal(f"The server has its limit of {limits.OPEN_TABLES} tables in play. Try later.")
            self._open[name] = _Open(asyncio.ensure_future(self._load(name)))
        entry = self._open[name]
        entry.visitors += 1
        try:
            yield await asyncio.shield(entry.loading)
        finally:
            entry.visitors, entry.left = entry.visitors - 1, time.monotonic()
            asyncio.get_running_loop().call_later(_IDLE_SECONDS + 1, self._close_idle, _IDLE_SECONDS)

    def close(self) -> None:
        """Wait for the threads, and close the tables. Raises `InputError` if a game still can't be saved."""
        try:
            self._threads.shutdown()
        finally:  # also after a second Ctrl-C, at an agent that is stuck
            tables = [each.loading.result().table for each in self._open.values() if each.is_loaded]
            lost = [table.unsaved for table in tables if not (table.is_saved or table.save())]
            for table in tables:
                table.close()
            if lost:
                raise InputError("\n".join(["Some play could not be saved, and is lost:", *lost]))

    async def _load(self, name: str) -> LiveTable:
        loop, path = asyncio.get_running_loop(), self._path(name)
        try:
            table = await loop.run_in_executor(self._threads, HostedTable, path, self.plans, self._trust)
            return LiveTable(table, self._threads)
        except Exception as error:
            del self._open[name]
            log.error("Can't open %s. %s", path, error)
            raise Refusal("This table can't be opened, and the host is told why.") from None

    def _close_idle(self, seconds: float) -> None:
        for name, entry in list(self._open.items()):
            # A game that couldn't be saved is nowhere else.
            if (
                entry.is_idle
                and entry.left <= time.monotonic() - seconds
                and entry.loading.result().table.is_saved
            ):
                self._threads.submit(self._open.pop(name).loading.result().table.close)

    def _names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.jsonl") if re.fullmatch(_TABLE, path.stem))

    def _read(self, name: str) -> Saved | None:
        try:
            return Saved(name, *read_table(self._path(name)))
        except InputError as error:
            log.error("Can't open %s. %s", self._path(name), error)
            return None

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.jsonl"


def _new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def _name(study: str, table: int) -> str:
    """A study's tables are named by counting on from its id, so each knows the next."""
    return f"{study[:-8]}{(int(study[-8:], 16) + table) % 16**8:08x}"


def _key(path: Path) -> bytes:
    if not path.exists():
        with replacing(path) as file:
            os.chmod(file.name, 0o600)
            file.write(secrets.token_bytes(_KEY_BYTES))
    if len(key := path.read_bytes()) != _KEY_BYTES:
        raise InputError(f"{path} is damaged. Delete it for a new one, with which the old links won't work.")
    return key
