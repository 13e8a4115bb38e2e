"""The errors that mean "the input is wrong", and the wording they share."""

import difflib
import operator
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """A mistake in something the user supplied. The message alone is enough to mend it."""


class IllegalAction(InputError):
    """An action that the rules don't allow now. The game is unchanged."""


class UnclearReply(InputError):
    """A reply in words that names no move, or several."""


WRONG_ANSWERS = (IllegalAction, UnclearReply)


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that isn't among `choices`, with the nearest that is."""
    choices = list(choices)
    text = str(name)[:80].lower()
    spelled = {choice.lower(): choice for choice in choices}
    nearest = [spelled[each] for each in difflib.get_close_matches(text, spelled, n=1, cutoff=0.6)]
    nearest += [choice for choice in choices if len(text) > 2 and text in choice]
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r:.80}.{hint} The choices are: {', '.join(choices) or 'none'}.")


def choose(kind: str, value: Any, choices: Sequence[str]) -> str:
    name = value.strip().lower() if isinstance(value, str) else None
    if name is None or name not in choices:
        raise unknown(kind, value, choices)
    return name


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int within `low..high`. Floats and bools are refused rather than rounded."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r:.80}.")
    return number
