"""Waiting for slow agents: coroutines, many at a time, and calls with a time limit."""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any

from spades_env.errors import WRONG_ANSWERS, InputError

_GRACE_SECONDS = 1.0


class TooSlow(InputError):
    """An agent's move took longer than the time limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)

    def __str__(self) -> str:
        return f"timed out: it took longer than the limit of {self.args[0]:g} seconds."


def within(seconds: float | None, function: Callable[[Any], Any], argument: Any) -> Any:
    """Return `function(argument)`, or raise `TooSlow` after `seconds`. The thread of a late call runs on."""
    if seconds is None:
        return function(argument)
    outcome: Future[Any] = Future()

    def call() -> None:
        try:
            outcome.set_result(function(argument))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise TooSlow(seconds)
    return outcome.result()


def resolved(answer: Any, seconds: float | None = None) -> Any:
    """Return a method's result, waiting at most `seconds` for it if the method is an `async def`."""
    if not inspect.isawaitable(answer):
        return answer
    (outcome,) = outcomes([answer], 1, seconds).values()
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def outcomes(
    pending: Sequence[Awaitable[Any]], concurrency: int, seconds: float | None, forgives: bool = False
) -> dict[int, Any]:
    """Await many results from synchronous code.

    Args:
        pending: What to await.
        concurrency: The most to await at once.
        seconds: The time limit for each, or None.
        forgives: Whether an illegal or unclear answer lets the rest go on. Any other exception cancels them.

    Returns:
        The result or the exception of each that finished, by its index in `pending`.
    """
    found: dict[int, Any] = {}
    started: dict[int, None] = {}
    queue = iter(enumerate(pending))

    async def work() -> None:
        for index, each in queue:
            started[index] = None
            found[index] = outcome = await _outcome(each, seconds)
            if isinstance(outcome, BaseException) and not (forgives and isinstance(outcome, WRONG_ANSWERS)):
                raise InputError

    async def work_together() -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(concurrency, len(pending))):
                    group.create_task(work())
        except* InputError:
            pass
        finally:
            abandon([each for _, each in queue])

    running, progress = asyncio.run_coroutine_threadsafe(work_together(), _loop(os.getpid())), -1
    try:
        # A coroutine that blocks without awaiting stops the loop, and the loop's clock with it.
        while not wait([running], seconds and seconds + _GRACE_SECONDS).done:
            if seconds and progress == (progress := len(found)):
                _loop.cache_clear()
                return {max(started, default=0): TooSlow(seconds)}
    finally:
        running.cancel()
    return found


async def _outcome(pending: Awaitable[Any], seconds: float | None) -> Any:
    clock = asyncio.get_running_loop().time
    limit, began = asyncio.timeout(seconds), clock()
    try:
        async with limit:
            answer = await pending
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return RuntimeError(f"its move was cancelled {error}".strip())
    except (Exception, SystemExit) as error:
        return TooSlow(seconds) if seconds and limit.expired() else error
    return TooSlow(seconds) if seconds and clock() - began > seconds else answer


def abandon(pending: Sequence[Any]) -> None:
    """Close coroutines that will never run, so that Python doesn't warn about each."""
    for each in filter(inspect.iscoroutine, pending):
        each.close()


@functools.cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """One event loop for the life of the process, as network clients bind to the first that uses them.

    It has its own thread, because a notebook's main thread already runs a loop.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="spades-agents", daemon=True).start()
    return loop
