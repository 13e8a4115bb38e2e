"""Pictures of single cards. The suits are drawn as shapes, so no font has to hold them."""

import functools
import math

from PIL import Image, ImageDraw, ImageFont

from spades_env.cards import CLUBS, DIAMONDS, HEARTS, RANK_NAMES, RANKS, SPADES

CARD_SIZE = (54, 76)
SMOOTHING = 3
"""Pillow's shapes have jagged edges, so they are drawn this many times too large and then reduced."""

_Outline = list[tuple[float, float]]
_TURN = [2 * math.pi * step / 60 for step in range(60)]


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@functools.cache
def face(card: int) -> Image.Image:
    suit, rank = divmod(card, RANKS)
    ink = "#c8202f" if suit in (DIAMONDS, HEARTS) else "#15181d"
    image, pen = _blank()
    size = 14 if len(RANK_NAMES[rank]) > 1 else 17
    corner = (9.5 * SMOOTHING, 18 * SMOOTHING)
    pen.text(corner, RANK_NAMES[rank], ink, font(size * SMOOTHING), "ms", stroke_width=1)
    for x, y, radius in ((9.5, 29, 6.5), (35, 54, 14)):
        for outline in _outlines(suit):
            points = [((x + radius * dx) * SMOOTHING, (y + radius * dy) * SMOOTHING) for dx, dy in outline]
            pen.polygon(points, ink)
    return image.reduce(SMOOTHING)


@functools.cache
def back() -> Image.Image:
    image, pen = _blank()
    margin = 4 * SMOOTHING
    pen.rounded_rectangle((margin, margin, image.width - margin, image.height - margin), margin, "#2b4a86")
    return image.reduce(SMOOTHING)


def _blank() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    width, height = (side * SMOOTHING for side in CARD_SIZE)
    image = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((0, 0, width - 1, height - 1), 6 * SMOOTHING, "#fdfcf7", "#7d838a", SMOOTHING)
    return image, pen


def _outlines(suit: int) -> list[_Outline]:
    """The filled shapes of a suit, within -1..1 and with y downward."""
    heart = [(0.95 * math.sin(angle) ** 3, _heart_height(angle)) for angle in _TURN]
    stem = [(0.0, -0.2), (0.12, 0.65), (0.36, 1.0), (-0.36, 1.0), (-0.12, 0.65)]
    leaves = [
        [(x + 0.45 * math.cos(angle), y + 0.45 * math.sin(angle)) for angle in _TURN]
        for x, y in ((0, -0.52), (-0.5, 0.2), (0.5, 0.2))
    ]
    return {
        CLUBS: [*leaves, stem, [(0, -0.3), (0.3, 0.2), (-0.3, 0.2)]],
        DIAMONDS: [[(0, -1), (0.78, 0), (0, 1), (-0.78, 0)]],
        HEARTS: [heart],
        SPADES: [[(0.92 * x, -0.86 * y - 0.18) for x, y in heart], stem],
    }[suit]


def _heart_height(angle: float) -> float:
    waves = 13 * math.cos(angle) - 5 * math.cos(2 * angle) - 2 * math.cos(3 * angle) - math.cos(4 * angle)
    return -(waves + 2.5) / 15
