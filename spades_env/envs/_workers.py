"""Sharing a batch among threads."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.table import Ints
from spades_env.envs import _work_stealing
from spades_env.envs._episodes import Episodes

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
        self.count = count
        self._mailbox, self._ended = _work_stealing.new_mailbox(size), np.empty(size, np.int64)
        self._helpers: dict[int, Future[int]] = {}
        self.agent_lock = threading.Lock()
        """Held around agents, which needn't be thread-safe."""

    def run(self, job: Callable[[slice], T]) -> list[T]:
        """Call `job` with each block's slice of the tables, on the threads. Returns its results in order."""
        if len(self._shares) == 1:
            return list(map(job, self._shares[0]))
        pool = self._own_pool()
        self._dismiss_helpers()
        own, *others = (map(job, blocks) for blocks in self._shares)
        running: list[Future[list[T]]] = [pool.submit(list, share) for share in others]
        try:
            return [*own, *(result for share in running for result in share.result())]
        except BaseException:
            wait(running)
            raise

    def play_and_observe(self, episodes: Episodes, actions: Ints, *outputs: NDArray[Any]) -> Ints:
        """`Episodes.play` at every table, with `outputs`, shared among all the threads."""
        pool, encoding = self._own_pool(), episodes.encoding
        job: tuple[Any, ...] = (
            *(self.count, self._mailbox.item(_work_stealing.DISMISSALS), episodes.tables, episodes.book),
            *(episodes.statuses, encoding.layout._starts, encoding.scale, episodes.rows),
            *(actions, self._ended, *outputs),
        )
        for thread in range(1, self.count):
            if thread not in self._helpers or self._helpers[thread].done():
                self._helpers[thread] = pool.submit(_work_stealing.take_part, self._mailbox, thread, *job)
        return self._ended[: _work_stealing.take_part(self._mailbox, 0, *job)]

    def _own_pool(self) -> ThreadPoolExecutor:
        if self._pool is None or self._process != os.getpid():
            self._pool, self._process, self._helpers = ThreadPoolExecutor(self.count - 1), os.getpid(), {}
        return self._pool

    def _dismiss_helpers(self) -> None:
        self._mailbox[_work_stealing.DISMISSALS] += 1
        self._helpers = {}

    def close(self) -> None:
        """Stop the threads. They start again if they are needed."""
        self._dismiss_helpers()
        if self._pool is not None and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, self._arguments
