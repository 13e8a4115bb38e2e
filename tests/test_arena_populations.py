"""Single hands, mixes, teams, given deals, and runs that grow or whose agents change."""

import importlib
import json
import sys
from statistics import mean
from types import ModuleType

import numpy as np
import pytest

from arena_bots import Seeded
from spades_agents import load, team
from spades_agents.arena import evaluate, tournament
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import save_weights
from spades_env import BatchEnv, InputError, Rules
from spades_env.records import read_records

SHORT = Rules(max_hands=2)


@pytest.mark.parametrize(
    "rules", [Rules(bag_limit=7), Rules.preset("three-player", bag_penalty_to="opponents")]
)
def test_single_hands_are_charged_as_the_environments_charge_them(rules):
    result = evaluate("heuristic", "greedy", 30 * rules.teams, EnvironmentSeed(4), rules, episode="hand")
    for reward, figure in ("margin", result.margin_per_hand / 100), ("win", result.win_rate):
        paid = []
        for own in range(rules.teams):
            others = tuple(seat for seat in range(rules.players) if seat % rules.teams != own)
            agents = {others: load("greedy")}
            batch = BatchEnv(30, rules, 4, episode="hand", reward=reward, agents=agents, stagger=False)
            batch.reset()
            while not (step := batch.step(batch.actions_of(load("heuristic")))).terminated.all():
                pass
            paid += step.rewards[:, own].tolist()
        if reward == "margin":
            assert figure == pytest.approx(mean(paid))
        elif rules.teams == 2:
            assert figure == pytest.approx((mean(paid) + 1) / 2)
    assert (result.hands, result.truncated) == (result.games, 0)


def test_a_mix_draws_one_opponent_for_each_deal_by_weight(tmp_path):
    result = evaluate("heuristic", {"greedy": 3, "random": 1}, 800, episode="hand", record=tmp_path / "games")
    records = list(read_records(tmp_path / "games"))
    drawn = [record.agents[1] for record in records[::2]]
    assert drawn == [record.agents[0] for record in records[1::2]] and 270 < drawn.count("greedy") < 330
    assert result.matches[0].b == "greedy (75%) or random (25%)"
    evaluate("heuristic", "random", 800, episode="hand", record=tmp_path / "pure")
    for mixed, pure in zip(records, read_records(tmp_path / "pure"), strict=True):
        assert mixed.hands == pure.hands or "greedy" in mixed.agents


def test_each_partner_has_a_style_of_its_own(tmp_path):
    class Nils(Seeded):
        def act(self, view):
            return 52 if view.phase == "bid" else super().act(view)

    style = evaluate(team(Nils(), "greedy"), "heuristic", 6, rules=SHORT).styles[0]
    assert (style.agent, style.nil_bid_rate) == ("Nils+greedy", 0.5)
    assert [(each.agent, each.nil_bid_rate) for each in style.members] == [("Nils", 1), ("greedy", 0)]


@pytest.mark.parametrize("preset", ["standard", "two-player"])
def test_a_records_deals_are_played_again_once_each(tmp_path, preset):
    rules, file = Rules.preset(preset, target=200), tmp_path / "games"
    first = evaluate("heuristic", "greedy", 8, 99, rules, record=file)
    again = evaluate("heuristic", "greedy", rules=rules, deals=file)
    assert (again.games, again.margin_per_hand_ci) == (8, first.margin_per_hand_ci)
    evaluate("greedy", "random", rules=rules, deals=file, episode="hand", record=tmp_path / "hands")
    given = {(hand.dealer, hand.deal) for record in read_records(file) for hand in record.hands}
    played = [(record.hands[0].dealer, record.hands[0].deal) for record in read_records(tmp_path / "hands")]
    assert sorted(played) == sorted([*given] * 2)
    for options, words in [
        ({"games": 10}, "4 different deals"),
        ({"rules": "solo"}, "other seats"),
        ({"record": file}, "both"),
    ]:
        with pytest.raises(InputError, match=words):
            evaluate("greedy", "random", **{"rules": rules, "deals": file} | options)


