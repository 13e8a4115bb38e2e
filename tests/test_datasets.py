"""Minari datasets, checked by playing the same games again on a `Game`."""

import json
import runpy
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import minari
import numpy as np
import pytest

from arena_bots import Raises, Seeded
from spades_agents import datasets, load
from spades_agents.datasets import combine, write_dataset
from spades_cli.commands.dataset import command as dataset_command
from spades_cli.main import app
from spades_env import BatchEnv, Game, IllegalAction, InputError, Rules
from spades_env.encodings import as_encoding

SAMPLES = Path(__file__).parent / "samples"
EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def replay(dataset, table, agents):
    """Check one table's observations, masks and actions. Gives the game, the episodes and `hands`."""
    about = dataset.storage.metadata["spades"]
    rules, dtype = Rules(**about["rules"]), dataset.observation_space.dtype
    game, encoding = Game(rules, about["seed"], table=table), as_encoding(about["encoding"], rules)
    lived = [dataset[table * rules.players + seat] for seat in range(rules.players)]
    hands = [[] for _ in lived]  # in which hand each decision was taken
    while any(len(taken) < len(episode) for taken, episode in zip(hands, lived, strict=True)):
        view, episode, step = game.view(game.turn), lived[game.turn], len(hands[game.turn])
        assert np.array_equal(episode.observations[step], encoding.encode(view, dtype))
        assert np.array_equal(episode.infos["action_mask"][step], encoding.action_mask(view))
        assert episode.actions[step] == encoding.from_game(view, agents[view.team].act(view))
        hands[view.seat].append(game.hands_played)
        game.step(encoding.to_game(view, episode.actions[step]))
    for seat, episode in enumerate(lived):
        assert set(episode.infos["seat"]) == {seat}
        assert len(episode.observations) == len(episode.infos["action_mask"]) == len(episode) + 1
        assert not episode.infos["action_mask"][-1].any()
        assert not (episode.terminations | episode.truncations)[:-1].any()
    return game, lived, hands


def test_games_are_what_each_seat_saw_did_and_won(monkeypatch):
    monkeypatch.setitem(datasets._TABLES, "game", 2)
    write_dataset("spades/two-v0", ["heuristic", Seeded()], 3, seed=5, rules=Rules(target=150))
    dataset = minari.load_dataset("spades/two-v0")
    assert dataset.total_episodes == 12
    assert dataset.total_steps == sum(map(len, dataset))
    assert list(minari.list_local_datasets()) == ["spades/two-v0"]
    for table in range(3):
        game, lived, _ = replay(dataset, table, [load("heuristic"), Seeded()])
        assert game.is_over
        for seat, episode in enumerate(lived):
            assert episode.rewards.sum() == (1 if seat % 2 == game.winner else -1)
            assert np.count_nonzero(episode.rewards) == game.hands_played
            assert episode.terminations[-1] and not episode.truncations[-1]
            assert np.array_equal(
                episode.observations[-1], as_encoding("flat", game.rules).encode(game.view(seat))
            )


def test_a_hands_points_go_to_each_seats_last_action_in_it():
    dataset = write_dataset("points-v0", "greedy", 1, rules=Rules(target=150), reward="points")
    game, lived, hands = replay(dataset, 0, [load("greedy")] * 2)
    assert game.hands_played > 1
    for seat, episode in enumerate(lived):
        expected = np.zeros(len(episode))
        for number, hand in enumerate(game.history):
            expected[np.flatnonzero(np.equal(hands[seat], number))[-1]] = hand.points[seat % 2] / 100
        assert episode.rewards == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rules", "encoding", "dtype"),
    [("two-player", "relative", "int8"), ("six-player", "flat", "float32"), ("blind-nil", "history", "int8")],
)
def test_lone_hands_at_other_tables(rules, encoding, dtype):
    dataset = write_dataset(
        "hands-v0", "heuristic", 2, None, rules, episode="hand", encoding=encoding, dtype=dtype
    )
    game, lived, _ = replay(dataset, 1, [load("heuristic")] * 3)
    assert game.hands_played == 1
    assert dataset.total_episodes == 2 * game.rules.players
    assert lived[0].observations.dtype == dtype
    assert all(seen in dataset.observation_space for seen in lived[0].observations)


def test_a_game_without_an_end_is_cut_off_and_goes_to_the_leader():
    dataset = write_dataset("endless-v0", "random", 1, dtype="int8")
    game, lived, _ = replay(dataset, 0, [load("random")] * 2)
    assert game.hands_played == dataset.storage.metadata["spades"]["truncate_after"] and not game.is_over
    assert lived[0].truncations[-1] and lived[0].terminations[-1]
    assert lived[0].rewards.sum() == np.sign(game.scores[0] - game.scores[1])


