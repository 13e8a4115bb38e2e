"""How an agent's games are best grouped into batches."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from spades_agents.arena._fingerprints import parts
from spades_agents.faults import blaming
from spades_env import Agent
from spades_env.seats.agent import describe_agent, has_method, is_async, way_to_ask
from spades_env.seats.awaiting import resolved
from spades_env.seats.team import members_of


class Pace(NamedTuple):
    """What an agent needs of the batches that it plays in."""

    slow: bool
    """Hundreds of its games are too many to wait for, or to lose in an interruption."""
    is_async: bool
    """Its moves at many tables can be awaited together."""
    serial: bool
    """It has only `act`, and may well keep notes on the game, so it is shown one game after another."""

    @classmethod
    def of(cls, agent: Agent) -> Self:
        """The pace of an agent, or of a team's members together."""
        return cls.together(map(cls._of_member, members_of(agent)))

    @classmethod
    def together(cls, paces: Iterable["Pace"]) -> Self:
        """The pace of agents that play in one game: each one's needs hold for all."""
        return cls(*map(any, zip(*paces, strict=True)))

    @classmethod
    def _of_member(cls, member: Agent) -> Self:
        # Of an agent that only makes players, it takes one of them to tell.
        player = member if hasattr(member, way_to_ask(member)) else _a_player(member)
        # An agent that answers for whole tables may do so by asking one that it holds.
        asked = parts(player) if way_to_ask(player) == "act_batch" else [player]
        by_view = [each for each in asked if way_to_ask(each) == "act"]
        shared = [each for each in by_view if each is not player or player is member]
        return cls(
            slow=bool(by_view) or any(getattr(part, "slow", False) for part in parts(member)),
            is_async=is_async(player),
            serial=any(not (is_async(each) or has_method(each, "fresh")) for each in shared),
        )


def _a_player(maker: Agent) -> Agent:
    with blaming(f"The agent {describe_agent(maker)!r}"):
        return resolved(maker.fresh())  # type: ignore[attr-defined]
