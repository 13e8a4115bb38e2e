"""A review in words, for the terminal and for a page."""

from collections.abc import Callable, Iterable, Sequence

from rich.console import Console

from spades_agents.arena.formatting import percent, signed, signed_span
from spades_agents.review import Counterfactual, Decision, Review
from spades_cli.arena_tables import table_of
from spades_env.game.words import count, printable
from spades_env.render.page import templates

_HEADINGS = ("player", "hands", "agrees", "loss in bidding", "loss in play")


def worst_shown(review: Review) -> Sequence[Decision]:
    """Return the worst decisions to list: the people's if there are any people, and otherwise anyone's."""
    theirs = [decision for grade in review.players if grade.is_person for decision in grade.worst]
    if not any(grade.is_person for grade in review.players):
        return review.worst
    return sorted(theirs, key=lambda decision: -decision.loss)[: len(review.worst)]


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
    console.print("\nAgainst a reference agent on the same deals", style="bold")
    for sentence in (*(" ".join(_compared(each)) for each in review.comparisons), *_left_out(review)):
        console.print(printable(sentence))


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
            worst=[(_in_words(review, each), address + place_of(each)) for each, address in worst],
            comparisons=list(map(_compared, review.comparisons)),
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


def _in_words(review: Review, decision: Decision) -> str:
    where = f"Game {decision.game + 1}, hand" if review.games > 1 else "Hand"
    return (
        f"{where} {decision.hand + 1}: {decision.player} (seat {decision.seat}) chose {decision.action}; "
        f"{decision.best} is {decision.loss:.1f} better."
    )


def _compared(each: Counterfactual) -> tuple[str, str]:
    low, high = each.difference_ci
    verdict = (
        "Ahead of that agent."
        if low > 0
        else "Behind that agent."
        if high < 0
        else "Too few hands to tell who is better."
    )
    interval = (
        f"95% interval {signed_span(each.difference_ci)}" if each.deals > 1 else "One deal gives no interval"
    )
    margins = (
        f"Over {count(each.hands, 'hand')} the team's margin was {signed(each.margin_per_hand)} a hand, "
        f"and with {each.reference} in that place {signed(each.reference_margin_per_hand)}, "
        "with each bag charged its share of any penalty."
    )
    return f"{each.player}: {signed(each.difference)} points a hand.", f"{interval}. {margins} {verdict}"


def _left_out(review: Review) -> list[str]:
    return [f"No figure for {count(games, 'game')}: {why}." for why, games in review.not_compared.items()]
