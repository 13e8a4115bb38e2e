"""The table as text and as a picture."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spades_env.errors import unknown

if TYPE_CHECKING:
    from spades_env.game.state import Game, View

__all__ = ["MODES", "render"]

MODES = ("ansi", "rgb_array", "human")


def render(game: "Game | View", mode: str = "ansi") -> str | NDArray[np.uint8] | None:
    """Draw a `Game` with every hand open, or a `View` as its seat sees it.

    `ansi` returns text, `rgb_array` returns a (720, 1120, 3) uint8 picture, and `human` prints the table in
    colour to the terminal and returns None.
    """
    if mode not in MODES:
        raise unknown("render mode", mode, MODES)
    # Imported here, as the environments import this module whether or not they draw.
    from rich.console import Console

    from spades_env.render import _picture, scene, terminal

    shown = scene.scene_of(game)
    if mode == "rgb_array":
        return np.array(_picture.draw(shown))
    if mode == "ansi":
        return terminal.plain(terminal.table(shown))
    Console().print(terminal.table(shown))
    return None
