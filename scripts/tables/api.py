"""Every public name, with its arguments and the first paragraph of its docstring."""

import importlib
import inspect
from typing import Any

MODULES = (
    *("spades_env", "spades_env.rules", "spades_env.cards", "spades_env.actions", "spades_env.text"),
    *("spades_env.envs", "spades_env.encodings", "spades_env.records"),
    *("spades_env.pbn", "spades_agents.review"),
    *("spades_env.render", "spades_env.render.replay", "spades_env.openspiel"),
    *("spades_agents", "spades_agents.scripted", "spades_agents.search", "spades_agents.network"),
    *(
        "spades_agents.solver",
        "spades_agents.function",
        "spades_agents.datasets",
        "spades_agents.arena",
        "spades_agents.exact",
        "spades_training",
    ),
    *("spades_env.jax", "spades_agents.language", "spades_training.torchrl_env"),
)


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("spades_")


def _arguments(function: Any) -> str:
    shown = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and not any(part.startswith("*") for part in shown):
            shown.append("*")
        if each.name not in ("self", "cls"):
            shown.append(str(each.replace(annotation=each.empty)))
    return f"({', '.join(shown)})"


def _summary(thing: Any) -> str:
    paragraph = inspect.cleandoc(thing.__doc__ or "").split("\n\n")[0]
    # Dataclasses and named tuples make up a docstring from their fields.
    return "" if paragraph.startswith(f"{getattr(thing, '__name__', '')}(") else " ".join(paragraph.split())


def _members(kind: type) -> str:
    """A class's own methods and attributes, and those that it has from the project's other classes."""
    members: dict[str, str] = {}
    for base in filter(_is_ours, reversed(kind.__mro__)):
        for name in (*inspect.get_annotations(base), *vars(base)):
            if not name.startswith(("_", "model_")):
                member = getattr(kind, name, None)
                members[name] = name + (
                    _arguments(member) if callable(member) and inspect.isroutine(member) else ""
                )
    return ", ".join(f"`{text}`" for text in members.values())


def _entry(name: str, thing: Any) -> str:
    made_by = thing.__init__ if isinstance(thing, type) else inspect.unwrap(thing)
    takes = _is_ours(made_by) and made_by.__code__.co_filename.endswith(".py")
    members = _members(thing) if isinstance(thing, type) else ""
    line = f"- **`{name}{_arguments(made_by) if takes else ''}`** {_summary(thing)}".rstrip()
    return line + (f"\n  - {members}" if members else "")


def table() -> str:
    lines, seen = [], []
    for module in map(importlib.import_module, MODULES):
        lines += ["", f"## `{module.__name__}`", ""]
        constants = []
        for name in module.__all__:
            thing = getattr(module, name)
            if not (callable(thing) and _is_ours(thing)):
                constants.append(f"`{name}`")
            elif thing not in seen:
                seen.append(thing)
                lines.append(_entry(name, thing))
        lines += [f"- Constants and types: {', '.join(constants)}"] if constants else []
    return "\n".join(lines)
