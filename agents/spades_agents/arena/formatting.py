"""Figures as people read them, alike in the terminal, the report and the docs."""

import itertools
from collections.abc import Callable

from spades_agents.arena._figures import Rating, RunFigures, Style
from spades_agents.arena._statistics import Interval


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"


def percents(interval: Interval) -> str:
    return f"{100 * interval[0]:.1f}–{interval[1]:.1%}"


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z,.{digits}f}"


def signed_span(interval: Interval | None, digits: int = 1) -> str:
    return " to ".join(signed(bound, digits) for bound in interval or ()).replace("inf", "∞")


def rating(rated: Rating) -> str:
    """With no win, or no loss, only the prior keeps the figure finite."""
    return signed(rated.rating, 0) + {0.0: ", a ceiling", 1.0: ", a floor"}.get(rated.score.win_rate, "")


def rating_span(rated: Rating) -> str:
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
    about = results.conditions.to_dict()
    # A partnership's one score stands under both its names.
    partnerships = {id(score): score for row in results.partners.values() for score in row.values()}
    scores = (*results.matches, *partnerships.values())
    games, truncated, draws = (
        sum(getattr(score, name) for score in scores) for name in ("games", "truncated", "draws")
    )
    played = (
        f"{games:,} games on duplicate deals; {truncated:,} cut off after {about['truncate_after']} hands"
    )
    if results.conditions.one_hand:
        played = f"{games:,} single hands on duplicate deals, with each bag charged its share of a penalty"
    source = f"Deals from a file ({about['deals']}). " if about["deals"] else ""
    notes = [
        f"{played}; {draws:,} drawn. Intervals are 95%.",
        f"Rules: {about['rules_name']}. {source}Seed {about['seed']}. "
        + ", ".join(f"{package} {version}" for package, version in about["versions"].items())
        + ".",
    ]
    if results.conditions.rules.teams > 2:
        notes.insert(
            0, f"An equal agent would win {percent(results.equal_win_rate)}, as one team against the rest."
        )
    if results.illegal_actions:
        whose = [
            f"{each.illegal_actions:,} by {each.agent}" for each in results.styles if each.illegal_actions
        ]
        detail = f" ({', '.join(whose)})" if whose else ""
        notes.insert(0, f"{results.illegal_actions:,} illegal actions were replaced by random ones{detail}.")
    if results.resumed_unchecked:
        notes.insert(
            0,
            f"--resume reused {results.resumed_unchecked:,} games unchecked: an agent may have changed.",
        )
    if results.benchmark:
        notes.insert(0, f"Benchmark version {results.benchmark}.")
    return notes
