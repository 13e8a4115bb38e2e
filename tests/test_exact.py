"""Exact exploitability and CFR in small games. tests/test_openspiel_game.py checks them against OpenSpiel."""

import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import referee
import spades_agents
from spades_agents.arena import evaluate
from spades_agents.exact import TabularPolicy, equilibrium, exploit, game_size
from spades_agents.function import FunctionAgent
from spades_agents.loading.weights import Header, read_weights
from spades_agents.policy import PolicyNetwork
from spades_agents.scripted import Random
from spades_cli.main import app
from spades_env import Game, IllegalAction, InputError, Rules
from spades_env.encodings import as_encoding

SAMPLE = Path(__file__).parent / "samples" / "table-v1.safetensors"
MICRO = Rules.preset("tiny", suits=2)
ONE_CARD = Rules.preset("tiny-pairs", suits=1, ranks=5, hand_size=1)
solved = functools.cache(equilibrium)


class Lowest:
    def act(self, view):
        return view.legal_actions[0]


@pytest.mark.parametrize(
    ("preset", "counts"),
    [
        ("tiny", (756, 1431, 16_200)),
        ("small", (1680, 48_288, 268_416)),
        ("tiny-pairs", (2520, 60_480, 393_984)),
        pytest.param("medium", (18_480, 361_360, 3_929_472), marks=pytest.mark.slow),
    ],
)
def test_the_counts_of_the_rule_book(preset, counts):
    size = game_size(preset)
    assert (size.deals, size.information_states_in_play, size.histories) == counts


@pytest.mark.parametrize("rules", ["standard", "six-player", Rules.preset("medium", ranks=4)], ids=str)
def test_a_large_game_is_refused_with_its_size_and_the_limit(rules):
    for work in (functools.partial(exploit, "random"), equilibrium):
        with pytest.raises(InputError, match=r"\d deals and about \d.* histories.*limit is 30,000,000"):
            work(rules)


def test_a_pairs_bound_is_what_brute_force_finds_with_one_card_each():
    """Every way for seat 0 to bid, with its partner's best answer to each, scored by the referee."""
    result, agent = exploit("greedy", ONE_CARD), spades_agents.load("greedy")
    deals, margins = list(itertools.permutations(ONE_CARD.deck, 4)), {}
    for deal, first, third in itertools.product(deals, (52, 53), (52, 53)):
        game = Game(ONE_CARD, 0, deal=[[card] for card in deal], dealer=3)
        for bid in (first, None, third, None):
            if (bid := bid or agent.act(game.view(game.turn))) not in game.legal_actions:
                break
            game.step(bid)
        else:
            ours, theirs = referee.score(ONE_CARD, game.bids, [card == max(deal) for card in deal], [0, 0])[0]
            margins[deal, first, third] = game.bids[1], ours - theirs
    best = -np.inf
    for plan in itertools.product((52, 53), repeat=5):
        totals = {}
        for (deal, first, third), (second, margin) in margins.items():
            if first == plan[ONE_CARD.deck.index(deal[0])]:
                options = totals.setdefault((deal[2], first, second), {})
                options[third] = options.get(third, 0) + margin
        best = max(best, sum(max(options.values()) for options in totals.values()) / len(deals))
    assert result.team_gain_lower_bounds[0] == pytest.approx(best - result.values[0])
    assert result.team_gain_lower_bounds[0] > max(result.gains[0], result.gains[2])


def test_a_game_with_no_choices_is_already_solved():
    rules = Rules.preset("tiny", hand_size=1, bidding="mirrors")
    found = equilibrium(rules)
    assert (found.size.information_states, exploit(found.agent, rules).exploitability) == (0, 0)


def test_values_agree_with_playing_every_deal():
    agent, total = spades_agents.load("heuristic"), 0
    for own in itertools.combinations(MICRO.deck, 2):
        for theirs in itertools.combinations(set(MICRO.deck) - set(own), 2):
            game = Game(MICRO, 0, deal=[own, theirs], dealer=1)
            while not game.is_over:
                game.step(agent.act(game.view(game.turn)))
            total += game.scores[0] - game.scores[1]
    assert exploit(agent, MICRO).values == pytest.approx((total / 90, -total / 90))


def test_an_agent_is_asked_alike_in_every_way_that_it_can_answer():
    class Many:
        def act_many(self, turns):
            return turns.encode("flat")[1].argmax(axis=1)

    class Later:
        async def act(self, view):
            return view.legal_actions[0]

    class Certain(Lowest):
        def probabilities(self, view):
            return {view.legal_actions[0]: 1}

    class Overriding(Random):
        act = Lowest.act

    results = [exploit(agent(), MICRO) for agent in (Lowest, Many, Later, Overriding, Certain)]
    assert len({result.gains for result in results}) == 1
    assert [result.method for result in results] == ["actions"] * 4 + ["probabilities"]


def test_an_agent_with_memory_is_shown_its_earlier_turns():
    class Counting:
        turns = 0

        def fresh(self):
            return Counting()

        def act(self, view):
            self.turns += 1
            return view.legal_actions[-1 if self.turns == 2 else 0]

    class Same:
        def act(self, view):
            return view.legal_actions[-1 if view.phase == "play" else 0]

    assert exploit(Counting(), MICRO).gains == exploit(Same(), MICRO).gains != exploit(Lowest(), MICRO).gains


