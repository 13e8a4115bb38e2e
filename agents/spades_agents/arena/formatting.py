"""Figures as people read them, alike in the terminal, the report and the docs."""

import itertools
from collections.abc import Callable, Sequence

from spades_agents.arena._figures import Rating, RunFigures, Score, Style
from spades_agents.arena._matches import Conditions
from spades_agents.arena._statistics import Interval
from spades_agents.arena._teamwork import TeamworkResults


def percent(rate: float | None) -> str:
    """A rate as in `52.5%`, or a dash for None."""
    return "–" if rate is None else f"{rate:.1%}"


def percents(interval: Interval) -> str:
    """An interval of rates, as in `50.1–54.9%`."""
    return f"{100 * interval[0]:.1f}–{interval[1]:.1%}"


def signed(value: float, digits: int = 1) -> str:
    """A number with its sign, as in `+3.5`."""
    return f"{value:+z,.{digits}f}"


def signed_span(interval: Interval | None, digits: int = 1) -> str:
    """An interval as in `-1.0 to +3.5`, or nothing for None."""
    return " to ".join(signed(bound, digits) for bound in interval or ()).replace("inf", "∞")


def rating(rated: Rating) -> str:
    """A rating, marked as a bound if the agent never won or never lost: only the prior keeps it finite."""
    return signed(rated.rating, 0) + {0.0: ", a ceiling", 1.0: ", a floor"}.get(rated.score.win_rate, "")


def rating_span(rated: Rating) -> str:
    """A rating's interval, which has one end only if the agent never won or never lost."""
    low, high = (signed(bound, 0) for bound in rated.rating_ci)
    return {0.0: f"{high} or less", 1.0: f"{low} or more"}.get(rated.score.win_rate, f"{low} to {high}")


def leads(results: RunFigures) -> list[tuple[str, str]]:
    """By rating: its lead over the next agent, and whether that is decided. Empty for the last."""
    found = []
    for rated, below in itertools.pairwise(results.ratings):
        is_decided = rated.leads_ci[below.agent][0] > 0
        found.append((signed(rated.rating - below.rating, 0), "decided" if is_decided else "not decided"))
    return [*found, ("", "")]


STYLE_COLUMNS: dict[str, Callable[[Style], str]] = {
    "mean bid": lambda style: f"{style.mean_bid:.2f}",
    "contracts made": lambda style: percent(style.contract_rate),
    "nils bid": lambda style: percent(style.nil_bid_rate),
    "nils made": lambda style: percent(style.nil_success_rate),
    "bags a hand": lambda style: f"{style.bags_per_hand:.2f}",
    "points a hand": lambda style: signed(style.points_per_hand),
}


def style_rows(results: RunFigures) -> list[tuple[str, Style]]:
    """Each agent's style under its name, and after a team's those of its members."""
    return [
        row
        for style in results.styles
        for row in [(style.agent, style), *((f"↳ {member.agent}", member) for member in style.members)]
    ]


def footnotes(results: RunFigures) -> list[str]:
    """What a reader needs in order to judge the figures, and to repeat them."""
    # A partnership's one score stands under both its names.
    partnerships = {id(score): score for row in results.partners.values() for score in row.values()}
    notes = [f"Benchmark version {results.benchmark}."] if results.benchmark else []
    whose = [f"{each.illegal_actions:,} by {each.agent}" for each in results.styles if each.illegal_actions]
    notes += _caveats(results, whose)
    if results.conditions.rules.teams > 2:
        notes.append(
            f"An equal agent would win {percent(results.equal_win_rate)}, as one team against the rest."
        )
    return notes + _how_played(results.conditions, (*results.matches, *partnerships.values()))


def teamwork_footnotes(results: TeamworkResults) -> list[str]:
    """`footnotes` for a test of teamwork."""
    return [
        f"Teamwork test version {results.teamwork}. The partners are synthetic: programs, not people.",
        "Every team plays the same deals, and a difference pairs the two agents deal by deal.",
        *_caveats(results),
        *_how_played(results.conditions, (results, results.reference_score)),
    ]


def _caveats(results: RunFigures | TeamworkResults, whose: Sequence[str] = ()) -> list[str]:
    notes = []
    if unchecked := results.resumed_unchecked:
        notes.append(f"--resume reused {unchecked:,} games unchecked: an agent may have changed.")
    if results.illegal_actions:
        detail = f" ({', '.join(whose)})" if whose else ""
        notes.append(f"{results.illegal_actions:,} illegal actions were replaced by random ones{detail}.")
    return notes


def _how_played(conditions: Conditions, scores: Sequence[Score]) -> list[str]:
    about = conditions.to_dict()
    games, truncated, draws = (
        sum(getattr(score, name) for score in scores) for name in ("games", "truncated", "draws")
    )
    played = (
        f"{games:,} games on duplicate deals; {truncated:,} cut off after {about['truncate_after']} hands"
    )
    if conditions.one_hand:
        played = f"{games:,} single hands on duplicate deals, with each bag charged its share of a penalty"
    source = f"Deals from a file ({about['deals']}). " if about["deals"] else ""
    packages = ", ".join(f"{package} {version}" for package, version in about["versions"].items())
    return [
        f"{played}; {draws:,} drawn. Intervals are 95%.",
        f"Rules: {about['rules_name']}. {source}Seed {about['seed']}. {packages}.",
    ]
