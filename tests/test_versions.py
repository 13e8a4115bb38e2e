"""A bare name means the newest, whatever is stored names the version, and older files mean version 1.

Release 0.1.0 wrote the files in samples/bare-names.
"""

import csv
import gzip
import json
import shutil
from pathlib import Path

import pytest

import spades_agents
from spades_agents import load, network
from spades_agents.arena import evaluate, tournament
from spades_agents.loading import versions
from spades_agents.loading.versions import as_stored, versioned
from spades_agents.loading.weights import save_weights
from spades_agents.review import review
from spades_agents.search import Expert, ExpertV1
from spades_agents.session import Session, agents_in, line_up, read_saved
from spades_cli.web.hosting import Hosting, Terms
from spades_cli.web.lobby import Lobby
from spades_cli.web.table import HostedTable
from spades_env import Game, InputError, Rules
from spades_env.records import Record, read_records, write_records
from spades_training import Recipe, compare, folder, train, train_seeds

ONE_HAND = {"truncate_after": 1}
DUEL = ("pretrained+heuristic", "expert,samples=2")
DUEL_V1 = ("pretrained-v1+heuristic", "expert-v1,samples=2")
BARE = ["ppo.teacher=pretrained", "pool.opponents={pretrained=1,'pretrained+greedy'=1}", "pool.snapshots=1"]
TINY = ["threads=1", "ppo.envs=32", "ppo.batch_size=128", "ppo.actor=[4]", "ppo.critic=[2]"]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The working directory holds a copy of the samples."""
    shutil.copytree(Path(__file__).parent / "samples/bare-names", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("tournament").write_bytes(gzip.decompress(Path("tournament.checkpoint.gz").read_bytes()))


def weights(agent):
    return b"".join(agent.tensors[name].tobytes() for name in sorted(agent.tensors))


def test_each_name_loads_its_own_version():
    first, second = weights(network.pretrained(1)), weights(network.pretrained(2))
    assert first != second == weights(network.pretrained(versions.NEWEST)) == weights(network.pretrained())
    names = ("pretrained-v1", "Pretrained-V2", "pretrained")
    assert [weights(load(name)) for name in names] == [first, second, second]
    assert [type(load(name)) for name in ("expert-v1", "expert-v2", "expert")] == [ExpertV1, Expert, Expert]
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
        ("expert,samples=5", "expert-v2,samples=5"),
        ("expert-v1, network = pretrained+expert", "expert-v1,network=pretrained-v2+expert-v2"),
        ("search,rollout='pretrained'", "search,rollout='pretrained-v2'"),
        *((same, same) for same in ("pretrained-v1", "./pretrained", "runs/expert", "expert:Bot", "a + b")),
        ("bots:Bot,level=expert", "bots:Bot,level=expert"),
    ],
)
def test_bare_names_get_a_version_and_nothing_else_changes(spec, named):
    assert versioned(spec) == versioned(named) == as_stored(named) == named
    assert as_stored(spec) == named.replace("-v2", "-v1")


def test_a_folder_with_a_built_in_name_is_not_taken_for_the_agent(old):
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


@pytest.mark.parametrize(
    "agents", [["pretrained", "greedy"], {"pretrained": "pretrained", "greedy": "greedy"}]
)
def test_results_are_still_found_under_the_name_that_was_given(agents):
    result = tournament(agents, 2, partners=True, **ONE_HAND)
    assert list(result.cross_table) == list(json.loads(result.to_json())["fingerprints"])
    assert list(result.cross_table) == ["pretrained-v2", "greedy"]
    assert result.cross_table["pretrained"]["greedy"] == result.cross_table["pretrained-v2"]["greedy"]
    assert result.partners["greedy"].get("pretrained") == result.partners["greedy"]["pretrained-v2"]
    assert "pretrained" in result.fingerprints and "pretrained-v1" not in result.fingerprints
    with pytest.raises(KeyError):
        result.cross_table["expert"]


@pytest.mark.parametrize("names", [DUEL, DUEL_V1])
def test_an_old_record_continues_with_version_1(old, caplog, names):
    before = Path("duel.jsonl").read_bytes()
    for games, kept in (4, 2), (6, 4):
        seen = {}
        result = evaluate(*names, games, record="duel.jsonl", progress=seen.__setitem__, **ONE_HAND)
        assert next(iter(seen)) == kept
    whole = evaluate(*DUEL_V1, 6, record="whole.jsonl", **ONE_HAND)
    assert repr(result.matches) == repr(whole.matches)  # the release kept no styles by member
    assert Path("duel.jsonl").read_bytes().startswith(before)
    assert [each.hands for each in read_records("duel.jsonl")] == [
        each.hands for each in read_records("whole.jsonl")
    ]
    assert ("means 'expert-v1,samples=2'" in caplog.text) == (names == DUEL)


def test_an_old_tournament_continues_with_version_1(old, caplog):
    result = tournament(
        ["pretrained", "greedy", "pretrained"], 2, partners=True, checkpoint="tournament", **ONE_HAND
    )
    assert "No others are left to play" in caplog.text
    anew = tournament(["pretrained-v1", "greedy", "pretrained-v1"], 2, partners=True, **ONE_HAND)
    assert (result.matches, result.partners) == (anew.matches, anew.partners)


@pytest.mark.parametrize("resume", [False, True])
def test_old_games_never_count_for_version_2(old, resume):
    before = Path("tournament").read_bytes()
    labels = {"pretrained": "pretrained-v2", "greedy": "greedy", "pretrained (2)": "pretrained-v2"}
    for agents in (list(labels.values()), labels):
        with pytest.raises(InputError, match=r"other settings \(agents\)"):
            tournament(agents, 2, partners=True, checkpoint="tournament", resume=resume, **ONE_HAND)
    assert Path("tournament").read_bytes() == before


def test_an_old_checkpoint_of_an_object_is_not_given_to_version_2(old):
    """The release named the object by its class, and its fingerprint can't be worked out any more."""
    header, batch, *_ = Path("tournament").read_text().splitlines(keepends=True)
    header = header.replace('[["pretrained", "greedy"]', '[["ValueNetwork", "greedy"]')
    Path("object").write_text(header.replace('["pretrained", "302c', '[null, "302c') + batch)
    with pytest.raises(InputError, match="other code or weights"):
        evaluate(load("pretrained"), "greedy", 2, checkpoint="object", **ONE_HAND)
    assert evaluate(load("pretrained-v1"), "greedy", 2, checkpoint="object", **ONE_HAND).games == 2


