"""Reporting what went wrong in an agent's own code, in place of a traceback."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from spades_env.errors import IllegalAction, InputError
from spades_env.seats.agent import Agent, describe_agent, members_of
from spades_env.seats.answers import UnfitPlayer, culprit_of
from spades_env.seats.awaiting import TooSlow

_CALLERS = (
    *("spades_env", "spades_agents", "spades_training", "spades_cli"),
    *("contextlib", "importlib", "concurrent", "asyncio"),
)


def fault(error: BaseException) -> str:
    """What an agent did, as the rest of a sentence about it."""
    if isinstance(error, TooSlow | UnfitPlayer):
        return str(error)
    if place := _place(error):
        return f"raised {type(error).__name__}: {error} ({place})"
    what = "played illegally." if isinstance(error, IllegalAction) else "could not be asked:"
    return f"{what} {error}"


@contextmanager
def blaming(agent: str) -> Iterator[None]:
    """Turn an agent's exception, exit or illegal action into an `InputError`, whose subject is `agent`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        is_ours = isinstance(error, InputError) and not isinstance(error, IllegalAction | UnfitPlayer)
        if is_ours and not _place(error):
            raise
        raise InputError(f"{agent} {fault(error)}") from error


@contextmanager
def blaming_seated(agents: Mapping[str, Agent]) -> Iterator[None]:
    """Like `blaming`, for whichever of these named agents an environment's driver finds at fault."""
    try:
        yield
    except Exception as error:
        if (culprit := culprit_of(error)) is None:
            raise
        names = (name for name in agents if any(each is culprit.agent for each in members_of(agents[name])))
        name = next(names, describe_agent(culprit.agent))
        cause = error.__cause__ if error.__cause__ and culprit_of(error.__cause__) else error
        where = f"  Where: table {culprit.row}, seat {culprit.seat}"
        kind = IllegalAction if isinstance(cause, IllegalAction) else InputError
        raise kind(f"The agent {name!r} {fault(cause)}\n{where}") from cause


def _place(error: BaseException) -> str | None:
    """Where in the agent's own code it raised: the last line reached in the first file that isn't ours."""
    frames = list(traceback.walk_tb(error.__traceback__))
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    # Whatever comes before the driver is its caller, such as a learning library.
    start = modules.index("spades_env.seats.driver") if "spades_env.seats.driver" in modules else 0
    places = [
        (frame.f_code.co_filename, line)
        for (frame, line), module in zip(frames[start:], modules[start:], strict=True)
        if module.partition(".")[0] not in _CALLERS
    ]
    return next((f"{file}, line {line}" for file, line in reversed(places) if file == places[0][0]), None)
