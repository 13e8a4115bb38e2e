"""`playout.shaping`: its rewards against a finished hand's own account, and their effect on a run."""

import pytest

from positions import act, finish_hand
from spades_agents.arena import evaluate
from spades_env import Game, InputError
from spades_env.engine.jit import kernel
from spades_env.engine.table import rulebook
from spades_training import Recipe, train
from spades_training.playout.results import Shaping, shaped_reward


@kernel
def _shaped(tables, books, seat, shaping):
    return shaped_reward(tables[0], books[0], seat, shaping)


@pytest.mark.parametrize("reward", Shaping._fields)
def test_each_reward_counts_what_it_names(reward):
    shaping, seen = Shaping(**Recipe.load("playout", [f"playout.shaping.{reward}=-7"]).playout.shaping), set()
    for seed in range(10):
        hand = finish_hand(act(Game(seed=seed), "nil 2 5 4"), seed).history[0]
        for seat in range(4):
            counts = {
                "bid": hand.bids[seat],
                "nil": hand.bids[seat] == 0,
                "trick": hand.tricks[seat],
                "bag": hand.score.overtricks[seat % 2],
                "set": hand.score.contract_points[seat % 2] < 0,
            }
            assert _shaped(hand.tables, rulebook(hand.rules), seat, shaping) == -7 * counts[reward]
            seen.add(counts[reward])
    assert len(seen) > 1


def test_a_network_learns_what_it_is_paid_for(tmp_path):
    def mean_bid(points):
        changes = ["threads=1", "steps=8192", "playout.round_size=1024", "playout.batch_size=128"]
        changes += ["playout.trunk=[64]", "playout.scripted=1", f"playout.shaping.bid={points}"]
        run = train(Recipe.load("playout", changes), tmp_path / str(points), quiet=True)
        return evaluate(run.folder, "greedy", games=100, episode="hand").matches[0].styles[0].mean_bid

    assert mean_bid(-200) < 2 and mean_bid(200) > 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("playout.shaping.bags=5", "Did you mean 'bag'"),
        ("playout.shaping.nil=lots", "shaping.nil: .*number"),
        ("playout.shaping.nil=true", "shaping.nil: .*number"),
        ("playout.shaping.nil=nan", "shaping.nil"),
        ("playout.shaping.nil=1e9", "1000"),
        ("playout.shaping=5", "shaping: .*dictionary"),
    ],
)
def test_a_bad_reward_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Recipe.load("playout", [change])
