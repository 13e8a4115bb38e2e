"""Sharing a batch among threads."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from spades_env.errors import whole_number

MAX_THREADS = 256
T = TypeVar("T")


class Workers:
    """Threads that each take a slice of the tables. A copy, or a forked process, starts its own."""

    def __init__(self, threads: int, size: int) -> None:
        self._arguments = threads, size
        count = min(whole_number("threads", threads, 1, MAX_THREADS), size)
        self._parts = [slice(size * part // count, size * (part + 1) // count) for part in range(count)]
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0
        self.one_at_a_time = threading.Lock()
        """Held around agents, which needn't be thread-safe."""

    def run(self, job: Callable[[slice], T]) -> list[T]:
        if len(self._parts) == 1:
            return [job(self._parts[0])]
        if self._pool is None or self._process != os.getpid():
            self._pool, self._process = ThreadPoolExecutor(len(self._parts) - 1), os.getpid()
        others = [self._pool.submit(job, part) for part in self._parts[1:]]
        try:
            return [job(self._parts[0]), *(other.result() for other in others)]
        except BaseException:
            wait(others)
            raise

    def close(self) -> None:
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, self._arguments
