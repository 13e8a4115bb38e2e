"""The table in pixels. Suits are shapes, so no font has to hold them."""

import functools
import math

from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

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
from spades_env.render.scene import TEAM_COLOURS, Scene, Seat

SIZE = (1120, 720)
"""Width and height at every table. Video encoders want multiples of 16."""

_MIDDLE = (560, 378)
_SEAT_SPACING = (354, 204)
_TRICK_SPACING = (72, 54)
_FAN_STEP = 22
_FAN_WIDTH = 340
_PLATE_SIZE = (264, 44)
_ROOM, _PLATE, _CHALK, _FAINT, _GOLD = "#14181d", "#0c1f18e0", "#f2f4f0", "#aab4bd", "#ffd75e"
_MARKS = {"owed": None, "won": "#6fe0a0", "over": _GOLD, "fatal": "#ff6b6b"}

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


def draw(scene: Scene) -> Image.Image:
    """The scene as an RGB image of `SIZE`."""
    image = _felt().copy()
    _write_standings(image, scene)
    for seat in scene.seats:
        x, y = _towards(seat, _SEAT_SPACING)
        _draw_fan(image, scene, seat, x, y - 24)
        _draw_plate(image, scene, seat, x, y + 50)
        if seat.played is not None:
            # At a crowded table the side cards move out, clear of those in the corners.
            reach = 2 if len(scene.seats) > 4 and seat.place[1] == 1 else 1
            x, y = _towards(seat, (reach * _TRICK_SPACING[0], _TRICK_SPACING[1]))
            _lay_card(image, _face(scene, seat.played), x, y)
            if seat.number == scene.trick_winner:
                _lay(image, box(CARD_SIZE[0] + 8, CARD_SIZE[1] + 8, 10, None, _GOLD), x, y)
    if scene.offered is not None:
        _lay_card(image, back(), _MIDDLE[0] - 40, _MIDDLE[1])
        _lay_card(image, _face(scene, scene.offered), _MIDDLE[0] + 40, _MIDDLE[1])
    _lay(image, words(scene.title, _FAINT, 17), 28, 701, anchor=0)
    _lay(image, words(scene.caption, _CHALK, 17), SIZE[0] - 28, 701, anchor=1)
    return image


@functools.cache
def _felt() -> Image.Image:
    image = Image.new("RGB", SIZE, _ROOM)
    _lay(image, box(1104, 612, 64, "#563821", "#7a5333"), *_MIDDLE)
    cloth = box(1082, 590, 54, "#000")
    lit = ImageOps.colorize(Image.radial_gradient("L").resize(cloth.size), "#2a8459", "#103f2c").convert(
        "RGBA"
    )
    lit.putalpha(cloth.getchannel("A"))
    _lay(image, lit, *_MIDDLE)
    _lay(image, box(*cloth.size, 54, None, "#00000070"), *_MIDDLE)
    return image


def _write_standings(image: Image.Image, scene: Scene) -> None:
    teams = len(scene.standings)
    width = min(260, SIZE[0] // teams)
    for team, (name, score) in enumerate(scene.standings):
        x = _MIDDLE[0] + width * (team - (teams - 1) / 2)
        _lay(image, words(name, TEAM_COLOURS[team], 16), x, 21)
        _lay(image, words(score, _CHALK, 21 if teams <= 5 else 14), x, 47)


def _face(scene: Scene, card: int) -> Image.Image:
    return face(scene.pack.faces[card], scene.pack.ranks[card] >= RANKS)


def _draw_fan(image: Image.Image, scene: Scene, seat: Seat, x: int, y: int) -> None:
    cards = [_face(scene, card) for card in seat.cards] or [back()] * seat.face_down
    step = min(_FAN_STEP if seat.cards else 14, (_FAN_WIDTH - CARD_SIZE[0]) // max(len(cards) - 1, 1))
    for index, card in enumerate(cards):
        _lay_card(image, card, x + step * index - step * (len(cards) - 1) // 2, y)


def _draw_plate(image: Image.Image, scene: Scene, seat: Seat, x: int, y: int) -> None:
    _lay(image, box(*_PLATE_SIZE, 10, _PLATE, _GOLD if seat.number == scene.turn else None), x, y)
    left, right = x - _PLATE_SIZE[0] // 2 + 12, x + _PLATE_SIZE[0] // 2 - 12
    _lay(image, words(f"Seat {seat.number}", TEAM_COLOURS[seat.team], 18), left, y, anchor=0)
    if seat.number == scene.dealer:
        _lay(image, box(20, 20, 10, _CHALK), left + 72, y)
        _lay(image, words("D", _ROOM, 13), left + 72, y)
    _lay(image, words(seat.progress, _CHALK, 16), right, y - 7 if seat.tally else y, anchor=1)
    step = min(12, 160 // max(len(seat.tally), 1))
    for index, mark in enumerate(reversed(seat.tally)):
        _lay(image, box(8, 8, 4, _MARKS[mark], _MARKS[mark] or _FAINT), right - 5 - step * index, y + 11)


def _towards(seat: Seat, spacing: tuple[int, int]) -> tuple[int, int]:
    column, row = seat.place
    return _MIDDLE[0] + (column - 1) * spacing[0], _MIDDLE[1] + (row - 1) * spacing[1]


def _lay_card(image: Image.Image, card: Image.Image, x: int, y: int) -> None:
    _lay(image, shadow(), x, y + 2)
    _lay(image, card, x, y)


def _lay(image: Image.Image, piece: Image.Image, x: float, y: int, anchor: float = 0.5) -> None:
    """Put a piece's middle at (x, y); with `anchor` 0 its left edge, and with 1 its right."""
    image.paste(piece, (round(x - anchor * piece.width), y - piece.height // 2), piece)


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
