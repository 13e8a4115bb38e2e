"""Reviews of recorded games: an agent's opinion of each decision, and people measured against a reference."""

import dataclasses
import itertools
import os
import warnings
from collections.abc import Iterable, Mapping

from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader, name_of
from spades_agents.loading.versions import as_stored
from spades_agents.review._comparing import Comparer
from spades_agents.review._figures import Counterfactual, Decision, Grade, Review
from spades_agents.review._grading import Grader
from spades_agents.session import agents_in, default_agent, no_warning_of_hand_limits, people_in
from spades_env.errors import InputError, whole_number
from spades_env.records import Record, read_records
from spades_env.render.opinion import unit_of
from spades_env.rules import hand_differences
from spades_env.seats.agent import check_agent

__all__ = ["Counterfactual", "Decision", "Grade", "Review", "review"]


def review(
    records: Iterable[Record] | str | os.PathLike[str],
    agent: AgentLike | None = None,
    *,
    seated: Iterable[AgentLike] | Mapping[str, AgentLike] = (),
    reference: AgentLike | None = None,
    worst: int = 10,
    trust: bool = False,
) -> Review:
    """Grade every decision in recorded games, and compare people's results with a reference agent's.

    The grades are one agent's opinion. The comparison is a measurement: each hand is played again with the
    reference agent in the people's seats, and the same agents in the others.

    Args:
        records: The games, or the path of a record file.
        agent: Whose action values grade the decisions. By default `"pretrained"`, or `"search"` where that
            doesn't fit the rules.
        seated: The agents that played the other seats, as a list, or as a mapping from their names in the
            records. A record's names are never loaded, only looked up among these, `agent` and `reference`.
        reference: Who replays the people's hands. By default, `agent`.
        worst: How many of the worst decisions to keep, overall and for each player.
        trust: Whether to allow agent files that run code when they are loaded.

    Returns:
        The grades, the worst decisions and the comparisons.

    Raises:
        InputError: There are no games, or an agent can't be loaded or can't play by their rules.
    """
    games = iter(read_records(records) if isinstance(records, str | os.PathLike) else records)
    if (first := next(games, None)) is None:
        raise InputError("There are no games to review.")
    grader = Grader(whole_number("worst", worst, 0))
    agent = default_agent(first.rules) if agent is None else agent
    with Loader(trust) as loader, no_warning_of_hand_limits():
        judge = loader.load(agent)
        replayer = judge if reference is None else loader.load(reference)
        name, reference_name = name_of(agent, judge), name_of(reference or agent, replayer)
        agents = {name: judge, reference_name: replayer}
        if isinstance(seated, Mapping):
            agents |= {as_stored(label): loader.load(each) for label, each in seated.items()}
        else:
            for each in [seated] if isinstance(seated, str) else seated:
                loaded = loader.load(each)
                agents[name_of(each, loaded)] = loaded
        comparer, number, is_mixed = Comparer(agents, reference_name, replayer), 0, False
        for number, record in enumerate(itertools.chain([first], games)):
            if not is_mixed and (is_mixed := bool(fields := hand_differences(first.rules, record.rules))):
                warnings.warn(
                    f"Game {number + 1} differs from the first in {', '.join(fields)}, and the figures pool "
                    "them. Review games of different rules apart.",
                    stacklevel=2,
                )
            people, record = people_in(record), dataclasses.replace(record, agents=agents_in(record))
            with blaming(f"The agent {name!r}"):
                check_agent(judge, record.rules)
                grader.add(judge, record, number, people)
            comparer.add(record, people)
    grades = grader.grades()
    return Review(
        name,
        unit_of(judge) if grader.has_values else None,
        number + 1,
        grades,
        tuple(grader.worst_of(decision for grade in grades for decision in grade.worst)),
        comparer.comparisons(),
        dict(comparer.not_compared),
    )
