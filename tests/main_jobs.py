"""What each install is for, done briefly as a user would: python main_jobs.py [base | EXTRA]

Run it in an empty folder, with the Python of a venv that has just that extra. Without a name it lists them.
"""

import json
import os
import runpy
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests" / "samples"
SPADES = Path(sysconfig.get_path("scripts"), "spades")
JOBS = {}


def job(function):
    JOBS[function.__name__] = function
    return function


def run(*command, typed=""):
    return subprocess.check_output(list(map(str, command)), input=typed, encoding="utf-8")


def evaluate(*arguments):
    return json.loads(run(SPADES, "eval", *arguments, "--json"))


def example(name, *arguments):
    return run(sys.executable, ROOT / "examples" / f"{name}.py", *arguments)


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process
        finally:
            process.kill()


@job
def base():
    assert not find_spec("torch") and ROOT not in Path(find_spec("spades_env").origin).parents
    match = ("pretrained", "heuristic", "--games", 200, "--seed", 1)
    assert evaluate(*match, "--record", "games.jsonl", "--report", "report.html")["win_rate"] > 0.6
    assert "pretrained" in Path("report.html").read_text("utf-8")
    assert "♠" in run(SPADES, "play", "--seed", 1, "--save", "saved.jsonl", typed="3\nhint\n")
    assert json.loads(Path("saved.jsonl").read_bytes())["agents"][1].startswith("pretrained")
    needing = {
        "train": ["train"],
        "web": ["serve"],
        "openenv": ["openenv"],
        "data": ["dataset", "a-v0", "greedy"],
        "onnx": ["eval", SAMPLES / "policy-v1.onnx", "greedy"],
    }
    for extra, command in needing.items():
        refusal = subprocess.run([SPADES, *command], capture_output=True, encoding="utf-8")
        assert refusal.returncode == 2 and f"[{extra}]" in refusal.stderr, refusal


@job
def train():
    run(
        SPADES,
        "train",
        "--out",
        "run",
        "--set",
        "steps=8192",
        "--set",
        "ppo.envs=128",
        "--set",
        "eval_deals=4",
    )
    assert evaluate("run", "random", "--games", 20)["games"] == 20
    run(SPADES, "compare", "run", "--games", 4)
    assert Path("curves.png").stat().st_size
    run(sys.executable, "-c", "from spades_training import export_onnx; export_onnx('run', 'run.onnx')")
    margins = {evaluate(name, "greedy", "--games", 4)["margin_per_hand"] for name in ("run", "run.onnx")}
    assert len(margins) == 1


@job
def onnx():
    from spades_agents import load
    from spades_env import Game

    assert not find_spec("torch")
    game, agent = Game(seed=0), load(file := SAMPLES / "policy-v1.onnx")
    for action in json.loads((SAMPLES / "onnx-v1.json").read_bytes())[file.name]:  # as torch played them
        assert agent.act(game.view(game.turn)) == action
        game.step(action)
    match = (file, "greedy", "--games", 4)
    assert evaluate(*match, "--jobs", 2)["margin_per_hand"] == evaluate(*match)["margin_per_hand"]


@job
def cluster():
    # Without a host, Dask looks up a route to the internet. Without a dashboard, it still serves HTTP.
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    os.environ["DASK_TEMPORARY_DIRECTORY"] = os.getcwd()
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "error"
    dask, file = (sys.executable, "-m", "dask"), Path("scheduler.json")
    with running(*dask, "scheduler", "--port", "0", "--scheduler-file", file, *loopback) as scheduler:
        while not (file.exists() and file.read_bytes().endswith(b"}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address, match = json.loads(file.read_bytes())["address"], ("heuristic", "random", "--games", 20)
        with running(*dask, "worker", address, "--nthreads", "1", "--no-nanny", *loopback):
            assert evaluate(*match, "--scheduler", address) == evaluate(*match)


@job
def openspiel():
    import pyspiel

    import spades_env.openspiel  # noqa: F401

    pyspiel.random_sim_test(pyspiel.load_game("spades_env", {"rules": "tiny"}), 5, False, False)


@job
def web():
    from serving import LINK, Guest, new_link, request

    with running(SPADES, "serve", "--port", "0") as server:
        link = new_link(LINK.search(server.stdout.readline())[0])
        assert request(link)[0] == 200
        guest = Guest(link)
        assert guest.wait_for_turn() and guest.move()["saved"]
        guest.close()


@job
def jax():
    import jax
    import optax  # noqa: F401  (for the example that learns)

    from spades_env.jax import Spades

    env = Spades(episode="hand")
    state, step = jax.jit(env.init)(jax.random.key(0)), jax.jit(env.step)
    for _ in range(56):
        assert not state.terminated
        state = step(state, state.legal_action_mask.argmax())
    assert state.terminated and "<svg" in state.to_svg()


@job
def torchrl():
    from torchrl.envs import check_env_specs

    from spades_training.torchrl_env import SpadesTorchEnv

    check_env_specs(env := SpadesTorchEnv(3, episode="hand"))
    assert env.rollout(20, break_when_any_done=False)["next", "done"].sum() == 3


@job
def openenv():
    from openenv.core import GenericEnvClient

    with running(SPADES, "openenv", "--port", "0") as server:
        url = server.stdout.readline().split()[3]
        with GenericEnvClient(base_url=url).sync() as client:
            client.reset(seed=0)
            assert client.step({"reply": "Move: 3"}).observation["move"] == "bid 3"
    runpy.run_path(str(ROOT / "examples" / "chat_agent.py"))["Chat"](url, "unasked")


@job
def data():
    os.environ["MINARI_DATASETS_PATH"] = os.path.abspath("datasets")
    import minari

    run(SPADES, "dataset", "mine-v0", "heuristic", "--episodes", 2, "--episode", "hand", "--seed", 1)
    assert [len(episode) for episode in minari.load_dataset("mine-v0")] == [14] * 8


@job
def examples():
    assert "\ntrained:" in example("tianshou_ppo", 10_000)
    assert "\ntrained:" in example("openspiel_nfsp", 200)
    assert "best:" in example("optuna_pruning", "sweep", 1, 16_384)
    assert "16,384 steps" in example("mlflow_tracking", "tracked", 16_384)


@job
def bench():
    speeds = run(sys.executable, ROOT / "benchmarks" / "speed.py", "turns", "--seconds", 0.1)
    assert all(peer in speeds for peer in ("RLCard", "Shimmy")), speeds
    run(sys.executable, "-c", "import endplay.dds, pgx")


@job
def docs():
    run(sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", ROOT / "docs", "site")
    assert Path("site/index.html").exists()


@job
def dev():
    # A test that hangs shows where, and fails the run.
    bounded = ("-o", "faulthandler_timeout=600", "-o", "faulthandler_exit_on_timeout=true")
    workers = ("-n", "auto", "--max-worker-restart", "0")
    subprocess.run([SPADES.with_name("pytest"), "-q", *bounded, *workers, ROOT / "tests"], check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        JOBS[sys.argv[1]]()
    else:
        print(*JOBS)
