"""Who plays whom, on which deals. Each contest lists its matches, and `run` plays them."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Unpack

from spades_agents.arena import entries
from spades_agents.arena.entries import Agents
from spades_agents.arena.matches import Conditions, Entrant, EnvironmentSeed, Match, Side
from spades_agents.arena.results import CrossplayResults, Results, TeamworkResults
from spades_agents.arena.run import RunOptions, run
from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader
from spades_agents.loading.registry import HELD_OUT
from spades_env import InputError, Rules
from spades_env.errors import whole_number
from spades_env.rules import RulesLike
from spades_env.seats.agent import check_agent
from spades_env.seats.seating import Mix

# Changing anything here, or how a rung plays, makes a new version. Rungs take the seed's deals in order, so
# those that two versions share have the same deals in both.
BENCHMARK_SEED = EnvironmentSeed(5_200_001)
_FIRST_LADDER = {"random": 200, "greedy": 800, "heuristic": 2000, "pretrained-v1": 2000}
_SECOND_LADDER = _FIRST_LADDER | {"pretrained-v2": 2000}
LADDERS = {1: _FIRST_LADDER, 2: _SECOND_LADDER, 3: _SECOND_LADDER | {"champion-v1": 2000}}
"""By version: the games against each rung. None searches, which would cost many times all of these."""

# Other opponents or other held-out partners make a new version of the test.
TEAMWORK_VERSION = 1
TEAMWORK_OPPONENTS = "pretrained-v1"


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
        seed: Picks among evaluation's own deals. None draws one, which the results name.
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
    with Loader(trust) as loader:
        first, second = entries.distinct(entries.load_side(each, loader, conditions.rules) for each in (a, b))
        return Results._of_run(run([Match(first, second, tables, given)], conditions, options))


def tournament(
    agents: Agents,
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
        seed: Picks among evaluation's own deals. None draws one, which the results name.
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
    if not isinstance(partners, bool):
        raise InputError(
            "A tournament's partners is True or False. To name an agent's partners, use teamwork."
        )
    with Loader(trust) as loader:
        field = entries.load_field(entries.listed(agents, "A tournament", 2), loader, conditions.rules)
        # With more than two teams, one A among Bs and one B among As are different matches.
        pairings = itertools.combinations if conditions.rules.teams == 2 else itertools.permutations
        matches = [Match(Side((a,)), Side((b,)), tables, given) for a, b in pairings(field, 2)]
        if partners:
            _check_partners("--partners", field, conditions.rules)
            # A seed has deals without end, and a file only those that it holds.
            share = len(tables) // len(field) if given else -(-len(tables) // len(field))
            if not share:
                raise InputError(f"--partners needs at least {len(field)} deals: one for each opponent.")
            shares = [matches[0].part(range(n * share, (n + 1) * share)) for n in range(len(field))]
            matches += [
                replace(part, a=team, b=Side((opponent,)), is_share=True)
                for team in _every_team(field, conditions.rules)
                for part, opponent in zip(shares, field, strict=True)
            ]
        return Results._of_run(run(matches, conditions, options))


def benchmark(
    agent: AgentLike, *, version: int | None = None, trust: bool = False, **options: Unpack[RunOptions]
) -> Results:
    """Play a fixed set of standard deals against each built-in agent of a ladder.

    Args:
        agent: An agent, or a spec as `spades_agents.load` takes it.
        version: Of the benchmark, which the results name. By default the newest, with the strongest rung.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Results with one of `matches` for each rung.
    """
    newest = max(LADDERS)
    version = newest if version is None else whole_number("The benchmark's version", version, 1, newest)
    conditions, ladder = Conditions.of("standard", BENCHMARK_SEED, 100), LADDERS[version]
    with Loader(trust) as loader:
        candidate = entries.load_side(agent, loader, conditions.rules)
        if candidate.name in ladder:
            candidate = candidate.renamed(f"{candidate.name} (tested)")
        matches, first = [], 0
        for rung, games in ladder.items():
            deals = range(first, first := first + conditions.deals_for(games))
            matches.append(Match(candidate, entries.load_side(rung, loader, conditions.rules), deals))
        return Results._of_run(run(matches, conditions, options), version)


def teamwork(
    agent: AgentLike,
    games: int | None = None,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    partners: Agents | None = None,
    against: AgentLike | Mix = TEAMWORK_OPPONENTS,
    reference: AgentLike = "pretrained",
    truncate_after: int = 100,
    episode: str = "game",
    deals: str | os.PathLike[str] | None = None,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> TeamworkResults:
    """Seat an agent beside each of some partners, against fixed opponents. Then `reference` takes its seat.

    Both play the same duplicate deals beside every partner. A partner that either one's weights trained with
    is marked, and left out of the total.

    Args:
        agent: An agent for one seat, or a spec as `spades_agents.load` takes it.
        games: Beside each partner, rounded up to whole deals. 1,000 by default, or all those of `deals`.
        seed: Picks among evaluation's own deals. None draws one, which the results name.
        rules: A `Rules`, a preset's name or a TOML path. Other than the standard, they need `partners`.
        partners: Agents, specs or folders of seeds. By default, the six held-out synthetic partners.
        against: The opponents: an agent, a team or a mix.
        reference: The agent to compare it with.
        truncate_after: The hands after which a game goes to the leader.
        episode: `game`, or `hand` for single hands.
        deals: A record file or a PBN file, whose deals are played in place of the seed's.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        Both agents' scores and their paired difference, beside each partner and over all of them.

    Raises:
        InputError: If an agent is a team or can't play by the rules, or the rules have no partners.
        AgentError: If an agent raises or plays illegally.
    """
    conditions, tables, given = Conditions.of(rules, seed, truncate_after, episode).dealing(games, deals)
    rules = conditions.rules
    _check_partners("Teamwork", (), rules)
    if partners is None and rules != Rules():
        raise InputError(
            "The held-out partners are for the standard rules. Leave out --rules, or name others with --with."
        )
    named = entries.listed(
        HELD_OUT if partners is None else partners, "Teamwork, as partners,", 1, seeds=True
    )
    with Loader(trust) as loader:
        tested = Entrant.of(agent, loader, rules)
        yardstick = entries.in_role("the reference (--reference)", Entrant.of, reference, loader, rules)
        if tested.name == yardstick.name:
            tested = replace(tested, name=f"{tested.name} (tested)")
        field = entries.load_field(named, loader, rules)
        opponents = entries.in_role("the opponents (--against)", entries.load_side, against, loader, rules)
        _check_partners("Teamwork", [tested, yardstick, *field], rules)
        entries.refuse_repeats(named, field)
        pupils = entries.acquaintances([tested, yardstick], field)
        familiar = {partner: names for partner, names in pupils.items() if names}
        if partners is None and len(familiar) == len(field):
            who = " and ".join(dict.fromkeys(itertools.chain(*pupils.values())))
            raise InputError(
                f"{who} trained with every held-out partner, so no stranger is left to test. "
                "Name other partners with --with."
            )
        is_standard = partners is None and opponents.name == TEAMWORK_OPPONENTS
        teams = [Side(pair) for pair in itertools.product((tested, yardstick), field)]
        outcome = run([Match(team, opponents, tables, given) for team in teams], conditions, options)
        return TeamworkResults._of_run(outcome, familiar, TEAMWORK_VERSION if is_standard else None)


def crossplay(
    agents: Agents | AgentLike,
    games: int | None = None,
    seed: int | None = 0,
    rules: RulesLike | None = None,
    *,
    against: AgentLike | Mix = "heuristic",
    truncate_after: int = 100,
    episode: str = "game",
    deals: str | os.PathLike[str] | None = None,
    trust: bool = False,
    **options: Unpack[RunOptions],
) -> CrossplayResults:
    """Play every two agents as a team, and each beside itself, against the same opponents on the same deals.

    Args:
        agents: 2 to 64 agents or specs, among which a folder of seeds stands for all its runs. A mapping
            gives them their names.
        games: For each team, rounded up to whole deals. 1,000 by default, or all those of `deals`.
        seed: Picks among evaluation's own deals. None draws one, which the results name.
        rules: A `Rules`, a preset's name or a TOML path. By default the runs' own, or else the standard.
        against: The opponents: an agent, a team or a mix.
        truncate_after: The hands after which a game goes to the leader.
        episode: `game`, or `hand` for single hands from 0-0.
        deals: A record file or a PBN file, whose deals are played in place of the seed's.
        trust: As for `spades_agents.load`.
        options: How the games are run and kept: see `RunOptions`.

    Returns:
        The `matrix` of teams, and `self_play`, `cross_play` and their `gap`, with intervals over seeds.

    Raises:
        InputError: If an agent is a team or is given twice, the runs were trained under different rules, or
            the rules have no partners.
        AgentError: If an agent raises or plays illegally.
    """
    named = entries.listed(agents, "Cross-play", 2, seeds=True)
    with Loader(trust) as loader:
        field = entries.load_field(named, loader, None)
        trained = entries.rules_of_runs(field)
        asked = Conditions.of(trained if rules is None else rules, seed, truncate_after, episode)
        conditions, tables, given = asked.dealing(games, deals)
        _check_partners("Cross-play", field, conditions.rules)
        entries.refuse_repeats(named, field)
        entries.warn_of_copies(named, field)
        for entrant in field:
            with blaming(f"While checking the rules, the agent {entrant.name!r}"):
                check_agent(entrant.agent, conditions.rules)
        opponents, teams = (
            entries.load_side(against, loader, conditions.rules),
            _every_team(field, conditions.rules),
        )
        matches = [Match(team, opponents, tables, given) for team in teams]
        return CrossplayResults._of_run(run(matches, conditions, options))


def _every_team(field: Sequence[Entrant], rules: Rules) -> list[Side]:
    """Every two as partners, and each beside itself. A trio is A, B, A, so there the order matters."""
    if rules.team_size % 2:
        return [Side(pair) for pair in itertools.product(field, repeat=2)]
    return [Side(pair) for pair in itertools.combinations_with_replacement(field, 2)]


def _check_partners(contest: str, field: Iterable[Entrant], rules: Rules) -> None:
    if rules.team_size == 1:
        raise InputError(f"{contest} needs rules with partners, but everyone plays alone in: {rules}.")
    for entrant in field:
        if entrant.members:
            raise InputError(f"{contest} needs single agents, but {entrant.name!r} is already a team.")
