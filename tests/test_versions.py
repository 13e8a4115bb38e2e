"""A bare name means the newest, whatever is stored names the version, and older files mean version 1."""

from pathlib import Path

import pytest

import spades_agents
from spades_agents import load, network
from spades_agents.arena import evaluate
from spades_agents.loading.migrate import upgraded_name
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import headers_of, save_weights
from spades_env import InputError
from spades_env.records import read_records

ONE_HAND = {"truncate_after": 1}


def weights(agent):
    return b"".join(agent.tensors[name].tobytes() for name in sorted(agent.tensors))


def test_each_name_loads_its_own_version():
    first, second = weights(network.pretrained(1)), weights(network.pretrained(2))
    assert first != second == weights(network.pretrained())
    names = ("pretrained-v1", "Pretrained-V2", "pretrained")
    assert [weights(load(name)) for name in names] == [first, second, second]
    for name in ("-v1", "-v2"):
        assert set(headers_of(load(f"expert{name}"))) == {load(f"pretrained{name}").header}
    assert load("champion").header in headers_of(load("expert"))
    assert {"pretrained", "pretrained-v1", "expert-v2"} < set(spades_agents.NAMES)


@pytest.mark.parametrize(
    ("spec", "words"), [("pretrained-v3", "pretrained-v2"), ("pretrained,version=1", "Unknown option")]
)
def test_a_version_is_chosen_by_name_alone(spec, words):
    with pytest.raises(InputError, match=words):
        load(spec)


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        (" Pretrained ", "pretrained-v2"),
        ("greedy + pretrained", "greedy+pretrained-v2"),
        ("expert,samples=5", "expert-v3,samples=5"),
        ("expert-v1, network = pretrained+expert", "expert-v1,network=pretrained-v2+expert-v3"),
        ("search,rollout='pretrained'", "search,rollout='pretrained-v2'"),
        *((same, same) for same in ("pretrained-v1", "./pretrained", "runs/expert", "expert:Bot", "a + b")),
        ("bots:Bot,level=expert", "bots:Bot,level=expert"),
    ],
)
def test_bare_names_get_a_version_and_nothing_else_changes(spec, named):
    assert Spec.parse(spec).text == Spec.parse(named).text == upgraded_name(named) == named
    assert upgraded_name(spec) == named.replace("-v2", "-v1").replace("-v3", "-v1")


def test_a_folder_with_a_built_in_name_is_not_taken_for_the_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pretrained").mkdir()
    save_weights(
        "pretrained/weights.safetensors", load("pretrained-v1").tensors, load("pretrained-v1").header
    )
    result = evaluate(Path("pretrained"), "greedy", 2, **ONE_HAND)
    assert Path(result.matches[0].a) == Path("pretrained") and result.matches[0].a != "pretrained"


def test_results_and_records_name_the_version(tmp_path):
    mix = {"pretrained": 1, "pretrained-v1": 1}
    result = evaluate("pretrained+greedy", mix, 16, record=tmp_path / "games", **ONE_HAND)
    match = result.matches[0]
    assert (match.a, match.b) == ("pretrained-v2+greedy", "pretrained-v2 (50%) or pretrained-v1 (50%)")
    seated = {name for record in read_records(tmp_path / "games") for name in record.agents}
    assert seated == {"pretrained-v1", "pretrained-v2", "greedy"}
