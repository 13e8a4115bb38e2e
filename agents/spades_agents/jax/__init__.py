"""Opponents, a one-seat environment and evaluation that never leave the accelerator."""

import spades_env.jax  # noqa: F401  (it says which extra to install)
from spades_agents.jax._evaluation import DuplicateScore, evaluate
from spades_agents.jax._one_seat import OneSeat
from spades_agents.jax._policies import Population, PurePolicy, load, weights_of

__all__ = ["DuplicateScore", "OneSeat", "Population", "PurePolicy", "evaluate", "load", "weights_of"]
