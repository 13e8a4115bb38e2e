"""The score sheet."""

from collections.abc import Iterator
from typing import NamedTuple

from spades_env.game.position import FinishedHand, HandScore
from spades_env.game.words import bid_name, contract_and_tricks, count, is_nil_bid


class Entry(NamedTuple):
    """One team's line for one hand."""

    bids: str
    tricks: str
    points: str
    parts: str
    """What the points are made of."""
    score: str
    bags: str


def entries(hand: FinishedHand) -> list[Entry]:
    """A finished hand's lines on the score sheet, one for each team."""
    rules, result, lines = hand.rules, hand.score, []
    for team in range(rules.teams):
        seats = range(team, rules.players, rules.teams)
        parts = {
            "contract": result.contract_points[team],
            "overtricks": result.overtricks[team],
            "nil": result.nil_points[team],
            "bags": result.bag_penalties[team],
        }
        lines.append(
            Entry(
                bids="+".join(bid_name(hand, seat) for seat in seats),
                tricks="+".join(str(hand.tricks[seat]) for seat in seats),
                points=f"{hand.points[team]:+}",
                parts=", ".join(f"{name} {points:+}" for name, points in parts.items() if points),
                score=str(hand.scores[team]),
                bags=str(hand.bags[team]),
            )
        )
    return lines


def explained(hand: FinishedHand) -> list[list[tuple[str, str]]]:
    """By team: what happened, in sentences, each with its points."""
    result = hand.score
    return [
        [(sentence, f"{points:+}") for sentence, points in _reasons(hand, result, team)]
        for team in range(hand.rules.teams)
    ]


def _reasons(hand: FinishedHand, result: HandScore, team: int) -> Iterator[tuple[str, int]]:
    rules = hand.rules
    seats = range(team, rules.players, rules.teams)
    contract, won = contract_and_tricks(hand, team)
    if rules.boston is not None and sum(hand.tricks[seat] for seat in seats) == rules.hand_size:
        yield "Took every trick", result.contract_points[team]
    elif contract:
        yield (
            f"Bid {contract}, won {won}: {'made' if won >= contract else 'set'}",
            result.contract_points[team],
        )
    if points := result.overtricks[team]:
        extra = points // rules.overtrick_points
        over = min(extra, max(won - contract, 0)) if contract else 0
        for tricks, what in (
            (over, count(over, "overtrick")),
            (extra - over, f"{count(extra - over, 'trick')} taken on nil"),
        ):
            if tricks:
                bags = "" if not rules.bag_penalty else ", a bag" if tricks == 1 else ", a bag each"
                yield what + bags, tricks * rules.overtrick_points
    if nils := [seat for seat in seats if is_nil_bid(hand, seat)]:
        fates = (f"failed, with {count(n, 'trick')}" if (n := hand.tricks[s]) else "was made" for s in nils)
        told = "; ".join(
            f"seat {s}'s {bid_name(hand, s)} {fate}" for s, fate in zip(nils, fates, strict=True)
        )
        yield told.capitalize(), result.nil_points[team]
    if points := result.bag_penalties[team]:
        whose = "Reached" if rules.bag_penalty_to == "own" else "Another team reached"
        yield f"{whose} {count(rules.bag_limit, 'bag')}", points
