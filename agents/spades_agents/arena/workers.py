"""Where batches are played: here, in a pool of processes, on a Dask cluster, or on any other executor."""

import asyncio
import atexit
import functools
import logging
import multiprocessing
import os
import pickle
import secrets
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from spades_agents.arena.fingerprints import fingerprint
from spades_agents.arena.matches import RELEASE, Conditions, Entrant, Match
from spades_agents.arena.play import Played, play_batch
from spades_agents.faults import blaming
from spades_agents.loading.loader import Loader
from spades_env import Agent, InputError
from spades_env.seats.agent import adapt, close_agents, members_of
from spades_env.seats.sitting import Conduct

MAX_JOBS = 1024
_MOST_JOBS_ON_WINDOWS = 61
_AHEAD_PER_WORKER = 4
_USUAL_WORKERS = 16
_CLOSING_SECONDS = 5
_CONNECT_SECONDS = 6
_RUNS_KEPT = 2

_loaders: dict[int, dict[str, Loader]] = {}
"""In a worker, by thread and then by run."""


class _Job(NamedTuple):
    """What a worker needs to know besides the batch."""

    conduct: Conduct
    recording: bool
    run: str
    """Tells this run's agents from others that a worker has loaded."""
    released: bool
    """Whether the run closes its workers' agents when it ends. If not, they are closed after each batch."""


class Workers(ExitStack):
    """Plays a run's batches, in the place that its caller chose. The workers last until this is closed."""

    def __init__(self, conduct: Conduct, recording: bool) -> None:
        super().__init__()
        self._job = _Job(conduct, recording, secrets.token_hex(8), released=True)
        self._executor: Executor | None = None
        self._count = 1

    def start(
        self, matches: Iterable[Match], jobs: int, executor: Executor | None, scheduler: str | None
    ) -> None:
        """Use the `executor`, the cluster at `scheduler`, or `jobs` processes. One job is this process."""
        if scheduler is not None:
            self._executor, threads = self.enter_context(_dask_cluster(scheduler, self._job.run))
            self._count = max(jobs, threads, _USUAL_WORKERS)
        elif executor is not None:
            self._executor, self._count = executor, max(jobs, _USUAL_WORKERS)
            self._job = self._job._replace(released=False)
        elif jobs > 1:
            entrants = {entrant.token: entrant for match in matches for entrant in match.entrants}
            self._executor, self._count = self.enter_context(_process_pool(jobs, entrants.values())), jobs

    def play(self, batches: Iterable[Match], conditions: Conditions) -> Iterator[Played]:
        """What each batch gave, in order. Only a few are handed out ahead, so that memory stays flat."""
        work = functools.partial(_seat_and_play, conditions=conditions, job=self._job)
        if self._executor is None:
            return map(work, batches)
        ahead = _AHEAD_PER_WORKER * self._count
        return self.enter_context(closing(_in_order(work, batches, self._executor, ahead)))


def _seat_and_play(batch: Match, conditions: Conditions, job: _Job) -> Played:
    with ExitStack() as seated:
        agents = {each.token: seated.enter_context(_seated(each, job)) for each in batch.distinct_entrants}
        # An executor's threads may share an agent that keeps notes on its game.
        serial = [agents[each.token] for each in batch.distinct_entrants if each.pace.serial]
        if serial and threading.current_thread() is not threading.main_thread():
            seated.enter_context(Loader().holding(*serial))
        return play_batch(batch, agents, conditions, job.conduct, job.recording)


@contextmanager
def _seated(entrant: Entrant, job: _Job) -> Iterator[Agent]:
    """An entrant's agent for one batch. A worker loads one that has a spec, once for the run."""
    if entrant.agent is not None:
        try:
            yield entrant.agent
        finally:
            with blaming(f"While closing, the agent {entrant.name!r}"):
                close_agents(*members_of(entrant.agent) if entrant.is_copy else ())
        return
    runs = _loaders.setdefault(threading.get_ident(), {})
    if job.run not in runs and len(runs) >= _RUNS_KEPT:
        runs.pop(next(iter(runs))).close()
    loader = runs.setdefault(job.run, Loader(entrant.trust))
    agent = loader.named.get(entrant.token)
    if agent is None:
        agent = loader.named[entrant.token] = _load(entrant, loader)
    try:
        yield agent
    finally:
        if not job.released and any(adapt(member).closes for member in members_of(agent)):
            loader.close()


