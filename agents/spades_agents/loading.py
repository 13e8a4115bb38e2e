"""From the text that names an agent to the agent."""

import functools
import importlib
import inspect
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any, TypeAlias

from spades_agents.faults import blaming
from spades_agents.specs import as_value, is_path, is_reference, split_options, split_team
from spades_agents.weights import read_weights
from spades_env.agent import Agent, check_agent, describe_agent, has_method, is_agent
from spades_env.errors import InputError, unknown
from spades_env.rules import Rules
from spades_env.team import Team, close_agents

AgentLike: TypeAlias = Agent | str | os.PathLike[str]

# By entry point, so that naming one agent doesn't import, or compile, the others.
_BUILT_IN = {
    "random": "spades_agents.scripted:Random",
    "greedy": "spades_agents.scripted:Greedy",
    "heuristic": "spades_agents.scripted:Heuristic",
    "search": "spades_agents.search:Search",
    "pretrained": "spades_agents.network:pretrained",
    "pretrained-v1": "spades_agents.network:pretrained",
    "expert": "spades_agents.search:Expert",
}
_NETWORKS = {
    "mlp": "spades_agents.policy:PolicyNetwork",
    "values": "spades_agents.network:ValueNetwork",
    "table": "spades_agents.exact:TabularPolicy",
}
_TORCH_LOADERS = {
    "load_model": "spades_training:load_model",
    "load_module": "spades_training.module_agent:load_module",
}
NAMES = tuple(_BUILT_IN)

MAX_SPEC_LENGTH = 4096
_RUN_WEIGHTS = "weights.safetensors"
_SOURCE_FILE = re.compile(r"(?P<file>[^+,]+\.py)(:(?P<attribute>[\w.]+))?")


def load(spec: AgentLike, trust: bool = False) -> Agent:
    """The agent that `spec` names. An agent is returned as it is.

    `spec` is a built-in name or `module:attribute`, either with options (`search,samples=200`), a run folder,
    a weights file, or `A+B` for a team. A Stable-Baselines3 `.zip` runs code when it is loaded,
    so it needs `trust`.
    """
    if isinstance(spec, os.PathLike):
        return _from_path(Path(spec), trust)
    if not isinstance(spec, str):
        return _from_object(spec, repr(spec), {})
    if len(spec) > MAX_SPEC_LENGTH:
        raise InputError(f"An agent's name can't be longer than {MAX_SPEC_LENGTH:,} characters.")
    if len(members := split_team(spec)) > 1:
        return team(*members, trust=trust)
    text = spec.strip()
    name, *options = split_options(text)
    if source := _SOURCE_FILE.fullmatch(name):
        file = Path(source["file"])
        where = "" if file.parent == Path() else f", with PYTHONPATH={file.parent}"
        raise InputError(
            f"An agent in {file} is named as module:attribute. "
            f"Write {file.stem}:{source['attribute'] or 'NAME'}{where}."
        )
    if text.lower() not in _BUILT_IN and is_path(text):
        return _from_path(Path(text).expanduser(), trust)
    if name.lower() in _BUILT_IN:
        if os.path.isfile(os.path.join(text, _RUN_WEIGHTS)):
            notice = f"{text!r} is the built-in agent. For the run folder of that name, write .{os.sep}{text}"
            warnings.warn(notice, stacklevel=2)
        return _built_in(name.lower(), options)
    if is_reference(name):
        with blaming(f"While it was being loaded, the agent {text!r}"):
            return _from_object(imported(name), name, {key: as_value(v) for key, v in _pairs(name, options)})
    module, _, attribute = text.partition(".")
    if module.isidentifier() and attribute not in ("zip", "safetensors") and os.path.isfile(f"{module}.py"):
        raise InputError(f"An agent in {module}.py is named as {module}:{attribute or 'NAME'}.")
    if os.sep in text or "." in text:
        raise InputError(f"There is no run folder or weights file at {text}.")
    raise unknown("agent", name, NAMES)


def team(*members: AgentLike, trust: bool = False) -> Agent:
    """Partners who differ, as agents or names. The first takes the team's lowest seat, and so on."""
    if not members:
        raise InputError("A team needs at least one agent.")
    with Loader(trust) as loader:
        agents = [loader.load(member) for member in members]
        owned = loader.hand_over()
    return Team(agents, list(map(name_of, members, agents)), owned)


def name_of(spec: AgentLike, agent: Agent) -> str:
    """What results and messages call the agent that was loaded from `spec`."""
    return os.fspath(spec) if isinstance(spec, str | os.PathLike) else describe_agent(agent)


def runs_code(spec: str) -> bool:
    """Whether loading this name would import a module that it chooses."""
    for member in split_team(spec):
        name, *options = split_options(member)
        inner = (option.partition("=")[2] for option in options)
        if not is_path(member) and (is_reference(name) or any(map(runs_code, inner))):
            return True
    return False


