"""Whatever is typed or saved, a parser gives something usable or an `InputError`.

Each function makes one damaged input and uses it. A failure names the seed with which to call it again.
Cards and game records are fuzzed beside their own tests.
"""

import contextlib
import itertools
import json
import math
import random
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy

import spades_agents
from fuzzing import VALUES, changed, damaged, retyped
from spades_agents.arena import evaluate
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.loading.weights import read_weights
from spades_cli.commands import advise
from spades_cli.web.study import Study, plans_of, seats_in
from spades_cli.web.table import HostedTable
from spades_env import Game, InputError, Rules
from spades_env.actions import action_name
from spades_env.cards import card_names
from spades_env.game.words import bid_name
from spades_env.pbn import format_deal, read_pbn
from spades_env.rules import PRESETS
from spades_env.text import parse_reply
from spades_training import Recipe, folder
from spades_training.compare import read_curves
from spades_training.output import unpack

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
FILE = Path("input")
HANDS = "AK4.QT2.9876.J53 QJT.AKJ.T54.9876 9876.987.AKQ.AKQ 532.6543.J32.T42"
PBN = f'% PBN 2.1\n[Dealer "E"] ; who\n[Deal "N:{HANDS}"]\n{{ a note }}\n\n[Deal "#"]\n\nW:{HANDS}\n'
METRICS = (
    "steps,seconds,opponent,games,win_rate,win_rate_low,win_rate_high,margin_per_hand\n"
    "512,0.5,heuristic,200,0.25,0.2,0.3,-40.5\n1024,1.0,heuristic,200,0.5,0.4,0.6,1.5\n"
)
SPECS = [
    *("heuristic,epsilon=0.1", "pretrained-v1,temperature=5,epsilon=1", "partner-overbidder+partner-gambler"),
    *("search,rollout=greedy,beliefs=uniform", "expert-v2,network=pretrained-v1,reweight=false"),
    *("heuristic+greedy", "search,samples=3", "pretrained+random", "expert,samples=2+greedy"),
    *(*spades_agents.NAMES, f"search,network={SAMPLES / 'values-v1.safetensors'}"),
]
OPTIONS = [
    *itertools.product(("heuristic", "pretrained", "search"), ("epsilon", "temperature")),
    *itertools.product(("search", "expert"), ("samples", "rollout", "beliefs", "network", "reweight")),
    *(("expert", option) for option in ("opponents", "critic", "winning")),
]
CHANGES = [
    *("eval_every=1000", 'eval_against=["greedy","heuristic+random"]', "eval_deals=4", "exploitability=true"),
    *(
        'pool.stages=[{after=0.5,opponents="greedy"}]',
        "pool.partners.greedy=2",
        "rules.left_out=['2c','2d','2h','2s']",
    ),
    *("ppo.network=nets:Gru,width=4", "ppo.reward=win", "ppo.actor=[8,8]", "rules=jokers", "init=pretrained"),
]
PARSERS = {}


def parser(tries):
    """`tries` is for the quick tests. The slow ones make twenty times as many."""

    def register(function):
        PARSERS[function.__name__] = function, tries
        return function

    return register


def some_view(rng):
    game = Game(rng.choice(list(PRESETS)), rng.randrange(100))
    for _ in range(rng.choice([0, 1, 2, 5, 9, 30])):
        (after := game.copy()).step(rng.choice(game.legal_actions))
        game = game if after.hands_played else after
    return game.view(game.turn)


def play_a_hand(game, rng):
    while not game.hands_played:
        game.step(rng.choice(game.legal_actions))


@parser(200)
def pbn_file(rng):
    FILE.write_bytes(damaged(PBN.encode(), rng))
    for board in read_pbn(FILE):
        assert Game(deal=format_deal(board.deal), dealer=board.dealer).hands == board.deal


@parser(60)
def advice(rng):
    view = some_view(rng)
    typed = {
        name: card_names(getattr(view, name), view.rules)
        for name in ("hand", "passed", "received", "discards")
    }
    first = view.dealer + 1
    seats = [(first + place) % view.rules.players for place in range(view.rules.players)]
    typed |= {
        "bids": ",".join(bid_name(view, seat) for seat in seats if view.bids[seat] is not None),
        "plays": " ".join(action_name(view.rules, card) for _, card in view.plays),
        "scores": ",".join(map(str, view.scores)),
        "bags": ",".join(map(str, view.bags)),
    }
    name = rng.choice(list(typed))
    typed[name] = retyped(typed[name], rng)
    offered = None if view.offered is None else action_name(view.rules, view.offered)
    seat = rng.choice([None, None, seats.index(view.seat), rng.randint(-1, 8)])
    advise.command(**typed, offered=offered, seat=seat, rules=view.rules, agent="greedy", json=True)


