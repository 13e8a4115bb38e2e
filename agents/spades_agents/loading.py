"""From the text that names an agent to the agent."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import TypeAlias

from spades_agents.faults import blaming
from spades_agents.weights import read_weights
from spades_env.agent import Agent, Team
from spades_env.errors import InputError, unknown

AgentLike: TypeAlias = Agent | str | os.PathLike[str]

# By entry point, so that naming one agent doesn't import, or compile, the others.
_BUILT_IN = {
    "random": "spades_agents.scripted:Random",
    "greedy": "spades_agents.scripted:Greedy",
    "heuristic": "spades_agents.scripted:Heuristic",
    "search": "spades_agents.search:Search",
    "pretrained": "spades_agents.network:pretrained",
    "expert": "spades_agents.search:Expert",
}
_NETWORKS = {"mlp": "spades_agents.policy:PolicyNetwork", "values": "spades_agents.network:ValueNetwork"}
_MODEL_ADAPTER = "spades_training:load_model"
NAMES = tuple(_BUILT_IN)

MAX_SPEC_LENGTH = 4096
_REFERENCE = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")
_SOURCE_FILE = re.compile(r"(?P<file>[^+,]+\.py)(:(?P<attribute>[\w.]+))?")


def load(spec: AgentLike, trust: bool = False) -> Agent:
    """The agent that `spec` names. An agent is returned as it is.

    `spec` is a built-in name with options (`search,samples=200`), a run folder, a weights file,
    `module:attribute`, or `A+B` for a team. A Stable-Baselines3 `.zip` runs code when it is loaded,
    so it needs `trust`.
    """
    if isinstance(spec, os.PathLike):
        return _from_path(Path(spec), trust)
    if not isinstance(spec, str):
        return _from_object(spec, repr(spec))
    if len(spec) > MAX_SPEC_LENGTH:
        raise InputError(f"An agent's name can't be longer than {MAX_SPEC_LENGTH:,} characters.")
    text = spec.strip()
    name, *options = (part.strip() for part in text.split(","))
    if source := _SOURCE_FILE.fullmatch(text):
        file = Path(source["file"])
        where = "" if file.parent == Path() else f", with PYTHONPATH={file.parent}"
        raise InputError(
            f"An agent in {file} is named as module:attribute. "
            f"Write {file.stem}:{source['attribute'] or 'NAME'}{where}."
        )
    if text.lower() not in _BUILT_IN and os.path.exists(os.path.expanduser(text)):
        return _from_path(Path(text).expanduser(), trust)
    if "+" in text:
        return Team([load(member, trust) for member in text.split("+")])
    if name.lower() in _BUILT_IN:
        return _built_in(name.lower(), options)
    if _REFERENCE.fullmatch(text):
        with blaming(f"While it was being loaded, the agent {text!r}"):
            return _from_module(text)
    module, _, attribute = text.partition(".")
    if module.isidentifier() and attribute not in ("zip", "safetensors") and os.path.isfile(f"{module}.py"):
        raise InputError(f"An agent in {module}.py is named as {module}:{attribute or 'NAME'}.")
    if os.sep in text or "." in text:
        raise InputError(f"There is no run folder or weights file at {text}.")
    raise unknown("agent", name, NAMES)


def _resolve(reference: str) -> Callable[..., Agent]:
    return EntryPoint("", reference, "").load()


def _built_in(name: str, options: list[str]) -> Agent:
    make = _resolve(_BUILT_IN[name])
    allowed = inspect.signature(make).parameters
    chosen: dict[str, object] = {}
    for option in options:
        key, equals, value = (part.strip() for part in option.partition("="))
        key = key.lower()
        if key in _BUILT_IN:
            raise InputError(f"A comma gives {name} an option. For a team, write {name}+{key}.")
        if key not in allowed:
            raise unknown(f"option of {name}", key, allowed)
        if not equals or key in chosen:
            raise InputError(f"Give {key} once, with a value, as in {name},{key}=VALUE.")
        chosen[key] = int(value) if re.fullmatch(r"-?[0-9]{1,30}", value) else value
    return make(**chosen)


def _from_path(path: Path, trust: bool) -> Agent:
    if path.is_dir():
        if not (path / "weights.safetensors").is_file():
            raise InputError(f"{path} is not a run folder with an agent: it has no weights.safetensors.")
        path /= "weights.safetensors"
    if not path.is_file():
        raise InputError(f"There is no run folder or weights file at {path}.")
    if path.suffix.lower() == ".zip":
        return _from_model(path, trust)
    tensors, header = read_weights(path)
    try:
        if str(header.kind) not in _NETWORKS:
            raise unknown("kind of network", header.kind, _NETWORKS)
        return _resolve(_NETWORKS[header.kind])(tensors, header)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_model(path: Path, trust: bool) -> Agent:
    if not trust:
        raise InputError(
            f"{path} is a Stable-Baselines3 model, and loading one can run any code. "
            "If you trust its source, pass --trust (from Python, trust=True)."
        )
    try:
        load_model = _resolve(_MODEL_ADAPTER)
    except ModuleNotFoundError as error:
        raise InputError(f'{path} needs {error.name}: in the project, run pip install ".[train]".') from None
    return load_model(path)


def _from_module(reference: str) -> Agent:
    module_name, attributes = reference.split(":")
    if os.getcwd() not in sys.path and "" not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        raise InputError(f"Can't import {module_name} for the agent {reference}: {error}.") from None
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise unknown(f"name in {module_name}", attribute, (n for n in dir(found) if n[0] != "_"))
        found = getattr(found, attribute)
    return _from_object(found, reference)


def _from_object(found: object, name: str) -> Agent:
    if isinstance(found, type) or (callable(found) and not isinstance(found, Agent)):
        try:
            inspect.signature(found).bind()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name:.200} must make an agent when called with no arguments: {error}. "
                "An agent is an object with act(view)."
            ) from None
        found = found()
    if not isinstance(found, Agent):
        raise InputError(f"{name:.200} is not an agent: an agent is an object with act(view).")
    return found
