"""Matches, tournaments and the benchmark: who plays whom, on which deals."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Unpack

from spades_agents.arena._entrants import Side
from spades_agents.arena._matches import Conditions, Match
from spades_agents.arena._results import Results
from spades_agents.arena._run import RunOptions, run
from spades_agents.arena._sides import MAX_AGENTS, EntrantLoader, with_distinct_names
from spades_agents.arena._summary import summarise
from spades_agents.loading.loader import AgentLike
from spades_env import InputError, Rules
from spades_env.errors import whole_number
from spades_env.rules import RulesLike
from spades_env.seats.seating import Mix

# Changing anything here, or how a rung plays, makes a new version. Rungs take the seed's deals in order, so
# those that two versions share have the same deals in both.
BENCHMARK_SEED = 5_200_001
_FIRST_LADDER = {"random": 200, "greedy": 800, "heuristic": 2000, "pretrained-v1": 2000}
LADDERS = {1: _FIRST_LADDER, 2: _FIRST_LADDER | {"pretrained-v2": 2000}}
"""By version: the games against each rung. None searches, which would cost many times all of these."""


def evaluate(
    a: AgentLike | Mix,
    b: AgentLike | Mix,
    games: int | None = None,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    truncate_after: int = 100,
    episode: str = "game",
    deals: str | os.PathLike[str] | None = None,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> Results:
    """Play `a` against `b` on duplicate deals: each once for every team, with `a` as that team.

    Args:
        a: An agent, or a spec as `spades_agents.load` takes it; or a mix, as `{agent: weight}`, from which
            one is drawn for each deal.
        b: Its opponent, given the same way.
        games: How many, rounded up to whole deals. 1,000 by default, or all those of `deals`.
        seed: Deal `i` is that of `Game(rules, seed, table=i)`. None draws one, which the results name.
        rules: A `Rules`, a preset's name or a TOML path.
        truncate_after: The hands after which a game goes to the leader.
        episode: `game`, or `hand` for single hands from 0-0.
        deals: A record file or a PBN file, whose deals are played in place of the seed's.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Results whose own figures, such as `win_rate`, are `a`'s.

    Raises:
        InputError: If an argument is wrong, or kept games are not this run's.
        AgentError: If an agent raises or plays illegally.
    """
    conditions, tables, given = Conditions.of(rules, seed, truncate_after, episode).dealing(games, deals)
    _keep_apart(deals, options)
    with EntrantLoader(conditions.rules, trust, options) as loader:
        first, second = with_distinct_names(map(loader.side, (a, b)))
        return _play([Match(first, second, tables, given)], conditions, options)


def tournament(
    agents: Iterable[AgentLike] | Mapping[str, AgentLike],
    games: int | None = None,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    partners: bool = False,
    truncate_after: int = 100,
    episode: str = "game",
    deals: str | os.PathLike[str] | None = None,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> Results:
    """Play every pairing of some agents, all on the same deals, and rate them.

    Args:
        agents: 2 to 64 agents or specs. A mapping gives them their names.
        games: For each pairing, rounded up to whole deals. 1,000 by default, or all those of `deals`.
        seed: Deal `i` is that of `Game(rules, seed, table=i)`. None draws one, which the results name.
        rules: A `Rules`, a preset's name or a TOML path.
        partners: Also play every two agents as a team, against each entrant in turn.
        truncate_after: The hands after which a game goes to the leader.
        episode: `game`, or `hand` for single hands from 0-0.
        deals: A record file or a PBN file, whose deals are played in place of the seed's.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Results with `ratings` and a `cross_table`.

    Raises:
        InputError: If an argument is wrong, or kept games are not this run's.
        AgentError: If an agent raises or plays illegally.
    """
    conditions, tables, given = Conditions.of(rules, seed, truncate_after, episode).dealing(games, deals)
    _keep_apart(deals, options)
    listed = [agents] if isinstance(agents, str) else agents
    named = list(listed.items()) if isinstance(listed, Mapping) else [(None, agent) for agent in listed]
    if not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(named)}.")
    with EntrantLoader(conditions.rules, trust, options) as loader:
        field = with_distinct_names(Side((loader.entrant(agent, name),)) for name, agent in named)
        # With more than two teams, one A among Bs and one B among As are different matches.
        pairings = itertools.combinations if conditions.rules.teams == 2 else itertools.permutations
        matches = [Match(a, b, tables, given) for a, b in pairings(field, 2)]
        if partners:
            matches += _partnerships(field, matches[0], conditions.rules)
        return _play(matches, conditions, options)


def benchmark(
    agent: AgentLike, *, version: int = 1, trust: bool = False, **options: Unpack[RunOptions]
) -> Results:
    """Play a fixed set of standard deals against each built-in agent of a ladder.

    Args:
        agent: An agent, or a spec as `spades_agents.load` takes it.
        version: Of the benchmark. Version 1 ends at `pretrained-v1`, and version 2 adds `pretrained-v2`.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Results with one of `matches` for each rung.
    """
    version = whole_number("The benchmark's version", version, 1, len(LADDERS))
    conditions, ladder = Conditions.of("standard", BENCHMARK_SEED, 100), LADDERS[version]
    with EntrantLoader(conditions.rules, trust, options) as loader:
        candidate = loader.side(agent)
        if candidate.name in ladder:
            candidate = candidate.renamed(f"{candidate.name} (tested)")
        matches, first = [], 0
        for rung, games in ladder.items():
            deals = range(first, first := first + conditions.deals_for(games))
            matches.append(Match(candidate, loader.side(rung), deals))
        return _play(matches, conditions, options, version)


def _play(
    matches: list[Match], conditions: Conditions, options: RunOptions, benchmark: int | None = None
) -> Results:
    totals, unchecked = run(matches, conditions, **options)
    return summarise(matches, totals, conditions, benchmark, unchecked)


def _keep_apart(deals: str | os.PathLike[str] | None, options: RunOptions) -> None:
    record = options.get("record")
    if deals and record and os.path.exists(record) and os.path.samefile(deals, record):
        raise InputError(f"{deals} can't both give the deals and take the record. Choose another name.")


def _partnerships(field: list[Side], whole: Match, rules: Rules) -> list[Match]:
    if rules.team_size == 1:
        raise InputError(f"partners needs teams of two or more, but everyone plays alone in: {rules}.")
    for side in field:
        if side.members:
            raise InputError(f"partners needs single agents, but {side.name!r} is already a team.")
    entrants = [side.entrants[0] for side in field]
    # A trio is A, B, A, so there the order matters.
    if rules.team_size % 2:
        teams = list(itertools.product(entrants, repeat=2))
    else:
        teams = list(itertools.combinations_with_replacement(entrants, 2))
    # A seed has deals without end, and a file only those that it holds.
    share = len(whole.deals) // len(field) if whole.given else -(-len(whole.deals) // len(field))
    if not share:
        raise InputError(f"partners needs at least {len(field)} deals: one for each opponent.")
    return [
        replace(whole.part(range(place * share, (place + 1) * share)), a=Side(team), b=opponent)
        for team in teams
        for place, opponent in enumerate(field)
    ]
