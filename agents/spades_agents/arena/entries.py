"""Who is entered in a contest: the caller's agents, loaded and named, and how they are related."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

from spades_agents.arena.matches import Entrant, Side
from spades_agents.loading.loader import AgentLike, Loader, spec_in
from spades_agents.loading.runs import is_unfinished, rules_of_model, seeds_in
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import RUN_WEIGHTS, digests_of, headers_of, marks, trained_with
from spades_env import InputError, Rules
from spades_env.seats.agent import describe_agent, is_agent
from spades_env.seats.seating import Mix, weighted

MAX_AGENTS = 64

Agents: TypeAlias = Iterable[AgentLike] | Mapping[str, AgentLike]
Named: TypeAlias = Sequence[tuple[str | None, AgentLike]]
"""Agents as they were given, each with its label if it has one."""
_Loaded = TypeVar("_Loaded")


def listed(
    agents: Agents | AgentLike, contest: str, fewest: int, seeds: bool = False
) -> list[tuple[str | None, AgentLike]]:
    """The agents, each with its label if it has one. With `seeds`, a folder of runs stands for them all."""
    named: list[tuple[str | None, AgentLike]]
    if isinstance(agents, Mapping):
        named = list(agents.items())
    elif spec_in(agents) or is_agent(agents):
        named = [(None, agents)]  # type: ignore[list-item]
    elif isinstance(agents, Iterable):
        named = [(None, agent) for agent in agents]
    else:
        raise InputError(f"{contest} takes a list of agents or of their names, not {agents!r:.80}.")
    if seeds and not isinstance(agents, Mapping):
        named = [(None, each) for _, agent in named for each in _runs_in(agent) or [agent]]
    if not fewest <= len(named) <= MAX_AGENTS:
        why = _why_alone(named[0][1], seeds) if len(named) == 1 else ""
        raise InputError(f"{contest} takes {fewest} to {MAX_AGENTS} agents, not {len(named)}.{why}")
    return named


def _runs_in(given: AgentLike) -> list[AgentLike]:
    """The runs that a folder of seeds stands for. Any other agent has none."""
    spec = spec_in(given)
    runs = seeds_in(Path(spec.name).expanduser()) if spec and spec.kind == "file" and not spec.options else []
    for each in filter(is_unfinished, runs):
        warnings.warn(f"{each} hasn't spent its budget, so it isn't like a finished seed.", stacklevel=5)
    return [*runs]


def _why_alone(given: AgentLike, takes_seeds: bool) -> str:
    """Why one name, which may have been meant for several agents, isn't."""
    spec = spec_in(given)
    if spec is None or spec.kind != "file":
        return f" {spec.problem}" if spec and spec.problem else ""
    folder = Path(spec.name).expanduser()
    if len(seeds_in(folder)) < 2:
        return f" {spec.name} is not a folder of several seeds." if takes_seeds else ""
    if takes_seeds:
        return " A folder of seeds takes no options: name each of its runs with them."
    return f" Name each run in the folder, as with {folder / '*'}."


def in_role(role: str, load: Callable[..., _Loaded], *arguments: object) -> _Loaded:
    """Load what the caller may have left to its default, and so may not know of."""
    try:
        return load(*arguments)
    except InputError as error:
        raise InputError(f"For {role}: {error}") from error.__cause__


def load_field(
    named: Iterable[tuple[str | None, AgentLike]], loader: Loader, rules: Rules | None
) -> list[Entrant]:
    """The agents, loaded, under names that differ. With `rules`, one that can't play by them is refused."""
    sides = distinct(Side((Entrant.of(agent, loader, rules, name),)) for name, agent in named)
    return [side.entrants[0] for side in sides]


def load_side(given: AgentLike | Mix, loader: Loader, rules: Rules) -> Side:
    """One agent or team, or a mix of them."""
    mix = [(given, 1.0)] if is_agent(given) else weighted(given)
    if len(mix) > MAX_AGENTS:
        raise InputError(f"A mix takes up to {MAX_AGENTS} agents, not {len(mix)}.")
    entrants = tuple(load_field(((None, agent) for agent, _ in mix), loader, rules))
    return Side(entrants, tuple(weight for _, weight in mix) if len(mix) > 1 else ())


