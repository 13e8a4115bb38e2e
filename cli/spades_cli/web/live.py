"""A table while people are connected to it: their requests, the agents' turns, and who is told what."""

import asyncio
import functools
import json
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from spades_cli.web import limits
from spades_cli.web.table import HostedTable, Refusal, log
from spades_env import InputError

_Result = TypeVar("_Result")
_BURST_SECONDS = 0.05
"""Agents' moves that come quicker than this are saved and sent together."""
_RETRY_SECONDS = 1


@dataclass(eq=False)
class Window:
    """One connection to a seat."""

    seat: int
    rejoined_at: int | None
    """The count of actions when it connected, unless it was the first that the seat ever had."""
    outbox: asyncio.Queue[str | None] = field(default_factory=asyncio.Queue)
    """None closes the connection."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Move(_Request):
    move: str
    at: int
    """The frame's count of actions, so that a repeated request can't make the next decision too."""
    seconds: float | None = Field(default=None, ge=0)
    """Since the page showed the turn."""


class _Hint(_Request):
    hint: int


class _Name(_Request):
    name: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH)
    ]


_REQUEST = TypeAdapter[_Move | _Hint | _Name](_Move | _Hint | _Name)


class LiveTable:
    """Runs a `HostedTable` from the event loop: one change at a time on a thread, then sent to every seat."""

    def __init__(self, table: HostedTable, threads: Executor) -> None:
        self.table, self._threads = table, threads
        self._windows: dict[int, list[Window]] = {seat: [] for seat in table.people}
        self._rate_limits = {seat: limits.TokenBucket(*limits.MESSAGES) for seat in table.people}
        self._lock, self._turn_began = asyncio.Lock(), time.monotonic()
        self._slowest = _BURST_SECONDS
        """Of the agents' recent moves. A person's own card is shown without waiting for slow replies."""
        self._agents_task: asyncio.Task[None] | None = None
        self._saving_task: asyncio.Task[None] | None = None
        self._greetings = {seat: table.greeting(seat) for seat in table.people}

    @property
    def is_busy(self) -> bool:
        """Whether a request or an agent's move is in progress."""
        return self._lock.locked() or not (self._agents_task is None or self._agents_task.done())

    def join(self, seat: int) -> Window:
        """Connect a window to a seat. Raises `Refusal`."""
        if self.table.stage == "consent":
            raise Refusal("The game begins once you have agreed to take part. Reload the page.")
        windows = self._windows[seat]
        # The oldest gives way, as it may be a connection that went silent, and this its replacement.
        if len(windows) >= limits.CONNECTIONS_PER_SEAT:
            windows.pop(0).outbox.put_nowait(None)
        is_first = self.table.note_arrival(seat)
        windows.append(window := Window(seat, None if is_first else self.table.now.actions))
        window.outbox.put_nowait(_text(self._greetings[seat] | {"saved": self.table.is_saved}))
        self._send_who_is_away()
        if is_first and not self._is_agents_turn():  # or else their moves save it
            self._keep_saving()
        self._wake_agents()
        return window

    def leave(self, window: Window) -> None:
        """Disconnect a window."""
        if window in self._windows[window.seat]:
            self._windows[window.seat].remove(window)
            self._send_who_is_away()

    def allows(self, seat: int) -> bool:
        """Count a request from a seat, and return whether it is within the rate limit."""
        return self._rate_limits[seat].take()

    async def handle(self, window: Window, text: str) -> None:
        """Carry out a JSON request for a move, a hint or a name. A refusal goes to that window alone."""
        seat, outbox = window.seat, window.outbox
        try:
            match _REQUEST.validate_json(text):
                case _Move() as move:
                    await self._move(window, move)
                case _Hint(hint=at):
                    outbox.put_nowait(_text({"hint": await self.do(self.table.hint, seat, at)}))
                case _Name(name=name):
                    await self.do(self.table.rename, seat, name)
                    self._send({each: {"setting": self.table.setting(each)} for each in self._windows})
                    outbox.put_nowait(_text({"named": name}))
        except ValidationError:
            outbox.put_nowait(_text({"refused": "That is not a request that this table takes."}))
        except Refusal as refusal:
            outbox.put_nowait(_text({"refused": str(refusal)}))

    async def do(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call one of the table's methods on a thread, in its turn. Any failure is a `Refusal`."""
        async with self._lock:
            return await self._call(method, *arguments)

    async def _move(self, window: Window, move: _Move) -> None:
        seat = window.seat
        self.table.requested_action(seat, move.at, move.move)  # refused at once, even while an agent thinks
        async with self._lock:
            action = self.table.requested_action(seat, move.at, move.move)
            waited = time.monotonic() - self._turn_began
            seconds = waited if move.seconds is None else min(move.seconds, waited)

            def play() -> None:
                self.table.step(action, seconds, interrupted=move.at == window.rejoined_at)
                if self._slowest < _BURST_SECONDS and not self.table.terms.delay:
                    self._burst()

            await self._advance(play)
        self._wake_agents()

    def _keep_saving(self) -> None:
        async def until_saved() -> None:
            is_told = False
            while not await self.do(self.table.save):
                if not is_told:
                    self._send({seat: {"saved": False} for seat in self._windows})
                is_told = True
                await asyncio.sleep(_RETRY_SECONDS)
            if is_told or had_failed:
                self._send({seat: {"saved": True} for seat in self._windows})

        had_failed = not self.table.is_saved
        if self._saving_task is None or self._saving_task.done():
            self._saving_task = asyncio.create_task(until_saved())

    def _wake_agents(self) -> None:
        if self._agents_task is None or self._agents_task.done():
            self._agents_task = asyncio.create_task(self._let_agents_act())

    def _is_agents_turn(self) -> bool:
        return self.table.now.turn not in (None, *self.table.people)

    def _burst(self) -> None:
        end = time.monotonic() + _BURST_SECONDS
        while self._is_agents_turn() and time.monotonic() < end:
            action, seconds = self.table.ask_agent()
            self._slowest = max(seconds, 0.8 * self._slowest)
            self.table.step(action, seconds)

    async def _let_agents_act(self) -> None:
        try:
            while self._is_agents_turn() and any(self._windows.values()):
                async with self._lock:
                    if delay := self.table.terms.delay:
                        answer, _ = await asyncio.gather(
                            self._call(self.table.ask_agent), asyncio.sleep(delay)
                        )
                        await self._advance(functools.partial(self.table.step, *answer))
                    else:
                        await self._advance(self._burst)
        except Refusal as refusal:
            self._send({seat: {"refused": str(refusal)} for seat in self._windows})

    async def _advance(self, act: Callable[[], None]) -> None:
        """Whatever was done is saved and told, even if an agent then fails."""
        news: dict[int, dict[str, Any]] = {}

        def act_and_save() -> None:
            try:
                act()
            finally:
                news.update(self.table.save_and_collect())

        try:
            await self._call(act_and_save)
        finally:
            self._turn_began = time.monotonic()
            self._send(news)

    async def _call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        except InputError as error:
            log.error("%s: %s", self.table.path, error)
            raise Refusal("An agent has failed, and the host is told why. Reload to try again.") from None
        except Refusal:
            raise
        except Exception:
            log.exception("%s: the table has failed.", self.table.path)
            raise Refusal("The table has failed, and the host is told why.") from None
        finally:
            if not self.table.is_saved:
                self._keep_saving()

    def _send(self, messages: dict[int, dict[str, Any]]) -> None:
        for seat, message in messages.items():
            # Kept here, as a thread may be ahead of what has been saved and told.
            greeting = self._greetings[seat]
            greeting["setting"] = message.get("setting", greeting["setting"])
            for frame in message.get("frames", ()):
                greeting["sheet"] = [*greeting["sheet"], *([frame["result"]] if "result" in frame else [])]
                greeting["frames"] = [{name: value for name, value in frame.items() if name != "result"}]
            for window in self._windows[seat]:
                window.outbox.put_nowait(_text(message))

    def _send_who_is_away(self) -> None:
        if len(self._windows) > 1:
            away = [seat for seat, windows in self._windows.items() if not windows]
            self._send({seat: {"away": away} for seat in self._windows})


def _text(message: dict[str, Any]) -> str:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":"))
