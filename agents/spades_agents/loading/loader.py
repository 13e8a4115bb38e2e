"""From a spec, the text that names an agent, to the agent."""

import inspect
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, TypeAlias

from spades_agents.faults import blaming
from spades_agents.loading._built_in import NAMES as NAMES
from spades_agents.loading._built_in import is_built_in, maker_of, names_like
from spades_agents.loading._from_files import RUN_WEIGHTS, from_path
from spades_agents.loading.importing import imported
from spades_agents.loading.specs import (
    MAX_SPEC_LENGTH,
    as_value,
    is_path,
    is_reference,
    option_texts,
    split_options,
    split_team,
)
from spades_agents.loading.versions import NEWEST, versioned
from spades_agents.noise import NOISE_OPTIONS, weakened
from spades_env.errors import InputError, unknown
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, check_agent, describe_agent, has_method, is_agent
from spades_env.seats.team import Team, close_agents

AgentLike: TypeAlias = Agent | str | os.PathLike[str]

_SOURCE_FILE = re.compile(r"(?P<file>[^+,]+\.py)(:(?P<attribute>[\w.]+))?")


def load(
    spec: AgentLike, trust: bool = False, *, epsilon: float | None = None, temperature: float | None = None
) -> Agent:
    """The agent that `spec` names. An agent is returned as it is.

    Args:
        spec: A built-in name, `module:attribute`, a run folder or a weights file, with any options after it
            (`search,samples=200`); or `A+B` for a team. A bare `pretrained` or `expert` is the newest.
        trust: Allow files that run code when they are loaded: Stable-Baselines3 `.zip` models, and runs of
            a user's own network.
        epsilon: Weaken the agent: the probability, at each decision, of a uniformly random legal action.
        temperature: Weaken an agent that has `probabilities` or `values`: it samples its actions from their
            softmax at this temperature. For the built-in networks and searches it is in points.

    Both also work in a spec, as in `pretrained,temperature=5`. There, a class or function that itself takes
    an option of that name is given it instead.

    Raises:
        InputError: If `spec` names no agent, or has an option that doesn't fit it.
    """
    agent = _from_spec(spec, trust)
    if epsilon is None and temperature is None:
        return agent
    return _weakened(agent, spec, {"epsilon": epsilon, "temperature": temperature}, agent is not spec)


def team(*members: AgentLike, trust: bool = False) -> Agent:
    """Partners who differ, as one agent. The first takes the team's lowest seat, and so on.

    Args:
        members: Agents, or specs as `load` takes them.
        trust: As for `load`.
    """
    if not members:
        raise InputError("A team needs at least one agent.")
    with Loader(trust) as loader:
        agents = [loader.load(member) for member in members]
        owned = loader.hand_over()
    return Team(agents, list(map(name_of, members, agents)), owned)


def spec_of(given: AgentLike, version: int = NEWEST) -> str | None:
    """Text that will always load this same agent, or None for an object. Bare names get `version`."""
    if isinstance(given, os.PathLike):
        text = os.fspath(given)
        return os.path.join(os.curdir, text) if is_built_in(text) else text
    return versioned(given, version) if isinstance(given, str) else None


def name_of(spec: AgentLike, agent: Agent) -> str:
    """What results and messages call the agent that was loaded from `spec`. It includes any version."""
    return spec_of(spec) or describe_agent(agent)


def runs_code(spec: str) -> bool:
    """Whether loading this spec would import a module that it chooses."""
    for member in split_team(spec):
        name, *options = split_options(member)
        inner = (str(as_value(option.partition("=")[2].strip())) for option in options)
        if not is_path(member) and (is_reference(name) or any(map(runs_code, inner))):
            return True
    return False


class Loader(AbstractContextManager["Loader"]):
    """Loads the agents of one run, and closes them at its end. It never closes one given as an object."""

    def __init__(self, trust: bool = False) -> None:
        self.trust = trust
        self.named: dict[str, Agent] = {}
        """The agents that it has loaded, by their specs as given."""
        self._made: list[Agent] = []

    def load(self, spec: AgentLike, rules: Rules | None = None) -> Agent:
        """The agent that `spec` names. With `rules`, one that can't play by them is refused."""
        agent = load(spec, self.trust)
        if agent is not spec:
            self._made += [agent] * has_method(agent, "close")
            self.named[spec if isinstance(spec, str) else name_of(spec, agent)] = agent
        if rules is not None:
            with blaming(f"While checking the rules, the agent {name_of(spec, agent)!r}"):
                check_agent(agent, rules)
        return agent

    def name_of(self, agent: Agent) -> str | None:
        """An agent's name, with any version, if it is the latest that was loaded by that name."""
        return next((versioned(name) for name, made in self.named.items() if made is agent), None)

    def hand_over(self) -> list[Agent]:
        """Forget all its agents, and return those that the caller must now close."""
        made, self._made = self._made, []
        self.named.clear()
        return made

    def close(self) -> None:
        """Close every agent that it loaded."""
        with blaming("While closing, an agent"):
            close_agents(*self.hand_over())

    def __exit__(self, kind: object, *_: object) -> None:
        # An agent that has failed may well fail to close too, and the first fault is the one to tell.
        with suppress(*([InputError] if kind else [])):
            self.close()


