"""A run that is stopped keeps its games, continues to the same result, and mixes with no other."""

import errno
import gzip
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from arena_bots import Dies, Seeded
from arena_processes import start, wait_to_grow
from spades_agents.arena import evaluate, tournament
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.arena.store import _lock
from spades_env import InputError, Rules
from spades_env.records import read_records, write_records

TESTS = Path(__file__).parent


def run(**options):
    return evaluate(Seeded(), "greedy", **{"games": 10, "rules": Rules(max_hands=1)} | options)


def interrupt(after, **options):
    def progress(done, _total):
        if done >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=progress, **options)


@pytest.fixture
def games(tmp_path):
    return tmp_path / "games.jsonl"


@pytest.mark.parametrize("name", ["run.checkpoint", "."])
def test_an_interrupted_run_continues(tmp_path, name):
    interrupt(4, checkpoint=tmp_path / name)
    seen = {}
    assert run(checkpoint=tmp_path / name, progress=seen.__setitem__) == run()
    assert list(seen) == [4, 6, 8, 10]
    assert os.listdir(tmp_path) == ([] if name == "." else [name])


def test_a_run_that_finished_no_game_leaves_nothing_in_the_folder(tmp_path):
    interrupt(0, checkpoint=tmp_path)
    assert not os.listdir(tmp_path)


def test_one_name_for_two_agents_is_refused(games):
    def run(spec):
        tournament({"mine": spec, "theirs": "greedy"}, 2, truncate_after=1, checkpoint=games)

    run("arena_bots:Seeded")
    with pytest.raises(InputError, match="code or weights"):
        run("arena_bots:Unhurried")


def test_files_cut_at_any_place_are_mended(games):
    expected, checkpoint, rng = run(record=games), Path(f"{games}.checkpoint"), random.Random(0)
    lines, batches = games.read_bytes(), checkpoint.read_bytes()
    for _ in range(25):
        games.write_bytes(lines[: rng.randint(0, len(lines))])
        checkpoint.write_bytes(batches[: rng.randint(batches.index(b"\n") + 1, len(batches))])
        assert run(record=games) == expected
        assert (games.read_bytes(), checkpoint.read_bytes()) == (lines, batches)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"episode": "hand"}, {"rules": "casual"}, {"truncate_after": 9}], ids=str
)
def test_other_settings_are_refused(games, change):
    interrupt(4, record=games)
    before = games.read_bytes()
    with pytest.raises(
        InputError, match=rf"games.jsonl holds a run with other settings \({next(iter(change))}"
    ):
        run(record=games, **change)
    assert games.read_bytes() == before
    games.unlink()
    assert run(record=games, **change) == run(**change)


def test_other_weights_under_the_same_name_are_refused(games):
    agent = Seeded()
    agent.tensors = {"weight": memoryview(b"old")}
    evaluate(agent, "greedy", 2, truncate_after=1, record=games)
    agent.tensors = {"weight": memoryview(b"new")}
    with pytest.raises(InputError, match="code or weights"):
        evaluate(agent, "greedy", 2, truncate_after=1, record=games)


@pytest.mark.parametrize("setting", [int, str, lambda n: (1.5, n), lambda n: np.full(2000, n)])
def test_an_object_with_other_settings_is_not_given_the_kept_games(games, caplog, setting):
    def run(n):
        agent = Seeded()
        agent.boldness = setting(n)
        return evaluate(agent, "greedy", 2, truncate_after=1, record=games)

    assert run(1) == run(1)
    assert "No others are left to play" in caplog.text
    with pytest.raises(InputError, match="code or weights"):
        run(2)


@pytest.mark.parametrize("notes", ["mine\n", "mine\n" * 9999])
@pytest.mark.parametrize(
    ("option", "earlier", "words"),
    [
        ("record", False, "already exists"),
        ("record", True, "not as this run left it"),
        ("checkpoint", False, "not a checkpoint"),
    ],
)
def test_a_file_of_the_users_is_never_overwritten(games, notes, option, earlier, words):
    if earlier:
        interrupt(4, record=games)
    games.write_text(notes)
    with pytest.raises(InputError, match=words):
        run(**{option: games})
    assert games.read_text() == notes


