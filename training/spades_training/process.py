"""What a training run shares with the rest of its process: random state, thread counts and signals."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from threadpoolctl import ThreadpoolController

_LOCK = threading.RLock()


class ProcessShare:
    """Torch, numpy and SB3 keep one random state for a process, so runs on its threads take turns."""

    def __init__(self, threads: int) -> None:
        self._threads, self._waited = threads, 0.0
        self._blas = ThreadpoolController().select(user_api="blas")

    def now(self) -> float:
        """Seconds on a clock that stands still while this run waits for its turn."""
        return time.monotonic() - self._waited

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take a turn, with torch set to this run's number of threads."""
        asked = time.monotonic()
        # numpy's idle threads would spin on the cores that torch needs.
        with _LOCK, self._blas.limit(limits=1):
            self._waited += time.monotonic() - asked
            before = torch.get_num_threads()
            torch.set_num_threads(self._threads)
            try:
                yield
            finally:
                self._threads = torch.get_num_threads()  # the learner may have chosen fewer
                torch.set_num_threads(before)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that Ctrl-C and SIGTERM set, so that the run stops between rounds. Twice stops it at once."""
    stop = threading.Event()

    def request(number: int, _frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, request))
        yield stop
