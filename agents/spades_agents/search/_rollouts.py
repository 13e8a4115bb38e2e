"""Playing a hand out after each action in each deal, and valuing the results."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.odds import points_for_a_win, worth
from spades_agents.compiled.players import scripted_player
from spades_agents.compiled.rollouts import play_out
from spades_agents.faults import blaming
from spades_agents.network import ValueNetwork
from spades_agents.network.packing import Packed
from spades_agents.scripted.counting import Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_agents.search._deals import NO_NETWORKS
from spades_env.engine.jit import kernel, stack
from spades_env.engine.step import step
from spades_env.engine.table import MAX_SEATS, PLAY, TABLE, Ints, Rulebooks, Tables
from spades_env.game.state import View
from spades_env.seats.agent import Agent
from spades_env.seats.driver import Driver

WIN_WEIGHT = 0.75
"""A return blends the win probability, converted to points, with the hand's margin. This weighs the first."""
Returns = NDArray[np.float64]


class Rollouts:
    """A policy that plays every seat: inside a kernel if it is built in, and else through the driver."""

    def __init__(self, policy: Agent, name: str) -> None:
        self._policy, self._who = policy, f"The rollout policy {name!r}"
        self._player, self._networks = scripted_player(policy), NO_NETWORKS
        if type(policy) is ValueNetwork:
            self._player, self._networks = 0, policy.packed

    def action(self, view: View) -> int:
        """What the policy itself would do."""
        if self._player is not None:
            return self._policy.act(view)
        with blaming(self._who):
            return Driver(view.rules, 1).ask(self._policy, view.tables, np.zeros(1, np.int64)).item()

    def returns(self, view: View, deals: Tables, actions: Ints) -> Returns:
        """(deals, actions): what each action leads to in each deal, in points for the view's team."""
        rules, ends = view.rules, np.empty(len(deals) * len(actions), TABLE)
        if self._player is not None:
            _play_out(deals, view.book, actions, self._player, tuning_for(rules), self._networks, ends)
        else:
            _take_actions(deals, view.book, actions, ends)
            driver, rows = Driver(rules, len(ends)), np.flatnonzero(ends["phase"] <= PLAY)
            driver.seated[:] = driver.enrol(self._policy)
            driver.begin(rows)
            with blaming(self._who):
                driver.play(ends, rows, lambda scored: False)
        returns = np.empty(len(ends))
        _value(view.tables, view.book, ends, returns)
        return returns.reshape(len(deals), len(actions))


@kernel
def _take_actions(deals: Tables, books: Rulebooks, actions: Ints, after: Tables) -> None:
    for row in range(len(after)):
        after[row] = deals[row // len(actions)]
        step(after[row], books[0], actions[row % len(actions)])


@kernel
def _play_out(
    deals: Tables, books: Rulebooks, actions: Ints, player: int, tunings: Tunings, nets: Packed, ends: Tables
) -> None:
    players = stack(MAX_SEATS, np.int64)
    for seat in range(MAX_SEATS):
        players[seat] = player
    for row in range(len(ends)):
        ends[row] = deals[row // len(actions)]
        play_out(ends[row], books[0], actions[row % len(actions)], players, tunings[0], nets)


@kernel
def _value(known: Tables, books: Rulebooks, ends: Tables, returns: Returns) -> None:
    rules, team = books[0], books[0].team[known[0].turn]
    rate = points_for_a_win(known[0], rules, team)
    for row in range(len(ends)):
        returns[row] = worth(ends[row], rules, team, rate, WIN_WEIGHT)
