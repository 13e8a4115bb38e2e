"""A review for the terminal, for a page, and as CSV."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rich.console import Console

from spades_agents.arena.formatting import percent, signed, signed_span
from spades_agents.review import Counterfactual, Decision, Review, StudyResults
from spades_cli.arena_tables import table_of
from spades_env.game.words import count, inert_cell, printable
from spades_env.render.page import templates

_HEADINGS = ("player", "hands", "agrees", "loss in bidding", "loss in play")
_COMPARED = ("player", "hands", "lead a hand", "95% interval")
_FEW_DEALS = 5
"""With fewer, an interval runs to thousands of points."""
_VERBS = {"play": ("played", ""), "pass": ("passed", "passing "), "bid": ("bid", "bidding ")}


class _Section(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def worst_shown(review: Review) -> Sequence[Decision]:
    """Return the worst decisions to list: the people's if there are any people, and otherwise anyone's."""
    theirs = [decision for grade in review.players if grade.is_person for decision in grade.worst]
    worst = theirs if any(grade.is_person for grade in review.players) else review.worst
    worst = [each for each in worst if float(_loss(review, each))]
    return sorted(worst, key=lambda decision: -decision.loss)[: len(review.worst)]


def show_review(review: Review, replay_command: Callable[[Decision], str]) -> None:
    """Print a review. `replay_command` gives the command line that opens a decision's position."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(printable(f"{count(review.games, 'game')}, graded by {review.agent}"), style="bold")
    console.print(table_of(_HEADINGS, _rows(review)), soft_wrap=False)
    console.print(printable(_caveat(review)))
    if worst := worst_shown(review):
        console.print("\nThe worst decisions", style="bold")
        for decision in worst:
            console.print(printable(_in_words(review, decision)))
            console.print(f"    {printable(replay_command(decision))}", style="dim")
    console.print(printable(f"\n{_against(review)}", keep="\n"), style="bold")
    sentences, rows = _comparisons(review)
    if rows:
        console.print(table_of(_COMPARED, rows), soft_wrap=False)
    for sentence in (*map(" ".join, sentences), *_left_out(review)):
        console.print(printable(sentence))
    for section in _study_sections(review.study):
        console.print(f"\n{section.title}", style="bold")
        console.print(table_of(section.headings, section.rows), soft_wrap=False)
        for note in section.notes:
            console.print(note)


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return `hand_rows` as R and pandas read them, with no cell that a spreadsheet would run."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for cells in (columns, *(map(row.get, columns) for row in rows)):
        writer.writerow(map(_cell, cells))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).upper()
    # An answer on a scale from -3 to +3 must stay a number.
    return value if re.fullmatch(r"[-+][0-9]+(\.[0-9]+)?", str(value)) else inert_cell(value)


def review_page(review: Review, worst: Iterable[tuple[Decision, str]], replay: str | None = None) -> str:
    """Return a review as HTML. `worst` has each decision's replay URL, and `replay` the whole game's."""
    return (
        templates("spades_cli.web")
        .get_template("review.html")
        .render(
            agent=review.agent,
            headings=_HEADINGS,
            rows=_rows(review),
            caveat=_caveat(review),
            worst=[
                (_in_words(review, each), address + place_of(each))
                for each, address in worst
                if float(_loss(review, each))
            ],
            study=_study_sections(review.study),
            comparisons=_comparisons(review),
            compared=_COMPARED,
            against=_against(review),
            left_out=_left_out(review),
            replay=replay,
        )
    )


def place_of(decision: Decision) -> str:
    """Return the URL fragment that opens a replay page at a decision."""
    return f"#hand={decision.hand + 1}&step={decision.step}&seat={decision.seat}"


def _rows(review: Review) -> list[tuple[str, ...]]:
    return [
        (
            each.name,
            f"{each.hands:,}",
            percent(each.agreement),
            *("–" if loss is None else f"{loss:.1f}" for loss in (each.bidding_loss, each.play_loss)),
        )
        for each in review.players
    ]


def _caveat(review: Review) -> str:
    if not any(each.hands for each in review.players):
        return "No hand has been played, so there is nothing to grade."
    if review.unit is None:
        return f"{review.agent} has no values, so there are no losses: only how often it chose alike."
    return (
        f"Losses are for a hand, in {review.unit}. They are an opinion, not a result: "
        f"{review.agent} finds no fault in itself, and marks down those who play better."
    )