def test_a_match_grows_by_playing_only_its_new_games(tmp_path):
    def run(games, name, **options):
        return evaluate(Seeded(), "greedy", games, rules=SHORT, record=tmp_path / name, **options)

    run(20, "grown")
    seen = {}
    assert run(24, "grown", progress=seen.__setitem__) == run(24, "whole")
    assert (
        list(seen) == [20, 22, 24] and (tmp_path / "grown").read_bytes() == (tmp_path / "whole").read_bytes()
    )
    with pytest.raises(InputError, match=r"\(games\): it has more"):
        run(20, "grown")
    assert run(2, "grown", fresh=True, seed=5).games == len(list(read_records(tmp_path / "grown"))) == 2


@pytest.mark.parametrize("partners", [False, True])
def test_a_tournament_grows_by_one_more_agent(tmp_path, partners):
    def run(agents, **options):
        return tournament(agents, 12, rules=SHORT, partners=partners, **options)

    old, new, seen = ["heuristic", "greedy", "random"], ["heuristic", "greedy", Seeded(), "random"], {}
    for keep in ("checkpoint", "record"):
        run(old, **{keep: tmp_path / keep})
    assert run(new, checkpoint=tmp_path / "checkpoint", progress=seen.__setitem__) == run(new)
    assert min(seen) >= 36
    swings, records = run(new, record=tmp_path / "record").swings, list(read_records(tmp_path / "record"))
    for swing in swings:
        assert records[swing.games[0]].hands[swing.hand] == swing.records[0].hands[0]
    with pytest.raises(InputError, match=r"\(agents\)"):
        run(old, checkpoint=tmp_path / "checkpoint")


