"""Seating the pool's agents around the learner, as compiled players."""

import numpy as np

from spades_agents.compiled.players import scripted_player
from spades_agents.network import ValueNetwork
from spades_agents.network.forward import Packed, pack
from spades_env.agent import Agent
from spades_env.engine.table import Ints
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_training.playout.gather import LEARNER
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


def draw_lineups(
    pool: Pool, current: ValueNetwork, rules: Rules, rng: np.random.Generator
) -> tuple[Packed, Ints]:
    """One round's networks, and (L, seats) players. One seat of each lineup is the learner's for certain."""
    # A single past self for a round keeps the networks in play few enough to stay in the cache.
    members: dict[str, Agent] = {
        name: pool.agent(name, rng, current) for name in pool.opponents | pool.partners
    }
    networks = list(dict.fromkeys([current, *(a for a in members.values() if isinstance(a, ValueNetwork))]))
    packed, indices = pack([network._layers for network in networks])
    players = {
        name: indices[networks.index(agent)] if isinstance(agent, ValueNetwork) else scripted_player(agent)
        for name, agent in members.items()
    }

    def drawn(shares: dict[str, float]) -> Ints:
        return rng.choice([players[name] for name in shares], size=(_LINEUPS, 1), p=list(shares.values()))

    seats, own = np.arange(rules.players), rng.integers(rules.players, size=(_LINEUPS, 1))
    lineups = np.where((seats - own) % rules.teams == 0, drawn(pool.partners), drawn(pool.opponents))
    return packed, np.where(seats == own, LEARNER, lineups)
