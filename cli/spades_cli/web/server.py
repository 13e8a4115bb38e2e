"""Starting the server: the folder, the port, the agents and the links."""

import csv
import io
import os
import signal
import socket
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import filelock
import uvicorn
import websockets  # noqa: F401  (uvicorn would miss it only at the first connection)

from spades_agents.faults import blaming
from spades_agents.loading.specs import Spec
from spades_agents.session import Session, no_warning_of_hand_limits
from spades_cli.web import limits
from spades_cli.web.lobby import Lobby, Saved
from spades_cli.web.routes import make_app
from spades_cli.web.study import Plan
from spades_env import InputError
from spades_env.errors import whole_number
from spades_env.files import replacing
from spades_env.game.words import count, inert_cell, printable
from spades_env.seats.agent import adapt

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EVERYWHERE = ("0.0.0.0", "::", "")


def serve(plans: Sequence[Plan], folder: Path, host: str, port: int, url: str | None, trust: bool) -> None:
    """Run the server until Ctrl-C.

    Args:
        plans: The invited tables, or the one plan from which visitors start their own.
        folder: Where they are saved.
        host: The address to listen on.
        port: The port. 0 takes any free one.
        url: The address by which other machines reach the server.
        trust: Whether to allow agent files that run code when they are loaded.

    Raises:
        InputError: An agent or an address is wrong, the folder holds another study, or play was left unsaved.
    """
    if url is not None:
        url = _checked_url(url)
    elif host in _EVERYWHERE:
        raise InputError(
            f"With --host {host}, give the address that guests will use, as in --url http://NAME:{port}."
        )
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, whole_number("--port", port, 0, 65535)))
        for plan in {plan.notes.condition: plan for plan in plans}.values():
            # Kept to the end, so that an agent which all the tables share is closed only then.
            trial = Session(plan.game(), plan.notes.people, plan.names, plan.notes.serve.adviser, trust)
            _try_agents(stack.enter_context(closing(trial)), plan)
        warnings.filterwarnings(
            "ignore", "This network was trained with"
        )  # said once, and not for each table
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
        except filelock.Timeout:
            raise InputError(f"Another server is using {folder}. Give this one its own --folder.") from None
        lobby = stack.enter_context(closing(Lobby(plans, folder, trust)))
        address = url or f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        app = make_app(lobby, {*_LOOPBACK, urlsplit(address).hostname or "", host} - {*_EVERYWHERE}, url)
        if plans[0].notes.serve.invited:
            _hand_out_links(lobby, lobby.invite(), address, folder / "links.csv")
        else:
            print(f"Play at {address}/")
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
        if threading.current_thread() is threading.main_thread():  # or a `kill` would skip the last save
            stack.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
            )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip().lower().rstrip("/"))
        if parts.scheme in ("http", "https") and parts.hostname and not any(parts[2:]):
            # A browser leaves the usual port out of its Origin.
            return parts.geturl().removesuffix(":443" if parts.scheme == "https" else ":80")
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


def _try_agents(session: Session, plan: Plan) -> None:
    """Ask each agent once, apart from the user's own, so that it is compiled before anyone waits for it."""
    for name in plan.agents:
        if not Spec.parse(name).runs_code:
            with blaming(f"The agent {name!r}"), no_warning_of_hand_limits():
                adapt(session.agent(name)).choice(session.game.view(session.game.turn or 0))


def _hand_out_links(lobby: Lobby, tables: Sequence[Saved], address: str, path: Path) -> None:
    """Print each person's link. Those of a study are also written to `path`, for its owner alone to read."""
    study, from_file = tables[0].notes.study, tables[0].notes.serve.from_file
    rows: list[Sequence[object]] = [("participant", "link", "conditions", "table", "seat", "games_finished")]
    print("Give each person their own link. Whoever has it holds that seat.")
    for number, first in enumerate(range(0, len(tables), study.games), 1):
        games = tables[first : first + study.games]
        name, _, notes = games[0]
        order, finished = (
            ", ".join(each.notes.condition for each in games),
            sum(g.record.is_over for g in games),
        )
        for place, seat in enumerate(notes.people):
            link, participant = f"{address}/seat/{lobby.token(name, seat)}/", notes.participants[place]
            rows.append((participant, link, inert_cell(order), number, seat, finished))
            who = participant if from_file else f"Table {number}, seat {seat}"
            print(f"{'(finished) ' * (finished == len(games))}{who}: {link}")
    if all(each.record.is_over for each in tables):
        print("Every table is finished. For new ones, give another --folder.")
    if study.size:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        with replacing(path) as file:
            os.chmod(file.name, 0o600)
            file.write(text.getvalue().encode())
        print(f"The links and ids of the {count(len(rows) - 1, 'participant')} are in {printable(path)}.")
