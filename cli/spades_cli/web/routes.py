"""The addresses that the server answers, and whom it answers."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from spades_cli.web import limits
from spades_cli.web.live import LiveTable, Outbox
from spades_cli.web.lobby import Lobby
from spades_cli.web.table import Refusal
from spades_env.render.page import templates

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_WRONG_LINK = "This link doesn't lead to a seat. Check that it was copied whole."
_REFUSED = 1008  # the close code for a policy's violation, after which the page doesn't reconnect


def make_app(lobby: Lobby, hosts: Collection[str], origin: str | None) -> ASGIApp:
    """Build the ASGI app. It answers only to `hosts`, and to requests from its own pages or `origin`'s."""

    async def front(_: Request) -> Response:
        return _page(
            "front.html", rules=lobby.hosting.rules, invited=lobby.hosting.terms.invited, notice=None
        )

    async def new_table(_: Request) -> Response:
        try:
            return RedirectResponse(f"/seat/{await lobby.admit()}/", 303, _HEADERS)
        except Refusal as refusal:
            return _page("front.html", 403 if lobby.hosting.terms.invited else 429, notice=str(refusal))

    async def seat_page(request: Request) -> Response:
        place, kind = lobby.seat_of(request.path_params["token"]), request.path_params.get("kind")
        if place is None or kind not in (None, "review", "replay"):
            return _page("front.html", 404, notice=_WRONG_LINK)
        if kind is None:
            return _page("seat.html", name_length=limits.NAME_LENGTH)
        try:
            async with lobby.visit(place[0]) as table:
                if not table.allows(place[1]):
                    return _page("front.html", 429, notice="Too many requests. Try again in a moment.")
                return HTMLResponse(await table.page(kind, place[1]), headers=_HEADERS)
        except Refusal as refusal:
            return _page("front.html", 409, notice=str(refusal))

    async def seat_socket(socket: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await socket.accept()
            try:
                if (place := lobby.seat_of(socket.path_params["token"])) is None:
                    raise Refusal(_WRONG_LINK)
                async with lobby.visit(place[0]) as table:
                    await _exchange_messages(socket, table, place[1])
            except Refusal as refusal:
                await socket.send_text(json.dumps({"refused": str(refusal)}))
                await socket.close(_REFUSED)

    app = Starlette(
        routes=[
            Route("/", front),
            Route("/tables", new_table, methods=["POST"]),
            Route("/seat/{token}/", seat_page),
            Route("/seat/{token}/{kind}", seat_page),
            WebSocketRoute("/seat/{token}/socket", seat_socket),
        ]
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if (reason := _reason_to_refuse(Headers(scope=scope), hosts, origin)) is None:
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocket(scope, receive, send).close(_REFUSED)
        else:
            await PlainTextResponse(reason, 403)(scope, receive, send)

    return guarded


def _reason_to_refuse(headers: Headers, hosts: Collection[str], origin: str | None) -> str | None:
    """Check Host and Origin, against DNS rebinding and cross-site requests."""
    host = headers.get("host", "").lower()
    with suppress(ValueError):
        if urlsplit(f"//{host}").hostname in hosts:
            is_ours = headers.get("origin") in (None, origin, f"http://{host}", f"https://{host}")
            return None if is_ours else "Requests from other sites' pages are refused."
    return "This server doesn't answer to that Host. Its host can name it with --url."


async def _exchange_messages(socket: WebSocket, table: LiveTable, seat: int) -> None:
    async def send_all(outbox: Outbox) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # it has closed
            while True:
                await socket.send_text(await outbox.get())

    outbox = table.join(seat)
    sending = asyncio.create_task(send_all(outbox))
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            if not table.allows(seat) or outbox.qsize() > limits.UNSENT_MESSAGES:
                raise Refusal("Too many requests. Wait a moment, and reload.")
            await table.handle(seat, message.get("text") or "", outbox)
    finally:
        sending.cancel()
        table.leave(seat, outbox)


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(templates("spades_cli.web").get_template(name).render(values), status, _HEADERS)