def distinct(sides: Iterable[Side]) -> list[Side]:
    """The sides, with repeated names numbered."""
    found: dict[str, Side] = {}
    for side in sides:
        names = itertools.chain([side.name], (f"{side.name} ({n})" for n in itertools.count(2)))
        name = next(name for name in names if name not in found)
        found[name] = side.renamed(name)
    return list(found.values())


def refuse_repeats(named: Named, field: Sequence[Entrant]) -> None:
    """An agent that is given twice would count as two. Under labels of their own, copies are meant."""
    seen: dict[object, str] = {}
    for (label, _), entrant in zip(named, field, strict=True):
        spec = entrant.spec
        identity = (_source(spec), frozenset(spec.options.items())) if spec else id(entrant.agent)
        if label is None and (first := seen.setdefault(identity, entrant.name)) != entrant.name:
            raise InputError(f"The agent {first!r} is given twice. Name each one once.")


def warn_of_copies(named: Named, field: Sequence[Entrant]) -> None:
    """Copies of a run are a fair check that there is no gap, but they aren't more seeds."""
    seen: dict[object, str] = {}
    for (label, _), entrant in zip(named, field, strict=True):
        if label is None and (digests := _own_digests(entrant)):
            options = frozenset(entrant.spec.options.items() if entrant.spec else ())
            first = seen.setdefault((digests, type(entrant.agent), options), entrant.name)
            if first != entrant.name:
                warnings.warn(
                    f"{entrant.name!r} is a copy of {first!r}. The intervals over seeds take them as "
                    "independent, and so are too narrow.",
                    stacklevel=3,
                )


def acquaintances(pupils: Sequence[Entrant], partners: Sequence[Entrant]) -> dict[str, tuple[str, ...]]:
    """For each partner, the pupils that it is no stranger to, however either is weakened.

    Their weights trained with it, or are its own, or else it trained with theirs.
    """
    own, met, found = [_own_marks(each) for each in pupils], [_met(each) for each in pupils], {}
    for partner in partners:
        marked = _own_marks(partner) | {_source(partner.spec or Spec.parse(describe_agent(partner.agent)))}
        theirs = marked | _met(partner)
        found[partner.name] = tuple(
            pupil.name
            for pupil, its_own, it_met in zip(pupils, own, met, strict=True)
            if it_met & marked or its_own & theirs
        )
    return found


def _met(entrant: Entrant) -> set[str]:
    """All whom its weights record having trained with, by name, path and digest."""
    known = trained_with(entrant.agent)
    return {*known, *(_source(Spec.parse(name)) for name in known)} - {""}


def _own_marks(entrant: Entrant) -> set[str]:
    """The paths and digests of the user's own weights behind it."""
    files = [each for each in (entrant.spec.within() if entrant.spec else ()) if each.kind == "file"]
    return {*_own_digests(entrant), *map(_source, files), *(marks(each)[-1] for each in files)}


def _own_digests(entrant: Entrant) -> tuple[str, ...]:
    return () if entrant.spec and entrant.spec.kind == "built-in" else digests_of(entrant.agent)


def _source(spec: Spec) -> str:
    """What a single name loads, alike however its path is written."""
    if spec.kind != "file":
        return spec.name
    path = Path(spec.name).expanduser()
    return str((path / RUN_WEIGHTS if path.is_dir() else path).resolve())


def rules_of_runs(field: Sequence[Entrant]) -> Rules:
    """Those that the agents from files were all trained under."""
    trained = {}
    for entrant in (each for each in field if not each.spec or each.spec.kind == "file"):
        if headers := headers_of(entrant.agent):
            trained[entrant.name] = headers[0].rules
        elif entrant.spec and (rules := rules_of_model(Path(entrant.spec.name).expanduser())):
            trained[entrant.name] = rules
    for (a, first), (b, second) in itertools.pairwise(trained.items()):
        if first != second:
            raise InputError(
                f"{a!r} and {b!r} were trained under different rules ({first}; and {second}), "
                "so they aren't seeds of one game."
            )
    return next(iter(trained.values()), Rules())