def test_sampled_actions_approach_the_probabilities():
    exact = exploit("random", MICRO).exploitability
    few, many = (exploit("random", MICRO, as_played=True, samples=n).exploitability for n in (1, 100))
    assert abs(many - exact) < 0.3 < few - exact


def test_by_default_an_agent_that_uses_its_seed_is_measured_over_several():
    several, lowest = exploit("random", MICRO, as_played=True), exploit(Lowest(), MICRO)
    assert several == exploit("random", MICRO, as_played=True, samples=8) and several.samples == 8
    assert lowest == exploit(Lowest(), MICRO, samples=1)


def test_a_trained_policy_is_measured_as_it_plays_and_with_a_temperature_as_it_samples():
    size, actions = as_encoding("flat", MICRO).size, MICRO.num_actions
    tensors = {"layers.0.weight": np.zeros((actions, size)), "layers.0.bias": np.zeros(actions)}
    even = PolicyNetwork(tensors, Header("mlp", MICRO, "flat", 1))
    assert exploit(even, MICRO).gains == exploit(Lowest(), MICRO).gains
    sampling = exploit(spades_agents.load(even, temperature=1), MICRO)
    assert sampling.gains == pytest.approx(exploit("random", MICRO).gains)


def test_scores_that_need_not_be_logits_are_not_taken_for_a_policy():
    agent = FunctionAgent(lambda seen: np.zeros((len(seen), MICRO.num_actions)), rules=MICRO)
    assert exploit(agent, MICRO).gains == exploit(Lowest(), MICRO).gains


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1.0], "a dict"),
        ({52: 0.5}, "add up to 1"),
        ({52: 1.5, 53: -0.5}, "from 0 to 1"),
        ({52: float("nan")}, "from 0 to 1"),
        ({0: 1.0}, "illegal action"),
    ],
)
def test_wrong_probabilities_are_refused(given, message):
    class Wrong(Lowest):
        def probabilities(self, view):
            return given

    with pytest.raises(InputError, match=message):
        exploit(Wrong(), MICRO)


def test_an_illegal_action_is_refused():
    class Wrong:
        def act(self, view):
            return 52

    with pytest.raises(IllegalAction):
        exploit(Wrong(), MICRO)


@pytest.mark.parametrize("preset", ["tiny", "small"])
def test_the_equilibrium_bids_nil_on_some_hands_and_mixes(preset):
    found, rules = solved(preset), Rules.preset(preset)
    assert found.converged
    assert exploit(found.agent, preset).exploitability == pytest.approx(found.exploitability, abs=1e-12)
    assert found.exploitability < 0.01
    openings = [found.agent.probabilities(Game(rules, seed, dealer=1).view(0)) for seed in range(200)]
    assert 0.02 < np.mean([chances[52] for chances in openings]) < 0.4
    assert any(max(chances.values()) < 0.9 for chances in openings)


def test_a_saved_solution_plays_as_its_probabilities_say_whoever_deals(tmp_path):
    solved("tiny").agent.save(path := tmp_path / "tiny.safetensors")
    assert exploit(path).exploitability == pytest.approx(solved("tiny").exploitability)
    assert exploit(path, as_played=True, samples=60).exploitability < 0.2
    assert evaluate(path, "heuristic", games=2000, seed=1, rules="tiny").margin_per_hand_ci[0] > 0
    with pytest.raises(InputError, match=r"\(tiny\).*hand_size=2, not 3"):
        evaluate(path, "heuristic", games=2, rules="small")


def test_the_version_1_sample():
    assert exploit(SAMPLE, MICRO).exploitability < 0.001


@pytest.mark.parametrize("name", ["keys", "counts", "probabilities"])
def test_a_damaged_table_is_refused(name):
    tensors, header = read_weights(SAMPLE)
    for wrong in (tensors[name][1:], tensors[name] * 0, tensors[name].astype(np.float32)):
        with pytest.raises(InputError, match="damaged"):
            TabularPolicy(tensors | {name: wrong}, header)


def test_a_position_that_the_table_lacks_is_refused():
    rules = ONE_CARD.model_copy(update={"blind_nil": True, "blind_nil_pass": 0})
    with pytest.raises(InputError, match="not in the policy's table"):
        equilibrium(rules, 100).agent.act(Game(rules, 0, dealer=3, scores=(0, 100)).view(0))


@pytest.mark.parametrize("within", [0, -1, float("nan"), "small"])
def test_a_target_that_cannot_be_reached_is_refused(within):
    with pytest.raises(InputError, match="within must be"):
        equilibrium("tiny", within)


def test_the_commands(capsys, monkeypatch, tmp_path):
    def spades(line):
        return app(line.split(), standalone_mode=False), capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    status, text = spades("solve --rules tiny --out nash --json")
    assert status == 0
    points = json.loads(spades("exploit nash --rules tiny --json")[1])["exploitability"]
    assert points == pytest.approx(json.loads(text)["exploitability"]) and points < 0.01
    status, text = spades("solve --out nash --within 1e-12 --minutes 1e-9")
    assert status == 1 and "Time ran out" in text
    Path("one.toml").write_text('preset = "tiny-pairs"\nhand_size = 1\nsuits = 1')
    assert spades("exploit greedy --rules one.toml")[1].count("(a lower bound)") == 2
    for out, message in (
        ("one.toml", "not a solution"),
        ("no/folder", "Can't save"),
        ("a.zip", "another kind"),
    ):
        with pytest.raises(InputError, match=message):
            spades(f"solve --out {out}")
