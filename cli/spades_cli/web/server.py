"""Starting the server: the folder, the port, the agents and the links."""

import itertools
import socket
import warnings
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import filelock
import uvicorn
import websockets  # noqa: F401  (uvicorn would miss it only at the first connection)

from spades_agents.faults import blaming
from spades_agents.loading.versions import versioned
from spades_agents.session import Session, no_warning_of_hand_limits
from spades_cli.web import limits
from spades_cli.web.hosting import Hosting
from spades_cli.web.lobby import Lobby
from spades_cli.web.routes import make_app
from spades_env import InputError
from spades_env.engine.table import ONLY_ROW
from spades_env.errors import whole_number
from spades_env.game.words import printable
from spades_env.seats.agent import BatchedAgent
from spades_env.seats.driver import Driver

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERYWHERE = ("0.0.0.0", "::", "")


def serve(hosting: Hosting, folder: Path, tables: int | None, host: str, port: int, url: str | None) -> None:
    """Run the server until Ctrl-C.

    Args:
        hosting: How tables are made.
        folder: Where they are saved.
        tables: How many unfinished tables to print links to. With None, visitors start their own.
        host: The address to listen on.
        port: The port. 0 takes any free one.
        url: The address by which other machines reach the server.
    """
    if tables is not None:
        whole_number("--tables", tables, 1, limits.OPEN_TABLES)
    if url is not None:
        url = _checked_url(url)
    elif host in _EVERYWHERE:
        raise InputError(
            f"With --host {host}, give the address that guests will use, as in --url http://NAME:{port}."
        )
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, whole_number("--port", port, 0, 65535)))
        # Kept to the end, so that an agent which all the tables share is closed only then.
        trial = Session(hosting.new_game(), hosting.people, hosting.names, hosting.adviser, hosting.trust)
        _try_agents(stack.enter_context(closing(trial)), hosting)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
        except filelock.Timeout:
            raise InputError(f"Another server is using {folder}. Give this one its own --folder.") from None
        lobby = stack.enter_context(closing(Lobby(hosting, folder)))
        address = url or f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        app = make_app(lobby, {*_LOOPBACK, urlsplit(address).hostname or "", host} - {*_EVERYWHERE}, url)
        _print_links(lobby, address, tables)
        print(f"Games are saved in {printable(str(folder))}. Ctrl-C stops the server.", flush=True)
        # Links are secret, so there is no access log.
        config = uvicorn.Config(
            app,
            interface="asgi3",
            ws="websockets-sansio",
            ws_max_size=limits.MESSAGE_BYTES,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,  # its own would close every log handler in the process
            log_level="error",
            access_log=False,
            timeout_graceful_shutdown=3,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip().lower().rstrip("/"))
        if parts.scheme in ("http", "https") and parts.hostname and not any(parts[2:]):
            return parts.geturl()
    raise InputError(f"--url takes a scheme and a host, as in http://lab.example:8000, not {url!r:.80}.")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Can't listen on port {port} of {host}: {error.strerror}. See --port and --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _try_agents(session: Session, hosting: Hosting) -> None:
    """Ask each built-in agent once, so that its code is compiled before anyone waits for it."""
    for name in hosting.agents:
        if isinstance(agent := session.agent(versioned(name)), BatchedAgent):
            with blaming(f"The agent {name!r}"), no_warning_of_hand_limits():
                Driver(hosting.rules, 1).ask(agent, session.game.tables, ONLY_ROW)
    warnings.filterwarnings("ignore", "This network was trained with")  # said once, and not for each table


def _print_links(lobby: Lobby, address: str, tables: int | None) -> None:
    if tables is None:
        print(f"Play at {address}/")
        return
    # A table keeps its number over restarts, or a link that is sent again would go to the wrong person.
    saved = list(lobby.invitations())
    unfinished = {number: name for number, (name, is_over) in enumerate(saved, 1) if not is_over}
    new = sorted(lobby.make_table() for _ in range(tables - len(unfinished)))
    unfinished.update(enumerate(new, len(saved) + 1))
    print("Give each person their own link. Whoever has it holds that seat.")
    for (number, name), seat in itertools.product(unfinished.items(), lobby.hosting.people):
        print(f"Table {number}, seat {seat}: {address}/seat/{lobby.token(name, seat)}/")
