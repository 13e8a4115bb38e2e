"""The return of a playout: the value of its ending, smoothed, and any shaped reward."""

from typing import NamedTuple

from spades_agents.compiled.rollouts import worth
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.score import settle, team_progress, team_result
from spades_env.engine.table import NOBODY, PLAY, TABLE, Rulebook, Table, is_nil, seat_after

_SETTLED_TRICKS = 3
"""With this few tricks left, endings are taken exactly."""


class Shaping(NamedTuple):
    """Extra rewards to the seat that is learning, in points. They give a network a style of its own."""

    bid: float = 0.0
    """For each trick that the seat bids."""
    nil: float = 0.0
    """For bidding nil, whether or not it is made."""
    trick: float = 0.0
    """For each trick that the seat takes."""
    bag: float = 0.0
    """For each of its team's overtricks."""
    set: float = 0.0
    """When its team is set."""


@inner
def shaped_reward(end: Table, rules: Rulebook, seat: int, shaping: Shaping) -> float:
    """The extra reward that a seat gets for the hand just scored at `end`."""
    team = rules.team[seat]
    contract, counted, _ = team_progress(end, rules, team)
    return (
        shaping.bid * end.bids[seat]
        + shaping.nil * is_nil(end, rules, seat)
        + shaping.trick * end.tricks[seat]
        + shaping.bag * team_result(end, rules, team)[1]
        + shaping.set * (counted < contract)
    )


@inner
def result_of(
    now: Table, end: Table, rules: Rulebook, rate: float, winning: float, smoothing: float
) -> float:
    """The value in points of the scored hand `end` to the seat to act `now`.

    It is blended with the endings that have one trick more and one fewer, since whether a playout lands just
    on a contract or just under it is mostly luck, and most of the noise. `smoothing` is the weight of each
    at the first trick. `rate` and `winning` are as in `odds.worth`.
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
    """The next seat, of our team or else of another, that bid tricks; NOBODY if there is none."""
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        if table.bids[seat] > 0 and (rules.team[seat] == rules.team[table.turn]) == is_ours:
            return seat
    return NOBODY
