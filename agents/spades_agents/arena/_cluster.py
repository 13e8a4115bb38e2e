"""A Dask cluster as an executor."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from spades_agents.arena._entrants import release
from spades_env import InputError

try:
    import distributed
    from distributed.client import ClosedClientError
except ImportError:
    raise InputError('A scheduler needs Dask: in the project, run pip install ".[cluster]".') from None

_CONNECT_SECONDS = 6


@contextmanager
def dask_cluster(address: str, run: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the cluster, and its workers' threads. At the end they close the run's agents."""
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
                    client.run(release, run, on_error="ignore")


async def _greet(address: str) -> None:
    """Dask's own time limit leaves out the handshake, so it would wait for ever on some other server."""
    if not distributed.comm.get_address_host_port(address)[0]:
        raise ValueError("it names no host")
    async with asyncio.timeout(_CONNECT_SECONDS):
        connection = await distributed.comm.connect(
            address, **distributed.Security().get_connection_args("client")
        )
    await connection.close()
