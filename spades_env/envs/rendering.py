"""Drawing an environment's game."""

from typing import Any

from gymnasium import logger

from spades_env.errors import choose
from spades_env.game.state import Game
from spades_env.render import MODES, render

RENDERING = {"render_modes": list(MODES), "render_fps": 2}


class Screen:
    """An environment's validated `render_mode`."""

    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else choose("render_mode", mode, MODES)

    def render(self, game: Game) -> Any:
        """Draw the game in this mode. With no mode, warn as Gymnasium does, and return None."""
        if self.mode is None:
            logger.warn(f"Nothing is drawn without a render_mode: one of {', '.join(MODES)}.")
            return None
        return render(game, self.mode)
