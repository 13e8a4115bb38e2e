"""ONNX files as agents, against numpy and torch. The quick tests build their models by hand."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.function import FunctionAgent
from spades_agents.loading.weights import MAX_BYTES, Header, save_weights
from spades_agents.onnx import save_onnx
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.encodings import as_encoding

SAMPLES = Path(__file__).parent / "samples"
SIZE, ACTIONS = as_encoding("relative").size, as_encoding("relative").num_actions
WEIGHTS = np.random.default_rng(0).normal(size=(SIZE, ACTIONS)).astype(np.float32)
LINEAR = FunctionAgent(lambda seen: seen.astype(float) @ WEIGHTS, "relative")
ABOUT = {"format": 1, "rules": {}, "encoding": "relative", "encoding_version": 1}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def node(kind, inputs, output="out", **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def model_of(*after, rows="N", weights=WEIGHTS, about=ABOUT, **constants):
    """Observations times weights give `logits`, and the nodes `after` lead from those to `out`."""
    seen, out = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, width])
        for name, width in zip(("seen", "out"), weights.shape, strict=True)
    )
    nodes = [node("MatMul", "seen weights", "logits"), *(after or [node("Identity", "logits")])]
    tensors = [
        numpy_helper.from_array(np.asarray(a), n) for n, a in (constants | {"weights": weights}).items()
    ]
    graph = helper.make_graph(nodes, "test", [seen], [out], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    helper.set_model_props(model, {"spades_env": json.dumps(about)} if about else {})
    return model


def loaded(model):
    Path("mine.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return load("mine.onnx")


def assert_same_moves(original, other, rules="standard", tables=40):
    batch = BatchEnv(tables, rules, 1, scores="random", bags="random", stagger=False)
    batch.reset()
    for _ in range(60):
        actions = batch.actions_of(original)
        assert np.array_equal(batch.actions_of(other), actions)
        batch.step(actions)


def test_a_model_from_any_library_plays_as_its_function_does_without_trust():
    save_onnx(model_of(about=None), "relative", "Mine.ONNX")
    assert_same_moves(LINEAR, agent := load("Mine.ONNX"))
    assert_same_moves(LINEAR, pickle.loads(pickle.dumps(agent)), tables=1)
    named, given = (evaluate(each, "greedy", 4, episode="hand") for each in ("Mine.ONNX", LINEAR))
    assert named.margin_per_hand == given.margin_per_hand
    game = Game(seed=0)
    assert load("Mine.ONNX,temperature=1").act(game.view(game.turn)) in game.legal_actions
    search = load("expert,network=Mine.ONNX,samples=1,beliefs=uniform")
    assert search.act(game.view(game.turn)) in game.legal_actions
    with pytest.raises(InputError, match="built for players=4"):
        evaluate("Mine.ONNX", "greedy", 2, rules="six-player")


@pytest.mark.parametrize(
    "model",
    [
        model_of(rows=1),
        model_of(node("Reshape", "logits shape"), shape=[1, ACTIONS]),
        # It multiplies by the batch's size, less two: a table's best move would be its worst alone.
        model_of(
            node("Shape", "logits", "rows", end=1),
            node("Cast", "rows", "count", to=onnx.TensorProto.FLOAT),
            node("Sub", "two count", "factor"),
            node("Mul", "logits factor"),
            two=np.float32(2),
        ),
    ],
    ids=["declared", "undeclared", "mixing"],
)
def test_a_model_for_one_row_or_that_mixes_rows_is_asked_about_one_table_at_a_time(model):
    assert_same_moves(LINEAR, loaded(model), tables=3)


@pytest.mark.parametrize("sample", ["policy-v1.onnx", "moves-v1.onnx"])
def test_the_samples_make_their_moves(sample):
    game, agent = Game(seed=0), load(SAMPLES / sample)
    for action in json.loads((SAMPLES / "onnx-v1.json").read_bytes())[sample]:
        assert agent.act(game.view(game.turn)) == action
        game.step(action)


def outside(tensor):
    Path("weights.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    return tensor


def in_a_branch(inner):
    result = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, None)
    branch = helper.make_graph([inner], "branch", [], [result])
    return model_of(node("If", "yes", "chosen", then_branch=branch, else_branch=branch), yes=True)


def with_outside_weights():
    outside((model := model_of()).graph.initializer[0])
    return model


def with_a_function():
    function = helper.make_function("", "Relu", ["x"], ["out"], [node("Neg", "x")], [])
    (model := model_of(node("Relu", "logits"))).functions.append(function)
    return model


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not an ONNX model"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX model"),
        (lambda: model_of().SerializeToString()[:-900], "cut short"),
        (lambda: model_of(about=None), "save_onnx"),
        (lambda: model_of(about=ABOUT | {"format": 2}), "Upgrade spades-env"),
        (lambda: model_of(about=ABOUT | {"encoding": "os:getcwd"}), "Unknown encoding"),
        (lambda: model_of(about=ABOUT | {"encoding_version": 2}), "version 2 of the relative"),
        (lambda: model_of(about=ABOUT | {"encoding": "moves", "encoding_version": 3}), "version 3"),
        (lambda: model_of(about=ABOUT | {"rules": "rules.toml"}), "rules: Input should be"),
        (
            lambda: model_of(weights=WEIGHTS[1:]),
            rf"\(N, {SIZE}\) observations.*takes float \(N, {SIZE - 1}\)",
        ),
        (lambda: model_of(weights=WEIGHTS[:, 1:]), rf"gives float \(N, {ACTIONS - 1}\)"),
        (lambda: model_of(rows=32), r"takes float \(32, "),
        (lambda: model_of(node("Concat", "logits logits", axis=0)), "must give scores of shape"),
        (with_outside_weights, "external data"),
        (
            lambda: in_a_branch(node("Constant", "", value=outside(numpy_helper.from_array(WEIGHTS)))),
            "external",
        ),
        (lambda: model_of(node("Gelu", "logits", domain="com.microsoft")), "operator 'com.microsoft::Gelu'"),
        (lambda: in_a_branch(node("PyOp", "logits")), "custom operator '::PyOp'"),
        (with_a_function, "defines the custom operator 'Relu'"),
        (lambda: in_a_branch(node("Loop", "logits")), "never end"),
        (lambda: model_of(node("RandomNormalLike", "logits")), "random scores"),
        (lambda: model_of(node("Relu", "missing")), "can't load it"),
        (
            lambda: model_of(
                node("ConstantOfShape", "huge", "zeros"),
                node("ReduceSum", "zeros", "sum", keepdims=0),
                node("Add", "logits sum"),
                huge=[2**20, 2**20],
            ),
            "a tensor that is over the limit",
        ),
    ],
)
def test_what_is_no_safe_agent_is_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=rf"^mine.onnx can't be used\. .*{cause}"):
        loaded(make())


@pytest.mark.posix
def test_a_file_over_the_limit_is_not_read(monkeypatch):
    Path("big.onnx").touch()
    os.truncate("big.onnx", MAX_BYTES + 1)
    monkeypatch.setattr(Path, "read_bytes", None)
    with pytest.raises(InputError, match="limit of 1,073,741,824 bytes"):
        load("big.onnx")


def test_a_score_that_is_no_number_is_never_played():
    game, agent = Game(seed=0), loaded(model_of(node("Sqrt", "logits")))
    with pytest.raises(InputError, match="NaN"):
        agent.act(game.view(game.turn))


@pytest.mark.slow
def test_playing_imports_no_torch_and_turns_telemetry_off_first():
    script = """if True:
        import os, sys
        def check(event, details):
            if event == "import" and details[0] == "onnxruntime":
                assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
                print("checked")
        sys.addaudithook(check)
        import spades_agents
        spades_agents.load(sys.argv[1])
        assert "torch" not in sys.modules
    """
    plain = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", script, SAMPLES / "policy-v1.onnx"]
    assert subprocess.check_output(command, env=plain).split() == [b"checked"]


@pytest.mark.slow
def test_a_torch_module_is_exported_as_it_plays_and_left_as_it_was():
    import torch
    from torch import nn

    from spades_training import export_onnx

    rules = Rules.preset("two-player")
    encoding = as_encoding("flat", rules)
    layers = (
        nn.Linear(encoding.size, 16),
        nn.BatchNorm1d(16),
        nn.Dropout(),
        nn.Linear(16, encoding.num_actions),
    )
    export_onnx(net := nn.Sequential(*layers), "flat", "mine.onnx", rules=rules)
    assert net.training and os.listdir() == ["mine.onnx"] and b".py" not in Path("mine.onnx").read_bytes()
    agent = FunctionAgent(lambda seen: net.eval()(torch.from_numpy(seen)).detach(), "flat", rules)
    assert_same_moves(agent, load("mine.onnx"), rules)

    calls = iter(range(1, 99))
    for arguments, cause in [
        ((net, "flat", "mine.pt"), "ends in .onnx"),
        ((net, "mine.onnx"), "Say which encoding"),
        ((net, "relative", "mine.onnx"), "relative encoding, the network raised RuntimeError"),
        ((nn.Linear(SIZE, ACTIONS + 1), "relative", "mine.onnx"), rf"lambda x: net\(x\)\[:, :{ACTIONS}\]"),
        ((net, lambda view: [0], "mine.onnx"), "is code"),
        ((lambda x: x[:, :ACTIONS] * next(calls), "relative", "mine.onnx"), "differ from the original"),
        (
            (lambda x: x[:, :ACTIONS] if x.sum() > 0 else -x[:, :ACTIONS], "relative", "mine.onnx"),
            "can't export",
        ),
        ((SAMPLES / "run-v1", "history", "mine.onnx"), "Leave it out"),
        ((SAMPLES / "module-v1.safetensors", "mine.onnx"), "--trust"),
        ((SAMPLES / "beliefs-v1.safetensors", "mine.onnx"), "not an agent"),
        *(((name, "mine.onnx"), "one network") for name in ("expert", "pretrained,epsilon=0.1", "greedy")),
    ]:
        with pytest.raises(InputError, match=cause):
            export_onnx(*arguments)
    with pytest.raises(InputError, match="own_parts:encode, and an ONNX file can't hold that code"):
        export_onnx(SAMPLES / "module-v1.safetensors", "mine.onnx", trust=True)
    assert load("mine.onnx").header.rules == rules


def linear(encoding):
    from torch import nn

    return nn.Sequential(nn.Linear(encoding.size, encoding.num_actions))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This network was trained")
def test_an_exported_champion_keeps_its_bids_low_where_the_rules_forbid_the_one_it_wants():
    from spades_training import export_onnx

    export_onnx("champion", "mine.onnx")
    views = [(game := Game("suicide", seed)).view(game.turn) for seed in range(40)]
    assert list(map(load("mine.onnx").act, views)) == list(map(load("champion").act, views))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["run-v1", "playout-run-v1", "own", "pretrained", "champion"])
def test_every_learners_network_is_exported_with_the_same_moves(source):
    from spades_training import export_onnx

    source = SAMPLES / source if source.endswith("-v1") else source
    if source == "own":
        tensors = {"network.0.weight": WEIGHTS.T, "network.0.bias": WEIGHTS[0], "sharpness": np.ones(1, "f4")}
        save_weights(
            source, tensors, Header("module", Rules(), "relative", 1, "test_onnx:linear", ("greedy",))
        )
    export_onnx(source, "mine.onnx", trust=True)
    original, exported = load(source, trust=True), load("mine.onnx")
    assert (exported.header.rules, exported.header.trained_with) == (
        original.header.rules,
        original.header.trained_with,
    )
    assert_same_moves(original, exported, original.header.rules)


@pytest.mark.slow
def test_a_maskable_ppo_model_is_exported():
    from sb3_contrib import MaskablePPO

    from spades_training import ModelAgent, SpadesVecEnv, export_onnx

    model = MaskablePPO("MlpPolicy", SpadesVecEnv(1, encoding="relative", dtype="int8"), seed=0)
    export_onnx(model, "relative", "mine.onnx")
    assert_same_moves(ModelAgent(model), load("mine.onnx"))
