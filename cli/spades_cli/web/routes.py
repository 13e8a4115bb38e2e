"""The addresses that the server answers, and whom it answers."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from spades_cli.web import limits
from spades_cli.web.live import LiveTable
from spades_cli.web.lobby import Lobby
from spades_cli.web.table import Refusal
from spades_env.render.brief import game_in_words, rules_in_brief
from spades_env.render.page import templates

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_WRONG_LINK = "This link doesn't lead to a seat. Check that it was copied whole."
_KINDS = ("", "review", "replay"), ("consent", "answers")
"""What may follow a seat's link, to get and to post."""
_REFUSED = 1008  # the close code for a policy's violation, after which the page doesn't reconnect
_HEARTBEAT_SECONDS = 2
"""The longest that a page hears nothing, by which it knows a connection that has gone silent."""


def make_app(lobby: Lobby, hosts: Collection[str], origin: str | None) -> ASGIApp:
    """Build the ASGI app. It answers only to `hosts`, and to requests from its own pages or `origin`'s."""

    plan = lobby.plans[0]

    async def front(_: Request) -> Response:
        if plan.notes.serve.invited:
            return _notice("The tables here are by invitation. Open the link that the host gave you.")
        rules = [line[2:] for line in rules_in_brief(plan.rules).splitlines()]
        return _page("front.html", game=game_in_words(plan.rules), rules=rules)

    async def new_table(_: Request) -> Response:
        try:
            return _go_to(await lobby.admit())
        except Refusal as refusal:
            return _notice(str(refusal), 403 if plan.notes.serve.invited else 429)

    async def seat(request: Request) -> Response:
        token, kind = request.path_params["token"], request.path_params.get("kind", "")
        if (place := lobby.seat_of(token)) is None or kind not in _KINDS[request.method == "POST"]:
            return _notice(_WRONG_LINK, 404)
        if not (kind or request.url.path.endswith("/")):
            return _go_to(token)
        try:
            async with lobby.visit(place[0]) as live:
                if kind and not live.allows(place[1]):
                    return _notice("Too many requests. Try again in a moment.", 429)
                if kind == "consent":
                    await live.do(live.table.consent)
                elif kind == "answers":
                    await live.do(live.table.answer, await _form(request))
                elif kind:
                    return await after_the_game(live, place[1], kind)
                notes, stage = live.table.notes, live.table.stage
                if stage == "left" and notes.study.game < notes.study.games:
                    return _go_to(lobby.next_token(notes))
                if kind:
                    return _go_to(token)
                if stage == "consent":
                    return _page("consent.html", text=notes.serve.consent)
                return _page("seat.html", name_length=limits.NAME_LENGTH)
        except Refusal as refusal:
            return _notice(str(refusal), 409)

    async def after_the_game(live: LiveTable, seat: int, kind: str) -> Response:
        table = live.table
        if table.stage in ("consent", "play"):
            raise Refusal("The game isn't over yet.")
        if table.terms.from_file:
            study, questions = table.notes.study, {} if table.stage == "left" else table.terms.questions
            following = f"game {study.game + 1} of {study.games}" if study.game < study.games else None
            return _page(
                "ending.html",
                questions=questions,
                following=following,
                code=table.terms.completion_code,
                answer_length=limits.ANSWER_LENGTH,
            )
        if await lobby.others_are_playing(table):
            raise Refusal(
                "Others are still playing these deals. The review opens here once they have finished."
            )
        return HTMLResponse(await live.do(table.page, kind, seat), headers=_HEADERS)

    async def seat_socket(socket: WebSocket) -> None:
        with suppress(WebSocketDisconnect):
            await socket.accept()
            try:
                if (place := lobby.seat_of(socket.path_params["token"])) is None:
                    raise Refusal(_WRONG_LINK)
                async with lobby.visit(place[0]) as table:
                    await _exchange_messages(socket, table, place[1])
            except Refusal as refusal:
                await _refuse(socket, str(refusal))

    app = Starlette(
        routes=[
            Route("/", front),
            Route("/tables", new_table, methods=["POST"]),
            Route("/seat/{token}", seat),
            Route("/seat/{token}/", seat),
            Route("/seat/{token}/{kind}", seat, methods=["GET", "POST"]),
            WebSocketRoute("/seat/{token}/socket", seat_socket),
        ]
    )
    app.router.redirect_slashes = False  # it would send a secret link to http://, behind an HTTPS proxy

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
    async def next_message() -> str | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                return await window.outbox.get()
        return "{}"

    async def send_all() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # it has closed
            while message := await next_message():
                await socket.send_text(message)
            await _refuse(socket, "This seat has been opened in other windows. Reload to play in this one.")

    window = table.join(seat)
    sending = asyncio.create_task(send_all())
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            if not table.allows(seat) or window.outbox.qsize() > limits.UNSENT_MESSAGES:
                raise Refusal("Too many requests. Wait a moment, and reload.")
            await table.handle(window, message.get("text") or "")
    finally:
        sending.cancel()
        table.leave(window)


async def _refuse(socket: WebSocket, reason: str) -> None:
    await socket.send_text(json.dumps({"refused": reason}))
    await socket.close(_REFUSED)


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > limits.FORM_BYTES:
            raise Refusal("Those answers are too long.")
    return dict(parse_qsl(body.decode(errors="replace")))


def _go_to(token: str) -> Response:
    """By path alone, so that the browser keeps the scheme and the host that it came by."""
    return RedirectResponse(f"/seat/{token}/", 303, _HEADERS)


def _notice(text: str, status: int = 200) -> Response:
    return _page("base.html", status, notice=text)


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(templates("spades_cli.web").get_template(name).render(values), status, _HEADERS)