def _load(entrant: Entrant, loader: Loader) -> Agent:
    try:
        agent = loader.load(entrant.spec or "")
    except InputError as error:
        raise InputError(f"A worker in {os.getcwd()} can't load {entrant.name!r}. {error}") from None
    if (fingerprint(agent, entrant.spec), RELEASE) != (entrant.fingerprint, entrant.release):
        loader.close()
        raise InputError(
            f"A worker has other code or weights for {entrant.name!r} than the run began with. "
            "Give every machine the same files and release, restart workers after an edit, "
            "and seed any network that starts at random."
        )
    return agent


def _release(run: str | None = None) -> None:
    """Close the agents that this worker loaded for a run, or for any."""
    for runs in list(_loaders.values()):
        for each in [each for each in runs if run in (None, each)]:
            runs.pop(each).close()


def _in_order(
    work: Callable[[Match], Played], batches: Iterable[Match], executor: Executor, ahead: int
) -> Generator[Played]:
    waiting: deque[Future[Played]] = deque()
    try:
        for batch in batches:
            waiting.append(_submit(executor, work, batch))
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


def _submit(executor: Executor, work: Callable[[Match], Played], batch: Match) -> Future[Played]:
    if not type(executor).__module__.startswith("distributed."):
        return executor.submit(work, batch)
    # Dask's scheduler unpickles what it passes on, and may well lack an agent's module. Bytes pass unread.
    from distributed.protocol.pickle import dumps

    return executor.submit(_unpack_and_call, dumps((work, batch)))


def _unpack_and_call(packed: bytes) -> Any:
    try:
        work, batch = pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A worker in {os.getcwd()} lacks the code of an agent: {error}.") from None
    return work(batch)


class _OwnPool(ProcessPoolExecutor):
    """It is given up by ending its workers. Python 3.11 then prints a traceback for any cancelled task."""


@contextmanager
def _process_pool(jobs: int, entrants: Iterable[Entrant]) -> Iterator[Executor]:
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
    atexit.register(_release)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    """Leave as soon as the run gives up or is killed, even in the middle of a game."""
    wait([lifeline])
    closing = threading.Thread(target=_release, daemon=True)
    closing.start()
    closing.join(_CLOSING_SECONDS)
    os._exit(1)


@contextmanager
def _dask_cluster(address: str, run: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the cluster, and its workers' threads. At the end they close the run's agents."""
    try:
        import distributed
        from distributed.client import ClosedClientError
    except ImportError:
        raise InputError('A scheduler needs Dask: in the project, run pip install ".[cluster]".') from None
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, _greet(address)).result()
        client = distributed.Client(
            address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
        )
    except (OSError, ValueError, RuntimeError) as error:
        reason = f"no answer in {_CONNECT_SECONDS} seconds" if isinstance(error, TimeoutError) else error
        raise InputError(
            f"Can't reach a Dask scheduler at {address!r}: {reason}. Give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            logging.getLogger(__name__).warning("The cluster has no workers yet. Waiting for one.")
        try:
            yield client.get_executor(pure=False), threads
        except distributed.KilledWorker as error:
            raise ChildProcessError("Several workers died while playing the same games.") from error
        except (CancelledError, ClosedClientError) as error:
            raise ConnectionError(f"The connection to the cluster at {address} was lost.") from error
        finally:
            if client.status == "running":
                with suppress(OSError, ClosedClientError):
                    client.run(_release, run, on_error="ignore")


async def _greet(address: str) -> None:
    """Dask's own time limit leaves out the handshake, so it would wait for ever on some other server."""
    import distributed

    if not distributed.comm.get_address_host_port(address)[0]:
        raise ValueError("it names no host")
    async with asyncio.timeout(_CONNECT_SECONDS):
        connection = await distributed.comm.connect(
            address, **distributed.Security().get_connection_args("client")
        )
    await connection.close()
