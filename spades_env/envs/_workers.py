"""Sharing a batch among threads."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

MAX_THREADS = 256
T = TypeVar("T")


class Workers:
    """Threads that each take a share of the tables. A copy, or a forked process, starts its own."""

    def __init__(self, threads: int, size: int, block: int) -> None:
        self._arguments = threads, size, block
        count = min(threads, size)
        edges = [size * share // count for share in range(count + 1)]
        self._shares = [
            [slice(start, min(start + block, stop)) for start in range(first, stop, block)]
            for first, stop in itertools.pairwise(edges)
        ]
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0
        self.one_at_a_time = threading.Lock()
        """Held around agents, which needn't be thread-safe."""

    def run(self, job: Callable[[slice], T]) -> list[T]:
        """The job's result for each block of tables, in order."""
        if len(self._shares) == 1:
            return list(map(job, self._shares[0]))
        if self._pool is None or self._process != os.getpid():
            self._pool, self._process = ThreadPoolExecutor(len(self._shares) - 1), os.getpid()
        own, *others = (map(job, blocks) for blocks in self._shares)
        running: list[Future[list[T]]] = [self._pool.submit(list, share) for share in others]
        try:
            return [*own, *(result for share in running for result in share.result())]
        except BaseException:
            wait(running)
            raise

    def close(self) -> None:
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, self._arguments
