"""Drawing an environment's game, with the drawing code imported only when it is asked for."""

from typing import Any

from gymnasium import logger

from spades_env.envs._episodes import choose
from spades_env.game import Game

RENDER_MODES = ["ansi", "rgb_array", "human"]
RENDER_FPS = 2


class Screen:
    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else choose("render_mode", mode, RENDER_MODES)
        self._renderer: Any = None

    def render(self, game: Game) -> Any:
        if self.mode is None:
            logger.warn(f"Nothing is drawn without a render_mode: one of {', '.join(RENDER_MODES)}.")
            return None
        if self._renderer is None:
            from spades_env.render import Renderer

            self._renderer = Renderer(self.mode)
        return self._renderer.render(game)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
        self._renderer = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self.mode,)
