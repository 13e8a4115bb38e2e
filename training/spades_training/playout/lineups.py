"""Seating the pool's agents around the learner, as compiled players."""

import numpy as np

from spades_agents.compiled.players import scripted_player
from spades_agents.compiled.rollouts import HEURISTIC
from spades_agents.network import ValueNetwork
from spades_agents.network.packing import Packed, pack
from spades_env.engine.table import Ints
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training.playout.gather import Players
from spades_training.pool import Pool
from spades_training.recipe import PAST, SELF

_LINEUPS = 256


def check_pool(pool: Pool) -> None:
    for name, agent in pool.agents.items():
        if type(agent) is not ValueNetwork and scripted_player(agent) is None:
            raise InputError(
                f"pool: {name} can't sit in compiled playouts. The playout learner takes {SELF}, {PAST}, "
                "random, greedy, heuristic, pretrained, the synthetic partners and its own runs; "
                "the ppo learner takes any agent."
            )


def draw_players(
    pool: Pool, current: ValueNetwork, critic: Packed, rules: Rules, rng: np.random.Generator
) -> Players:
    """One round's players. One seat of each lineup is the learner's for certain."""
    # A single past self for a round keeps the networks in play few enough to stay in the cache.
    names = [SELF, PAST, *pool.agents]
    is_seated = pool.opponents | pool.partners
    members = [pool.agent(name, rng, current) if name in is_seated else current for name in names]
    networks = list(dict.fromkeys(agent for agent in members if isinstance(agent, ValueNetwork)))
    packed, indices = pack([network._packed for network in networks])
    by_member = [
        indices[networks.index(agent)] if isinstance(agent, ValueNetwork) else scripted_player(agent)
        for agent in members
    ]

    def drawn(shares: dict[str, float]) -> Ints:
        return rng.choice([names.index(name) for name in shares], size=(_LINEUPS, 1), p=list(shares.values()))

    seats, own = np.arange(rules.players), rng.integers(rules.players, size=(_LINEUPS, 1))
    lineups = np.where((seats - own) % rules.teams == 0, drawn(pool.partners), drawn(pool.opponents))
    return Players(packed, critic, np.array(by_member), np.where(seats == own, 0, lineups))


def scripted_players(current: ValueNetwork, critic: Packed, rules: Rules) -> Players:
    """`heuristic` in every seat. It sits as the learner will, so that the critic carries over."""
    return Players(current._packed, critic, np.array([HEURISTIC]), np.zeros((1, rules.players), np.int64))
