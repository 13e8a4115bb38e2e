"""Playing one candidate action out, to the end of the hand or until the critic judges it."""

from typing import NamedTuple

import numpy as np

from spades_agents.compiled.rollouts import action_of
from spades_agents.network.packing import Floats, Packed
from spades_agents.scripted.counting import Tuning
from spades_env.engine.jit import inline, inner
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.step import step
from spades_env.engine.table import PLAY, TABLE, Ints, Rulebook, Table, seat_after
from spades_training.playout.critic import OUTCOME, TRICKS, outcome_of, predict_outcome
from spades_training.playout.results import Shaping, result_of, shaped_reward

PLAYOUT = np.dtype([("end", TABLE), ("outcome", "f4", OUTCOME)], align=True)
"""Where a playout stopped, and how the hand ended or is expected to."""


class GatherSettings(NamedTuple):
    """See `PlayoutConfig` for most of these."""

    scripted: bool
    """Every decision is measured, whoever makes it."""
    imitate: bool
    guidance: float
    winning: float
    smoothing: float
    temperature: float
    explore: float
    shaping: Shaping = Shaping()
    horizon: int = 0
    ending: int = 0
    trace: float = 0.0
    measured: float = 1.0
    follow: float = 0.0


class Players(NamedTuple):
    """Who plays one round's hands."""

    nets: Packed
    critic: Packed
    """Has no layers if there is no critic."""
    by_member: Ints
    """The compiled player for each member of the pool. The first is the learner."""
    lineups: Ints
    """(L, seats) members. Each hand is played by a random one of these."""


@inline
def is_judged(table: Table, rules: Rulebook, settings: GatherSettings) -> bool:
    """Whether this is the start of a trick that the critic predicts from."""
    return table.phase == PLAY and table.trick_size == 0 and tricks_left(table, rules) > settings.ending


@inner
def look_ahead(
    playout: Table,
    rules: Rulebook,
    tuning: Tuning,
    players: Players,
    members: Ints,
    settings: GatherSettings,
    stakes: Table,
    action: int,
) -> None:
    """Take `action` at the playout's table, play on as far as the settings say, and fill in its outcome."""
    table, horizon, passed = playout.end, settings.horizon, 0
    if horizon and table.phase != PLAY:
        # Early on, the critic takes a high bid for a sign of good cards, and would reward overbidding.
        horizon = max(horizon, rules.hand_size // 2 + 2)
    while not step(table, rules, action):
        if is_judged(table, rules, settings):
            passed += 1
            if passed == horizon:
                predict_outcome(table, rules, players.critic, members, playout.outcome)
                return
        action = action_of(players.by_member[members[table.turn]], table, rules, tuning, players.nets)
    outcome_of(table, rules, stakes, playout.outcome)


@inner
def record_result(
    now: Table, playout: Table, rules: Rulebook, settings: GatherSettings, stakes: Table, result: Floats
) -> None:
    """Write a playout's result for the seat to act `now`: points, then tricks from that seat on."""
    team = rules.team[now.turn]
    result[0] = playout.outcome[team]
    if not settings.horizon:
        result[0] = result_of(
            now, playout.end, rules, stakes.rate[team], settings.winning, settings.smoothing
        )
        result[0] += shaped_reward(playout.end, rules, now.turn, settings.shaping)
    for steps in range(rules.players):
        result[1 + steps] = playout.outcome[TRICKS + seat_after(rules, now.turn, steps)]
