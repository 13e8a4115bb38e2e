"""The environments that ours are measured beside. Each function returns a `Loop`."""

import itertools
import random
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Loop: TypeAlias = Callable[[], int]
"""Plays a little at random, and says how many decisions that took. Dealing is timed, but isn't a decision."""


def openspiel(observe: bool) -> Loop:
    """OpenSpiel's C++ Spades from Python: bare, or with its fastest observer, which writes in place."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("spades")
    observer, rng = make_observation(game), random.Random(0)
    # Dealing takes it 52 calls. Copying a dealt state instead is the best that its users can do.
    deals = [game.new_initial_state() for _ in range(64)]
    for state in deals:
        for card in rng.sample(range(52), 52):
            state.apply_action(card)

    def loop() -> int:
        state, steps = rng.choice(deals).clone(), 0
        while not state.is_terminal():
            if observe:
                observer.set_from(state, state.current_player())
            state.apply_action(rng.choice(state.legal_actions()))
            steps += 1
        return steps

    return loop


def aec(env: Any) -> Loop:
    """The usual PettingZoo loop. Ours runs in this one too."""
    rng = random.Random(0)
    env.reset(seed=0)

    def loop() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, info = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            mask = observation["action_mask"] if isinstance(observation, dict) else info["action_mask"]
            legal = mask.nonzero()[0]
            env.step(legal.item(rng.randrange(len(legal))))
            steps += 1
        return steps

    return loop


def pettingzoo_game(name: str) -> Loop:
    import pettingzoo

    return aec(pettingzoo.make("aec", name))


def shimmy() -> Loop:
    from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0

    return aec(OpenSpielCompatibilityV0(game_name="spades"))


def rlcard_bridge() -> Loop:
    import rlcard

    env, rng = rlcard.make("bridge", config={"seed": 0}), random.Random(0)

    def loop() -> int:
        (state, _), steps = env.reset(), 0
        while not env.is_over():
            state, _ = env.step(rng.choice(list(state["legal_actions"])))
            steps += 1
        return steps

    return loop


def pgx_game(env: Any, tables: int) -> Loop:
    """Pgx's own auto-reset in a `scan`. Ours runs in this one too, from staggered tables."""
    import jax
    from pgx.experimental import auto_reset

    def turn(state: Any, key: Any) -> tuple[Any, None]:
        key, reset_key = jax.random.split(key)
        actions = jax.random.categorical(key, jax.numpy.log(state.legal_action_mask))
        after = jax.vmap(auto_reset(env.step, env.init))(state, actions, jax.random.split(reset_key, tables))
        # Nothing reads an observation here, and without this the compiler could leave it out.
        return jax.lax.optimization_barrier(after), None

    @jax.jit
    def play(state: Any, number: int) -> Any:
        return jax.lax.scan(turn, state, jax.random.split(jax.random.PRNGKey(number), 16))[0]

    keys, numbers = jax.random.split(jax.random.PRNGKey(0), tables), itertools.count(1)
    state = jax.jit(jax.vmap(getattr(env, "init_staggered", env.init)))(keys)

    def loop() -> int:
        nonlocal state
        state = jax.block_until_ready(play(state, next(numbers)))
        return 16 * tables

    return loop


def filling(tables: int, size: int) -> Loop:
    """No game at all: setting `size` bytes for each table, which no environment could beat."""
    buffer = np.empty((tables, size), np.int8)

    def loop() -> int:
        for value in range(16):
            buffer.fill(value)
        return 16 * tables

    return loop