def test_starting_again_takes_the_newest(old):
    result = evaluate("pretrained", "greedy", 2, checkpoint="tournament", fresh=True, **ONE_HAND)
    assert result.matches[0].a == "pretrained-v2"
    assert evaluate("pretrained", "greedy", 2, checkpoint="tournament", **ONE_HAND) == result


def test_an_old_saved_game_goes_on_with_version_1_and_a_new_one_names_version_2(old):
    record, place = read_saved(Path("saved.jsonl"))
    for saved, name in (record.agents, "pretrained-v1"), ((), "pretrained-v2"):
        session = Session(record.game(), [place.seat], line_up(record.rules, [place.seat], None, (), saved))
        session.save(Path(name))
        assert next(read_records(name)).agents == ("you", name, name, name)


def test_an_old_served_table_goes_on_with_version_1(tmp_path):
    def hosting(name):
        return Hosting(Rules(), [0], ["you", name, name, name], "greedy", Terms(invited=True))

    lobby = Lobby(hosting("pretrained"), tmp_path)
    path = tmp_path / f"{lobby.make_table()}.jsonl"
    assert next(read_records(path)).agents[1:] == ("pretrained-v2",) * 3
    path.write_text(path.read_text("utf-8").replace("-v2", "").replace('"you"', '"expert"'), "utf-8")
    with pytest.raises(InputError, match="doesn't name"):
        HostedTable.resume(path, hosting("pretrained-v2"))
    assert not list(Lobby(hosting("pretrained-v2"), tmp_path).invitations())
    for _ in range(2):
        HostedTable.resume(path, hosting("pretrained")).save()
        assert next(read_records(path)).agents == ("expert", *["pretrained-v1"] * 3)
        assert list(lobby.invitations()) == [(path.stem, False)]


