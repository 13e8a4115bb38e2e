"""Moved to `agent`."""

from spades_env.seats.agent import Team, close_agents, member_at, members_of  # noqa: F401
