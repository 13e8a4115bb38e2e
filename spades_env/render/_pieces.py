"""The pieces of a picture: cards, boxes and words. Suits are shapes, so no font has to hold them."""

import functools
import math

from PIL import Image, ImageDraw, ImageFilter, ImageFont

from spades_env.deck import (
    BIG_JOKER,
    CLUBS,
    DIAMONDS,
    FACE_NAMES,
    HEARTS,
    JOKERS,
    RANK_NAMES,
    RANKS,
    SPADES,
)

CARD_SIZE = (64, 90)
SMOOTHING = 3
"""Pillow's shapes have jagged edges, so they are drawn this many times too large and then reduced."""

_Outline = list[tuple[float, float]]
_TURN = [2 * math.pi * step / 60 for step in range(60)]
_STAR = [
    (reach * math.sin(angle), -reach * math.cos(angle))
    for angle, reach in zip(_TURN[::6], (1.1, 0.45) * 5, strict=True)
]
_PAPER = "#fdfcf7"


@functools.lru_cache(maxsize=512)
def words(text: str, colour: str, size: int) -> Image.Image:
    """One line of text, `size` pixels high, on a transparent background."""
    font = ImageFont.load_default(size * SMOOTHING)
    image, pen = _canvas(math.ceil(font.getlength(text) / SMOOTHING) + 2, size + 8)
    pen.text((SMOOTHING, image.height / 2), text, colour, font, "lm", stroke_width=0.4)
    return image.reduce(SMOOTHING)


@functools.cache
def box(width: int, height: int, radius: int, fill: str | None, edge: str | None = None) -> Image.Image:
    """A rounded rectangle, with a `fill` colour, an `edge` colour or both."""
    image, pen = _canvas(width, height)
    corners = (0, 0, image.width - 1, image.height - 1)
    pen.rounded_rectangle(corners, radius * SMOOTHING, fill, edge, (2 if height > 20 else 1) * SMOOTHING)
    return image.reduce(SMOOTHING)


@functools.cache
def shadow() -> Image.Image:
    """A card's shadow."""
    image = Image.new("RGBA", (CARD_SIZE[0] + 16, CARD_SIZE[1] + 16))
    image.paste(box(*CARD_SIZE, 6, "#00000058"), (8, 8))
    return image.filter(ImageFilter.GaussianBlur(2.5))


@functools.cache
def face(printed: int, is_high_trump: bool = False) -> Image.Image:
    """A card's face, by its number in `Pack.faces`. A high trump is tinted, as its suit would mislead."""
    suit, rank = divmod(printed, RANKS)
    ink = "#c8202f" if suit in (DIAMONDS, HEARTS) or printed == BIG_JOKER else "#15181d"
    image, pen = _blank("#ffefb8" if is_high_trump else _PAPER)
    label = FACE_NAMES[printed] if printed in JOKERS else RANK_NAMES[rank]
    font = ImageFont.load_default((16 if len(label) == 2 else 18) * SMOOTHING)
    # Two characters are set close, to fit the strip of a card that shows in a fan.
    places = (7.5, 15.5) if printed in JOKERS else (5.2, 12.2) if len(label) == 2 else (9.5,)
    for character, x in zip(label, places, strict=True):
        pen.text((x * SMOOTHING, 20 * SMOOTHING), character, ink, font, "ms", stroke_width=1.2)
    for x, y, radius in ((9.5, 32, 6.7), (41, 63, 17)):
        for outline in [_STAR] if printed in JOKERS else _outlines(suit):
            points = [((x + radius * dx) * SMOOTHING, (y + radius * dy) * SMOOTHING) for dx, dy in outline]
            pen.polygon(points, ink)
    return image.reduce(SMOOTHING)


@functools.cache
def back() -> Image.Image:
    """The back of a card."""
    image, margin = _blank()[0], 4
    pattern, pen = _canvas(CARD_SIZE[0] - 2 * margin, CARD_SIZE[1] - 2 * margin, "#27447f")
    for x in range(-pattern.height, pattern.width, 8 * SMOOTHING):
        pen.line((x, 0, x + pattern.height, pattern.height), "#5577b8", SMOOTHING)
        pen.line((x, pattern.height, x + pattern.height, 0), "#5577b8", SMOOTHING)
    image.paste(pattern, (margin * SMOOTHING, margin * SMOOTHING))
    return image.reduce(SMOOTHING)


def _blank(colour: str = _PAPER) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image, pen = _canvas(*CARD_SIZE)
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 6 * SMOOTHING, colour, "#9aa0a6", 2)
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