def test_a_damaged_checkpoint_is_refused(games):
    run(checkpoint=games)
    games.write_text(games.read_text().replace('"counts":[[2', '"counts":[[3', 1))
    with pytest.raises(InputError, match="damaged"):
        run(checkpoint=games)


def test_two_runs_cant_share_a_file_but_can_a_folder(games, tmp_path):
    with pytest.raises(InputError, match="Another run is writing"):
        run(record=games, progress=lambda *_: run(record=games))
    inner = []
    outer = run(checkpoint=tmp_path, progress=lambda *_: inner or inner.append(run(checkpoint=tmp_path)))
    assert inner == [outer]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_checkpoint_goes_on_with_the_deals_that_it_began_on(games, version):
    games.write_bytes((TESTS / "samples" / f"checkpoint-v{version}.txt").read_bytes())
    began_on, rules = EnvironmentSeed(0) if version < 3 else 0, Rules(max_hands=1)
    for size, kept in [(6, 2), (8, 6)]:
        seen = {}
        result = evaluate("greedy", "random", size, 0, rules, checkpoint=games, progress=seen.__setitem__)
        assert result == evaluate("greedy", "random", size, began_on, rules)
        assert list(seen) == [kept, size] and result.to_dict()["own_deals"] == (version == 3)
    again = evaluate("greedy", "random", 8, 0, rules, checkpoint=games, fresh=True)
    assert again == evaluate("greedy", "random", 8, 0, rules)


def test_a_checkpoint_from_before_versions_is_of_version_1(tmp_path):
    folder = shutil.copytree(TESTS / "samples/bare-names", tmp_path / "old")
    (kept := folder / "kept").write_bytes(gzip.decompress((folder / "tournament.checkpoint.gz").read_bytes()))

    def play(name, seed=0, **options):
        return tournament([name, "greedy", name], 2, seed, partners=True, truncate_after=1, **options)

    with pytest.raises(InputError, match=r"other settings \(agents\).*'pretrained-v1'"):
        play("pretrained", checkpoint=kept, resume=True)
    seen, anew = {}, play("pretrained-v1", EnvironmentSeed(0))
    old = play("pretrained-v1", checkpoint=kept, progress=seen.__setitem__)
    assert (old.matches, old.partners, len(seen)) == (anew.matches, anew.partners, 1)
    # The search has improved since, so its games are taken on trust.
    duel = ("pretrained-v1+heuristic", "expert-v1,samples=2", 2)
    assert evaluate(*duel, truncate_after=1, record=folder / "duel.jsonl", resume=True).resumed_unchecked == 2