@pytest.mark.filterwarnings("ignore:This network was trained")
@pytest.mark.parametrize("sample", ["dataset-v1", "dataset-0.2.0", "dataset-v2"])
def test_every_sample_opens_and_combines(sample):
    dataset = minari.MinariDataset(SAMPLES / sample)
    assert replay(dataset, 0, [load("greedy")] * 2)[0].hands_played == 1
    about = dataset.storage.metadata["spades"]
    settings = {name: about[name] for name in ("rules", "episode", "reward", "encoding")}
    if about["version"] > 1:
        settings |= {"teacher": about["teacher"], "hidden_cards": True}
    both = combine([dataset, write_dataset("new-v0", "random", 1, dtype="int8", **settings)], "both-v0")
    assert len(both) == 8 and np.array_equal(both[3].rewards, dataset[3].rewards)


@pytest.mark.parametrize("sample", ["dataset-0.2.0", "dataset-v2"])
def test_a_samples_environment_seats_the_agents_that_played(sample):
    env = minari.MinariDataset(SAMPLES / sample).recover_environment()
    assert env.unwrapped.agent_names == ["self", "greedy"]


def assert_repeats(dataset, seat):
    env, episode = dataset.recover_environment(seat=seat), dataset[seat]
    seen = [env.reset(seed=dataset.storage.metadata["spades"]["seed"])[0]]
    steps = [env.step(action) for action in episode.actions]
    assert np.array_equal(seen + [step[0] for step in steps], episode.observations)
    assert [step[1] for step in steps] == episode.rewards.tolist()


@pytest.mark.slow
def test_minaris_own_collector_recovers_the_environment_that_it_wrapped():
    env = minari.DataCollector(gymnasium.make("spades_env:Spades-v0", episode="hand", opponents="random"))
    env.reset(seed=0)
    while not env.step(env.unwrapped.action_masks().argmax())[2]:
        pass
    with warnings.catch_warnings(action="ignore"):  # of the metadata that isn't given
        dataset = env.create_dataset("collected-v0")
    dataset.env_spec.entry_point = "spades_agents.environments:NamedAgentsEnv"  # as 0.2.0 registered it
    env = dataset.recover_environment()
    env.reset(seed=0)
    assert {"random", "heuristic"} <= set(env.unwrapped.agent_names)


class ByRank:
    """Gives every legal action another probability, so that equivalent cards differ."""

    def probabilities(self, view):
        return {
            action: (action + 1) / sum(a + 1 for a in view.legal_actions) for action in view.legal_actions
        }

    def act(self, view):
        return max(view.legal_actions)


@pytest.mark.parametrize(
    ("teacher", "encoding"), [("pretrained", "flat"), ("pretrained", "slots"), (ByRank(), "relative")]
)
def test_labels_are_the_teachers_values_and_the_hidden_cards(teacher, encoding):
    labels = {"teacher": teacher, "hidden_cards": True, "random_scores": True}
    dataset = write_dataset("taught-v0", "random", 2, episode="hand", encoding=encoding, **labels)
    batch = BatchEnv(2, seed=0, episode="hand", scores="random", bags="random")
    batch.reset()
    game, encoder, agent, steps = batch.game(1), as_encoding(encoding), load(teacher), [0] * 4
    assert any(game.scores) and any(game.bags)
    while not game.hands_played:
        view, episode, step = game.view(game.turn), dataset[4 + game.turn], steps[game.turn]
        wanted, found = np.zeros(encoder.num_actions), episode.infos["action_values"][step]
        legal = episode.infos["action_mask"][step] == 1
        assert np.array_equal(np.isfinite(found), legal)
        for action in view.legal_actions:
            if teacher == "pretrained":
                wanted[encoder.from_game(view, action)] = agent.values(view)[action]
            else:
                wanted[encoder.from_game(view, action)] += agent.probabilities(view)[action]
        assert (found if teacher == "pretrained" else np.exp(found))[legal] == pytest.approx(
            wanted[legal], 1e-4
        )
        assert np.array_equal(episode.observations[step], encoder.encode(view))
        hidden = episode.infos["hidden_cards"][step]
        assert np.array_equal(hidden, encoder.hidden_cards(game))
        if encoding == "flat":
            assert set(np.flatnonzero(hidden[0])) == set(game.hands[(view.seat + 1) % 4])
        steps[view.seat] += 1
        game.step(encoder.to_game(view, episode.actions[step]))
    assert (
        np.isneginf(episode.infos["action_values"][-1]).all() and not episode.infos["hidden_cards"][-1].any()
    )
    unit = dataset.storage.metadata["spades"]["values_unit"]
    assert unit == ("points" if teacher == "pretrained" else "log-probability")
    if encoding == "flat":  # in the others, a seat plays the lowest of equivalent cards
        assert_repeats(dataset, 1)