def test_a_review_seats_only_version_1_for_an_old_record(tmp_path):
    game, agent = Game(seed=1), load("pretrained-v1")
    while not game.history:
        game.step(agent.act(game.view(game.turn)))
    write_records(tmp_path / "old", [Record.of(game, ["you", *["pretrained"] * 3], {"people": [0]})])
    found = review(tmp_path / "old")
    assert found.agent == "pretrained-v2" and not found.comparisons
    assert "'pretrained-v1', which --seated doesn't name" in str(found.not_compared)
    assert review(tmp_path / "old", "pretrained-v1").comparisons[0].difference == 0


def test_a_users_recipe_means_the_newest_and_a_run_folders_means_version_1(old):
    shutil.copy("run/recipe.toml", "recipe.toml")
    for path, name in ("recipe.toml", "pretrained-v2"), ("run/recipe.toml", "pretrained-v1"):
        recipe = Recipe.load(path, ["init=pretrained"]).resolved()
        assert recipe.pool.opponents == {name: 1, f"{name}+greedy": 1}
        assert (recipe.ppo.teacher, recipe.init) == (name, "pretrained-v2")


def test_every_agent_of_a_recipe_gets_its_version():
    pool = {"opponents": {"pretrained": 1, "pretrained-v2": 2}, "partners": "expert"}
    pool["stages"] = [{"after": 0.5, "opponents": "pretrained"}]
    recipe = Recipe(eval_against=["pretrained", "pretrained-v1"], pool=pool).resolved()
    assert recipe.eval_against == ("pretrained-v2", "pretrained-v1")
    assert (recipe.pool.opponents, recipe.pool.partners) == ({"pretrained-v2": 3}, {"expert-v2": 1})
    assert recipe.pool.stages[0].opponents == {"pretrained-v2": 1}


def test_resuming_an_old_run_takes_its_own_command_and_refuses_version_2(old):
    assert folder.continued(Path("run"), Recipe.load("ppo", BARE), False).ppo.teacher == "pretrained-v1"
    with pytest.raises(InputError, match="teacher = pretrained-v1, not pretrained-v2"):
        folder.continued(Path("run"), Recipe.load("ppo", ["ppo.teacher=pretrained-v2"]), False)


@pytest.mark.slow
def test_an_old_run_trains_on_against_version_1_and_so_do_its_later_seeds(old):
    shutil.copytree("run", "seeds/seed-0")
    shutil.copytree("run", "named")
    recipe = Path("named/recipe.toml")
    recipe.write_text(recipe.read_text().replace("pretrained", "pretrained-v1"))
    resumed, named = (train(Recipe(steps=1024), out, resume=True, quiet=True) for out in ("run", "named"))
    assert (resumed.steps, resumed.checksum) == (1024, named.checksum)
    assert Path("run/recipe.toml").read_text() == recipe.read_text()

    train_seeds(Recipe.load("ppo", [*TINY, *BARE, "steps=512"]), "seeds", [0, 1], quiet=True)
    assert 'teacher = "pretrained-v1"' in Path("seeds/seed-1/recipe.toml").read_text()


@pytest.mark.slow
def test_runs_measured_against_different_versions_are_not_compared(old):
    for name in ("pretrained", "pretrained-v1"):
        changes = [*TINY, "steps=256", "eval_deals=1", f"eval_against={name}"]
        train(Recipe.load("ppo", changes), f"runs/{name}", quiet=True)
    with open("runs/pretrained/metrics.csv") as lines:
        assert {row["opponent"] for row in csv.DictReader(lines)} == {"pretrained-v2"}
    for file in map(Path, ("runs/pretrained-v1/recipe.toml", "runs/pretrained-v1/metrics.csv")):
        file.write_text(file.read_text().replace("-v1", ""))
    (result,) = compare("runs/pretrained-v1", 2).results
    assert result.opponent == "pretrained-v1" and result.curves[0].steps
    with pytest.raises(InputError, match="different eval_against"):
        compare(["runs/pretrained", "runs/pretrained-v1"], 2)


def test_a_label_that_is_a_bare_name_is_not_read_as_version_1(tmp_path):
    field = {"pretrained": spades_agents.load("pretrained"), "greedy": "greedy"}
    tournament(field, games=2, record=tmp_path / "games.jsonl")
    assert set(agents_in(next(iter(read_records(tmp_path / "games.jsonl"))))) == set(field)
