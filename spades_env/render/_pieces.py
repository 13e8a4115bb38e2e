"""The pieces of a picture: cards, boxes and words. Suits are shapes, so no font has to hold them."""

import functools
import math

from PIL import Image, ImageDraw, ImageFilter, ImageFont

from spades_env.cards import CLUBS, DIAMONDS, HEARTS, RANK_NAMES, RANKS, SPADES, TEN

CARD_SIZE = (64, 90)
SMOOTHING = 3
"""Pillow's shapes have jagged edges, so they are drawn this many times too large and then reduced."""

_Outline = list[tuple[float, float]]
_TURN = [2 * math.pi * step / 60 for step in range(60)]


@functools.lru_cache(maxsize=512)
def words(text: str, colour: str, size: int) -> Image.Image:
    font = ImageFont.load_default(size * SMOOTHING)
    image, pen = _canvas(math.ceil(font.getlength(text) / SMOOTHING) + 2, size + 8)
    pen.text((SMOOTHING, image.height / 2), text, colour, font, "lm", stroke_width=0.4)
    return image.reduce(SMOOTHING)


@functools.cache
def box(width: int, height: int, radius: int, fill: str | None, edge: str | None = None) -> Image.Image:
    image, pen = _canvas(width, height)
    corners = (0, 0, image.width - 1, image.height - 1)
    pen.rounded_rectangle(corners, radius * SMOOTHING, fill, edge, (2 if height > 20 else 1) * SMOOTHING)
    return image.reduce(SMOOTHING)


@functools.cache
def shadow() -> Image.Image:
    """What a card casts."""
    image = Image.new("RGBA", (CARD_SIZE[0] + 16, CARD_SIZE[1] + 16))
    image.paste(box(*CARD_SIZE, 6, "#00000058"), (8, 8))
    return image.filter(ImageFilter.GaussianBlur(2.5))


@functools.cache
def face(card: int) -> Image.Image:
    suit, rank = divmod(card, RANKS)
    ink = "#c8202f" if suit in (DIAMONDS, HEARTS) else "#15181d"
    image, pen = _blank()
    font = ImageFont.load_default((16 if rank == TEN else 18) * SMOOTHING)
    # A ten's digits are set close, to fit the strip of a card that shows in a fan.
    for digit, x in zip(RANK_NAMES[rank], (5.2, 12.2) if rank == TEN else (9.5,), strict=True):
        pen.text((x * SMOOTHING, 20 * SMOOTHING), digit, ink, font, "ms", stroke_width=1.2)
    for x, y, radius in ((9.5, 32, 6.7), (41, 63, 17)):
        for outline in _outlines(suit):
            points = [((x + radius * dx) * SMOOTHING, (y + radius * dy) * SMOOTHING) for dx, dy in outline]
            pen.polygon(points, ink)
    return image.reduce(SMOOTHING)


@functools.cache
def back() -> Image.Image:
    image, margin = _blank()[0], 4
    pattern, pen = _canvas(CARD_SIZE[0] - 2 * margin, CARD_SIZE[1] - 2 * margin, "#27447f")
    for x in range(-pattern.height, pattern.width, 8 * SMOOTHING):
        pen.line((x, 0, x + pattern.height, pattern.height), "#5577b8", SMOOTHING)
        pen.line((x, pattern.height, x + pattern.height, 0), "#5577b8", SMOOTHING)
    image.paste(pattern, (margin * SMOOTHING, margin * SMOOTHING))
    return image.reduce(SMOOTHING)


def _blank() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image, pen = _canvas(*CARD_SIZE)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 6 * SMOOTHING, "#fdfcf7", "#9aa0a6", 2)
    return image, pen


def _canvas(width: int, height: int, colour: str = "#0000") -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (width * SMOOTHING, height * SMOOTHING), colour)
    return image, ImageDraw.Draw(image)


def _outlines(suit: int) -> list[_Outline]:
    """The filled shapes of a suit, within -1..1 and with y downward."""
    heart = [(0.95 * math.sin(angle) ** 3, _heart_height(angle)) for angle in _TURN]
    stem = [(0.0, -0.2), (0.12, 0.65), (0.36, 1.0), (-0.36, 1.0), (-0.12, 0.65)]
    leaves = [
        [(x + 0.45 * math.cos(angle), y + 0.45 * math.sin(angle)) for angle in _TURN]
        for x, y in ((0, -0.52), (-0.5, 0.2), (0.5, 0.2))
    ]
    shapes: dict[int, list[_Outline]] = {
        CLUBS: [*leaves, stem, [(0, -0.3), (0.3, 0.2), (-0.3, 0.2)]],
        DIAMONDS: [[(0, -1), (0.78, 0), (0, 1), (-0.78, 0)]],
        HEARTS: [heart],
        SPADES: [[(0.92 * x, -0.86 * y - 0.18) for x, y in heart], stem],
    }
    return shapes[suit]


def _heart_height(angle: float) -> float:
    waves = 13 * math.cos(angle) - 5 * math.cos(2 * angle) - 2 * math.cos(3 * angle) - math.cos(4 * angle)
    return -(waves + 2.5) / 15
