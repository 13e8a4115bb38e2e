"""The playout learner beside agents that kernels can't run, and best responses to them."""

from pathlib import Path

import numpy as np
import pytest

from networks import untrained
from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.exact import exploit
from spades_env import Games, InputError, Rules
from spades_training import Recipe, response, train, train_response
from spades_training.playout import any_agent
from spades_training.playout.gather import GatherSettings, empty_decisions

ROOT = Path(__file__).parent.parent
EXPLOIT = ROOT / "configs/exploit.toml"
TINY = ["threads=1", "steps=192", "eval_deals=1", "playout.round_size=64", "playout.trunk=[64]"]


class Highest:
    """Bids 2, and plays its highest-numbered card."""

    def act(self, view):
        bids = [action for action in view.legal_actions if action >= 52]
        return bids[min(2, len(bids) - 1)] if bids else max(view.legal_actions)


@pytest.mark.parametrize("scripted", [False, True])
def test_each_candidates_result_is_that_of_its_hand_played_one_move_at_a_time(scripted, monkeypatch):
    rules, seen, write = Rules(), [], any_agent._write
    monkeypatch.setattr(any_agent, "_write", lambda *given: seen.extend(given[:2]) or write(*given))
    network, out = untrained(rules), empty_decisions(rules, 2, 12, 3)
    members, lineup = [Highest() if scripted else network, Highest(), load("greedy")], [0, 1, 2, 1]
    settings = GatherSettings(scripted, False, 5.0, winning=0.0, smoothing=0.0, temperature=8.0, explore=0.3)
    rng = np.random.default_rng(0)
    any_agent.gather_with_any_agent(rules, network, members, np.array([lineup]), settings, rng, out)
    found, candidates = Games(rules, seen[0]), seen[1]
    assert (found.seats == 0).all() and np.array_equal(candidates >= 0, out.actions[..., 0] > 0)
    assert candidates[:, 0].tolist() == [members[0].act(game.view(0)) for game in found]
    for row, place in np.argwhere(candidates >= 0).tolist():
        game = found.game(row)
        bags = np.array(game.bags)
        game.step(candidates.item(row, place))
        while not game.history:
            game.step(members[lineup[game.turn]].act(game.view(game.turn)))
        ours, theirs = np.subtract(game.history[0].points, 10 * (game.bags - bags))
        expected = [ours - theirs + 5 * (place == 0), *game.history[0].tricks]
        assert out.results[row, place].tolist() == pytest.approx(expected)


def test_the_exploit_recipe_takes_a_ppo_run_as_its_start_and_its_opponent(tmp_path):
    run = ROOT / "tests/samples/run-v1"
    recipe = Recipe.load(EXPLOIT, [*TINY, f"init={run}", f"pool.opponents={run}"])
    assert str(run) in load(train(recipe, tmp_path, quiet=True).folder).header.trained_with


def test_an_agent_object_trains_under_a_name_of_its_own_and_is_blamed_by_it(tmp_path):
    recipe = Recipe.load(EXPLOIT, [*TINY, "init=heuristic", "pool.opponents=mine", "eval_against=mine"])
    result = train(recipe, tmp_path / "a", quiet=True, agents={"mine": load("partner-novice,epsilon=0.1")})
    assert "partner-novice" in load(result.folder).header.trained_with
    broken = Highest()
    broken.act = lambda view: 1 / 0
    with pytest.raises(InputError, match="'mine' raised ZeroDivisionError"):
        train(
            recipe.model_copy(update={"eval_against": ("greedy",)}), tmp_path / "b", agents={"mine": broken}
        )
    with pytest.raises(InputError, match="already names an agent"):
        train(recipe, tmp_path / "c", agents={"greedy": Highest()})


def test_a_response_has_the_exploit_recipes_settings():
    assert Recipe.load(EXPLOIT).playout.model_dump(exclude_unset=True) == response.PLAYOUT


@pytest.mark.slow
def test_a_response_in_a_small_game_nears_the_exact_best(tmp_path):
    best = exploit(Highest(), "tiny").exploitability
    changes = ["rules=tiny", "init=heuristic", "pool.opponents=mine", "steps=30_000", "threads=1"]
    recipe = Recipe.load(EXPLOIT, [*changes, "playout.round_size=1024", "playout.batch_size=256"])
    trained = train(recipe, tmp_path, quiet=True, agents={"mine": Highest()}).folder
    low, high = evaluate(trained, Highest(), 4000, rules="tiny").margin_per_hand_ci
    assert low < best and high > 0.9 * best
    assert train_response(Highest(), "tiny", minutes=0.001).header.rules == Rules.preset("tiny")
