"""The table in pixels."""

import functools

from PIL import Image, ImageOps

from spades_env.cards import RANKS
from spades_env.render._pieces import CARD_SIZE, back, box, face, shadow, words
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
