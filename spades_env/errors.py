"""The errors that mean "the input is wrong", and the wording they share."""

import difflib
import numbers
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """A mistake in something that the user supplied. The message names the cause and says what to change."""


class IllegalAction(InputError):
    """An action that the rules don't allow now. The message names the rule, and the game is unchanged."""


class UnclearReply(InputError):
    """A language model's reply that names no move, or several."""


WRONG_ANSWERS = (IllegalAction, UnclearReply)
"""The errors after which a random action may be played instead, if the user allows that."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Build the error for a `name` that isn't among `choices`, suggesting the nearest that is."""
    choices = list(choices)
    text = str(name)[:80].lower()
    spelled = {choice.lower(): choice for choice in choices}
    nearest = [spelled[each] for each in difflib.get_close_matches(text, spelled, n=1, cutoff=0.6)]
    nearest += [choice for choice in choices if len(text) > 2 and text in choice]
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r:.80}.{hint} The choices are: {', '.join(choices) or 'none'}.")


def choose(kind: str, value: Any, choices: Sequence[str]) -> str:
    """Return `value` as one of `choices`, ignoring case and outer spaces, or raise `unknown(kind, ...)`."""
    name = value.strip().lower() if isinstance(value, str) else None
    if name is None or name not in choices:
        raise unknown(kind, value, choices)
    return name


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as an int from `low` to `high`, or raise `InputError`. Floats and bools are refused."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r:.80}.")
    return number


def real_number(name: str, value: Any, zero: bool = True) -> float:
    """Return `value` as a finite float above 0, or at least 0 if `zero`. Else raise `InputError`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_real and 0 <= value <= sys.float_info.max and (zero or value)):
        span = "a finite number of at least 0" if zero else "a number above 0"
        raise InputError(f"{name} must be {span}, not {value!r:.80}.")
    return float(value)
