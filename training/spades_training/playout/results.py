"""What a playout's end is taken to be worth."""

from spades_agents.compiled.odds import worth
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.score import settle
from spades_env.engine.table import NOBODY, PLAY, TABLE, Rulebook, Table, seat_after

_SETTLED_TRICKS = 3
"""With this few tricks left, endings are taken exactly."""


@inner
def result_of(
    now: Table, end: Table, rules: Rulebook, rate: float, winning: float, smoothing: float
) -> float:
    """The worth of `end` to the seat to act `now`, mixed with the endings that are one trick away.

    Whether a playout lands just on a contract or just under it is mostly luck, and most of the noise.
    """
    team = rules.team[now.turn]
    exact = worth(end, rules, team, rate, winning)
    share = (
        smoothing * (tricks_left(now, rules) - _SETTLED_TRICKS) / max(rules.hand_size - _SETTLED_TRICKS, 1)
    )
    ours, theirs = _first_with_a_contract(now, rules, True), _first_with_a_contract(now, rules, False)
    if now.phase != PLAY or share <= 0 or ours == NOBODY or theirs == NOBODY:
        return exact
    other, result = stack(1, TABLE), exact
    for gained in (-1, 1):
        other[0] = now
        for seat in range(rules.players):
            other[0].tricks[seat] = end.tricks[seat]
        other[0].tricks[ours] += gained
        other[0].tricks[theirs] -= gained
        settle(other[0], rules)
        result += share * (worth(other[0], rules, team, rate, winning) - exact)
    return result


@inner
def _first_with_a_contract(table: Table, rules: Rulebook, is_ours: bool) -> int:
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        if table.bids[seat] > 0 and (rules.team[seat] == rules.team[table.turn]) == is_ours:
            return seat
    return NOBODY
