"""The folder of tables, the secret links to their seats, and which tables are in memory."""

import asyncio
import hmac
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spades_agents.loading.versions import could_mean
from spades_agents.session import people_in
from spades_cli.web import limits
from spades_cli.web.hosting import Hosting, Terms
from spades_cli.web.live import LiveTable
from spades_cli.web.table import HostedTable, Refusal, log, new_record
from spades_env import InputError
from spades_env.game.words import printable
from spades_env.records import write_records
from spades_env.records.file import pick_record

_TOKEN = re.compile(r"([0-9]{8}-[0-9]{6}-[0-9a-f]{8})-([0-7])-[0-9a-f]{32}")
_KEY_BYTES = 32
_IDLE_SECONDS = 60


@dataclass
class _Open:
    loading: asyncio.Future[LiveTable]
    visitors: int = 0
    left: float = 0

    @property
    def is_idle(self) -> bool:
        is_loaded = self.loading.done() and not self.loading.cancelled()
        return is_loaded and not self.visitors and not self.loading.result().is_busy


class Lobby:
    """Creates the folder's tables, signs the links to their seats, and loads them while they have visitors.

    A link is signed with the folder's key, so records hold no secret, and links outlast the server.
    """

    def __init__(self, hosting: Hosting, folder: Path) -> None:
        self.hosting, self._folder, self._key = hosting, folder, _key(folder / ".key")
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

    def make_table(self) -> str:
        """Save a new table, and return its name."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        write_records(self._path(name), [new_record(self.hosting)])
        return name

    async def admit(self) -> str:
        """Start a table for a visitor, and return their token. Raises `Refusal` if that isn't allowed."""
        if self.hosting.terms.invited:
            raise Refusal("The tables here are by invitation. Ask the host for your link.")
        if self._saved >= limits.SAVED_TABLES:
            raise Refusal(f"The host's folder has its limit of {limits.SAVED_TABLES:,} tables.")
        if not self._new_tables.take():
            raise Refusal("Too many tables are being started. Try again in a moment.")
        self._saved += 1
        try:
            name = await asyncio.get_running_loop().run_in_executor(self._threads, self.make_table)
        except OSError as error:
            log.error("%s", printable(str(error)))
            raise Refusal("A table can't be started, and the host is told why.") from None
        return self.token(name, self.hosting.people[0])

    def invitations(self) -> Iterator[tuple[str, bool]]:
        """Yield the name of each saved table that has this server's options, and whether it is over."""
        hosting = self.hosting
        bots = [seat for seat in range(hosting.rules.players) if seat not in hosting.people]
        for path in sorted(self._folder.glob("*.jsonl")):
            with suppress(InputError, TypeError):  # not a table's file
                record = pick_record(path, 1)
                if (
                    _TOKEN.fullmatch(self.token(path.stem, 0))
                    and (record.rules, people_in(record)) == (hosting.rules, sorted(hosting.people))
                    and all(could_mean(hosting.names[seat], record.agents[seat]) for seat in bots)
                    and Terms(**record.notes.get("serve", {})).model_dump_json()
                    == hosting.terms.model_dump_json()
                    and (hosting.seed is None or record._keys == new_record(hosting)._keys)
                ):
                    yield path.stem, record.is_over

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
        """Close the idle tables, and wait for the threads."""
        self._close_idle(0)
        self._threads.shutdown()

    async def _load(self, name: str) -> LiveTable:
        loop, path = asyncio.get_running_loop(), self._path(name)
        try:
            table = await loop.run_in_executor(self._threads, HostedTable.resume, path, self.hosting)
            return LiveTable(table, self._threads)
        except Exception as error:
            del self._open[name]
            log.error("Can't open %s. %s", path, printable(str(error)))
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

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.jsonl"


def _key(path: Path) -> bytes:
    if not path.exists():
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_bytes(_KEY_BYTES))
    if len(key := path.read_bytes()) != _KEY_BYTES:
        raise InputError(f"{path} is damaged. Delete it for a new one, with which the old links won't work.")
    return key