@parser(100)
def agent_name(rng):
    spec = retyped(rng.choice(SPECS), rng)
    if ":" not in spec.replace(str(SAMPLES), ""):  # that would import whatever module the slip spells
        assert callable(spades_agents.load(spec).act)


@parser(100)
def agent_option(rng):
    name, option = rng.choice(OPTIONS)
    value = rng.choice([*VALUES, *spades_agents.NAMES, SAMPLES / "values-v1.safetensors"])
    assert callable(spades_agents.load(f"{name},{option}={value}".replace("a:b", "")).act)


@parser(100)
def model_reply(rng):
    view = some_view(rng)
    move = action_name(view.rules, rng.choice(view.legal_actions))
    reply = rng.choice(
        ["<think>Not the 2♣.</think>\n**Move:** {}", "I would play {}, and keep the ace of spades."]
    )
    assert parse_reply(view, retyped(reply.format(move), rng)) in view.legal_actions


@parser(200)
def house_rules(rng):
    fields = Rules.preset(rng.choice(list(PRESETS))).model_dump(mode="json")
    if rng.random() < 0.5:
        rules = Rules(**changed(fields, rng))
    else:
        lines = [f"{name} = {json.dumps(value)}" for name, value in fields.items() if value is not None]
        lines.append(retyped(lines.pop(rng.randrange(len(lines))), rng))
        FILE.write_text("\n".join(lines), "utf-8", "surrogatepass")
        rules = Rules.load(FILE)
    play_a_hand(Game(rules, 0), rng)


@parser(100)
def recipe_fields(rng):
    recipe = Recipe(**changed(Recipe.load("ppo", CHANGES[:-2]).model_dump(mode="json"), rng))
    assert recipe.resolved().pool.opponents


@parser(100)
def recipe_change(rng):
    assert Recipe.load("ppo", [rng.choice(CHANGES), retyped(rng.choice(CHANGES), rng)]).resolved().threads


@parser(50)
def recipe_file(rng):
    FILE.write_bytes(damaged(rng.choice(sorted(ROOT.glob("configs/**/*.toml"))).read_bytes(), rng))
    assert Recipe.load(FILE).resolved().threads


@parser(50)
def belief_recipe(rng):
    FILE.write_bytes(damaged((SAMPLES / "recipes-0.2.0" / "beliefs.toml").read_bytes(), rng))
    assert Recipe.load(FILE).resolved().threads


@parser(200)
def metrics_file(rng):
    Path(folder.METRICS).write_bytes(damaged(METRICS.encode(), rng))
    curve = read_curves(Path(), ["heuristic"], None)["heuristic"]
    assert all(0 <= rate <= 1 for rate in curve.win_rate) and all(map(math.isfinite, curve.margin_per_hand))
    assert all(0 <= steps < 2**63 for steps in curve.steps)


@parser(100)
def solution_table(rng):
    sample = SAMPLES / "table-v1.safetensors"
    if rng.random() < 0.3:
        FILE.write_bytes(damaged(sample.read_bytes(), rng))
    else:
        with safetensors.safe_open(sample, "numpy") as file:
            header, tensors = json.loads(file.metadata()["spades_env"]), safetensors.numpy.load_file(sample)
        if rng.random() < 0.5:
            header = changed(header, rng)
        else:
            tensor = tensors[name := rng.choice(sorted(tensors))]
            others = [
                tensor[:0],
                tensor[1:],
                tensor[::-1],
                tensor[None],
                tensor * 0,
                tensor + 1,
                tensor.astype("f4"),
            ]
            tensors[name] = np.ascontiguousarray(rng.choice(others))
        FILE.write_bytes(safetensors.numpy.save(tensors, {"spades_env": json.dumps(header)}))
    agent, game = spades_agents.load(FILE), Game(read_weights(sample)[1].rules, rng.randrange(100))
    assert agent.act(game.view(game.turn)) in game.legal_actions


