"""The table on a web page, for the replay and the browser table alike.

`table.js` and `table.css` lay out what `setting_of` and `frame_of` give them, and know no rules.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jinja2

from spades_env.cards import RANKS, card_names
from spades_env.game.position import FinishedHand, Position
from spades_env.game.state import Game, View
from spades_env.game.words import finished_tricks, hand_number, last_draw, team_name
from spades_env.render.scene import PLACES, TEAM_COLOURS, scene_of
from spades_env.render.score_sheet import entries, explained
from spades_env.rules import Rules


@functools.cache
def templates(package: str) -> jinja2.Environment:
    """The templates in a package's own folder, which may include `table.js` and `table.css`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, __name__)])
    found = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return found


def setting_of(rules: Rules, names: Sequence[str]) -> dict[str, Any]:
    """The page's data that stays the same all game: the seats' names and places, and the teams."""
    return {
        "names": list(names),
        "teams": [team_name(rules, team) for team in range(rules.teams)],
        "colours": TEAM_COLOURS,
        "places": PLACES[rules.players],
    }


def frame_of(position: Game | View) -> dict[str, Any]:
    """One moment, with cards by name. Of a view, it names no card that the seat hasn't seen."""
    scene, rules = scene_of(position), position.rules
    pack, name = scene.pack, scene.pack.name
    shown = [card for seat in scene.seats for card in (*seat.cards, seat.played)] + [scene.offered]
    frame = {
        "hand": hand_number(position),
        "caption": scene.caption,
        "standings": [score for _, score in scene.standings],
        "cards": [" ".join(map(name, seat.cards)) for seat in scene.seats],
        "held": [len(seat.cards) or seat.face_down for seat in scene.seats],
        "progress": [seat.progress for seat in scene.seats],
        "tally": [seat.tally for seat in scene.seats],
        "played": [None if seat.played is None else name(seat.played) for seat in scene.seats],
        "high": [name(card) for card in shown if card is not None and pack.ranks[card] >= RANKS],
        "dealer": scene.dealer,
        "turn": scene.turn,
        "trickWinner": scene.trick_winner,
        "offered": None if scene.offered is None else name(scene.offered),
    }
    if scene.turn is None and position.phase == "over":
        frame["winner"] = position.tables["winner"].item()
    if rules.has_draw or rules.most_passed:
        views = [position] if isinstance(position, View) else map(position.view, range(rules.players))
        frame["exchanges"] = {view.seat: _exchanges(view) for view in views}
    return frame


def tricks_of(position: Position, last: int = 0) -> list[dict[str, Any]]:
    """This hand's finished tricks, or the `last` few, each with its cards by seat."""
    name = position.rules.pack.name
    return [
        {
            "number": n,
            "cards": [name(card) for _, card in sorted(plays)],
            "leader": plays[0][0],
            "winner": winner,
        }
        for n, (plays, winner) in list(enumerate(finished_tricks(position), 1))[-last:]
    ]


def sheet_line(hand: FinishedHand) -> dict[str, Any]:
    """A hand's lines on the score sheet, by team."""
    teams = zip(entries(hand), explained(hand), strict=True)
    return {"hand": hand.hands_played, "teams": [entry._asdict() | {"why": why} for entry, why in teams]}


def _exchanges(view: View) -> dict[str, Any]:
    """The cards that are `new` to the seat's hand, and `notes` on those that came and went."""
    rules, new = view.rules, list(view.received)
    notes = {"Passed": view.passed, "Received": view.received}
    notes["Discarded"] = tuple(rules.pack.high_to_low(view.discards))
    if not view.plays and (draw := last_draw(view)):
        new = [draw[0]]
        notes = {"Last took": draw[:1], "and discarded": draw[1:], "All discards": notes["Discarded"]}
    return {
        "new": list(map(rules.pack.name, new)),
        "notes": [(verb, card_names(cards, rules)) for verb, cards in notes.items() if cards],
    }
