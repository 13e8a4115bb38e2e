"""Moved to `agent`."""

from spades_env.seats.agent import Conduct, Culprit, UnfitPlayer, accuse, adapt, culprit_of  # noqa: F401


def Player(agent, *_):
    return adapt(agent)


def ask_afresh(agent, rules, tables, rows):
    return adapt(agent).decide(rules, tables, rows)
