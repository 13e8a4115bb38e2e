"""Playing a hand out inside a kernel, with any compiled player in each seat."""

from spades_agents.network.forward import Packed, network_action
from spades_agents.scripted.counting import Tuning
from spades_agents.scripted.greedy import greedy_action
from spades_agents.scripted.habits import apply_habits
from spades_agents.scripted.kernels import heuristic_action
from spades_env.engine.jit import inner
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import random_action
from spades_env.engine.step import step
from spades_env.engine.table import Ints, Rulebook, Table

HEURISTIC, GREEDY, RANDOM = -1, -2, -3
"""The scripted players. Below them, `RANDOM - habits` is `heuristic` with a set of habits.

A player from 0 up is the index of a packed network.
"""


@inner
def action_of(player: int, table: Table, rules: Rulebook, tuning: Tuning, nets: Packed) -> int:
    """The action that a compiled `player` takes for the seat to act."""
    if player >= 0:
        return network_action(table, rules, nets, player)
    if player == GREEDY:
        return greedy_action(table, rules)
    if player == RANDOM:
        return random_action(table, rules, agent_bits(table))
    usual = heuristic_action(table, rules, tuning)
    return usual if player == HEURISTIC else apply_habits(RANDOM - player, table, rules, tuning, usual)


@inner
def play_out(table: Table, rules: Rulebook, action: int, players: Ints, tuning: Tuning, nets: Packed) -> None:
    """Take `action`, then let each seat's player act until the hand is scored."""
    while not step(table, rules, action):
        action = action_of(players[table.turn], table, rules, tuning, nets)
