"""Tournaments on a real Dask scheduler and workers, all on the loopback interface."""

import importlib
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from arena_bots import Seeded
from arena_processes import environment, start, wait_to_grow
from spades_agents.arena import AgentError, evaluate, tournament
from spades_env import InputError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

# Without a host, Dask looks up a route to the internet. Without a dashboard, it still serves HTTP.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    # By default, the scheduler spends 30 seconds on asking a dead worker for a result.
    settings = environment(folder) | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "4s"}
    with subprocess.Popen(command, cwd=folder, env=settings) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with dask(folder, "scheduler", "--port", "0", "--scheduler-file", file) as process:
        while not file.exists() or not file.read_text().endswith("}"):
            assert process.poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], process


def worker(folder, address):
    return dask(folder, "worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def cluster(folder):
    """The address of a scheduler with one worker."""
    with scheduler(folder) as (address, _), worker(folder, address):
        yield address


def test_a_tournament_is_the_local_one(cluster, tmp_path):
    def run(name, **options):
        agents = ["heuristic", Seeded(), "greedy+random"]
        result = tournament(agents, 30, truncate_after=4, record=tmp_path / name, **options)
        return result, (tmp_path / name).read_bytes()

    assert run("there", scheduler=cluster) == run("here")


def test_killing_a_busy_worker_changes_nothing(cluster, folder, tmp_path):
    agents, games = ["arena_bots:Unhurried", "heuristic", "greedy"], tmp_path / "games"
    options = ("--games", 100, "--truncate-after", 2, "--record", games, "--json", "--scheduler", cluster)
    with worker(folder, cluster) as doomed, distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        with start(tmp_path, "tournament", *agents, *options) as process:
            while not all(client.has_what().values()) or not all(client.processing().values()):
                assert process.poll() is None, process.communicate()
                time.sleep(0.01)
            doomed.kill()
            output, _ = process.communicate()
        assert len(client.nthreads()) == 1
    local = tournament(agents, 100, truncate_after=2, record=tmp_path / "local")
    assert output.strip() == local.to_json()
    assert games.read_bytes() == (tmp_path / "local").read_bytes()


def test_an_agents_fault_comes_back_as_it_is(cluster, caplog):
    faults = []
    for scheduler in (None, cluster):
        with pytest.raises(AgentError) as caught:
            evaluate("arena_bots:Raises", "greedy", 100, scheduler=scheduler)
        faults.append((str(caught.value), caught.value.game.hands))
    assert faults[0] == faults[1]
    assert not [entry for entry in caplog.records if entry.levelname == "ERROR"]


def test_a_worker_without_the_agent_or_with_an_older_one_says_so(cluster, folder, tmp_path):
    def run():
        arguments = (
            "eval",
            "mine:Bot",
            "greedy",
            "--games",
            2,
            "--truncate-after",
            1,
            "--scheduler",
            cluster,
        )
        return start(tmp_path, *arguments).communicate()[1]

    code = "class Bot:\n    def act(self, view):\n        return view.legal_actions[0]\n"
    (tmp_path / "mine.py").write_text(code)
    assert "can't load 'mine:Bot'" in run()
    (folder / "mine.py").write_text(code)
    assert run() == ""
    for place in (tmp_path, folder):
        (place / "mine.py").write_text(code.replace("[0]", "[-1]"))
    assert "restart workers" in run()


def test_a_run_that_loses_its_scheduler_continues_without_it(tmp_path):
    games = tmp_path / "games"
    arguments = ("eval", "arena_bots:Unhurried", "greedy", "--games", 200, "--truncate-after", 2, "--json")
    with (
        scheduler(tmp_path) as (address, doomed),
        worker(tmp_path, address),
        start(tmp_path, *arguments, "--record", games, "--scheduler", address) as process,
    ):
        wait_to_grow(games, process)
        doomed.kill()
        _, notices = process.communicate(timeout=60)
    assert process.returncode == 2
    assert notices.endswith(f"Error: The connection to the cluster at {address} was lost.\n")
    assert "Traceback" not in notices, notices
    output, notices = start(tmp_path, *arguments, "--record", games).communicate()
    assert "Continuing from" in notices
    assert output.strip() == evaluate("arena_bots:Unhurried", "greedy", 200, truncate_after=2).to_json()


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_an_unreachable_scheduler_is_named(listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Can't reach a Dask scheduler at '{address}'"):
            evaluate("greedy", "random", 2, scheduler=address)


def test_an_object_plays_where_only_the_workers_have_its_file_and_is_closed_there(tmp_path, monkeypatch):
    for name in ("scheduler", "worker"):
        (tmp_path / name).mkdir()
    (tmp_path / "worker/far_bot.py").write_text(
        "from arena_bots import Remembers\nclass Bot(Remembers): pass"
    )
    monkeypatch.syspath_prepend(tmp_path / "worker")
    agent, other = importlib.import_module("far_bot").Bot(), f"arena_bots:Logged,log={tmp_path / 'log'}"
    with scheduler(tmp_path / "scheduler") as (address, _), worker(tmp_path / "worker", address):
        there = evaluate(agent, other, 6, truncate_after=2, scheduler=address)
        assert (tmp_path / "log").read_text().split() == ["open", "open", "close", "close"]
    assert there == evaluate(agent, other, 6, truncate_after=2)
