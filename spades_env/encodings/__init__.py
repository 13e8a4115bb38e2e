"""Encodings turn what a seat knows into an array, and number its actions."""

from collections.abc import Callable
from typing import Any

from spades_env.encodings._layout import Field, Layout
from spades_env.encodings.base import Encoding
from spades_env.encodings.builtin import Flat, History, Relative, Slots
from spades_env.encodings.custom import Custom
from spades_env.errors import InputError, unknown
from spades_env.rules import Rules, RulesLike, as_rules

__all__ = ["NAMES", "Encoding", "Field", "Layout", "as_encoding"]

_BUILT_IN: dict[str, Callable[[Rules], Encoding]] = {
    "flat": Flat,
    "relative": Relative,
    "history": History,
    "slots": Slots,
}
NAMES = tuple(_BUILT_IN)
"""The names of the built-in encodings."""


def as_encoding(encoding: Any, rules: RulesLike = "standard") -> Encoding:
    """Make the `Encoding` that an environment's `encoding` setting stands for.

    Args:
        encoding: `"flat"`, `"relative"`, `"history"` or `"slots"`; a function from a `View` to a flat array
            of numbers; or an object with such a method `encode(view)`, and optionally `name`, `version`,
            `low` and `high`.
        rules: The rules, which decide the sizes.

    Returns:
        The encoding for these rules.
    """
    rules = as_rules(rules)
    if isinstance(encoding, Custom):
        encoding = encoding.source
    elif type(encoding) in _BUILT_IN.values():
        encoding = encoding.name
    if isinstance(encoding, str):
        if encoding.strip().lower() not in _BUILT_IN:
            raise unknown("encoding", encoding, NAMES)
        return _BUILT_IN[encoding.strip().lower()](rules)
    if isinstance(encoding, type) or not callable(getattr(encoding, "encode", encoding)):
        raise InputError(
            f"{encoding!r:.80} is not an encoding. Give one of {', '.join(NAMES)}, a function of a view, "
            "or an object with encode(view)."
        )
    return Custom(rules, encoding)
