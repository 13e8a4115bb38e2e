"""Spades for training language models. `spades_agents.language.server` serves it through OpenEnv."""

from spades_agents.language._environment import TextEnv

__all__ = ["TextEnv"]
