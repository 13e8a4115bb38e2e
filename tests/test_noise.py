"""`epsilon` and `temperature`, against probabilities worked out by hand from the plain agents."""

import asyncio
import math
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.exact import exploit
from spades_agents.function import FunctionAgent
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.engine.table import copy_tables

POLICY = str(Path(__file__).parent / "samples/run-v1")
HANDS = {"episode": "hand"}


class Lowest:
    def act(self, view):
        return view.legal_actions[0]

    def values(self, view):
        return {action: -float(action) for action in view.legal_actions}


class Waits(Lowest):
    async def act(self, view):
        await asyncio.sleep(0)
        return view.legal_actions[0]

    async def values(self, view):
        return Lowest.values(self, view)


class Many(Lowest):
    def act_many(self, turns):
        return np.array([turns.view(index).legal_actions[0] for index in range(len(turns))])


class WaitsForMany(Lowest):
    async def act_many(self, turns):
        return Many.act_many(self, turns)


class Maker:
    def fresh(self):
        return Lowest()


class Remembers(Lowest):
    """Notes how often each of its players was asked in a hand."""

    def __init__(self, log):
        self.log, self.asked = log, 0

    def fresh(self):
        return type(self)(self.log)

    def act(self, view):
        self.asked += 1
        return super().act(view)

    def hand_ended(self, view):
        self.log.append(self.asked)


class OwnOptions(Lowest):
    def __init__(self, temperature=None):
        self.temperature = temperature


class Closes:
    closed = 0

    def act(self, view):
        return view.legal_actions[0]

    def close(self):
        Closes.closed += 1


def any_options(**options):
    return OwnOptions(options)


LOWEST = Lowest()


def views(rules="standard", hands=1):
    game, agent = Game(rules, seed=4), load("random")
    while len(game.history) < hands:
        yield game.view(game.turn)
        game.step(agent.act(game.view(game.turn)))


def normalised(weights):
    return {action: weight / sum(weights.values()) for action, weight in weights.items()}


def with_epsilon(chances, epsilon):
    return {action: (1 - epsilon) * chance + epsilon / len(chances) for action, chance in chances.items()}


@pytest.mark.parametrize("name", ["heuristic", "pretrained", POLICY, "test_noise:Lowest"])
def test_epsilon_mixes_the_agents_own_action_with_uniform(name):
    plain, noisy = load(name), load(f"{name},epsilon=0.2")
    for view in views():
        own = {action: action == plain.act(view) for action in view.legal_actions}
        assert noisy.probabilities(view) == pytest.approx(with_epsilon(own, 0.2))


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("pretrained", "standard"),
        ("test_noise:Lowest", "standard"),
        *(("search,samples=2", rules) for rules in ("joker-joker-deuce", "six-player", "two-player")),
    ],
)
def test_temperature_is_a_softmax_of_the_values(name, rules):
    plain, noisy = load(name), load(f"{name},temperature=4,epsilon=0.1")
    for view in views(rules):
        softmax = normalised({action: math.exp(value / 4) for action, value in plain.values(view).items()})
        assert noisy.probabilities(view) == pytest.approx(with_epsilon(softmax, 0.1))


@pytest.mark.parametrize("temperature", [0.5, 1])
def test_temperature_takes_a_power_of_a_policys_probabilities(temperature):
    plain, noisy = load(POLICY), load(POLICY, temperature=temperature)
    for view in views():
        powers = {action: chance ** (1 / temperature) for action, chance in plain.probabilities(view).items()}
        assert noisy.probabilities(view) == pytest.approx(normalised(powers))


def test_a_functions_large_scores_survive_a_high_temperature():
    scores = FunctionAgent(lambda seen: np.tile(1000.0 * np.arange(66), (len(seen), 1)))
    view = next(views())
    chances = load(scores, temperature=1000).probabilities(view)
    assert chances == pytest.approx(normalised({a: math.exp(a) for a in view.legal_actions}))


@pytest.mark.parametrize(
    "agent",
    [
        lambda: load("heuristic,epsilon=0.3"),
        lambda: load("random,epsilon=0.5"),
        lambda: load("pretrained-v1,temperature=20,epsilon=0.2"),
        lambda: load(load("greedy,epsilon=0.3"), epsilon=0.3),
    ],
)
def test_actions_come_as_often_as_the_probabilities_say(agent):
    agent, view, size = agent(), next(views()), 20_000
    tables = copy_tables(np.repeat(view.tables, size))
    tables["agent_key"] = np.arange(size)
    counts, chances = Counter(agent.act_batch(view.rules, tables, np.arange(size))), agent.probabilities(view)
    assert counts.keys() <= chances.keys()
    assert stats.chisquare([counts[a] for a in chances], [size * p for p in chances.values()]).pvalue > 0.001


@pytest.mark.parametrize(
    "spec", ["heuristic,epsilon=0", "pretrained,temperature=0", f"{POLICY},temperature=0"]
)
def test_no_noise_changes_no_move(spec):
    plain, noisy = load(spec.rpartition(",")[0]), load(spec)
    assert [noisy.act(view) for view in views()] == [plain.act(view) for view in views()]