@pytest.mark.parametrize("seat", [0, 1])
def test_the_recovered_environment_seats_the_agents_that_played(seat):
    dataset = write_dataset("both-v0", ["random", "greedy"], 1, seed=5, rules=Rules(max_hands=2))
    assert_repeats(dataset, seat)


def test_recovering_runs_no_code_and_guesses_no_agent():
    named = write_dataset("code-v0", ["greedy", "arena_bots:Seeded"], 1, episode="hand")
    with pytest.raises(InputError, match=r"arena_bots:Seeded.*trust"):
        named.recover_environment()
    assert named.recover_environment(trust=True).reset(seed=0)
    assert named.recover_environment(opponents="random").reset(seed=0)
    with pytest.raises(InputError, match="opponents="):
        write_dataset("object-v0", ["greedy", Seeded()], 1, episode="hand").recover_environment()


def test_a_dataset_is_never_overwritten():
    write_dataset("mine-v0", "greedy", 1, episode="hand")
    with pytest.raises(InputError, match="minari delete mine-v0"):
        write_dataset("mine-v0", "random", 2, episode="hand")
    assert minari.load_dataset("mine-v0").total_episodes == 4


def test_nor_is_one_that_appears_meanwhile(home):
    def rival(done, total):
        if done:
            write_dataset("mine-v0", "greedy", 1, episode="hand")

    with pytest.raises(InputError, match="already a dataset"):
        write_dataset("mine-v0", "random", 2, episode="hand", progress=rival)
    assert minari.load_dataset("mine-v0").total_episodes == 4


class Cheat:
    def act(self, view):
        return 0