@parser(20)
def onnx_file(rng):
    content = (SAMPLES / "policy-v1.onnx").read_bytes()
    # The weights lie in the middle, and any bytes will do for them.
    place = rng.choice([rng.randrange(800), len(content) - rng.randrange(1, 1500)])
    Path("input.onnx").write_bytes(content[:place] + rng.randbytes(1) + content[place + 1 :])
    agent, game = spades_agents.load("input.onnx"), Game(seed=rng.randrange(100))
    assert agent.act(game.view(game.turn)) in game.legal_actions


@parser(40)
def served_table(rng):
    record = json.loads((SAMPLES / "served-table-v1.jsonl").read_bytes())
    record["notes"]["serve"]["deals"] = [[list(hand) for hand in Game(seed=seed).hands] for seed in range(2)]
    record["notes"] = changed(record["notes"], rng)
    FILE.write_text(json.dumps(record), "utf-8")
    plans = plans_of(Study(participants=1, conditions={"a": {}}, partner="greedy", adviser="greedy"))
    with contextlib.closing(HostedTable(FILE, plans, trust=False)) as table:
        assert all(json.dumps(table.greeting(seat)) for seat in table.people)
        while not table.now.sheet:
            table.step(table._session.game.legal_actions[0], 0)


@parser(100)
def seats_of_people(rng):
    assert all(seat in range(10) for seat in seats_in(retyped("0, 2", rng)))


@parser(60)
def evaluation_checkpoint(rng):
    content = (SAMPLES / f"checkpoint-v{rng.choice([1, 2, 3])}.txt").read_bytes()
    header, _, batches = content.partition(b"\n")
    edited = json.dumps(changed(json.loads(header), rng)).encode()
    FILE.write_bytes(
        rng.choice([damaged(content, rng), damaged(header, rng) + b"\n" + batches, edited + b"\n" + batches])
    )
    result = evaluate("greedy", "random", 2, 0, Rules(max_hands=1), checkpoint=FILE)
    seed = 0 if result.conditions.own_deals else EnvironmentSeed(0)
    assert result == evaluate("greedy", "random", 2, seed, Rules(max_hands=1))


@parser(100)
def training_checkpoint(rng):
    tensors = safetensors.numpy.load_file(SAMPLES / "run-v1" / folder.CHECKPOINT)
    run = json.loads(tensors["run"].tobytes()) | {"rows": [{"steps": 1, "opponent": "heuristic"}]}
    text = rng.choice([json.dumps(changed(run, rng)).encode(), damaged(json.dumps(run).encode(), rng)])
    content = safetensors.numpy.save({"run": np.frombuffer(text, np.uint8)})
    Path(folder.CHECKPOINT).write_bytes(damaged(content, rng) if rng.random() < 0.2 else content)
    assert folder.saved_tally(Path()).steps >= 0
    tally = unpack(Path(folder.CHECKPOINT).read_bytes(), Mock(), Mock())
    assert tally.steps >= 0 and tally.seconds >= 0 and all(map(str, tally.curve))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scale", [1, pytest.param(20, marks=pytest.mark.slow)], ids=["brief", "long"])
@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_used_or_refused(name, scale, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (parse, tries), refused = PARSERS[name], 0
    for seed in range(scale * tries):
        try:
            parse(random.Random(seed))
        except InputError as error:
            assert str(error)
            refused += 1
        except Exception as error:
            error.add_note(f"From {name}(random.Random({seed})).")
            raise
    # Otherwise the input is bad before any damage, or the damage never reaches the parser.
    assert 0 < refused < scale * tries


@pytest.mark.parametrize("line_end", [b"\r\n", b" \n\n"])
def test_a_checkpoint_is_continued_whatever_its_line_ends(line_end, tmp_path):
    (path := tmp_path / "kept").write_bytes(
        (SAMPLES / "checkpoint-v3.txt").read_bytes().replace(b"\n", line_end)
    )
    for games, kept in [(6, 2), (8, 6)]:
        seen, match = {}, ("greedy", "random", games, 0, Rules(max_hands=1))
        assert evaluate(*match, checkpoint=path, progress=seen.__setitem__) == evaluate(*match)
        assert list(seen) == [kept, games]
