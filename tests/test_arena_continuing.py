"""A run that is stopped keeps its games, continues to the same result, and mixes with no other."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from arena_bots import Dies, Seeded
from spades_agents.arena import evaluate, tournament
from spades_agents.arena._checkpoint import Checkpoint
from spades_env import InputError, Rules
from spades_env.records import read_records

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


def test_files_cut_at_any_place_are_mended(games):
    expected, checkpoint, rng = run(record=games), Path(f"{games}.checkpoint"), random.Random(0)
    lines, batches = games.read_bytes(), checkpoint.read_bytes()
    for _ in range(25):
        games.write_bytes(lines[: rng.randint(0, len(lines))])
        checkpoint.write_bytes(batches[: rng.randint(batches.index(b"\n") + 1, len(batches))])
        assert run(record=games) == expected
        assert (games.read_bytes(), checkpoint.read_bytes()) == (lines, batches)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"games": 12}, {"rules": "casual"}, {"truncate_after": 9}], ids=str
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


def test_a_full_disk_leaves_whole_games(games, monkeypatch):
    write = os.write

    def fills_up(descriptor, content):
        if games.stat().st_size > 3000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, content[:500])

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*games\.jsonl"):
        run(record=games, progress=lambda *_: patch.setattr(os, "write", fills_up))
    assert len(list(read_records(games))) in (2, 4)
    assert run(record=games) == run()


def test_a_version_1_checkpoint_opens():
    with (TESTS / "samples" / "checkpoint-v1.txt").open("rb") as file:
        assert b'"version": 1' in file.readline()
        (sheet,) = Checkpoint(file, None).finished()
    assert sheet.deals.shape == (1, 5) and sheet.bids.sum() == 8


@pytest.mark.slow
def test_a_dead_worker_is_reported():
    with pytest.raises(ChildProcessError, match="worker process ended abruptly"):
        evaluate(Dies(), "greedy", 4, jobs=2)


def start(folder, *arguments):
    command = [sys.executable, "-c", "from spades_cli.main import main; main()", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    )


def wait_to_grow(path, process):
    def size():
        return path.stat().st_size if path.exists() else 0

    before = size()
    while size() <= before:
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


@pytest.mark.slow
def test_twenty_kills_change_nothing(games, tmp_path):
    agents, rng = ["arena_bots:Unhurried", "heuristic", "greedy"], random.Random(0)
    arguments = ("tournament", *agents, "--games", 300, "--truncate-after", 2, "--record", games, "--json")
    for _ in range(20):
        with start(tmp_path, *arguments) as process:
            wait_to_grow(games, process)
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
    output, notices = start(tmp_path, *arguments).communicate()
    assert "Continuing from" in notices
    assert output.strip() == tournament(agents, 300, truncate_after=2, record=tmp_path / "whole").to_json()
    assert games.read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("ctrl_c", [True, False])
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
