"""A release's public names, parameters and flags, as JSON: python scripts/public_names.py > FILE

At each release, keep the output in tests/samples as release-VERSION.json. The tests hold later ones to it.
"""

import importlib
import inspect
import json
import re
from pathlib import Path
from typing import Any

import typer

from spades_cli.main import app

API_PAGE = Path(__file__).resolve().parent.parent / "docs" / "api.md"


def listed_names() -> dict[str, list[str]]:
    """The public modules, each with its names, as docs/api.md lists them."""
    rows = re.findall(r"^- \*\*`(spades_[\w.]+)`\*\*(.*)", API_PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return {module: re.findall(r"`(\w+)`", names) for module, names in rows}


def _parameters(function: Any) -> list[list[str]]:
    """(name, kind, default), with a default that isn't plain data as `?`, and none as an empty text."""

    def shown(default: Any) -> str:
        is_plain = isinstance(default, int | float | str | tuple | None)
        return "" if default is inspect.Parameter.empty else repr(default) if is_plain else "?"

    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, shown(each.default)] for each in found if each.name != "self"]


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("spades_")


def public_names() -> dict[str, list[list[str]]]:
    names: dict[str, list[list[str]]] = {}
    for module in listed_names():
        for name in importlib.import_module(module).__all__:
            thing = getattr(importlib.import_module(module), name)
            made_by = thing.__init__ if isinstance(thing, type) else thing
            is_written = inspect.isfunction(made_by) and made_by.__code__.co_filename.endswith(".py")
            names[f"{module}.{name}"] = _parameters(made_by) if is_written and _is_ours(made_by) else []
            for base in filter(_is_ours, thing.__mro__ if isinstance(thing, type) else ()):
                for member in (*inspect.get_annotations(base), *vars(base)):
                    if not member.startswith(("_", "model_")):
                        found = getattr(thing, member, None)
                        is_method = inspect.isfunction(found) or inspect.ismethod(found)
                        names[f"{module}.{name}.{member}"] = _parameters(found) if is_method else []
    for name, command in typer.main.get_command(app).commands.items():  # type: ignore[attr-defined]
        names |= {f"spades {name} {flag}": [] for each in command.params for flag in each.opts}
    return names


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(public_names().items()))
    print("{\n" + ",\n".join(lines) + "\n}")
