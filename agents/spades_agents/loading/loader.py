"""From a `Spec` to an agent: making it, trusting it, sharing it among threads, and closing it."""

import inspect
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

from spades_agents.faults import blaming
from spades_agents.loading.registry import BUILT_IN, FILES, WEIGHTS, Reader
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import RUN_WEIGHTS, read_weights, weights_file
from spades_agents.noise import NOISE_OPTIONS, weakened
from spades_env.errors import InputError, unknown
from spades_env.rules import Rules
from spades_env.seats.agent import (
    Agent,
    Team,
    adapt,
    check_agent,
    close_agents,
    describe_agent,
    is_agent,
    parts_of,
)
from spades_env.seats.seating import Mix, weighted

Named: TypeAlias = str | os.PathLike[str] | Spec
AgentLike: TypeAlias = Agent | Named

# `module:name` may be one object for every loader in the process, whatever its author had in mind.
_LOADERS: "weakref.WeakSet[Loader]" = weakref.WeakSet()
_LOCKS: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_SHARING = threading.RLock()


def load(
    spec: AgentLike, trust: bool = False, *, epsilon: float | None = None, temperature: float | None = None
) -> Agent:
    """The agent that `spec` names. An agent is returned as it is.

    Args:
        spec: A built-in name, `module:attribute`, a run folder or a weights file, with any options after it
            (`search,samples=200`); or `A+B` for a team. A name without a version means the newest.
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
    if epsilon is None and temperature is None:
        return Loader(trust)._make(spec)
    with Loader(trust).unless_failed() as own:
        agent = own.load(spec)
        return weakened(agent, name_of(spec, agent), agent if agent is spec else own, epsilon, temperature)


def team(*members: AgentLike, trust: bool = False) -> Agent:
    """Partners who differ, as one agent. The first takes the team's lowest seat, and so on.

    Args:
        members: Agents, or specs as `load` takes them.
        trust: As for `load`.
    """
    if not members:
        raise InputError("A team needs at least one agent.")
    with Loader(trust).unless_failed() as own:
        agents = [own.load(member) for member in members]
        return Team(agents, list(map(name_of, members, agents)), [own])


def spec_in(given: object) -> Spec | None:
    """Return the `Spec` of a name or a path, and None for an object."""
    return Spec.parse(given) if isinstance(given, str | os.PathLike | Spec) else None


def name_of(given: AgentLike, agent: Agent) -> str:
    """Return what results and messages call the agent that was loaded from `given`, with any version."""
    return str(spec_in(given) or describe_agent(agent))


class Loader:
    """Loads the agents of one run, game or environment, and closes them at its end.

    It never closes one that was given as an object, or that another loader is still using.

    Args:
        trust: Whether files may run code, and stored files may name code.
    """

    def __init__(self, trust: bool = False) -> None:
        self.trust = trust
        self.named: dict[str, Agent] = {}
        """The latest agent that it has loaded by each name."""
        self._to_close: list[Agent] = []

    def load(self, given: AgentLike, rules: Rules | None = None) -> Agent:
        """Load an agent anew, or pass an object through. With `rules`, refuse one that can't play by them."""
        given = spec_in(given) or given
        agent = self._make(given)
        if agent is not given:
            self._own(agent)
            self.named[name_of(given, agent)] = agent
        if rules is not None:
            with blaming(f"While checking the rules, the agent {name_of(given, agent)!r}"):
                check_agent(agent, rules)
        return agent

    def get(self, given: AgentLike, rules: Rules | None = None) -> Agent:
        """Like `load`, but a name that it has loaded before gives the same agent."""
        spec = spec_in(given)
        if spec is None or spec.text not in self.named:
            return self.load(spec or given, rules)
        with blaming(f"While checking the rules, the agent {spec.text!r}"):
            if rules is not None:
                check_agent(self.named[spec.text], rules)
        return self.named[spec.text]

    def mix(self, mix: Mix, rules: Rules | None = None) -> list[tuple[Agent, float]]:
        """Return any form of mix as (agent, weight) pairs, with each name in it loaded anew, once."""
        pairs = [(spec_in(given) or given, weight) for given, weight in weighted(mix)]
        specs = dict.fromkeys(given for given, _ in pairs if isinstance(given, Spec))
        loaded = {spec: self.load(spec, rules) for spec in specs}
        return [(loaded[each] if isinstance(each, Spec) else self.load(each, rules), w) for each, w in pairs]

    def name_of(self, agent: Agent) -> str | None:
        """Return an agent's name, if it is the latest that was loaded by that name."""
        return next((name for name, made in self.named.items() if made is agent), None)

    def check_stored(self, names: Iterable[Named], source: str, given: Iterable[Named] = ()) -> None:
        """Refuse, unless it has `trust`, any name from a stored file that would import code.

        Args:
            names: All that the file names: agents, belief models, networks, encodings, rewards.
            source: The file, as the subject of a message.
            given: Names that the user gave too, and so vouches for, with the same options.
        """
        vouched = [(each.name, each.options) for name in given for each in Spec.parse(name).within()]
        for name in names:
            for each in Spec.parse(name).within():
                if each.kind == "code" and (each.name, each.options) not in vouched:
                    self.require_trust(f"{source} names {each.text!r:.80}")

    def require_trust(self, reason: str) -> None:
        """Raise `InputError` unless it has `trust`. `reason` says which file holds what code."""
        if not self.trust:
            raise InputError(
                f"{reason}, and loading that runs code. "
                "If you trust it, pass --trust (from Python, trust=True)."
            )

    @contextmanager
    def holding(self, *agents: Agent) -> Iterator[None]:
        """Keep other threads from these agents, or from all that it has loaded, and from their parts.

        Async agents and the built-in ones are thread-safe, and are not locked.
        """
        parts = (part for agent in agents or list(self.named.values()) for part in parts_of(agent))
        keys = sorted({id(part) for part in parts if not adapt(part).is_thread_safe})
        with _SHARING:
            locks = [_LOCKS.setdefault(key, threading.RLock()) for key in keys]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield

    def close(self) -> None:
        """Close the agents that it loaded, apart from those that another loader is using."""
        with _SHARING:
            own, self._to_close = self._to_close, []
            _LOADERS.discard(self)
            in_use = {id(agent) for loader in _LOADERS for agent in loader._to_close} if own else ()
        self.named.clear()
        with blaming("While closing, an agent"):
            close_agents(*(agent for agent in own if id(agent) not in in_use))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # An agent that has failed may well fail to close too, and the first fault is the one to tell.
        with suppress(*([InputError] if kind else [])):
            self.close()

    @contextmanager
    def unless_failed(self) -> Iterator[Self]:
        """Like `with loader`, but it stays open if the block succeeds, for whoever will own its agents."""
        with ExitStack() as if_failed:
            if_failed.enter_context(self)
            yield self
            if_failed.pop_all()

    def _own(self, agent: Agent) -> None:
        if adapt(agent).closes:
            with _SHARING:
                self._to_close.append(agent)
                _LOADERS.add(self)

    def _make(self, given: AgentLike) -> Agent:
        spec = spec_in(given)
        if spec is None:
            return _from_object(given, repr(given), {})
        if spec.kind == "invalid":
            raise InputError(spec.problem)
        if spec.kind == "team":
            return team(*spec.members, trust=self.trust)
        maker = {"built-in": self._built_in, "code": self._from_code, "file": self._from_file}[spec.kind]
        agent, noise = maker(spec)
        if all(value is None for value in noise.values()):
            return agent
        with Loader(self.trust).unless_failed() as own:
            own._own(agent)
            return weakened(agent, spec.name, own, **noise)

    def _built_in(self, spec: Spec) -> tuple[Agent, dict[str, Any]]:
        for name in (spec.name, spec.name.partition("-v")[0]):
            if os.path.isfile(os.path.join(name, RUN_WEIGHTS)):
                notice = (
                    f"{name!r} is the built-in agent. For the run folder of that name, write .{os.sep}{name}"
                )
                warnings.warn(notice, stacklevel=4)
        make = BUILT_IN[spec.name]()
        parameters = inspect.signature(make).parameters
        own, noise = _split_noise(spec, [name for name in parameters if name != "trust"])
        return make(**own, **({"trust": self.trust} if "trust" in parameters else {})), noise

    def _from_code(self, spec: Spec) -> tuple[Agent, dict[str, Any]]:
        with blaming(f"While it was being loaded, the agent {spec.text.strip()!r}"):
            found = spec.imported()
            own, noise = _split_noise(
                spec, [key for key in spec.options if key not in NOISE_OPTIONS or _takes(found, key)]
            )
            return _from_object(found, spec.name, own), noise

    def _from_file(self, spec: Spec) -> tuple[Agent, dict[str, Any]]:
        _, noise = _split_noise(spec, [])
        path = weights_file(Path(spec.name).expanduser())
        if reader := FILES.get(path.suffix.lower()):
            return self._reader(reader, path)(path), noise
        tensors, header = read_weights(path)
        if header.kind == "beliefs":
            raise InputError(
                f"{path} is a belief network, not an agent. To use it, write expert,beliefs={path}"
            )
        if not (reader := WEIGHTS.get(str(header.kind))):
            raise InputError(f"{path}: {unknown('kind of network', header.kind, WEIGHTS)}")
        if reader.runs_code:
            read = self._reader(reader, path, f" ({header.network!r:.80}, on {header.encoding!r:.80})")
            return read(path.parent, tensors, header), noise
        read = self._reader(reader, path)
        try:
            return read(tensors, header), noise
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _reader(self, reader: Reader, path: Path, detail: str = "") -> Callable[..., Agent]:
        if reader.runs_code:
            self.require_trust(f"{path} {reader.runs_code}{detail}")
        try:
            return reader.read()
        except ModuleNotFoundError as error:
            advice = f'in the project, run pip install ".[{reader.extra}]"' if reader.extra else "install it"
            raise InputError(f"{path} needs {error.name}: {advice}.") from None


def _split_noise(spec: Spec, own: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that are the agent's `own`, and those that weaken it. Any other is refused."""
    for key in spec.options:
        if key not in (*own, *NOISE_OPTIONS):
            raise unknown(f"option of {spec.name}", key, dict.fromkeys((*own, *NOISE_OPTIONS)))
    noise = {key: value for key, value in spec.options.items() if key not in own}
    return {key: value for key, value in spec.options.items() if key in own}, noise


def _takes(found: Any, option: str) -> bool:
    """Whether this is a class or function that makes an agent, and accepts the option."""
    try:
        inspect.signature(found).bind_partial(**{option: None})
    except (TypeError, ValueError):
        return False
    return not is_agent(found)


def _from_object(found: Any, name: str, options: Mapping[str, object]) -> Agent:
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
