"""What the replay page shows at each step. Its script only lays this out, and knows no rules."""

from typing import Any

from spades_env.agent import Agent
from spades_env.game import Game
from spades_env.phrases import finished_tricks, hand_number
from spades_env.records import RecordedHand
from spades_env.render.opinion import opinion
from spades_env.render.scene import scene_of
from spades_env.render.score_sheet import entries


def hand_on_page(game: Game, hand: RecordedHand, agent: Agent | None) -> dict[str, Any]:
    """Play `hand` on `game`, which is at its start or at the end of the one before."""
    if game.phase == "scored":
        game._next_hand(hand.deal)
    frames = []
    for action in hand.actions:
        frames.append(_frame(game, agent) | {"taken": action})
        game._apply(action)
    frames.append(_frame(game, agent))
    return {
        "number": hand_number(game),
        "dealer": game.dealer,
        "frames": frames,
        "tricks": finished_tricks(game),
        "sheet": [entry._asdict() for entry in entries(game.history[-1])] if game.turn is None else None,
    }


def _frame(game: Game, agent: Agent | None) -> dict[str, Any]:
    scene = scene_of(game)
    frame: dict[str, Any] = {
        "caption": scene.caption,
        "standings": [score for _, score in scene.standings],
        "cards": [seat.cards for seat in scene.seats],
        "progress": [seat.progress for seat in scene.seats],
        "tally": [seat.tally for seat in scene.seats],
        "played": [seat.played for seat in scene.seats],
        "turn": scene.turn,
        "trickWinner": scene.trick_winner,
        "offered": scene.offered,
        "tricksDone": sum(game.tricks),
        "legal": game.legal_actions,
    }
    if game.phase in ("blind", "bid"):
        frame["unseen"] = [seat.number for seat in scene.seats if not game.view(seat.number).hand]
    if agent is not None and game.turn is not None:
        best, values = opinion(agent, game.view(game.turn))
        frame |= {"best": best, "values": {action: float(f"{value:.5g}") for action, value in values.items()}}
    return frame
