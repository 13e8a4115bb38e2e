"""A recorded game as one self-contained web page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from spades_env.cards import SUIT_SYMBOLS
from spades_env.errors import InputError, whole_number
from spades_env.game.words import count
from spades_env.records import Record, RecordedHand
from spades_env.render.opinion import unit_of
from spades_env.render.page import setting_of, templates
from spades_env.render.replay._frames import Beliefs, hand_on_page
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, check_agent

__all__ = ["replay_page"]

MAX_HANDS = 1000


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
        "unit": None if agent is None else unit_of(agent),
        "deck": None if beliefs is None else _deck(rules),
    }
    game = record.game(hand=0)
    data["hands"] = [hand_on_page(game, played, agent, beliefs) for played in progress(record.hands)]
    page = templates(__name__).get_template("page.html")
    return page.render(title=title, rules=rules, data=data, ending=_ending(record))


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
