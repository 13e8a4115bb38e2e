"""Results as one HTML page that needs no network and no script."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from spades_agents.arena import formatting
from spades_agents.arena.figures import Style, Swing
from spades_env import Game
from spades_env.cards import SUIT_SYMBOLS
from spades_env.files import write_file
from spades_env.game.words import bid_name, finished_tricks, printable, team_name
from spades_env.records import Record


@dataclass(frozen=True)
class _Axis:
    """A range of values, with round ticks, laid over 0..100% of a chart's width."""

    low: float
    high: float
    ticks: Sequence[float]

    def __call__(self, value: float) -> str:
        return f"{100 * np.clip((value - self.low) / (self.high - self.low), 0, 1):.2f}%"


def write_report(
    template: str, results: object, path: str | os.PathLike[str], record: str | os.PathLike[str] | None
) -> None:
    """Write the page to `path`. With the run's `record` file, it gives commands to replay hands."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        *(formatting.percent, formatting.percents, formatting.rating, formatting.signed),
        *(formatting.signed_span, formatting.score_cells, formatting.style_rows, shlex.quote),
        *(_pieces, _axis_around, _bubbles, _chart_size, _full_shade, _shown_swing),
    )
    templates.filters |= {each.__name__.lstrip("_"): each for each in filters}
    page = templates.get_template(template).render(
        results=results,
        # Absolute, so that the page's commands work from any folder.
        record=record and os.path.abspath(record),
        rate_axis=_Axis(0, 1, (0, 0.25, 0.5, 0.75, 1)),
        suit_symbols=SUIT_SYMBOLS,
    )
    write_file(path, page)


def _pieces(name: str) -> list[str]:
    """Between these a name may wrap. A word is cut only if no column could hold it."""
    return re.findall(r"[^/,:+_]{1,20}[/,:+_]*|[/,:+_]+", name)


def _axis_around(bounds: Iterable[float]) -> _Axis:
    reach = max([1.0, *(abs(bound) for bound in bounds if math.isfinite(bound))])
    unit = 10 ** math.floor(math.log10(reach / 2))
    step = next(unit * times for times in (1, 2, 5, 10) if 3 * unit * times >= reach)
    steps = math.ceil(reach / step)
    return _Axis(-steps * step, steps * step, [step * place for place in range(-steps, steps + 1)])


def _full_shade(results: Any) -> float:
    """The points from self-play that get a heat map's deepest colour: enough that mere luck stays pale."""
    scores = [score for row in results.matrix.values() for score in row.values()]
    luck = np.median([high - low for low, high in (score.margin_per_hand_ci for score in scores)])
    return max(2 * float(luck), *(abs(score.margin_per_hand - results.self_play) for score in scores))


def _chart_size(styles: Iterable[Style]) -> int:
    """One more than the most that any seat bid or won."""
    return int(np.argwhere(np.sum([style.bids_against_tricks for style in styles], axis=0)).max()) + 1


def _bubbles(style: Style) -> list[tuple[int, int, int, float]]:
    """(bid, tricks, times, radius up to 1), with areas in proportion to the times."""
    times = np.array(style.bids_against_tricks)
    cells = np.argwhere(times).tolist()
    return [(bid, won, times[bid, won], math.sqrt(times[bid, won] / times.max())) for bid, won in cells]


def _shown_swing(swing: Swing) -> dict[str, Any]:
    records = swing.records
    playings = [_shown_playing(record, team) for team, record in enumerate(records)]
    # Two players draw their own cards, so theirs differ from one playing to the next.
    same_cards = not records[0].rules.has_draw
    return {
        "swing": swing,
        "playings": playings,
        "same_cards": same_cards,
        "dealer": records[0].hands[0].dealer,
    }


def _shown_playing(record: Record, team: int) -> dict[str, Any]:
    rules, start, hand = record.rules, record.game(0), record.game().history[0]
    return {
        "cards": _cards_by_suit(record.game(0, 2 * rules.hand_size) if rules.has_draw else start),
        "seats": [
            (name, bid_name(hand, seat), hand.tricks[seat], seat % rules.teams == team)
            for seat, name in enumerate(record.agents)
        ],
        "teams": [
            (team_name(rules, each), start.scores[each], hand.points[each], hand.score.bag_penalties[each])
            for each in range(rules.teams)
        ],
        "team": team,
        "card_name": rules.pack.name,
        "tricks": finished_tricks(hand),
    }


def _cards_by_suit(game: Game) -> list[list[tuple[int, str]]]:
    """By seat: (suit, its ranks from the top), spades first."""
    pack = game.rules.pack
    return [
        [(suit, " ".join(map(pack.rank_name, pack.in_suit(held, suit)))) for suit in pack.suits_in_play]
        for held in game.hands
    ]