BOT = """
from pathlib import Path
from spades_agents.function import FunctionAgent
import numpy as np

class Bot:
    def __init__(self, word="", size=0):
        self.word, self.size = word, size

    def act(self, view):
        from helpers.choice import pick
        return view.legal_actions[pick() - int(Path("weights.txt").read_text())]

def scored():
    return FunctionAgent(lambda seen: np.tile(np.arange(66.0), (len(seen), 1)))
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes a file of a small project, as if between two commands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "unfinished").mkdir()

    def forget():
        for module in ("bot", "helpers", "helpers.choice"):
            sys.modules.pop(module, None)
        importlib.invalidate_caches()

    def edit(name, text):
        (tmp_path / name).write_text(text)
        forget()

    for name, text in {
        "bot.py": BOT,
        "helpers/choice.py": "def pick(): return 0",
        "weights.txt": "0",
    }.items():
        edit(name, text)
    yield edit
    forget()


EDITS = [
    ("bot:Bot", "helpers/choice.py", "def pick(): return 0  # plays alike so far", "other code or weights"),
    ("bot:Bot", "weights.txt", "1", "now plays other moves"),
    ("bot:scored", "bot.py", BOT.replace("np.arange", "-np.arange"), "other code or weights"),
]


@pytest.mark.parametrize(("agent", "file", "text", "words"), EDITS)
def test_a_changed_agent_gets_no_kept_game_unless_the_user_insists(edit, agent, file, text, words):
    def run(games, **options):
        return evaluate(agent, "greedy", games, rules=SHORT, **options)

    old = run(4, record="games")
    edit("bot.py", BOT)
    assert run(4, record="games") == old
    edit(file, text)
    with pytest.raises(InputError, match=f"{words}.*--resume.*--fresh"):
        run(6, record="games")
    blend = run(6, record="games", resume=True)
    assert (
        json.loads(blend.to_json())["resumed_unchecked"] == 4
        and "reused 4 games unchecked" in blend.footnotes[0]
    )
    assert run(6, record="games", fresh=True) == run(6)


def test_an_unfinished_run_starts_again_after_an_edit_and_can_still_be_resumed(edit, caplog):
    def run(stop=None, **options):
        def progress(done, _total):
            if done == stop:
                raise KeyboardInterrupt

        return evaluate(
            "bot:Bot", "greedy", 8, rules=SHORT, checkpoint="unfinished", progress=progress, **options
        )

    for resume in (False, True):
        edit("helpers/choice.py", "def pick(): return 0")
        with pytest.raises(KeyboardInterrupt):
            run(6)
        edit("helpers/choice.py", "def pick(): return -1")
        with pytest.raises(KeyboardInterrupt):
            run(2)
        assert "Starting again" in caplog.text
        result = run(resume=resume)
        assert result.resumed_unchecked == 6 * resume
        assert (
            result.margin_per_hand == evaluate("bot:Bot", "greedy", 8, rules=SHORT).margin_per_hand
        ) != resume


def test_an_edit_in_a_notebook_is_noticed_even_if_it_plays_alike(tmp_path, monkeypatch):
    def run(rarely):
        monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
        exec(f"class Bot:\n def act(_, v): return v.legal_actions[v.scores[0] == {rarely}]", vars(notebook))
        return evaluate(notebook.Bot(), "greedy", 2, episode="hand", checkpoint=tmp_path / "kept")

    assert run(499) == run(499)
    with pytest.raises(InputError, match="other code or weights"):
        run(498)


def test_other_torch_weights_give_another_fingerprint():
    torch = pytest.importorskip("torch")
    from spades_agents.function import FunctionAgent

    def fingerprint(seed):
        torch.manual_seed(seed)
        layer = torch.nn.Linear(573, 66)
        agent = FunctionAgent(lambda seen: layer(torch.from_numpy(seen)).detach().numpy())
        return evaluate(agent, "greedy", 2, episode="hand").fingerprints["FunctionAgent"]

    assert fingerprint(0) == fingerprint(0) != fingerprint(1)


def test_fresh_never_empties_a_file_of_the_users(tmp_path):
    evaluate("greedy", "random", 2, rules=SHORT, record=tmp_path / "games")
    (tmp_path / "games").write_text("mine")
    for keep in ("record", "checkpoint"):
        with pytest.raises(InputError, match="Choose another name"):
            evaluate("greedy", "random", 2, rules=SHORT, fresh=True, **{keep: tmp_path / "games"})
    assert (tmp_path / "games").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("50", 50),
        ("-1.5", -1.5),
        ("1e+3", 1000.0),
        ("True", True),
        ("none", None),
        ("a:b", "a:b"),
        ("'7'", "7"),
        ('"a+b,c"', "a+b,c"),
    ],
)
def test_options_reach_the_users_class(edit, text, value):
    agent = load(f"bot:Bot, word = {text}, size=2+greedy").members[0]
    assert (agent.word, type(agent.word), agent.size) == (value, type(value), 2)
    with pytest.raises(InputError, match="unexpected keyword argument 'wurd'"):
        load(f"bot:Bot,wurd={text}")


@pytest.mark.parametrize("name", ["a+b", "a,b", "a:b", "lr=1,x+y"])
def test_a_path_may_hold_the_marks_of_the_grammar(edit, tmp_path, name):
    (tmp_path / name).mkdir()
    network = load("pretrained")
    save_weights(tmp_path / name / "weights.safetensors", network.tensors, network.header)
    assert load(f"{name}+greedy").names == (name, "greedy") and load(f"greedy+{name}").names == (
        "greedy",
        name,
    )
    assert load(f"expert,network={name},samples=2+greedy").names[1] == "greedy"
    assert load(f"bot:Bot,word={name},size=3").word == name
    assert not Spec.parse(f"greedy+{name}").runs_code
    assert Spec.parse(f"{name}+expert,network=bot:Bot").runs_code


def test_a_functions_batches_come_in_a_few_sizes():
    from spades_agents.function import FunctionAgent

    sizes, weights = set(), np.random.default_rng(0).integers(9, size=(573, 66))

    def scores(seen):
        sizes.add(len(seen))
        return np.rint(seen) @ weights

    padded = evaluate(FunctionAgent(scores), "greedy", 200, rules=SHORT)
    assert len(sizes) <= 5
    assert evaluate(FunctionAgent(scores, pad=False), "greedy", 200, rules=SHORT).matches == padded.matches


@pytest.mark.filterwarnings("error")
def test_rules_that_cannot_matter_to_a_network_give_no_warning():
    load("pretrained").check_rules(Rules(cap_team_bid=False))
    with pytest.warns(UserWarning, match="trained with nil_points=100;"):
        load("pretrained").check_rules(Rules(cap_team_bid=False, nil_points=50))


def test_a_blend_is_never_passed_off_as_checked(edit):
    def run(games, **options):
        return evaluate("bot:Bot", "greedy", games, episode="hand", checkpoint="kept", **options)

    run(4)
    run(8, resume=True)
    assert run(12).resumed_unchecked == 4
    edit("weights.txt", "1")
    run(16, resume=True)
    with pytest.raises(InputError, match="now plays other moves"):
        run(16)