class Loader(AbstractContextManager["Loader"]):
    """Loads the agents of one run, and at its end closes those that it made. Objects stay their owner's."""

    def __init__(self, trust: bool = False) -> None:
        self.trust = trust
        self.named: dict[str, Agent] = {}
        """Those that it has loaded by name."""
        self._made: list[Agent] = []

    def load(self, spec: AgentLike, rules: Rules | None = None) -> Agent:
        """With `rules`, an agent that can't play by them is refused."""
        agent = load(spec, self.trust)
        if agent is not spec:
            self._made += [agent] * has_method(agent, "close")
            self.named[name_of(spec, agent)] = agent
        if rules is not None:
            with blaming(f"While checking the rules, the agent {name_of(spec, agent)!r}"):
                check_agent(agent, rules)
        return agent

    def name_of(self, agent: Agent) -> str | None:
        """The name that an agent was loaded by, if it is the latest of that name."""
        return next((name for name, made in self.named.items() if made is agent), None)

    def hand_over(self) -> list[Agent]:
        """Those of the agents that it made which need closing. That is now up to the caller."""
        made, self._made = self._made, []
        self.named.clear()
        return made

    def close(self) -> None:
        with blaming("While closing, an agent"):
            close_agents(*self.hand_over())

    def __exit__(self, kind: object, *_: object) -> None:
        # An agent that has failed may well fail to close too, and the first fault is the one to tell.
        with suppress(*([InputError] if kind else [])):
            self.close()


def _resolve(reference: str) -> Callable[..., Agent]:
    return EntryPoint("", reference, "").load()


def _pairs(name: str, options: list[str]) -> list[tuple[str, str]]:
    pairs: dict[str, str] = {}
    for option in options:
        key, equals, value = (part.strip() for part in option.partition("="))
        if key.lower() in _BUILT_IN and not equals:
            raise InputError(f"A comma gives {name} an option. For a team, write {name}+{key}.")
        if not equals or key in pairs:
            raise InputError(f"Give {key} once, with a value, as in {name},{key}=VALUE.")
        pairs[key] = value
    return list(pairs.items())


def _built_in(name: str, options: list[str]) -> Agent:
    make = _resolve(_BUILT_IN[name])
    allowed = inspect.signature(make).parameters
    chosen: dict[str, object] = {}
    for key, value in _pairs(name, [re.sub("^[^=]*", lambda key: key[0].lower(), each) for each in options]):
        if key not in allowed:
            raise unknown(f"option of {name}", key, allowed)
        chosen[key] = value if key == "network" else as_value(value)
    return make(**chosen)


def _from_path(path: Path, trust: bool) -> Agent:
    if path.is_dir():
        if not (path / _RUN_WEIGHTS).is_file():
            raise InputError(f"{path} is not a run folder with an agent: it has no weights.safetensors.")
        path /= _RUN_WEIGHTS
    if not path.is_file():
        raise InputError(f"There is no run folder or weights file at {path}.")
    if path.suffix.lower() == ".zip":
        return _from_model(path, trust)
    tensors, header = read_weights(path)
    if header.kind == "module":
        if not trust:
            raise InputError(
                f"{path} names code of its author's ({header.network!r:.80}, on {header.encoding!r:.80}), "
                "and loading it runs that code. If you trust it, pass --trust (from Python, trust=True)."
            )
        return _from_training("load_module", path)(path.parent, tensors, header)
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
    return _from_training("load_model", path)(path)


def _from_training(loader: str, path: Path) -> Callable[..., Agent]:
    try:
        return _resolve(_TORCH_LOADERS[loader])
    except ModuleNotFoundError as error:
        raise InputError(f'{path} needs {error.name}: in the project, run pip install ".[train]".') from None


def call_with_options(reference: str) -> Any:
    """What `module:attribute` names; with options, as in `nets:Gru,width=64`, a call of it that has them."""
    name, *options = split_options(reference)
    found: Any = imported(name)
    if options and not callable(found):
        raise InputError(f"{name} takes no options: those go to a class or a function.")
    chosen = {key: as_value(value) for key, value in _pairs(name, options)}
    return functools.partial(found, **chosen) if chosen else found


def imported(reference: str) -> object:
    """What `module:attribute` names. The working directory is searched too."""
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


def _from_object(found: Any, name: str, options: dict[str, object]) -> Agent:
    if callable(found) and not is_agent(found):
        try:
            inspect.signature(found).bind(**options)
        except (TypeError, ValueError) as error:
            given = f"the options {', '.join(options)}" if options else "no arguments"
            raise InputError(
                f"{name:.200} must make an agent when called with {given}: {error}. "
                "An agent is an object with act(view)."
            ) from None
        found = found(**options)
    elif options:
        raise InputError(
            f"{name:.200} takes no options: those go to a class or a function that makes an agent."
        )
    if not is_agent(found):
        raise InputError(f"{name:.200} is not an agent: an agent is an object with act(view).")
    return found
