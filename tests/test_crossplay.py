"""Cross-play: its cells are plain matches, its gap's interval covers, and mistakes are named."""

import csv
import io
import json
import math
import runpy
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import mean

import pytest

from spades_agents import load
from spades_agents.arena import crossplay, evaluate
from spades_agents.loading.runs import rules_of_model
from spades_agents.loading.weights import save_weights
from spades_env import InputError, Rules

TESTS = Path(__file__).parent
AGENTS = ["heuristic", "greedy", "partner-signaller"]
SHORT = {"truncate_after": 2}


@pytest.fixture
def seeds(tmp_path, monkeypatch):
    """Writes copies of one network as the runs of a folder of seeds."""
    monkeypatch.chdir(tmp_path)

    def write(folder, *rules):
        network = load("partner-ambitious")
        for number, each in enumerate(rules, 9):
            (run := Path(folder, f"seed-{number}")).mkdir(parents=True)
            save_weights(run / "weights.safetensors", network.tensors, replace(network.header, rules=each))
        return folder

    return write


def test_each_cell_is_a_plain_match_and_the_figures_are_their_means():
    result = crossplay(AGENTS, 10, 3, against="greedy", **SHORT)
    cells = {}
    for a, b in [*combinations(AGENTS, 2), *zip(AGENTS, AGENTS, strict=True)]:
        match = evaluate(f"{a}+{b}", "greedy", 10, 3, **SHORT)
        assert result.matrix[a][b] == result.matrix[b][a] == match.cross_table[f"{a}+{b}"]["greedy"]
        cells[a, b] = match.margin_per_hand
    own, cross = (mean(v for (a, b), v in cells.items() if (a == b) == same) for same in (True, False))
    assert (result.self_play, result.cross_play, result.gap) == pytest.approx((own, cross, own - cross))
    assert result.gap_ci[0] < result.gap_over_deals_ci[0] < result.gap < result.gap_ci[1]


def test_copies_of_one_agent_in_a_folder_of_seeds_have_no_gap_and_play_by_their_own_rules(seeds):
    with pytest.warns(UserWarning, match=r"seed-1[01]' is a copy of .*seed-9"):
        result = crossplay(seeds("runs", *[Rules(max_hands=1)] * 3), 20)
    assert result.agents == tuple(str(Path("runs", f"seed-{number}")) for number in (9, 10, 11))
    assert result.conditions.rules == Rules(max_hands=1)
    assert result.gap == 0 and result.gap_ci[0] == -result.gap_ci[1] < 0


def test_a_seed_that_stopped_early_is_pointed_out(tmp_path):
    for name, sample in ("seed-1", "run-v1"), ("seed-2", "run-v2"):
        shutil.copytree(TESTS / "samples" / sample, tmp_path / name)
    recipe = tmp_path / "seed-2" / "recipe.toml"
    recipe.write_text(recipe.read_text().replace("steps = 512", "steps = 1_000_000", 1))
    with pytest.warns(UserWarning, match="hasn't spent its budget") as caught:
        crossplay(tmp_path, 2, **SHORT)
    assert ["seed-2" in str(each.message) for each in caught] == [True]


def test_a_runs_own_model_file_has_that_runs_rules(tmp_path):
    (tmp_path / "rules.toml").write_text("target = 300")
    assert rules_of_model(tmp_path / "model.zip") == Rules(target=300)
    assert rules_of_model(tmp_path / "other.zip") is None


def test_two_agents_give_no_interval_over_seeds():
    result = crossplay(AGENTS[:2], 4, **SHORT)
    assert result.gap_ci == (-math.inf, math.inf) and "takes three agents" in result.headline
    assert json.loads(result.to_json(), parse_constant=pytest.fail)["gap_ci"] == [None, None]


def test_it_grows_by_games_and_by_seeds(tmp_path):
    crossplay(AGENTS[:2], 4, checkpoint=tmp_path / "kept", **SHORT)
    seen = {}
    grown = crossplay(AGENTS, 6, checkpoint=tmp_path / "kept", progress=seen.__setitem__, **SHORT)
    assert grown == crossplay(AGENTS, 6, **SHORT) and min(seen) == 3 * 4


def test_json_keeps_the_fields_of_version_1_and_csv_has_the_same_figures():
    def fields(value):
        return {(key, *rest) for key in value for rest in fields(value[key])} if type(value) is dict else {()}

    result = crossplay(AGENTS, 4, **SHORT)
    assert fields(result.to_dict()) >= fields(json.loads((TESTS / "samples/crossplay-v1.json").read_text()))
    *cells, _, _, over_deals, gap = csv.DictReader(io.StringIO(result.to_csv()))
    assert (len(cells), gap["kind"], float(gap["margin_per_hand_high"])) == (9, "gap", result.gap_ci[1])
    assert float(over_deals["margin_per_hand_high"]) == result.gap_over_deals_ci[1]


def test_mistakes_are_named(seeds):
    seeds("mixed", Rules(), Rules(target=300))
    Path(seeds("unfinished", Rules(), Rules()), "seed-11").mkdir()
    Path("unfinished/seed-11/recipe.toml").touch()
    agent = load("greedy")
    for agents, options, words in [
        (["greedy"], {}, "2 to 64 agents, not 1"),
        (seeds("one", Rules()), {}, "2 to 64 agents, not 1"),
        ("nowhere/seeds", {}, "not 1. There is no run folder"),
        ("one/seed-9", {}, "not 1. .*seed-9 is not a folder of several"),
        ("mixed,temperature=1", {}, "not 1. A folder of seeds takes no options"),
        (["pretrained", "greedy", "Pretrained-V2"], {}, "'pretrained-v2' is given twice"),
        (["one", "./one/seed-9/weights.safetensors"], {}, "seed-9' is given twice"),
        ([agent, agent], {}, "given twice"),
        ("mixed", {}, "trained under different rules.*target=300"),
        ("unfinished", {}, "seed-11 is not a run folder with an agent"),
        (AGENTS[:2], {"rules": "solo"}, "needs rules with partners"),
        (["greedy", "greedy+random"], {}, "already a team"),
    ]:
        with pytest.raises(InputError, match=words):
            crossplay(agents, 2, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [3, 4, 8])
def test_the_gaps_interval_covers_the_truth(seeds):
    simulation = runpy.run_path(str(TESTS.parent / "benchmarks/crossplay.py"))
    for population in simulation["POPULATIONS"]:
        assert simulation["coverage_of"](population, seeds, 300, deals=20)[0] >= 0.92, population
