"""The playout learner's targets, for any learner: what each legal action leads to."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.rollouts import points_for_a_win
from spades_agents.loading.loader import AgentLike, Loader
from spades_env import BatchEnv, Games, InputError
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
from spades_training.playout.results import result_of

_AT_ONCE = 2048
"""Rollouts. More would not fit the processor's cache."""


def rollout_values(
    batch: BatchEnv, policy: AgentLike = "heuristic", *, winning: float = 0.0, smoothing: float = 0.0
) -> NDArray[np.float32]:
    """(N, A): each legal action's value at every table, in the encoding's numbering, and NaN for the rest.

    The action is taken on the true deal, and `policy`, which is any agent or its name, then plays the hand
    out from every seat. The value is the acting team's margin in points, with bags charged. `winning` and
    `smoothing` are as in the playout learner's recipe.
    """
    if not isinstance(batch, BatchEnv):
        raise InputError(f"rollout_values takes a BatchEnv, not {batch!r:.80}.")
    if not (0 <= winning <= 1 and 0 <= smoothing <= 1 / 3):
        raise InputError(
            f"winning is from 0 to 1 and smoothing from 0 to 1/3, not {winning} and {smoothing}."
        )
    games, episodes, book = Games(batch.rules, batch.tables), batch.episodes, rulebook(batch.rules)
    masks = batch.encoding.encode_batch(games.tables, episodes.rows, dtype=episodes.dtype)[1]
    masks[~episodes.running] = 0  # tables that wait for their next episode
    rows, choices = map(np.ascontiguousarray, masks.nonzero())
    actions, results = batch.encoding.to_game_batch(games.tables, rows, choices), np.empty(len(rows))
    with Loader() as loader:
        agent = loader.load(policy, batch.rules)
        for first in range(0, len(rows), _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            ends = games[rows[part]]
            ends.step(actions[part])
            ends.play_out(agent)
            _value(
                games.tables, book, rows[part], ends.tables, float(winning), float(smoothing), results[part]
            )
    values = np.full(masks.shape, np.nan, np.float32)
    values[rows, choices] = results
    return values


@kernel
def _value(
    tables: Tables,
    books: Rulebooks,
    rows: Ints,
    ends: Tables,
    winning: float,
    smoothing: float,
    results: NDArray[np.float64],
) -> None:
    rules = books[0]
    for index in range(len(rows)):
        table = tables[rows[index]]
        rate = points_for_a_win(table, rules, rules.team[table.turn]) if winning else 0.0
        results[index] = result_of(table, ends[index], rules, rate, winning, smoothing)
