"""Figures as people read them, alike in the terminal, the report and the docs."""

from collections.abc import Callable, Iterable

from spades_agents.arena.figures import Difference, Rating, Score, Style
from spades_agents.arena.statistics import Interval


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


def score_cells(score: Score | Difference) -> tuple[str, str, str, str]:
    """The win rate and the margin, each followed by its interval."""
    margins = signed(score.margin_per_hand), signed_span(score.margin_per_hand_ci)
    if isinstance(score, Score):
        return percent(score.win_rate), percents(score.win_rate_ci), *margins
    low, high = score.win_rate_ci
    return f"{signed(100 * score.win_rate)}%", f"{signed_span((100 * low, 100 * high))}%", *margins


STYLE_COLUMNS: dict[str, Callable[[Style], str]] = {
    "mean bid": lambda style: f"{style.mean_bid:.2f}",
    "contracts made": lambda style: percent(style.contract_rate),
    "nils bid": lambda style: percent(style.nil_bid_rate),
    "nils made": lambda style: percent(style.nil_success_rate),
    "bags a hand": lambda style: f"{style.bags_per_hand:.2f}",
    "points a hand": lambda style: signed(style.points_per_hand),
}


def style_rows(styles: Iterable[Style]) -> list[tuple[str, Style]]:
    """Each agent's style under its name, and after a team's those of its members."""
    return [
        row
        for style in styles
        for row in [(style.agent, style), *((f"↳ {member.agent}", member) for member in style.members)]
    ]
