"""The text environment behind OpenEnv's protocol. Each WebSocket connection has a table of its own."""

import asyncio
import functools
import socket
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import Any

try:
    import uvicorn
    from openenv.core import env_server
    from openenv.core.env_server.types import ConcurrencyConfig, EnvironmentMetadata
    from starlette.middleware.body_limit import RequestBodyLimitMiddleware
    from starlette.responses import JSONResponse
    from starlette.types import ASGIApp, Message, Receive, Scope, Send
except ModuleNotFoundError as _error:
    _advice = 'Serving the text environment needs OpenEnv: in the project, run pip install ".[openenv]".'
    raise ModuleNotFoundError(_advice, name=_error.name) from None

from spades_agents.language import TextEnv
from spades_env.errors import InputError, real_number, whole_number

__all__ = ["MAX_MESSAGE_BYTES", "SpadesAction", "SpadesObservation", "SpadesOpenEnv", "serve"]

MAX_MESSAGE_BYTES = 2**25
"""Well over the longest reply that is read, though JSON may take 12 bytes for one character."""
_MAX_SESSIONS = 4096
_GRACE_SECONDS = 5


class SpadesAction(env_server.Action):  # type: ignore[misc]
    """An OpenEnv action, whose `reply` is a model's whole reply."""

    reply: str


class SpadesObservation(env_server.Observation):  # type: ignore[misc]
    """A prompt, with the info of `TextEnv`. `done` is true for an episode that is terminated or truncated."""

    prompt: str
    seat: int
    legal_moves: list[str]
    move: str | None = None
    error: str | None = None
    rewards: dict[str, float] | None = None
    truncated: bool = False


class SpadesOpenEnv(env_server.Environment):  # type: ignore[misc]
    """`TextEnv` as an OpenEnv environment, with the same settings. Its state holds no card and no seed."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._text, self._state = TextEnv(**settings), env_server.State()

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **options: Any
    ) -> SpadesObservation:
        """Start an episode and return its first prompt. `options` are deal, dealer, scores and bags."""
        state = env_server.State(episode_id=episode_id or str(uuid.uuid4()))
        nested = options.pop("options", None)  # as `TextEnv` takes them
        if not isinstance(nested, dict | None):
            raise InputError(f"options must be a dict, not {nested!r:.80}.")
        options |= nested or {}
        prompt, info = self._text.reset(seed=seed, options=options)
        self._state = state
        return SpadesObservation(prompt=prompt, **info)

    def step(self, action: SpadesAction, timeout_s: float | None = None) -> SpadesObservation:
        """Pass a reply to `TextEnv.step`, and return the next prompt. `timeout_s` is ignored."""
        prompt, reward, terminated, truncated, info = self._text.step(action.reply)
        self._state.step_count += 1
        done = terminated or truncated
        return SpadesObservation(prompt=prompt, reward=reward, done=done, truncated=truncated, **info)

    @property
    def state(self) -> Any:
        """The episode's id and its number of steps."""
        return self._state

    def get_metadata(self) -> Any:
        """Return the name, description and version that OpenEnv shows to clients."""
        return EnvironmentMetadata(name="spades", description="One seat at a table of Spades.", version="1")

    def close(self) -> None:
        """Close the agents that were loaded by name."""
        self._text.close()


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    sessions: int = 64,
    ready: Callable[[str], object] = print,
    idle_minutes: float = 10.0,
    **settings: Any,
) -> None:
    """Serve a `TextEnv` to each OpenEnv client, until interrupted.

    Args:
        host: The address to listen on. Anyone who can reach it can play.
        port: The port. 0 takes any free one.
        sessions: The most clients at once.
        ready: Called with the URL once clients can connect.
        idle_minutes: A client that is silent for this long loses its table. Its next `reset` gets a new one.
        **settings: Passed to `TextEnv`.
    """
    address = host, whole_number("port", port, 0, 65535)
    sessions = whole_number("sessions", sessions, 1, _MAX_SESSIONS)
    idle = 60 * real_number("idle_minutes", idle_minutes, zero=False)
    # One move first: bad settings are refused here, and no client times out while the agents compile.
    with closing(TextEnv(**settings)) as trial:
        trial.step(trial.reset(seed=0)[1]["legal_moves"][0])
    table = functools.partial(SpadesOpenEnv, **settings)
    # OpenEnv's own timeout frees the sessions that have no socket. A socket it would leave open.
    limits = ConcurrencyConfig(max_concurrent_envs=sessions, session_timeout=idle + _GRACE_SECONDS)
    app = env_server.create_fastapi_app(table, SpadesAction, SpadesObservation, concurrency_config=limits)
    app.add_middleware(_closing_idle_sockets, seconds=idle)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_MESSAGE_BYTES)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
    config = uvicorn.Config(app, ws_max_size=MAX_MESSAGE_BYTES, log_level="warning", log_config=None)
    is_v6 = ":" in host
    with socket.create_server(address, family=socket.AF_INET6 if is_v6 else socket.AF_INET) as listener:
        ready(f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _closing_idle_sockets(app: ASGIApp, seconds: float) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_in_time() -> Message:
            try:
                return await asyncio.wait_for(receive(), seconds)
            except TimeoutError:
                await send({"type": "websocket.close", "code": 1001, "reason": f"Idle for {seconds:g} s."})
                return {"type": "websocket.disconnect", "code": 1001}

        await app(scope, receive_in_time if scope["type"] == "websocket" else receive, send)

    return limited
