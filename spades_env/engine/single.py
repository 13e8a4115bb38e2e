"""The kernels that Python calls on one table, given as a (1,) array. Most wrap the function of that name."""

import numpy as np

from spades_env.engine import deal, knowledge, legal, past, sample, score, step
from spades_env.engine.jit import kernel, stack
from spades_env.engine.rng import derive
from spades_env.engine.table import Ints, Rulebooks, Tables

REFUSED, HAND_OVER = -1, -2


@kernel
def new_game(tables: Tables, rules: Rulebooks, seed: int, number: int, episode: int) -> None:
    """Deal the first hand of an episode at table `number`."""
    deal.new_game(tables[0], rules[0], seed, number, episode)


@kernel
def begin_hand(tables: Tables, rules: Rulebooks) -> None:
    """Start the hand again from the table's deck, dealer and scores."""
    deal.begin_hand(tables[0], rules[0])


@kernel
def next_hand(tables: Tables, rules: Rulebooks) -> None:
    """Deal the hand that follows a scored one."""
    deal.next_hand(tables[0], rules[0])


@kernel
def choices(tables: Tables, rules: Rulebooks) -> tuple[int, int]:
    """The legal actions, as `legal.legal` gives them."""
    return legal.legal(tables[0], rules[0])


@kernel
def try_step(tables: Tables, rules: Rulebooks, action: int) -> int:
    """Take an action if it is legal. Returns the seat to act next, or REFUSED, or HAND_OVER."""
    if not legal.is_legal(tables[0], rules[0], action):
        return REFUSED
    return HAND_OVER if step.step(tables[0], rules[0], action) else np.int64(tables[0].turn)  # type: ignore[return-value]


@kernel
def redact(tables: Tables, rules: Rulebooks, seat: int) -> None:
    """Erase all that `seat` may not know."""
    knowledge.redact(tables[0], rules[0], seat)


@kernel
def agent_bits(tables: Tables) -> int:
    """Random bits for the decision at hand."""
    return knowledge.agent_bits(tables[0])


@kernel
def resample(tables: Tables, rules: Rulebooks, seat: int, seed: int) -> None:
    """Replace all that `seat` can't see by a random possibility."""
    stream = stack(1, np.int64)
    stream[0] = derive(seed, 0)
    sample.sample(tables[0], rules[0], seat, stream)


@kernel
def invent_past(tables: Tables, rules: Rulebooks, seat: int, seed: int) -> None:
    """Make up the deal and the later deals of a redacted table whose hands have been filled in."""
    stream = stack(1, np.int64)
    stream[0] = derive(seed, 0)
    past.invent_past(tables[0], rules[0], seat, stream)
    tables[0].deal_key = derive(stream[0], 1)


@kernel
def winner_by_score(tables: Tables, rules: Rulebooks) -> int:
    """The team that has won at the table's scores, or NOBODY."""
    return score.winner_by_score(tables[0], rules[0])


@kernel
def settle_in_parts(tables: Tables, rules: Rulebooks, parts: Ints) -> None:
    """Score the hand, and write a team's points for contract, overtricks and nils to each row of `parts`."""
    for team in range(rules[0].teams):
        parts[team, 0], parts[team, 1], parts[team, 2] = score.team_result(tables[0], rules[0], team)
        parts[team, 1] *= rules[0].overtrick_points
    score.settle(tables[0], rules[0])
