"""What the replay page shows at each step."""

from typing import Any

from spades_env.actions import action_name
from spades_env.agent import Agent
from spades_env.game import Game
from spades_env.records import RecordedHand
from spades_env.render.opinion import opinion
from spades_env.render.page import frame_of, sheet_line, tricks_of


def hand_on_page(game: Game, hand: RecordedHand, agent: Agent | None) -> dict[str, Any]:
    """Play `hand` on `game`, which is at its start or at the end of the one before."""
    if game.phase == "scored":
        game._next_hand(hand.deal)
    frames = []
    for action in hand.actions:
        frames.append(_frame(game, agent) | {"taken": action_name(game.rules, action)})
        game._apply(action)
    frames.append(_frame(game, agent))
    sheet = sheet_line(game.history[-1]) if game.turn is None else None
    return {"frames": frames, "tricks": tricks_of(game), "sheet": sheet}


def _frame(game: Game, agent: Agent | None) -> dict[str, Any]:
    names = {action: action_name(game.rules, action) for action in game.legal_actions}
    frame = frame_of(game) | {"tricksDone": sum(game.tricks), "legal": list(names.values())}
    if game.phase in ("blind", "bid"):
        frame["unseen"] = [seat for seat in range(game.rules.players) if not game.view(seat).hand]
    if agent is not None and game.turn is not None:
        best, values = opinion(agent, game.view(game.turn))
        frame["best"] = [names[action] for action in best]
        frame["values"] = {names[action]: float(f"{value:.5g}") for action, value in values.items()}
    return frame