@pytest.mark.parametrize("spec", ["pretrained,temperature=9,epsilon=0.1", f"{POLICY},temperature=1"])
def test_a_batch_plays_as_each_view_does_alone(spec):
    agent, batch = load(spec), BatchEnv(16, seed=2)
    copy = pickle.loads(pickle.dumps(agent))
    batch.reset()
    for _ in range(20):
        actions, games = batch.actions_of(agent), map(batch.game, range(16))
        assert actions.tolist() == [copy.act(game.view(game.turn)) for game in games]
        batch.step(actions)


@pytest.mark.parametrize("noise", [{"epsilon": 0.3}, {"temperature": 3}], ids=str)
def test_noise_is_the_same_however_an_agent_is_asked(noise):
    def margin(agent):
        return evaluate(agent, "greedy", 6, **HANDS).margin_per_hand

    log = []
    agents = (Lowest(), Waits(), Many(), WaitsForMany(), Maker(), Remembers(log))
    (noisy,) = {margin(load(agent, **noise)) for agent in agents}
    assert noisy != margin(Lowest())
    assert log == [14] * 12  # a memory misses no decision


@pytest.mark.slow
def test_workers_change_nothing():
    sides = load(Lowest(), temperature=3), "pretrained,temperature=5+heuristic,epsilon=0.1"
    assert evaluate(*sides, 20, jobs=2, **HANDS) == evaluate(*sides, 20, **HANDS)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["epsilon=0.02,0.1,0.4", "temperature=3,10,40"])
def test_more_noise_is_a_lower_rung(option):
    name, levels = option.split("=")
    specs = [f"pretrained-v1,{name}={level}" for level in levels.split(",")]
    margins = [evaluate(spec, "pretrained-v1", 1000, **HANDS).margin_per_hand for spec in specs]
    assert 0 > margins[0] > margins[1] > margins[2]


@pytest.mark.slow
def test_exact_evaluation_sees_the_noise():
    assert exploit("greedy,epsilon=1").values == pytest.approx(exploit("random").values)
    mixed, played = exploit("greedy,epsilon=0.5"), exploit("greedy,epsilon=0.5", as_played=True, samples=200)
    assert mixed.method == "probabilities" and mixed.values == pytest.approx(played.values, abs=0.5)


def test_a_users_own_option_of_that_name_is_theirs():
    assert load("test_noise:OwnOptions,temperature=0.7").temperature == 0.7
    assert load("test_noise:any_options,epsilon=5").temperature == {"epsilon": 5}
    both = load("test_noise:OwnOptions,temperature=hot,epsilon=0.5")
    assert both.inner.agent.temperature == "hot" and repr(both) == "test_noise:OwnOptions,epsilon=0.5"
    assert load("test_noise:LOWEST,temperature=2").inner.agent is LOWEST


def test_each_member_of_a_team_is_weakened_and_named():
    by_keyword = evaluate(load("pretrained+greedy", epsilon=0.5), "greedy", 4, **HANDS)
    by_spec = evaluate("pretrained,epsilon=0.5+greedy,epsilon=0.5", "greedy", 4, **HANDS)
    assert by_keyword.matches == by_spec.matches
    assert by_spec.matches[0].a == "pretrained-v2,epsilon=0.5+greedy,epsilon=0.5"


def test_other_noise_is_another_agent_to_a_checkpoint(tmp_path):
    def run(epsilon):
        agent = load(Lowest(), epsilon=epsilon)
        return evaluate(agent, "greedy", 2, checkpoint=tmp_path / "kept", **HANDS)

    assert run(0.1) == run(0.1)
    with pytest.raises(InputError, match="code or weights"):
        run(0.10000001)


def test_the_agent_is_closed_once_and_its_rules_are_checked(monkeypatch):
    monkeypatch.setattr(Closes, "closed", 0)
    evaluate("test_noise:Closes,epsilon=0.1", "greedy", 2, **HANDS)
    with pytest.raises(InputError, match="has neither"):
        load("test_noise:Closes,temperature=1")
    assert Closes.closed == 2
    with pytest.raises(InputError, match="players=4"):
        load("pretrained,epsilon=0.1").check_rules(Rules.preset("two-player"))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("heuristic,temperature=1", r"'heuristic' has neither\. epsilon weakens any"),
        *((f"greedy,epsilon={text}", "from 0 to 1") for text in ("1.5", "-0.1", "true", "10%", "nan", "")),
        *((f"pretrained,temperature={text}", "from 0 up") for text in ("-1", "inf", "1e999")),
        ("greedy,epsilom=0.1", "Did you mean 'epsilon'"),
        ("greedi,epsilon=0.1", "Did you mean 'greedy'"),
        ("runs/missing,epsilon=0.1", r"weights file at runs/missing\."),
        (f"{POLICY},samples=3", "epsilon, temperature"),
    ],
)
def test_an_option_that_does_not_fit_is_explained(spec, words):
    with pytest.raises(InputError, match=words):
        load(spec)


@pytest.mark.parametrize("values", [None, {}, {52: math.nan}, {52: "high"}, {52: math.inf}], ids=str)
def test_values_that_cannot_be_sampled_are_explained(values):
    agent = Lowest()
    agent.values = lambda view: values
    with pytest.raises(InputError, match=r"values\(view\) of 'Lowest' must give"):
        load(agent, temperature=1).act(next(views()))
