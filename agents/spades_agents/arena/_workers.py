"""Where batches are played: here, in a pool of processes, or on any other executor."""

import atexit
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from spades_agents.arena._entrants import Entrant, release
from spades_env import InputError

MAX_JOBS = 1024
_MOST_JOBS_ON_WINDOWS = 61
_CLOSING_SECONDS = 5

Task = TypeVar("Task")
Answer = TypeVar("Answer")


def in_order(
    work: Callable[[Task], Answer], tasks: Iterable[Task], executor: Executor | None, ahead: int
) -> Generator[Answer]:
    """`map(work, tasks)`, with at most `ahead` tasks handed out, so that memory stays flat."""
    if executor is None:
        yield from map(work, tasks)
        return
    waiting: deque[Future[Answer]] = deque()
    try:
        for task in tasks:
            waiting.append(_submit(executor, work, task))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor as error:
        raise ChildProcessError(
            "A worker process ended abruptly: it was killed, it crashed, or the script that started it "
            'lacks `if __name__ == "__main__":`.'
        ) from error
    finally:
        if not isinstance(executor, _OwnPool):
            for future in waiting:
                future.cancel()


def _submit(executor: Executor, work: Callable[[Task], Answer], task: Task) -> Future[Answer]:
    if not type(executor).__module__.startswith("distributed."):
        return executor.submit(work, task)
    # Dask's scheduler unpickles what it passes on, and may well lack an agent's module. Bytes pass unread.
    from distributed.protocol.pickle import dumps

    return executor.submit(_unpack_and_call, dumps((work, task)))


def _unpack_and_call(packed: bytes) -> Any:
    try:
        work, task = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A worker in {os.getcwd()} lacks the code of an agent: {error}.") from None
    return work(task)


class _OwnPool(ProcessPoolExecutor):
    """It is given up by ending its workers. Python 3.11 then prints a traceback for any cancelled task."""


@contextmanager
def process_pool(jobs: int, entrants: Iterable[Entrant]) -> Iterator[Executor]:
    """A pool of `jobs` processes, which end with the run however it ends. The entrants must pickle."""
    if sys.platform == "win32" and jobs > _MOST_JOBS_ON_WINDOWS:
        raise InputError(
            f"Windows allows up to {_MOST_JOBS_ON_WINDOWS} jobs, not {jobs}. For more, use a scheduler."
        )
    for entrant in entrants:
        try:
            pickle.dumps(entrant)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"The agent {entrant.name!r} can't be sent to other processes ({error}). "
                "Give it as module:attribute, or use jobs=1."
            ) from None
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = _OwnPool(jobs, context, _start_worker, (lifeline,))
    with lifeline, held:
        try:
            yield pool
        except BaseException:
            held.close()
            raise
        finally:
            pool.shutdown()


def _start_worker(lifeline: Connection) -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # what an agent prints must not get into the results
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that are yet to be loaded
    threadpool_limits(1)
    atexit.register(release)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    """Leave as soon as the run gives up or is killed, even in the middle of a game."""
    wait([lifeline])
    closing = threading.Thread(target=release, daemon=True)
    closing.start()
    closing.join(_CLOSING_SECONDS)
    os._exit(1)
