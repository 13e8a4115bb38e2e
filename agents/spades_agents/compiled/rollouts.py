"""Playing a hand out inside a kernel, with any compiled player in each seat, and what its result is worth."""

from spades_agents.network.forward import Packed, network_action
from spades_agents.partners import ScriptedPartner
from spades_agents.scripted import Greedy, Heuristic, Random
from spades_agents.scripted.counting import Tuning
from spades_agents.scripted.greedy import greedy_action
from spades_agents.scripted.habits import apply_habits
from spades_agents.scripted.kernels import heuristic_action
from spades_env.engine.jit import inner
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import random_action
from spades_env.engine.odds import win_chance
from spades_env.engine.score import charged_margin
from spades_env.engine.step import step
from spades_env.engine.table import Ints, Rulebook, Table
from spades_env.seats.agent import Agent

HEURISTIC, GREEDY, RANDOM = -1, -2, -3
"""The scripted players. Below them, `RANDOM - habits` is `heuristic` with a set of habits.

A player from 0 up is the index of a packed network.
"""
_WINDOW = 100
_FLATTEST = 1 / 1000
_PLAYERS: dict[type, int] = {Heuristic: HEURISTIC, Greedy: GREEDY, Random: RANDOM}


def scripted_player(agent: Agent) -> int | None:
    """The `player` that `action_of` takes for a scripted agent, or None for any other agent.

    A subclass of a scripted agent gets None too, as it may act in its own way.
    """
    if type(agent) is ScriptedPartner:
        return RANDOM - agent.habits
    return _PLAYERS.get(type(agent))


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


@inner
def points_for_a_win(table: Table, rules: Rulebook, team: int) -> float:
    """The rate that turns winning chances into points in this hand, so that values keep one scale."""
    slope = (win_chance(table, rules, team, _WINDOW) - win_chance(table, rules, team, -_WINDOW)) / (
        2 * _WINDOW
    )
    return 1 / max(slope, _FLATTEST)


@inner
def worth(scored: Table, rules: Rulebook, team: int, rate: float, winning: float) -> float:
    """The result of a hand just scored: `winning` parts its chances at `rate`, the rest its margin.

    Some weight on the margin keeps a team trying when the game is all but decided.
    """
    chances = rate * win_chance(scored, rules, team, 0)
    return winning * chances + (1 - winning) * charged_margin(scored, rules, team)
