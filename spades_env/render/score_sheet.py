"""The score sheet."""

from typing import NamedTuple

from spades_env.finished_hand import FinishedHand
from spades_env.phrases import bid_name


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
    """By team."""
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
