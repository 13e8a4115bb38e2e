"""The environments in other processes: forked, spawned, and many starting at once."""

import functools
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from spades_agents import load
from spades_env import BatchEnv
from test_encodings import PINNED

pytestmark = pytest.mark.slow
BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
each_start = pytest.mark.parametrize("method", [pytest.param("fork", marks=pytest.mark.posix), "spawn"])


def play_on(batch):
    return [tuple(batch.step(batch.random_actions())) for _ in range(80)]


def send_play(batch, pipe):
    pipe.send(play_on(batch))


@each_start
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_batch_whose_threads_are_running_goes_on_in_a_child(method):
    batch = BatchEnv(6, seed=0, threads=2, agents={1: load("random")}, episode="hand")
    batch.reset()
    play_on(batch)
    context = multiprocessing.get_context(method)
    receiving, sending = context.Pipe(duplex=False)
    child = context.Process(target=send_play, args=(batch, sending), daemon=True)
    child.start()
    assert receiving.poll(120) and data_equivalence(receiving.recv(), play_on(batch), exact=True)
    child.join()


@each_start
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_gymnasiums_worker_processes_play_the_same_games(method):
    makers = [functools.partial(gymnasium.make, "spades_env:Spades-v0", episode="hand")] * 2
    shown = []
    for made in (SyncVectorEnv(makers), AsyncVectorEnv(makers, context=method)):
        steps = [made.reset(seed=3)]
        for _ in range(40):
            steps.append(made.step(np.argmax(steps[-1][-1]["action_mask"], axis=1)))
        made.close()
        shown.append(steps)
    assert data_equivalence(*shown, exact=True) and sum(step[2].sum() for step in shown[1][1:]) == 4


def test_processes_that_compile_at_once_all_play_right_and_leave_a_good_cache(tmp_path):
    program = (
        "import logging, sys; logging.basicConfig(); logging.getLogger('spades_env').setLevel('INFO'); "
        "from checksum import checksum; print(checksum(), 'torch' in sys.modules)"
    )

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", program],
            cwd=BENCHMARKS,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    first = [process.communicate() for process in [start() for _ in range(4)]]
    later = start().communicate()
    assert {output for output, _ in [*first, later]} == {f"{PINNED['standard', 'flat']} False\n"}
    assert any("Compiling" in notice for _, notice in first) and later[1] == ""