def test_a_failure_leaves_nothing(home):
    with pytest.raises(InputError, match=r"'Raises' raised KeyError: 'no plan' \(.*arena_bots.py, line"):
        write_dataset("spades/broken-v0", ["greedy", Raises()], 1)
    with pytest.raises(IllegalAction, match="Cheat"):
        write_dataset("spades/broken-v0", ["greedy", Cheat()], 1)
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *[
            ({"dataset_id": bad}, "NAME-vN")
            for bad in ("plain", "../up-v0", "/top-v0", "a b-v0", "x" * 300 + "-v0")
        ],
        ({"dataset_id": "outer-v0/inner-v0"}, "namespace 'outer-v0'"),
        ({"dataset_id": "my/data/inner-v0"}, "namespace 'data'"),
        ({"episodes": 0}, "from 1 to 1,000,000"),
        ({"episodes": 10**9}, "from 1 to 1,000,000"),
        ({"agents": ["greedy"] * 3}, "each of the 2 teams"),
        ({"agents": "gredy"}, "Did you mean 'greedy'"),
        ({"episode": "hands"}, "Did you mean 'hand'"),
        ({"encoding": "relativ"}, "Did you mean 'relative'"),
        ({"reward": "margins"}, "Did you mean 'margin'"),
        ({"dtype": "float16"}, "float32"),
        ({"teacher": "heuristic"}, "needs values"),
        ({"teacher": "pretrained+random"}, "different units"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistakes_are_named(home, changes, message):
    with pytest.raises(InputError, match=message):
        write_dataset(**{"dataset_id": "mine-v0", "agents": "greedy"} | changes)
    assert not list(home.iterdir())


def test_the_command(home, capsys):
    line = "dataset mine-v1 heuristic greedy --episodes 2 --episode HAND --encoding relative --seed 4"
    app(line.split(), standalone_mode=False)
    assert "8 episodes of one seat each, with 112 decisions" in capsys.readouterr().out
    about = json.loads((home / "mine-v1/data/metadata.json").read_text())["spades"]
    assert (about["agents"], about["seed"], about["reward"]) == (["heuristic", "greedy"], 4, "margin")
    replay(minari.load_dataset("mine-v1"), 1, [load("heuristic"), load("greedy")])


@pytest.mark.slow
def test_the_cloning_example_scales_int8_observations(monkeypatch):
    monkeypatch.setitem(sys.modules, "measure", SimpleNamespace(measure=lambda label, agent: None))
    seen = []
    for dtype in ("float32", "int8"):
        write_dataset(f"{dtype}-v0", "greedy", 1, episode="hand", encoding="relative", dtype=dtype)
        monkeypatch.setattr(sys, "argv", ["minari_cloning.py", f"{dtype}-v0"])
        seen.append(runpy.run_path(str(EXAMPLES / "minari_cloning.py"))["observation"].numpy())
    assert np.array_equal(*seen)


def test_writing_stops_before_the_disk_is_full(home, monkeypatch):
    def small_disk(path):
        return SimpleNamespace(free=104_000_000 - sum(file.stat().st_size for file in home.rglob("*.hdf5")))

    monkeypatch.setattr("shutil.disk_usage", small_disk)
    with pytest.raises(OSError, match="almost full"):
        write_dataset("big-v0", "greedy", 40, episode="hand")
    assert not list(home.iterdir())
    assert len(write_dataset("small-v0", "greedy", 1, episode="hand")) == 4


@pytest.mark.slow
def test_without_the_extra_it_says_what_to_install():
    script = "import sys; from spades_cli.main import main; sys.modules['minari'] = None; main()"
    command = [sys.executable, "-c", script, "dataset", "mine-v0", "greedy"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == 'Error: Datasets need minari: in the project, run pip install ".[data]".\n'


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("limit", [2_000, 6_000_000])
def test_a_limit_on_a_files_size_gives_one_message_and_no_leftover(home, limit):
    script = f"from resource import *; setrlimit(RLIMIT_FSIZE, ({limit}, {limit}))\n"
    script += "from spades_cli.main import main; main()"
    write_dataset("compiles-v0", "greedy", 1, episode="hand")
    line = "dataset big-v0 greedy --episodes 100 --episode hand"
    result = subprocess.run([sys.executable, "-Bc", script, *line.split()], capture_output=True, text=True)
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1
    assert "File too large" in result.stderr and [path.name for path in home.iterdir()] == ["compiles-v0"]


def test_datasets_of_other_agents_combine_and_then_name_no_one_agent():
    made = [write_dataset(f"spades/{name}-v0", name, 1, 5, episode="hand") for name in ("greedy", "random")]
    both = combine([made[0], made[1].filter_episodes(lambda episode: episode.id == 2)], "spades/both-v0")
    assert len(both) == 5 and np.array_equal(both[4].infos["action_mask"], made[1][2].infos["action_mask"])
    assert both.storage.metadata["spades"]["agents"] == ["greedy or random"] * 2
    with pytest.raises(InputError, match="Say who plays"):
        both.recover_environment()
    env = both.recover_environment(opponents="greedy", partner="greedy")
    assert env.observation_space == both.observation_space
    assert combine([made[0], made[0]], "same-v0").recover_environment().reset(seed=0)
    with pytest.raises(InputError, match="Say who plays"):
        minari.combine_datasets(made, "minaris-v0").recover_environment()
    with pytest.raises(InputError, match="differ in reward"):
        combine([made[0], write_dataset("points-v0", "greedy", 1, episode="hand", reward="points")], "no-v0")


def test_an_agents_exit_and_a_short_namespace_get_messages(home):
    with pytest.raises(InputError, match="Exits' raised SystemExit"):
        write_dataset("spades/exits-v0", "arena_bots:Exits", 1)
    with pytest.raises(InputError, match="two characters or more in a namespace"):
        write_dataset("s/x-v0", "greedy")


def test_agents_with_memory_give_the_same_data_however_they_are_asked(home):
    first, second = (
        write_dataset(f"spades/{name}-v0", f"arena_bots:{name}", 2, 5, Rules(max_hands=2))
        for name in ("Remembers", "RemembersById")
    )
    assert [each.actions.tolist() for each in first] == [each.actions.tolist() for each in second]


def test_the_command_takes_a_relative_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    dataset_command("spades/a-v0", ["heuristic"], episodes=1, seed=1)
    assert "Wrote 4 episodes" in capsys.readouterr().out


def test_an_encoding_that_is_an_object_leaves_a_dataset_without_an_environment():
    assert write_dataset("own-v0", "greedy", 1, episode="hand", encoding=as_encoding("flat")).env_spec is None


def test_a_dataset_names_its_agents_versions():
    metadata = write_dataset("named-v0", ["pretrained", "greedy"], 1, seed=1, episode="hand").storage.metadata
    assert metadata["spades"]["agents"] == ["pretrained-v2", "greedy"]
