"""Sharing a batch's compiled work among threads.

Waking a thread and handing it the GIL takes as long as stepping a thousand tables. So for the fastest kind of
step, a helper thread spins in compiled code for a moment after each one. Work goes in chunks to whichever
thread claims them, so a step never waits for a late helper. Each thread begins with the same share every
time, which keeps those tables in its own cache.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings.write import Bytes, Floats
from spades_env.engine.atomic import advance, array_at, pause, read
from spades_env.engine.jit import inner, kernel
from spades_env.engine.table import Ints, Rulebooks, Tables
from spades_env.envs._kernels import Statuses, play_and_observe

T = TypeVar("T")
MAX_THREADS = 256
_WORTH_SHARING = 2048  # tables
_ALL = slice(None)
_CHUNK = 256
_MAX_IDLE_SPINS = 20_000  # pauses: under a millisecond

# A mailbox is rows of 8 numbers, a cache line's worth. The first is about the step, and each other a chunk.
_ROW = 8
_STEP, _DISMISSALS, _TABLES, _STATUSES, _ACTIONS, _SEATS, _OBSERVATIONS, _MASKS = range(_ROW)
_CLAIMED, _FINISHED, _ENDED = range(3)  # the last step for which it was; how many of its hands ended


class Threads:
    """`count` threads for `size` tables. A copy, or a forked process, starts its own."""

    def __init__(self, count: int, size: int) -> None:
        self.count, self._size = min(count, size), size
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0
        self._helpers: dict[int, Future[int]] = {}
        self._mailbox = np.zeros(_ROW * (1 + -(-size // _CHUNK)), np.int64)
        self._ended = np.empty(size, np.int64)

    def share(self, size: int, job: Callable[[slice], T]) -> list[T]:
        """Call `job` with each thread's slice of `size` tables. Returns its results in order."""
        if self.count == 1 or size < _WORTH_SHARING:
            return [job(_ALL)]
        pool = self._own_pool()
        self._dismiss_helpers()
        own, *others = (
            slice(size * n // self.count, size * (n + 1) // self.count) for n in range(self.count)
        )
        running = [pool.submit(job, part) for part in others]
        try:
            return [job(own), *(each.result() for each in running)]
        except BaseException:
            wait(running)
            raise

    def play_and_observe(self, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> Ints:
        """Run that kernel on every table, given its arguments before and after `ended`. Returns `ended`."""
        pool = self._own_pool()
        job: tuple[Any, ...] = (self.count, self._mailbox.item(_DISMISSALS), *inputs, self._ended, *outputs)
        for thread in range(1, self.count):
            if thread not in self._helpers or self._helpers[thread].done():
                self._helpers[thread] = pool.submit(_take_part, self._mailbox, thread, *job)
        return self._ended[: _take_part(self._mailbox, 0, *job)]

    def close(self) -> None:
        """Stop the threads. They start again if they are needed."""
        self._dismiss_helpers()
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def _own_pool(self) -> ThreadPoolExecutor:
        if self._pool is None or self._process != os.getpid():
            self._pool, self._process, self._helpers = ThreadPoolExecutor(self.count - 1), os.getpid(), {}
        return self._pool

    def _dismiss_helpers(self) -> None:
        self._mailbox[_DISMISSALS] += 1
        self._helpers = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self.count, self._size)


@kernel
def _take_part(
    mailbox: Ints,
    thread: int,
    threads: int,
    dismissals: int,
    tables: Tables,
    rules: Rulebooks,
    statuses: Statuses,
    starts: NDArray[Any],
    scale: Floats,
    rows: Ints,
    actions: Ints,
    ended: Ints,
    seats: Ints,
    observations: NDArray[Any],
    masks: Bytes,
) -> int:
    """Thread 0 does `play_and_observe` for all the tables. Any other helps, until it is idle or dismissed.

    A helper's arrays only give their shapes: it works on those of the step at hand. They stay alive because
    thread 0 returns only when every chunk is finished.
    """
    chunks, step, idle = len(mailbox) // _ROW - 1, 0, 0
    if thread == 0:
        mailbox[_TABLES], mailbox[_STATUSES] = tables.ctypes.data, statuses.ctypes.data
        mailbox[_ACTIONS], mailbox[_SEATS] = actions.ctypes.data, seats.ctypes.data
        mailbox[_OBSERVATIONS], mailbox[_MASKS] = observations.ctypes.data, masks.ctypes.data
        advance(mailbox, _STEP, mailbox[_STEP] + 1)
    first, last = chunks * thread // threads, chunks * (thread + 1) // threads
    while idle < _MAX_IDLE_SPINS and read(mailbox, _DISMISSALS) == dismissals:
        if read(mailbox, _STEP) == step:
            idle += 1
            pause()
            continue
        step, idle = read(mailbox, _STEP), 0
        for turn in range(chunks):
            # Its own share, and then the others' from their far ends.
            chunk = first + turn if first + turn < last else (last - 1 - turn) % chunks
            record, part = _ROW * (1 + chunk), slice(_CHUNK * chunk, _CHUNK * (chunk + 1))
            if read(mailbox, record + _CLAIMED) < step and advance(mailbox, record + _CLAIMED, step):
                mailbox[record + _ENDED] = play_and_observe(
                    array_at(tables, mailbox[_TABLES]),
                    rules,
                    array_at(statuses, mailbox[_STATUSES]),
                    starts,
                    scale,
                    rows[part],
                    array_at(actions, mailbox[_ACTIONS])[part],
                    ended[part],
                    array_at(seats, mailbox[_SEATS]),
                    array_at(observations, mailbox[_OBSERVATIONS]),
                    array_at(masks, mailbox[_MASKS]),
                )
                advance(mailbox, record + _FINISHED, step)
        if thread == 0:
            return _collect(mailbox, step, ended)
    return 0


@inner
def _collect(mailbox: Ints, step: int, ended: Ints) -> int:
    """Wait for every chunk, and close up the rows that they listed in `ended`."""
    found = 0
    for chunk in range(len(mailbox) // _ROW - 1):
        record = _ROW * (1 + chunk)
        while read(mailbox, record + _FINISHED) < step:
            pause()
        for index in range(_CHUNK * chunk, _CHUNK * chunk + mailbox[record + _ENDED]):
            ended[found] = ended[index]
            found += 1
    return found
