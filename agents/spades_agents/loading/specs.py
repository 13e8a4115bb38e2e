"""The grammar of a spec, the text that names an agent.

`+` joins partners, and `,` adds options, except within a path.
"""

import os
import re

from spades_env.errors import InputError

MAX_SPEC_LENGTH = 4096

_REFERENCE = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None}
_MAX_PIECES = 16  # in one path


def is_reference(text: str) -> bool:
    """Whether it has the form `module:attribute`."""
    return bool(_REFERENCE.fullmatch(text))


def is_path(text: str) -> bool:
    """Whether a file or folder of this name exists."""
    text = text.strip()
    return os.path.exists(text if "\0" in text else os.path.expanduser(text))


def split_team(text: str) -> list[str]:
    """The members of `A+B`."""
    return _split(text, "+")


def split_options(text: str) -> list[str]:
    """The name, and then each `key=value`."""
    return _split(text, ",")


def option_texts(name: str, options: list[str]) -> dict[str, str]:
    """The values of the agent `name`'s `key=value` options, by key and still as text.

    Raises:
        InputError: If a key has no value, or is given twice.
    """
    texts: dict[str, str] = {}
    for option in options:
        key, equals, text = (part.strip() for part in option.partition("="))
        if not equals or key in texts:
            raise InputError(f"Give {key} once, with a value, as in {name},{key}=VALUE.")
        texts[key] = text
    return texts


def as_value(text: str) -> object:
    """An option's value: a number, `true`, `false` or `none`, or else text. Quotes keep it text."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)


def _split(text: str, mark: str) -> list[str]:
    """Split at each `mark` that is not inside an existing path, a number or a quoted value."""
    pieces, parts = text.split(mark), []
    while pieces:
        runs = range(min(len(pieces), _MAX_PIECES), 1, -1)
        length = next((n for n in runs if _is_whole(mark.join(pieces[:n]), len(pieces[0]), pieces[n - 1])), 1)
        parts.append(mark.join(pieces[:length]).strip())
        del pieces[:length]
    return parts


def _is_whole(text: str, head: int, tail: str) -> bool:
    """Whether one path or value runs from the first `head` characters of the text into its `tail`."""
    starts = [0, *(found.end() for found in re.finditer("=", text[:head]))]
    ends = [len(text), *(len(text) - len(tail) + found.start() for found in re.finditer(",", tail))]
    for start in starts[-_MAX_PIECES:]:
        for end in ends[:_MAX_PIECES]:
            value = text[start:end].strip()
            if is_path(value) or (
                start and (_NUMBER.fullmatch(value) or re.fullmatch(r"(['\"])(?:(?!\1).)*\1", value))
            ):
                return True
    return False
