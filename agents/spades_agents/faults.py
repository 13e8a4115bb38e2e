"""Saying what went wrong in an agent's own code, in place of a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from spades_env.errors import IllegalAction, InputError

_CALLERS = ("spades_env", "spades_agents", "spades_cli", "contextlib", "importlib")


def fault(error: BaseException) -> str:
    """What an agent did, as the rest of a sentence about it."""
    if place := _place(error):
        return f"raised {type(error).__name__}: {error} ({place})"
    what = "played illegally." if isinstance(error, IllegalAction) else "could not be asked:"
    return f"{what} {error}"


@contextmanager
def blaming(agent: str) -> Iterator[None]:
    """Make an agent's exception or illegal action an `InputError` that starts with these words for it."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) and not isinstance(error, IllegalAction) and not _place(error):
            raise
        raise InputError(f"{agent} {fault(error)}") from error


def _place(error: BaseException) -> str | None:
    """The last line reached in the first file that isn't one of ours."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _CALLERS
    ]
    return next((f"{file}, line {line}" for file, line in reversed(places) if file == places[0][0]), None)