@pytest.mark.slow
@pytest.mark.posix
def test_a_dead_worker_is_reported():
    with pytest.raises(ChildProcessError, match="worker process ended abruptly"):
        evaluate(Dies(), "greedy", 4, jobs=2)


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["checkpoint", "record"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.posix
def test_twenty_kills_change_nothing(games, tmp_path, keep):
    def play(path, progress=None):
        agents = ["arena_bots:Unhurried", "heuristic", "greedy"]
        return tournament(agents, 64, truncate_after=2, progress=progress, **{keep: path})

    def play_and_never_finish(begun):
        batches = itertools.count()

        def progress(done, _total):
            begun.send(done)
            time.sleep(600 if next(batches) == 3 else 0)

        play(games, progress)

    expected, whole = play(tmp_path / "whole"), (tmp_path / "whole").read_bytes()
    forking, rng, kept = multiprocessing.get_context("fork"), random.Random(keep), 0
    for kill in range(20):
        reports, begun = forking.Pipe(duplex=False)
        process = forking.Process(target=play_and_never_finish, args=(begun,))
        process.start()
        begun.close()
        # Every third kill falls while the run is opening and mending its files.
        if kill % 3:
            assert reports.recv() >= kept
            kept = reports.recv()
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert not games.exists() or whole.startswith(games.read_bytes())
    assert play(games) == expected
    assert games.read_bytes() == whole


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--record", "--checkpoint", "--report"])
@pytest.mark.posix
def test_a_disk_that_fills_gives_one_message_and_loses_nothing(games, tmp_path, option):
    games = games.with_suffix(".html") if option == "--report" else games
    arguments = ("eval", "arena_bots:Seeded", "greedy", "--games", 8, "--json", option, games)
    expected = evaluate("arena_bots:Seeded", "greedy", 8).to_json()
    limit = 20_000 if option == "--report" else 9000 if option == "--checkpoint" else 30_000
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    with start(tmp_path, *arguments, first=full) as process:
        output, notices = process.communicate()
    assert process.returncode == 2 and games.name in notices and "Traceback" not in notices
    assert notices.count("Error") == 1
    assert len([line for line in notices.splitlines() if not line.startswith("Compiling for")]) == 1
    if option == "--report":
        assert output.strip() == expected and not games.exists()
    else:
        assert games.read_bytes().endswith(b"\n")
        output, notices = start(tmp_path, *arguments).communicate()
        assert output.strip() == expected and "Continuing from" in notices


@pytest.mark.slow
@pytest.mark.parametrize("ctrl_c", [True, False])
@pytest.mark.posix
def test_workers_end_with_the_run(games, tmp_path, ctrl_c):
    arguments = ("eval", "arena_bots:Unhurried", "greedy", "--games", 10_000, "--jobs", 2, "--record", games)
    with start(tmp_path, *arguments) as process:
        wait_to_grow(games, process)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT) if ctrl_c else process.kill()
        # The workers share the pipes, so these close only when the last of them has gone.
        _, notices = process.communicate(timeout=20)
    assert len(workers) >= 2
    if ctrl_c:
        assert (
            process.returncode == 130 and "same command continues" in notices and "Traceback" not in notices
        )


def test_a_gzipped_record_is_written_mended_and_read(tmp_path):
    packed, plain = tmp_path / "games.jsonl.gz", tmp_path / "games.jsonl"
    assert run(record=packed) == run(record=plain)
    whole = packed.read_bytes()
    packed.write_bytes(whole[:-100])
    with pytest.warns(UserWarning, match="cut short"):
        assert 8 <= len(list(read_records(packed))) < 10
    run(record=packed)
    assert packed.read_bytes() == whole and gzip.decompress(whole) == plain.read_bytes()
    write_records(packed, list(read_records(packed)))
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    for name, content, words in (
        ("a.jsonl", whole, "ends in .gz"),
        ("b.gz", plain.read_bytes(), "not compressed"),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=words):
            list(read_records(tmp_path / name))


@pytest.mark.posix
def test_without_locks_only_the_automatic_checkpoint_is_given_up(games, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.warns(UserWarning, match="can't be continued"):
        assert run(checkpoint=tmp_path) == run()
    with pytest.raises(OSError, match="No locks available"):
        run(record=games)
    assert not os.listdir(tmp_path)


@pytest.mark.posix
def test_a_lock_whose_file_was_removed_meanwhile_is_not_held(games, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    with ExitStack() as first, ExitStack() as second, ExitStack() as third:
        assert _lock(games, first)

        def late(file, operation):
            monkeypatch.undo()
            first.close()
            assert _lock(games, third)
            fcntl.flock(file, operation)

        monkeypatch.setattr(fcntl, "flock", late)
        assert not _lock(games, second)


def test_windows_limit_on_jobs_is_explained(monkeypatch):
    monkeypatch.setattr("spades_agents.arena.workers.sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match="up to 61 jobs"):
        run(jobs=62)


def test_a_pipe_in_a_narrow_code_page_loses_nothing(tmp_path):
    (tmp_path / "黑桃.py").write_text("from arena_bots import Seeded")
    narrow = "import sys; sys.stdout.reconfigure(encoding='cp1252')"
    with start(
        tmp_path, "eval", "黑桃:Seeded", "greedy", "--games", 2, "--episode", "hand", "--csv", first=narrow
    ) as process:
        assert "黑桃:Seeded" in process.communicate()[0]
