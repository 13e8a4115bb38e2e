"""A spec is the text that names an agent. It is parsed once, into a `Spec`.

`+` joins partners, and `,` adds options, except within a path.
"""

import functools
import importlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from spades_agents.loading.registry import BUILT_IN, HELD_OUT, NAMES, NAMING_OPTIONS, NEWEST, TRAINING
from spades_env.errors import InputError, unknown

MAX_SPEC_LENGTH = 4096

_SOURCE_FILE = re.compile(r"(?P<file>[^+,]+\.py)(:(?P<attribute>[\w.]+))?")
_REFERENCE = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None}
_MAX_PIECES = 16  # in one path


@dataclass(frozen=True)
class Spec:
    """What a name means. `str(spec)` will always mean the same agent, so show and store that."""

    text: str
    """As it was given, with a version added to each bare name."""
    kind: Literal["built-in", "code", "file", "team", "invalid"] = field(compare=False)
    name: str = field(default="", compare=False)
    """Without options: a built-in name with its version, `module:attribute`, or a path."""
    options: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """A value that names an agent or a belief model is a `Spec` too."""
    partners: tuple["Spec", ...] = field(default=(), compare=False)
    problem: str = field(default="", compare=False)
    """Why it is invalid."""

    @staticmethod
    def parse(given: "str | os.PathLike[str] | Spec", bare: Mapping[str, str] = NEWEST) -> "Spec":
        """Read any text, without importing anything. What names no agent is `invalid`, and keeps its text.

        Args:
            given: A spec, or a path, which is never taken for anything else.
            bare: What names without a version mean.
        """
        if isinstance(given, Spec):
            return given
        if not isinstance(given, str):
            return _file(os.fspath(given))
        if len(given) > MAX_SPEC_LENGTH:
            return _invalid(given, f"An agent's name can't be longer than {MAX_SPEC_LENGTH:,} characters.")
        texts = _split(given, "+")
        if len(texts) == 1:
            return _single(given, bare)
        partners = tuple(_single(text, bare) for text in texts)
        renamed = [partner.text for partner in partners]
        return Spec(given if renamed == texts else "+".join(renamed), "team", partners=partners)

    def __str__(self) -> str:
        return self.text

    @property
    def members(self) -> tuple["Spec", ...]:
        """A team's partners, or else this spec alone."""
        return self.partners or (self,)

    def within(self) -> Iterator["Spec"]:
        """Yield every single name in it: each member, and what its options name, at any depth."""
        for member in self.members:
            yield member
            for value in member.options.values():
                yield from value.within() if isinstance(value, Spec) else ()

    @property
    def names(self) -> tuple[str, ...]:
        """The `name` of all that is `within` it and valid."""
        return tuple(dict.fromkeys(each.name for each in self.within() if each.kind != "invalid"))

    @property
    def runs_code(self) -> bool:
        """Whether loading it would import a module that it chooses."""
        return any(each.kind == "code" for each in self.within())

    def imported(self) -> Any:
        """Import what `module:attribute` names. This runs its code. The working directory is searched too."""
        if self.kind != "code":
            raise InputError(self.problem or f"{self.text!r:.80} is not of the form module:attribute.")
        module, attributes = self.name.split(":")
        if os.getcwd() not in sys.path and "" not in sys.path:
            sys.path.append(os.getcwd())
        importlib.invalidate_caches()
        try:
            found = importlib.import_module(module)
        except (ImportError, SyntaxError) as error:
            raise InputError(f"Can't import {module} for {self.name}: {error}.") from None
        for attribute in attributes.split("."):
            if not hasattr(found, attribute):
                raise unknown(f"name in {module}", attribute, (n for n in dir(found) if n[0] != "_"))
            found = getattr(found, attribute)
        return found

    def bound(self) -> Any:
        """Like `imported`, with any options, as in `nets:Gru,width=64`, bound as keyword arguments."""
        found = self.imported()
        if self.options and not callable(found):
            raise InputError(f"{self.name} takes no options: those go to a class or a function.")
        return functools.partial(found, **self.options) if self.options else found


def is_reference(text: str) -> bool:
    """Whether it has the form `module:attribute`, with or without options."""
    return bool(_REFERENCE.fullmatch(text.partition(",")[0].strip()))


def _single(given: str, bare: Mapping[str, str]) -> Spec:
    text = given.strip()
    name, *options = _split(text, ",")
    is_built_in = name.lower() in BUILT_IN or name.lower() in bare
    if source := _SOURCE_FILE.fullmatch(name):
        file = Path(source["file"])
        where = "" if file.parent == Path() else f", with PYTHONPATH={file.parent}"
        advice = f"Write {file.stem}:{source['attribute'] or 'NAME'}{where}."
        return _invalid(given, f"An agent in {file} is named as module:attribute. {advice}")
    if (options or not is_built_in) and _exists(text):
        return _file(text)
    for option in filter(_is_reserved, options):
        return _invalid(given, f"A comma gives {name} an option. For a team, write {name}+{option}.")
    if not (is_built_in or _REFERENCE.fullmatch(name) or (options and _exists(name))):
        return _invalid(given, _not_found(name if all("=" in each for each in options) else text, name))
    is_code = not is_built_in and bool(_REFERENCE.fullmatch(name))
    values, renamed = {}, list(options)
    for place, option in enumerate(options):
        key, equals, value = (part.strip() for part in option.partition("="))
        known = key if is_code else key.lower()
        if not equals or known in values:
            return _invalid(given, f"Give {key} once, with a value, as in {name},{key}=VALUE.")
        values[known] = _as_value(value)
        if is_built_in and known in NAMING_OPTIONS and values[known] is not None:
            inner = values[known] if isinstance(values[known], str) else value
            values[known] = nested = Spec.parse(inner, bare)
            renamed[place] = option if nested.text == inner else f"{key}={value.replace(inner, nested.text)}"
    if is_code:
        return Spec(given, "code", name, values)
    shown = bare.get(name.lower(), name) if is_built_in else _file(name).text
    given = given if (shown, renamed) == (name, options) else ",".join([shown, *renamed])
    return (
        Spec(given, "built-in", shown.lower(), values) if is_built_in else Spec(given, "file", name, values)
    )


def _file(path: str) -> Spec:
    return Spec(os.path.join(os.curdir, path) if _is_reserved(path) else path, "file", path)


def _invalid(text: str, problem: str) -> Spec:
    return Spec(text, "invalid", problem=problem)


def _is_reserved(name: str) -> bool:
    return name.lower() in BUILT_IN or name.lower() in NEWEST


def _not_found(text: str, name: str) -> str:
    module, _, attribute = text.partition(".")
    is_weights = attribute in ("zip", "safetensors", "onnx")
    if module.isidentifier() and not is_weights and os.path.isfile(f"{module}.py"):
        return f"An agent in {module}.py is named as {module}:{attribute or 'NAME'}."
    if os.path.dirname(text) or "." in text:
        return f"There is no run folder or weights file at {text}."
    return str(
        unknown("agent", name, (*TRAINING, *HELD_OUT) if name.lower().startswith("partner") else NAMES)
    )


def _exists(text: str) -> bool:
    text = text.strip()
    return os.path.exists(text if "\0" in text else os.path.expanduser(text))


def _as_value(text: str) -> Any:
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
            if _exists(value) or (
                start and (_NUMBER.fullmatch(value) or re.fullmatch(r"(['\"])(?:(?!\1).)*\1", value))
            ):
                return True
    return False
