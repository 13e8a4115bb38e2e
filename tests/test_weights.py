import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import spades_agents
from networks import untrained
from positions import every_position
from spades_agents.arena import evaluate
from spades_agents.loading.weights import save_weights
from spades_env import Game, InputError, Rules

SAMPLE = Path(__file__).parent / "samples" / "values-v1.safetensors"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.safetensors"


def rewrite(path, tensors=(), **header):
    with safetensors.safe_open(SAMPLE, "numpy") as file:
        metadata = {"spades_env": json.dumps(json.loads(file.metadata()["spades_env"]) | header)}
    safetensors.numpy.save_file(safetensors.numpy.load_file(SAMPLE) | dict(tensors), path, metadata)
    return path


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_of_the_inputs_still_gives_the_same_values(version):
    sample = SAMPLE.with_stem(f"values-v{version}")
    agent = spades_agents.load(sample)
    values = [list(agent.values(game.view(game.turn)).values()) for game in every_position("standard", 1)]
    expected = json.loads(sample.with_suffix(".json").read_text())
    assert np.concatenate(values) == pytest.approx(np.concatenate(expected), abs=0.01)


def test_saved_weights_come_back(path):
    network, game = untrained(Rules.preset("six-player")), Game("six-player", 1)
    save_weights(path, network.tensors, network.header)
    assert spades_agents.load(path).values(game.view(game.turn)) == network.values(game.view(game.turn))


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_a_file_cut_short_is_refused(path, length):
    path.write_bytes(SAMPLE.read_bytes()[:length])
    with pytest.raises(InputError, match=r"net\.safetensors is cut short"):
        spades_agents.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format": 3}, "format 3, which is newer"),
        ({"encoding": "flat"}, "for encoding 'flat'"),
        ({"encoding_version": 99}, "version 99"),
        ({"kind": "lstm"}, "kind of network"),
        ({"rules": 3}, "damaged header"),
        ({"rules": {"players": 6}}, "should have .* inputs"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(path, header, message):
    with pytest.raises(InputError, match=message):
        spades_agents.load(rewrite(path, **header))


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("trunk.0.bias", np.zeros(3), "bias"),
        ("trunk.0.bias", np.full(64, np.nan), "not finite"),
        ("trunk.0.weight", np.zeros((65, 64)), "width"),
        ("output.weight", np.zeros((2, 8)), "64 inputs"),
        ("head.0.weight", np.zeros(64), "64 inputs"),
    ],
)
def test_tensors_that_the_kernels_would_overrun_are_refused(path, name, tensor, message):
    with pytest.raises(InputError, match=message):
        spades_agents.load(rewrite(path, {name: tensor}))


def test_someone_elses_safetensors_file_is_refused(path):
    safetensors.numpy.save_file({"x": np.zeros(1)}, path)
    with pytest.raises(InputError, match="not one of Spades weights"):
        spades_agents.load(path)


@pytest.mark.parametrize("preset", ["two-player", "solo", "blind-nil"])
def test_a_table_of_other_shapes_is_refused(preset):
    with pytest.raises(InputError, match="built for"):
        evaluate(SAMPLE, "random", games=4, rules=preset)


def test_other_scoring_plays_with_a_warning():
    with pytest.warns(UserWarning, match="trained with .*bag_penalty=100"):
        assert evaluate(SAMPLE, "random", games=2, rules="casual").games == 2
