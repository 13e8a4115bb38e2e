"""`spades train` as a real process: mistakes, Ctrl-C and SIGKILL."""

import json
import multiprocessing
import random
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from uninstalled import spades_without

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
SPADES = Path(sys.executable).with_name("spades")
TINY = {
    "ppo": ["threads=1", "ppo.envs=32", "ppo.batch_size=128", "ppo.actor=[16]"],
    "playout": ["threads=1", "playout.round_size=256", "playout.batch_size=128", "playout.buffer=4096"],
}
ROUND = 256


def finish(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)


def without(package, *arguments, cwd):
    return finish(*spades_without(package), *arguments, cwd=cwd)


def test_a_mistake_gets_one_message_and_leaves_no_folder(tmp_path):
    done = finish(SPADES, "train", "--set", "ppo.warmstart=false", cwd=tmp_path)
    assert done.returncode == 2 and "Did you mean 'warm_start'" in done.stderr
    assert done.stderr.count("\n") == 1 and not list(tmp_path.iterdir())


def test_without_torch_training_says_what_to_install_and_weights_still_play(tmp_path):
    done = without("torch", "train", cwd=tmp_path)
    assert done.returncode == 2 and "pip install '.[train]'" in done.stderr
    done = without(
        "torch", "eval", ROOT / "tests/samples/run-v1", "heuristic", "--games=2", "--json", cwd=ROOT
    )
    assert json.loads(done.stdout)["games"] == 2
    done = without("torch", "compare", ROOT / "tests/samples/run-0.2.0", "--games=2", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["games"] == 2 and (tmp_path / "curves.png").exists()


@pytest.mark.posix
def test_ctrl_c_saves_and_the_command_that_it_prints_continues(tmp_path):
    changes = [f"--set={change}" for change in TINY["ppo"]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([SPADES, "train", *changes], cwd=tmp_path, **pipes) as process:
        next(line for line in process.stderr if "steps" in line)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=600)
    assert process.returncode == 130
    steps = saved_steps(tmp_path / "runs/ppo") + 2 * ROUND
    advice = output.split("Continue with: spades")[1].split()
    done = finish(SPADES, *advice, f"--set=steps={steps}", cwd=tmp_path)
    assert done.returncode == 0 and f"Saved {steps:,} steps" in done.stdout


def test_the_scripts_train_and_evaluate(tmp_path):
    trained = finish(sys.executable, ROOT / "training/train_ppo.py", "mine", "0.001", cwd=tmp_path)
    assert "mine won" in trained.stdout, trained.stderr
    measured = finish(sys.executable, ROOT / "training/evaluate.py", "mine", "4", cwd=tmp_path)
    assert measured.stdout.count("of 4 games") == 3, measured.stderr


def saved_steps(out):
    from safetensors.numpy import load_file

    return json.loads(load_file(out / "checkpoint.safetensors")["run"].tobytes())["steps"]


def kill_twenty_times(learner, out):
    """The steps saved after each kill. Each victim is a fork, so as not to wait for its imports."""
    from PIL import Image
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    import spades_agents
    from spades_env import Rules
    from spades_training import Recipe, output, train

    # With a checkpoint after every round, most kills land in the middle of one.
    output._CHECKPOINT_SECONDS = 0
    train(Recipe.load(learner, [*TINY[learner], f"steps={ROUND}"]), out, quiet=True)
    began = time.monotonic()
    train(Recipe(steps=3 * ROUND), out, resume=True, quiet=True)
    span, moments, saved = time.monotonic() - began, random.Random(0), []
    for _ in range(20):
        arguments = {"recipe": Recipe(steps=10**9), "out": out, "resume": True, "quiet": True}
        victim = multiprocessing.get_context("fork").Process(target=train, kwargs=arguments)
        victim.start()
        victim.join(moments.uniform(0, span))
        victim.kill()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL
        saved.append(saved_steps(out))
        assert spades_agents.load(out).header.rules == Rules.load(out / "rules.toml")
        assert Recipe.load(out / "recipe.toml").learner == learner
        assert "torch" in json.loads((out / "versions.json").read_text())
        Image.open(out / "curve.png").verify()
        assert learner != "ppo" or zipfile.ZipFile(out / "model.zip").testzip() is None
    last = train(Recipe(steps=saved[-1] + ROUND), out, resume=True, quiet=True)
    logged = [
        event.step for event in EventAccumulator(str(out / "tensorboard")).Reload().Scalars("train/loss")
    ]
    assert len(logged) == len(set(logged)) and max(logged) == last.steps
    return saved


@pytest.mark.parametrize("learner", TINY)
@pytest.mark.posix
def test_a_run_killed_at_twenty_random_moments_continues_each_time(learner, tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        saved = fresh.submit(kill_twenty_times, learner, tmp_path / "run").result()
    assert saved == sorted(saved) and saved[-1] > 3 * ROUND
