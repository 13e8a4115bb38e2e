"""A recorded game as one self-contained web page."""

import base64
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spades_env.actions import action_name
from spades_env.cards import CARDS, SUIT_SYMBOLS
from spades_env.errors import InputError, whole_number
from spades_env.game.state import Game, View
from spades_env.game.words import count
from spades_env.records import Record, RecordedHand
from spades_env.render.brief import game_in_words, rules_in_brief
from spades_env.render.opinion import opinion
from spades_env.render.page import frame_of, setting_of, sheet_line, templates, tricks_of
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, adapt, check_agent

__all__ = ["replay_page"]

MAX_HANDS = 1000
Beliefs: TypeAlias = Callable[[View], ArrayLike]


def replay_page(
    record: Record,
    agent: Agent | None = None,
    *,
    title: str = "Spades replay",
    agent_name: str = "the agent",
    hand: int = 0,
    step: int = 0,
    seat: int | None = None,
    progress: Callable[[Sequence[RecordedHand]], Iterable[RecordedHand]] = iter,
    beliefs: Beliefs | None = None,
    judged: Collection[int] | None = None,
) -> str:
    """HTML that steps through a recorded game.

    Args:
        record: The game, of up to 1,000 hands.
        agent: At each decision the page shows its value for each legal action, or its choice if it has no
            `values`.
        title: The page's heading.
        agent_name: What the page calls `agent`.
        hand: The hand that it opens at, from 0.
        step: How many actions into that hand.
        seat: Open with this seat's view. By default all hands are open.
        progress: Wraps the hands as they are worked through, as `tqdm` does.
        beliefs: A function such as `spades_agents.beliefs`. A seat's view then shows who may hold each card.
        judged: The seats whose decisions `agent` is asked about. By default, all.
    """
    rules = record.rules
    if len(record.hands) > MAX_HANDS:
        raise InputError(
            f"A replay is limited to {MAX_HANDS:,} hands, and this game has {len(record.hands):,}."
        )
    if agent is not None:
        check_agent(agent, rules)
    hand = whole_number("hand", hand, 0, len(record.hands) - 1)
    data: dict[str, Any] = setting_of(rules, record.agents) | {
        "firstHand": hand,
        "firstStep": whole_number("step", step, 0, len(record.hands[hand].actions)),
        "firstSeat": None if seat is None else whole_number("seat", seat, 0, rules.players - 1),
        "agent": None if agent is None else agent_name,
        "unit": None if agent is None else adapt(agent).unit,
        "deck": None if beliefs is None else _deck(rules),
    }
    game = record.game(hand=0)
    judges = [agent if judged is None or each in judged else None for each in range(rules.players)]
    data["hands"] = [_hand(game, played, judges, beliefs) for played in progress(record.hands)]
    page = templates(__name__).get_template("page.html")
    brief = [line[2:] for line in rules_in_brief(rules).splitlines()]
    return page.render(title=title, game=game_in_words(rules), rules=brief, data=data, ending=_ending(record))


def _deck(rules: Rules) -> list[tuple[str, list[tuple[int, str]]]]:
    """Each suit's symbol, and its cards' numbers and ranks from the highest."""
    pack = rules.pack
    return [
        (SUIT_SYMBOLS[suit], [(card, pack.rank_name(card)) for card in pack.in_suit(pack.cards, suit)])
        for suit in pack.suits_in_play
    ]


def _ending(record: Record) -> str:
    if record.is_over:
        return ""
    if record.notes.get("truncated"):
        return f"The game was cut off after {count(len(record.hands), 'hand')}, and went to the leader."
    return "The record ends before the game does."


def _hand(
    game: Game, hand: RecordedHand, judges: Sequence[Agent | None], beliefs: Beliefs | None
) -> dict[str, Any]:
    """Play `hand` on `game`, which is at its start or at the end of the one before."""
    if game.phase == "scored":
        game.next_hand(hand.deal)
    frames = []
    for action in hand.actions:
        frames.append(_frame(game, judges, beliefs) | {"taken": action_name(game.rules, action)})
        game.step_in_hand(action)
    frames.append(_frame(game, judges, beliefs))
    sheet = sheet_line(game.history[-1]) if game.turn is None else None
    return {"frames": frames, "tricks": tricks_of(game), "sheet": sheet}


def _frame(game: Game, judges: Sequence[Agent | None], beliefs: Beliefs | None) -> dict[str, Any]:
    names = {action: action_name(game.rules, action) for action in game.legal_actions}
    frame = frame_of(game) | {"tricksDone": sum(game.tricks), "legal": list(names.values())}
    if game.phase in ("blind", "bid"):
        frame["unseen"] = [seat for seat in range(game.rules.players) if not game.view(seat).hand]
    if game.turn is not None and (agent := judges[game.turn]) is not None:
        best, values = opinion(agent, game.view(game.turn))
        frame["best"] = [names[action] for action in best]
        frame["values"] = {names[action]: float(f"{value:.5g}") for action, value in values.items()}
    if beliefs is not None and game.turn is not None:
        frame["beliefs"] = [_percentages(beliefs, game.view(seat)) for seat in range(game.rules.players)]
    return frame


def _percentages(beliefs: Beliefs, view: View) -> str:
    """In base64, for each card that another seat may hold: its number, and then a percentage for each seat.

    Only what is certain is rounded to 0 or 100.
    """
    given, shape = np.array(beliefs(view), np.float64), (view.rules.players, CARDS)
    if given.shape != shape or not ((given >= 0) & (given <= view.rules.decks + 1e-6)).all():
        raise InputError(f"beliefs must return probabilities, in an array of shape {shape}.")
    given[view.seat] = 0
    percent = (100 * given).round()
    percent = np.where((given > 0) & (given < 1), percent.clip(1, 99), percent)
    rows = np.column_stack([np.arange(CARDS), percent.T])[percent.any(axis=0)]
    return base64.b64encode(rows.astype(np.uint8).tobytes()).decode()
