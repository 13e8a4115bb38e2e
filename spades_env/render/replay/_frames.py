"""What the replay page shows at each step."""

import base64
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spades_env.actions import action_name
from spades_env.cards import CARDS
from spades_env.errors import InputError
from spades_env.game.state import Game, View
from spades_env.records import RecordedHand
from spades_env.render.opinion import opinion
from spades_env.render.page import frame_of, sheet_line, tricks_of
from spades_env.seats.agent import Agent

Beliefs: TypeAlias = Callable[[View], ArrayLike]


def hand_on_page(
    game: Game, hand: RecordedHand, agent: Agent | None, beliefs: Beliefs | None
) -> dict[str, Any]:
    """Play `hand` on `game`, which is at its start or at the end of the one before."""
    if game.phase == "scored":
        game._next_hand(hand.deal)
    frames = []
    for action in hand.actions:
        frames.append(_frame(game, agent, beliefs) | {"taken": action_name(game.rules, action)})
        game._apply(action)
    frames.append(_frame(game, agent, beliefs))
    sheet = sheet_line(game.history[-1]) if game.turn is None else None
    return {"frames": frames, "tricks": tricks_of(game), "sheet": sheet}


def _frame(game: Game, agent: Agent | None, beliefs: Beliefs | None) -> dict[str, Any]:
    names = {action: action_name(game.rules, action) for action in game.legal_actions}
    frame = frame_of(game) | {"tricksDone": sum(game.tricks), "legal": list(names.values())}
    if game.phase in ("blind", "bid"):
        frame["unseen"] = [seat for seat in range(game.rules.players) if not game.view(seat).hand]
    if agent is not None and game.turn is not None:
        best, values = opinion(agent, game.view(game.turn))
        frame["best"] = [names[action] for action in best]
        frame["values"] = {names[action]: float(f"{value:.5g}") for action, value in values.items()}
    if beliefs is not None and game.turn is not None:
        frame["beliefs"] = [_percentages(beliefs, game.view(seat)) for seat in range(game.rules.players)]
    return frame


def _percentages(beliefs: Beliefs, view: View) -> str:
    """In base64, for each card that another seat may hold: its number, and then a percentage for each seat.

    Only what is certain is rounded to 0 or 100.
    """
    given, shape = np.array(beliefs(view), np.float64), (view.rules.players, CARDS)
    if given.shape != shape or not ((given >= 0) & (given <= view.rules.decks + 1e-6)).all():
        raise InputError(f"beliefs must return probabilities, in an array of shape {shape}.")
    given[view.seat] = 0
    percent = (100 * given).round()
    percent = np.where((given > 0) & (given < 1), percent.clip(1, 99), percent)
    rows = np.column_stack([np.arange(CARDS), percent.T])[percent.any(axis=0)]
    return base64.b64encode(rows.astype(np.uint8).tobytes()).decode()
