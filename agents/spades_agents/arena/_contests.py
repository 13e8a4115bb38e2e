"""The three kinds of run: who plays whom, on which deals."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Unpack

from spades_agents.arena._entrants import Entrant
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._results import Results
from spades_agents.arena._run import RunOptions, run
from spades_agents.arena._summary import summarise
from spades_agents.loading import AgentLike
from spades_env import InputError, Rules
from spades_env.agent import Team
from spades_env.rules import RulesLike

MAX_AGENTS = 64

# Changing anything here, or how a rung plays, makes a new version.
BENCHMARK_VERSION = 1
BENCHMARK_SEED = 5_200_001
LADDER = {"random": 200, "greedy": 800, "heuristic": 2000, "pretrained": 2000}
"""Games against each rung. None searches: 200 games of `search` would cost many times all of these."""


def evaluate(
    a: AgentLike,
    b: AgentLike,
    games: int = 1000,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    truncate_after: int = 100,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> Results:
    """Play `a` against `b` on duplicate deals: each once for every team, with `a` as that team.

    `games` is rounded up to whole deals. Deal `i` is that of `Game(rules, seed, table=i)`.
    """
    conditions = Conditions.of(rules, seed, truncate_after)
    deals = range(conditions.deals_for(games))
    first, second = _distinct(Entrant.of(agent, conditions.rules, trust) for agent in (a, b))
    matches = [Match((first,), second, deals)]
    return summarise(matches, run(matches, conditions, **options), conditions)


def tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    games: int = 1000,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    partners: bool = False,
    truncate_after: int = 100,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> Results:
    """Play `games` games of every pairing, all on the same deals. A mapping gives the agents their names.

    With `partners`, every two agents also play as a team, against each entrant in turn.
    """
    conditions = Conditions.of(rules, seed, truncate_after)
    deals = range(conditions.deals_for(games))
    given = [agents] if isinstance(agents, str) else agents
    named = list(given.items()) if isinstance(given, Mapping) else [(None, agent) for agent in given]
    if not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(named)}.")
    field = _distinct(Entrant.of(agent, conditions.rules, trust, name) for name, agent in named)
    # With more than two teams, one A among Bs and one B among As are different matches.
    pairings = itertools.combinations if conditions.rules.teams == 2 else itertools.permutations
    matches = [Match((a,), b, deals) for a, b in pairings(field, 2)]
    if partners:
        matches += _partnerships(field, len(deals), conditions.rules)
    return summarise(matches, run(matches, conditions, **options), conditions)


def benchmark(agent: AgentLike, *, trust: bool = False, **options: Unpack[RunOptions]) -> Results:
    """Play a fixed set of standard deals against each built-in agent of the ladder."""
    conditions = Conditions.of("standard", BENCHMARK_SEED, 100)
    candidate = Entrant.of(agent, conditions.rules, trust)
    if candidate.name in LADDER:
        candidate = replace(candidate, name=f"{candidate.name} (tested)")
    matches, first = [], 0
    for rung, games in LADDER.items():
        deals = range(first, first := first + conditions.deals_for(games))
        matches.append(Match((candidate,), Entrant.of(rung, conditions.rules, False), deals))
    return summarise(matches, run(matches, conditions, **options), conditions, BENCHMARK_VERSION)


def _distinct(entrants: Iterable[Entrant]) -> list[Entrant]:
    """The entrants, with repeated names numbered."""
    found: dict[str, Entrant] = {}
    for entrant in entrants:
        names = itertools.chain([entrant.name], (f"{entrant.name} ({n})" for n in itertools.count(2)))
        name = next(name for name in names if name not in found)
        found[name] = replace(entrant, name=name)
    return list(found.values())


def _partnerships(field: list[Entrant], deals: int, rules: Rules) -> list[Match]:
    if rules.team_size == 1:
        raise InputError(f"partners needs teams of two or more, but everyone plays alone in: {rules}.")
    for entrant in field:
        if isinstance(entrant.agent, Team):
            raise InputError(f"partners needs single agents, but {entrant.name!r} is already a team.")
    # A trio is A, B, A, so there the order matters.
    if rules.team_size % 2:
        teams = list(itertools.product(field, repeat=2))
    else:
        teams = list(itertools.combinations_with_replacement(field, 2))
    share = -(-deals // len(field))
    return [
        Match(team, opponent, range(place * share, (place + 1) * share))
        for team in teams
        for place, opponent in enumerate(field)
    ]