def _from_spec(spec: AgentLike, trust: bool) -> Agent:
    if isinstance(spec, os.PathLike):
        return from_path(Path(spec), trust)
    if not isinstance(spec, str):
        return _from_object(spec, repr(spec), {})
    if len(spec) > MAX_SPEC_LENGTH:
        raise InputError(f"An agent's name can't be longer than {MAX_SPEC_LENGTH:,} characters.")
    if len(members := split_team(spec)) > 1:
        return team(*members, trust=trust)
    return _from_text(spec.strip(), trust)


def _from_text(text: str, trust: bool) -> Agent:
    """A single agent, from its spec."""
    name, *options = split_options(text)
    if source := _SOURCE_FILE.fullmatch(name):
        file = Path(source["file"])
        where = "" if file.parent == Path() else f", with PYTHONPATH={file.parent}"
        raise InputError(
            f"An agent in {file} is named as module:attribute. "
            f"Write {file.stem}:{source['attribute'] or 'NAME'}{where}."
        )
    if not is_built_in(text) and is_path(text):
        return from_path(Path(text).expanduser(), trust)
    for option in filter(is_built_in, options):
        raise InputError(f"A comma gives {name} an option. For a team, write {name}+{option}.")
    if is_built_in(name):
        if os.path.isfile(os.path.join(name, RUN_WEIGHTS)):
            notice = f"{name!r} is the built-in agent. For the run folder of that name, write .{os.sep}{name}"
            warnings.warn(notice, stacklevel=4)
        return _from_name(name.lower(), options)
    if is_reference(name):
        with blaming(f"While it was being loaded, the agent {text!r}"):
            return _from_reference(name, options)
    if options and is_path(name):
        return _from_file(name, options, trust)
    raise _not_found(name if all("=" in option for option in options) else text, name)


def _not_found(text: str, name: str) -> InputError:
    module, _, attribute = text.partition(".")
    if module.isidentifier() and attribute not in ("zip", "safetensors") and os.path.isfile(f"{module}.py"):
        return InputError(f"An agent in {module}.py is named as {module}:{attribute or 'NAME'}.")
    if os.path.dirname(text) or "." in text:
        return InputError(f"There is no run folder or weights file at {text}.")
    return unknown("agent", name, names_like(name))


def _from_name(name: str, options: list[str]) -> Agent:
    make = maker_of(name)
    own = inspect.signature(make).parameters
    texts = _known_options(name, options, [*own, *NOISE_OPTIONS])
    values = {key: text if key == "network" else as_value(text) for key, text in texts.items()}
    noise = {key: values.pop(key) for key in texts if key not in own}
    return _weakened(make(**values), name, noise)


def _from_file(name: str, options: list[str], trust: bool) -> Agent:
    noise = {key: as_value(text) for key, text in _known_options(name, options, NOISE_OPTIONS).items()}
    return _weakened(from_path(Path(name).expanduser(), trust), name, noise)


def _from_reference(name: str, options: list[str]) -> Agent:
    found = imported(name)
    values = {key: as_value(text) for key, text in option_texts(name, options).items()}
    noise = {key: values.pop(key) for key in NOISE_OPTIONS if key in values and not _takes(found, key)}
    return _weakened(_from_object(found, name, values), name, noise)


def _known_options(name: str, options: list[str], known: Sequence[str]) -> dict[str, str]:
    """`option_texts` with the keys in lower case, all of which must be `known`."""
    texts = option_texts(name, [re.sub("^[^=]*", lambda key: key[0].lower(), each) for each in options])
    for key in texts:
        if key not in known:
            raise unknown(f"option of {name}", key, dict.fromkeys(known))
    return texts


def _takes(found: Any, option: str) -> bool:
    """Whether this is a class or function that makes an agent, and accepts the option."""
    try:
        inspect.signature(found).bind_partial(**{option: None})
    except (TypeError, ValueError):
        return False
    return not is_agent(found)


def _weakened(agent: Agent, spec: AgentLike, noise: Mapping[str, Any], is_loaded: bool = True) -> Agent:
    """`weakened`, closing an agent that was loaded for it if the options are refused."""
    with ExitStack() as if_refused:
        if_refused.callback(close_agents, *[agent] * is_loaded)
        agent = weakened(agent, name_of(spec, agent), **noise) if noise else agent
        if_refused.pop_all()
    return agent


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
