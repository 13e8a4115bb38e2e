"""The table as text and as a picture."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spades_env.errors import unknown

if TYPE_CHECKING:
    from spades_env.game import Game
    from spades_env.view import View

__all__ = ["MODES", "Renderer"]

MODES = ("ansi", "rgb_array", "human")


class Renderer:
    """Draws a `Game` with every hand open, or a `View` as its seat sees it.

    `ansi` returns text, `rgb_array` returns a (720, 1120, 3) uint8 picture, and `human` prints the table in
    colour to the terminal. With no mode, nothing is drawn.
    """

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None and render_mode not in MODES:
            raise unknown("render_mode", render_mode, MODES)
        self.render_mode = render_mode

    def render(self, game: "Game | View") -> str | NDArray[np.uint8] | None:
        from spades_env.render.scene import scene_of

        if self.render_mode == "rgb_array":
            from spades_env.render.picture import draw

            return np.array(draw(scene_of(game)))
        if self.render_mode == "ansi":
            from spades_env.render.terminal import plain, table

            return plain(table(scene_of(game)))
        if self.render_mode == "human":
            from rich.console import Console

            from spades_env.render.terminal import table

            Console().print(table(scene_of(game)))
        return None

    def close(self) -> None:
        """No mode opens a window, so there is nothing to release."""
