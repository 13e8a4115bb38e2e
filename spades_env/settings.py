"""Validated settings, and the TOML files that hold them."""

import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from spades_env.errors import InputError, unknown

MAX_TOML_BYTES = 1_000_000


class Settings(BaseModel):
    """Frozen, validated fields. Mistakes raise `InputError`, naming the field and the nearest choice."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problems = [each for each in error.errors() if each["type"] != "default_factory_not_called"]
            raise InputError(" ".join(map(_describe, problems))) from None

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        checked = {}
        for key, value in fields.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
            if name in checked:
                raise InputError(f"{name} is given twice.")
            kind = cls.model_fields[name].annotation
            if typing.get_origin(kind) is typing.Literal and isinstance(value, str):
                value = value.strip().lower()
                if value not in typing.get_args(kind):
                    raise unknown(name, value, map(str, typing.get_args(kind)))
            if isinstance(value, bool) and kind in (int, float, int | None, float | None):
                raise InputError(f"{name} must be a number, not {str(value).lower()}.")
            checked[name] = value
        return checked


def _describe(problem: Mapping[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "a value is required."
    else:
        text = f"{problem['msg']}, not {problem['input']!r:.80}."
    return f"{place}: {text}" if place else text


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, with or without a byte-order mark. Any failure raises an `InputError` naming it."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
        if len(content) > MAX_TOML_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TOML_BYTES:,} bytes for a TOML file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except InputError:
        raise
    except ValueError as error:  # bad syntax, or a number too long to convert
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
