"""Data-parallel training, with real processes on 127.0.0.1."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from spades_training import Recipe, train

pytestmark = [pytest.mark.slow, pytest.mark.posix]

TORCHRUN = [sys.executable, Path(__file__).parent.parent / "scripts/torchrun_loopback.py"]
TWO_RANKS = [*TORCHRUN, "--nproc-per-node", "2", "--no-python", Path(sys.executable).with_name("spades")]
TINY = ["threads=1", "playout.round_size=1024", "playout.batch_size=256", "playout.buffer=8192"]

EXCHANGES = """
import torch
from spades_training.ranks import joined

with joined() as ranks:
    mean = torch.tensor([1.0 + 2 * ranks.rank, 10.0])
    ranks.average(mean)
    shared = [ranks.share(content) for content in (b"from %d" % ranks.rank, b"own" * ranks.rank)]
    print(f"{ranks.rank}/{ranks.size} {mean.tolist()} {shared}\\n", end="")
"""


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def checksums(output):
    return dict(re.findall(r"Rank (\d) ends with weights (\w+)", output))


def test_ranks_average_tensors_and_share_the_first_ones_bytes(tmp_path):
    (tmp_path / "exchanges.py").write_text(EXCHANGES)
    lines = output_of(*TORCHRUN, "--nproc-per-node", "2", tmp_path / "exchanges.py").splitlines()
    assert sorted(lines) == [f"{rank}/2 [2.0, 10.0] [b'from 0', b'']" for rank in (0, 1)]


def test_two_ranks_continue_a_lone_run_on_their_own_deals_and_one_continues_theirs(tmp_path):
    for name in "alone", "together":
        train(Recipe.load("playout", [*TINY, "steps=2048"]), tmp_path / name)
    output = output_of(
        *TWO_RANKS, "train", "--resume", "--out", tmp_path / "together", "--set", "steps=10240"
    )
    assert output.count("Saved 10,240 steps") == 1
    together = checksums(output)
    assert together["0"] == together["1"]
    # Ranks that had the same deals would average equal gradients, and end as one rank does.
    assert train(Recipe(steps=6144), tmp_path / "alone", resume=True).checksum != together["0"]

    assert train(Recipe(), tmp_path / "together", resume=True).checksum == together["0"]
    longer = train(Recipe(steps=12288), tmp_path / "together", resume=True)
    assert longer.steps == 12288 and longer.checksum != together["0"]


DRIFTS = r"""
import torch
from spades_env import InputError
from spades_training.ranks import joined

with joined() as ranks:
    weights = torch.full((3,), 1.0 + ranks.rank)
    try:
        ranks.check_agreed(weights)
    except InputError as error:
        ranks.adopt(weights)
        ranks.check_agreed(weights)
        print(f"{weights.tolist()} {error}\n", end="")
"""


def test_every_rank_notices_a_drift(tmp_path):
    (tmp_path / "drifts.py").write_text(DRIFTS)
    output = output_of(*TORCHRUN, "--nproc-per-node", "2", tmp_path / "drifts.py")
    assert output.count("[1.0, 1.0, 1.0] The weights of rank 1 have drifted") == 2


APART = r"""
import os, sys, torch
from spades_training import Recipe, train

rank = os.environ["RANK"]
os.chdir(os.path.join(sys.argv[1], rank))
torch.cpu._is_avx512_bf16_supported = lambda: rank == "1"
result = train(Recipe.load("playout", sys.argv[2:]), "out", quiet=True)
print(f"Rank {rank} ends with weights {result.checksum}\n", end="")
"""


def test_ranks_take_files_and_precision_from_the_first(tmp_path):
    for rank, names in ("0", ["start", "rival"]), ("1", ["start"]):
        for name in names:
            train(
                Recipe.load("playout", [*TINY, "steps=2048", f"seed={rank}"]),
                tmp_path / rank / name,
                quiet=True,
            )
    (tmp_path / "apart.py").write_text(APART)
    changes = [*TINY, "steps=6144", "init=start", "pool.opponents=rival"]
    ends = checksums(output_of(*TORCHRUN, "--nproc-per-node", "2", tmp_path / "apart.py", tmp_path, *changes))
    assert ends["0"] == ends["1"] and not (tmp_path / "1/out").exists()
