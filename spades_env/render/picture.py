"""The table in pixels."""

import functools

from PIL import Image, ImageDraw

from spades_env.render.faces import CARD_SIZE, SMOOTHING, back, face, font
from spades_env.render.scene import TEAM_COLOURS, Scene, Seat

SIZE = (1120, 720)
"""Width and height at every table. Video encoders want multiples of 16."""

_MIDDLE = (560, 380)
_SEAT_SPACING = (352, 205)
_TRICK_SPACING = (66, 60)
_FAN_STEP = 20
_FAN_WIDTH = 336
_ROOM, _PLATE, _CHALK, _FAINT, _GOLD = "#14181d", "#10291f", "#f2f4f0", "#aab4bd", "#ffd75e"


def draw(scene: Scene) -> Image.Image:
    image = _felt().copy()
    pen = ImageDraw.Draw(image)
    _write_standings(pen, scene)
    for seat in scene.seats:
        _draw_seat(image, pen, scene, seat)
        if seat.played is not None:
            # At a crowded table the side cards move out, clear of those in the corners.
            reach = 2 if len(scene.seats) > 4 and seat.place[1] == 1 else 1
            x, y = _towards(seat, (reach * _TRICK_SPACING[0], _TRICK_SPACING[1]))
            if seat.number == scene.trick_winner:
                pen.rounded_rectangle(_box(x, y, CARD_SIZE[0] + 7, CARD_SIZE[1] + 7), 9, _GOLD)
            _lay(image, face(seat.played), x, y)
    if scene.offered is not None:
        _lay(image, back(), _MIDDLE[0] - 34, _MIDDLE[1])
        _lay(image, face(scene.offered), _MIDDLE[0] + 34, _MIDDLE[1])
    pen.text((24, 701), scene.title, _FAINT, font(17), "lm")
    pen.text((SIZE[0] - 24, 701), scene.caption, _CHALK, font(17), "rm")
    return image


@functools.cache
def _felt() -> Image.Image:
    image = Image.new("RGB", (SIZE[0] * SMOOTHING, SIZE[1] * SMOOTHING), _ROOM)
    pen = ImageDraw.Draw(image)
    for width, height, radius, colour in (
        (1096, 608, 70, "#4a3121"),
        (1076, 588, 60, "#1c6243"),
        (360, 236, 90, "#21704d"),
    ):
        corners = _box(*_MIDDLE, width, height)
        pen.rounded_rectangle([side * SMOOTHING for side in corners], radius * SMOOTHING, colour)
    return image.reduce(SMOOTHING)


def _write_standings(pen: ImageDraw.ImageDraw, scene: Scene) -> None:
    teams = len(scene.standings)
    width = min(260, SIZE[0] // teams)
    for team, (name, score) in enumerate(scene.standings):
        x = _MIDDLE[0] + width * (team - (teams - 1) / 2)
        pen.text((x, 22), name, TEAM_COLOURS[team], font(16), "mm")
        pen.text((x, 48), score, _CHALK, font(21 if teams <= 5 else 14), "mm")


def _draw_seat(image: Image.Image, pen: ImageDraw.ImageDraw, scene: Scene, seat: Seat) -> None:
    x, y = _towards(seat, _SEAT_SPACING)
    cards = [face(card) for card in seat.cards] or [back()] * seat.face_down
    step = min(_FAN_STEP, (_FAN_WIDTH - CARD_SIZE[0]) / max(len(cards) - 1, 1))
    for index, card in enumerate(cards):
        _lay(image, card, round(x + step * (index - (len(cards) - 1) / 2)), y - 20)
    edge = _GOLD if seat.number == scene.turn else _PLATE
    pen.rounded_rectangle(_box(x, y + 44, 280, 34), 8, _PLATE, edge, 2)
    name = f"Seat {seat.number}{', dealer' if seat.number == scene.dealer else ''}"
    pen.text((x - 128, y + 44), name, TEAM_COLOURS[seat.team], font(16), "lm")
    pen.text((x + 128, y + 44), seat.progress, _CHALK, font(16), "rm")


def _towards(seat: Seat, spacing: tuple[int, int]) -> tuple[int, int]:
    column, row = seat.place
    return _MIDDLE[0] + (column - 1) * spacing[0], _MIDDLE[1] + (row - 1) * spacing[1]


def _box(x: int, y: int, width: int, height: int) -> tuple[int, int, int, int]:
    left, top = x - (width + 1) // 2, y - (height + 1) // 2
    return left, top, left + width, top + height


def _lay(image: Image.Image, card: Image.Image, x: int, y: int) -> None:
    image.paste(card, _box(x, y, *CARD_SIZE), card)
