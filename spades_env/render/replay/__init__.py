"""A recorded game as one self-contained web page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jinja2

from spades_env.actions import action_name
from spades_env.agent import Agent, check_agent
from spades_env.errors import InputError, whole_number
from spades_env.phrases import team_name
from spades_env.records import Record, RecordedHand
from spades_env.render.replay._frames import hand_on_page
from spades_env.render.scene import PLACES, TEAM_COLOURS

__all__ = ["replay_page"]

MAX_HANDS = 1000


def replay_page(
    record: Record,
    agent: Agent | None = None,
    *,
    title: str = "Spades replay",
    agent_name: str = "the agent",
    hand: int = 0,
    seat: int | None = None,
    progress: Callable[[Sequence[RecordedHand]], Iterable[RecordedHand]] = iter,
) -> str:
    """HTML that steps through a game, opening at `record.hands[hand]` as `seat` sees it, or with hands open.

    At each decision it shows `agent`'s value for each legal action, or its choice if it has no `values`.
    `progress` wraps the hands as they are worked through, as `tqdm` does.
    """
    rules = record.rules
    if len(record.hands) > MAX_HANDS:
        raise InputError(
            f"A replay is limited to {MAX_HANDS:,} hands, and this game has {len(record.hands):,}."
        )
    if agent is not None:
        check_agent(agent, rules)
    data: dict[str, Any] = {
        "firstHand": whole_number("hand", hand, 0, len(record.hands) - 1),
        "firstSeat": None if seat is None else whole_number("seat", seat, 0, rules.players - 1),
        "names": record.agents,
        "agent": None if agent is None else agent_name,
        "teams": [team_name(rules, team) for team in range(rules.teams)],
        "colours": TEAM_COLOURS,
        "places": PLACES[rules.players],
        "actions": [action_name(rules, action) for action in range(rules.num_actions)],
        "highTrumps": rules.pack.trumps[: len(rules.high_trumps)],
    }
    game = record.game(hand=0)
    data["hands"] = [hand_on_page(game, played, agent) for played in progress(record.hands)]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return templates.get_template("page.html").render(title=title, rules=rules, data=data)