def _loss(review: Review, decision: Decision) -> str:
    return f"{decision.loss:.{1 if review.unit == 'points' else 3}f}"


def _in_words(review: Review, decision: Decision) -> str:
    where = f"Game {decision.game + 1}, hand" if review.games > 1 else "Hand"
    where += f" {decision.hand + 1}" + (f", trick {decision.trick}" if decision.trick else "")
    if decision.offered:
        did, better = ("kept", "discarding") if decision.action == "keep" else ("discarded", "keeping")
        did, better = f"{did} the {decision.offered}", f"{better} it"
    elif decision.phase == "blind":
        did, better = ("looked", "blind nil") if decision.action == "look" else ("bid blind nil", "looking")
    else:
        past, gerund = _VERBS[decision.phase]
        did, better = (
            f"{past} {decision.action.removeprefix('bid ')}",
            gerund + decision.best.removeprefix("bid "),
        )
    who = f"{decision.player} (seat {decision.seat})"
    return f"{where}: {who} {did}; {better} is {_loss(review, decision)} better."


def _against(review: Review) -> str:
    reference = next((each.reference for each in review.comparisons), "a reference agent")
    return f"Against {reference} on the same deals"


def _comparisons(review: Review) -> tuple[list[tuple[str, str]], list[tuple[str, ...]]]:
    """In sentences for a few players, or else as rows."""
    if len(review.comparisons) <= 2:
        return list(map(_compared, review.comparisons)), []
    return [], [
        (
            each.player,
            f"{each.hands:,}",
            signed(each.difference),
            signed_span(each.difference_ci) if each.deals >= _FEW_DEALS else "too few hands",
        )
        for each in review.comparisons
    ]


def _compared(each: Counterfactual) -> tuple[str, str]:
    """The verdict, and the figures behind it."""
    low, high = each.difference_ci
    if low <= 0 <= high:
        verdict = f"too few hands to tell from {each.reference}"
    else:
        verdict = (
            f"{abs(each.difference):.1f} points a hand {'ahead of' if low > 0 else 'behind'} {each.reference}"
        )
    interval = f" (95% interval {signed_span(each.difference_ci)})" if each.deals >= _FEW_DEALS else ""
    return f"{each.player}: {verdict}.", (
        f"Over {count(each.hands, 'hand')} the team's margin was {signed(each.margin_per_hand)} a hand, with "
        f"each bag charged its share of any penalty, and {signed(each.reference_margin_per_hand)} with "
        f"{each.reference} in that place: {signed(each.difference)} points a hand{interval}."
    )


def _study_sections(study: StudyResults | None) -> list[_Section]:
    def figures(
        margin: float | None, interval: tuple[float, float] = (-math.inf, math.inf)
    ) -> tuple[str, str]:
        return "–" if margin is None else signed(margin), "–" if math.isinf(interval[0]) else signed_span(
            interval
        )

    if study is None:
        return []
    participants = _Section(
        "Participants",
        ("participant", "condition", "hands", "margin", "game"),
        [
            (
                p.participant,
                p.condition,
                str(p.hands),
                figures(p.margin_per_hand)[0],
                "finished" if p.is_finished else "left",
            )
            for p in study.participants
        ],
        [f"{study.invited} invited, {study.began} began, {study.left_early} left early or are playing."],
    )
    over = "participants, and over the deals that they shared" if study.shared_deals else "participants"
    conditions = _Section(
        "Conditions",
        ("condition", "finished", "left", "margin", "95% interval"),
        [
            (c.name, str(c.participants), str(c.unfinished), *figures(c.margin_per_hand, c.margin_ci))
            for c in study.conditions
        ],
        [f"A margin is the team's lead in points a hand, in finished games. Intervals are over {over}."],
    )
    differences = _Section(
        "Differences",
        ("conditions", "margin", "95% interval", "verdict"),
        [
            (
                f"{d.first} − {d.second}",
                *figures(d.difference, d.difference_ci),
                "not decided" if d.difference_ci[0] <= 0 <= d.difference_ci[1] else "decided",
            )
            for d in study.differences
        ],
    )
    return [participants, conditions, *[differences] * bool(differences.rows)]


def _left_out(review: Review) -> list[str]:
    return [
        f"No figure for {count(games, 'game') if review.games > 1 else 'this game'}: {why}."
        for why, games in review.not_compared.items()
    ]
