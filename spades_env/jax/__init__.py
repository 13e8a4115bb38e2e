"""Spades in JAX, as a Pgx environment, for loops that stay on an accelerator."""

try:
    import pgx  # noqa: F401
except ModuleNotFoundError as error:
    advice = 'spades_env.jax needs JAX and Pgx: in the project, run pip install ".[jax]".'
    raise ModuleNotFoundError(advice, name=error.name) from None

from spades_env.jax._env import Spades, SpadesPgxState, state_of

__all__ = ["Spades", "SpadesPgxState", "state_of"]
