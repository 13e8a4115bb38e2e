"""Checking what agents answer, and recording which of them a fault came from."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.table import Ints
from spades_env.errors import IllegalAction, InputError

Scores: TypeAlias = NDArray[np.float64]
Answers: TypeAlias = Ints | list[Any]
"""What an agent said, unchecked. A list may hold anything, and what has yet to be awaited."""

NO_ACTION = -1
"""A placeholder for an answer that is no number, until a random action replaces it."""
_SUM_TOLERANCE = 1e-4


def one_for_each(method: str, given: Any, wanted: int) -> Answers:
    """Return what a batched `method` gave, if that is as many answers as were `wanted`."""
    answers = given if isinstance(given, list | tuple) else np.asarray(given)
    if (shape := getattr(answers, "shape", None)) not in (None, (wanted,)) or len(answers) != wanted:
        found = f"{len(answers)}" if shape is None else f"shape {shape}" if shape else f"{given!r:.60}"
        raise IllegalAction(f"{method} must give {wanted} actions, one for each decision, not {found}.")
    if not isinstance(answers, np.ndarray):
        return list(answers)
    return answers.astype(np.int64) if answers.dtype.kind in "iu" else answers.tolist()


def fault_in_chances(given: Any, legal: tuple[int, ...]) -> str:
    """Say what is wrong with an answer of `probabilities(view)`, if anything is."""
    if not isinstance(given, Mapping):
        return "must give a dict of actions and their chances"
    if not all(isinstance(chance, numbers.Real) and float(chance) >= 0 for chance in given.values()):
        return "must give numbers from 0 to 1"
    if any(chance and action not in legal for action, chance in given.items()):
        return "gave a chance to an illegal action"
    if not math.isclose(sum(given.values()), 1, abs_tol=_SUM_TOLERANCE):
        return "must give chances that add up to 1"
    return ""


def as_scores(given: Any, legal: Sequence[int], are_chances: bool, who: object) -> Scores:
    """Return the scores of the `legal` actions, from an answer of `probabilities(view)` or `values(view)`."""
    try:
        found = np.array([given.get(action, 0 if are_chances else -np.inf) for action in legal], float)
    except (AttributeError, TypeError, ValueError):
        found = np.full(len(legal), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = np.log(found) if are_chances else found
    if not np.isfinite(found.max()):
        method, best = ("probabilities", "above 0") if are_chances else ("values", "finite")
        raise InputError(
            f"{method}(view) of {repr(who)!r:.80} must give a dict of legal actions and their numbers, "
            f"with the highest {best} and none NaN, not {given!r:.200}."
        )
    return found


class UnfitPlayer(InputError):
    """`fresh` returned something unusable. The message is a predicate, to follow the agent's name."""


class Culprit(NamedTuple):
    """Which agent an exception came from, and where."""

    agent: Any
    row: int
    seat: int
    among: int = 1
    """How many decisions the failed call was asked for. `row` is the first of them."""


def culprit_of(error: BaseException) -> Culprit | None:
    """Return the agent and the table that `accuse` recorded on an exception, if any."""
    return getattr(error, "_spades_culprit", lambda: None)()


class _CulpritHolder:
    """Holds a culprit on an exception. It pickles as empty, because agents may not pickle."""

    def __init__(self, culprit: Culprit | None = None) -> None:
        self._culprit = culprit

    def __call__(self) -> Culprit | None:
        return self._culprit

    def __reduce__(self) -> tuple[Any, ...]:
        return _CulpritHolder, ()


def accuse(error: BaseException, culprit: Culprit) -> BaseException:
    """Record `culprit` on `error`, and return it unwrapped, so that callers can still catch its type."""
    vars(error)["_spades_culprit"] = _CulpritHolder(culprit)
    return error
