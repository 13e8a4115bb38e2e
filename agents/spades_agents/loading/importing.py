"""Finding what `module:attribute` names. Importing a user's module runs its code."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from importlib.metadata import EntryPoint
from typing import Any

from spades_agents.loading.specs import as_value, option_texts, split_options
from spades_env.errors import InputError, unknown


def imported(reference: str) -> object:
    """What a user's `module:attribute` names. The working directory is searched too.

    Raises:
        InputError: If the module can't be imported, or lacks the attribute.
    """
    module_name, attributes = reference.split(":")
    if os.getcwd() not in sys.path and "" not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        raise InputError(f"Can't import {module_name} for {reference}: {error}.") from None
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise unknown(f"name in {module_name}", attribute, (n for n in dir(found) if n[0] != "_"))
        found = getattr(found, attribute)
    return found


def imported_with_options(reference: str) -> Any:
    """Like `imported`, but any options, as in `nets:Gru,width=64`, are bound as keyword arguments."""
    name, *options = split_options(reference)
    found: Any = imported(name)
    if options and not callable(found):
        raise InputError(f"{name} takes no options: those go to a class or a function.")
    chosen = {key: as_value(text) for key, text in option_texts(name, options).items()}
    return functools.partial(found, **chosen) if chosen else found


def own_function(reference: str) -> Callable[..., Any]:
    """One of this project's classes or functions, imported only when it is needed."""
    return EntryPoint("", reference, "").load()
