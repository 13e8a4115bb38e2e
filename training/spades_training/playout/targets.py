"""The playout learner's targets, for any learner: what each legal action leads to."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.odds import points_for_a_win
from spades_agents.compiled.players import scripted_player
from spades_agents.compiled.rollouts import play_out
from spades_agents.loading.loader import AgentLike, load
from spades_agents.network import ValueNetwork
from spades_agents.network.forward import Packed, pack
from spades_agents.scripted.counting import Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_env import BatchEnv, InputError
from spades_env.engine.jit import kernel, stack
from spades_env.engine.table import MAX_SEATS, TABLE, Ints, Rulebooks, Tables, rulebook
from spades_env.seats.agent import check_agent
from spades_training.playout.results import result_of


def rollout_values(
    batch: BatchEnv, policy: AgentLike = "heuristic", *, winning: float = 0.0, smoothing: float = 0.0
) -> NDArray[np.float32]:
    """(N, A): each legal action's value at every table, in the encoding's numbering, and NaN for the rest.

    The action is taken on the true deal, and `policy` then plays the hand out from every seat. The value is
    the acting team's margin in points, with bags charged. `policy` is `heuristic`, `greedy`, `random`, a
    synthetic partner or a network of the playout learner. `winning` and `smoothing` are as
    in that learner's recipe. A network plays rollouts without its agent's tie-break at the last tricks.
    """
    if not isinstance(batch, BatchEnv):
        raise InputError(f"rollout_values takes a BatchEnv, not {batch!r:.80}.")
    if not (0 <= winning <= 1 and 0 <= smoothing <= 1 / 3):
        raise InputError(
            f"winning is from 0 to 1 and smoothing from 0 to 1/3, not {winning} and {smoothing}."
        )
    agent, rules, episodes = load(policy), batch.rules, batch.episodes
    check_agent(agent, rules)
    if type(agent) is ValueNetwork:
        nets, player = agent.packed, 0
    elif (scripted := scripted_player(agent)) is not None:
        nets, player = pack([])[0], scripted
    else:
        raise InputError(
            f"{policy!r:.80} can't play compiled rollouts. Use heuristic, greedy, random, pretrained, "
            "a synthetic partner or a run of the playout learner."
        )
    masks = batch.encoding.encode_batch(batch.tables, episodes.rows, dtype=episodes.dtype)[1]
    masks[~episodes.running] = 0  # tables that wait for their next episode
    rows, choices = map(np.ascontiguousarray, masks.nonzero())
    actions, results = batch.encoding.to_game_batch(episodes.tables, rows, choices), np.empty(len(rows))
    players = tuning_for(rules), nets, np.full(MAX_SEATS, player)
    _roll_out(
        episodes.tables, rulebook(rules), *players, float(winning), float(smoothing), rows, actions, results
    )
    values = np.full(masks.shape, np.nan, np.float32)
    values[rows, choices] = results
    return values


@kernel
def _roll_out(
    tables: Tables,
    books: Rulebooks,
    tunings: Tunings,
    nets: Packed,
    players: Ints,
    winning: float,
    smoothing: float,
    rows: Ints,
    actions: Ints,
    results: NDArray[np.float64],
) -> None:
    rules, end = books[0], stack(1, TABLE)
    for index in range(len(rows)):
        table = tables[rows[index]]
        end[0] = table
        play_out(end[0], rules, actions[index], players, tunings[0], nets)
        rate = points_for_a_win(table, rules, rules.team[table.turn]) if winning else 0.0
        results[index] = result_of(table, end[0], rules, rate, winning, smoothing)
