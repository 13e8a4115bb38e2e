"""Measure the environments beside their peers, in one run: python benchmarks/speed.py [SECTION ...]

The peers need the bench extra, and the section `training` needs the train extra.
Loops take turns in short rounds, so that a busy moment hits them all, and each reports its median round.
"""

import argparse
import itertools
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peers
from checksum import checksum
from peers import Loop
from random_playouts import play_hands
from rich import box
from rich.console import Console
from rich.table import Table

from spades_agents import load
from spades_env import BatchEnv, Rules, env
from spades_env.encodings import as_encoding
from spades_env.engine.table import TABLE, new_tables, rulebook

TABLES = 1024
Row = tuple[str, str, str, str]
"""What is measured, the figure, its ratio to a peer, and the aim."""


@dataclass
class Timer:
    seconds: float
    clock: Callable[[], float]
    rounds: int = 15

    def rates(self, loops: dict[str, Loop]) -> dict[str, float]:
        """Decisions a second."""
        for loop in loops.values():
            loop()
        rounds = [{name: self._round(loop) for name, loop in loops.items()} for _ in range(self.rounds)]
        return {name: statistics.median(each[name] for each in rounds) for name in loops}

    def command(self, arguments: list[str], **variables: str) -> float:
        """The seconds that a process takes."""
        start = self.clock()
        subprocess.run(arguments, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)
        return self.clock() - start

    def _round(self, loop: Loop) -> float:
        start, steps = self.clock(), 0
        while (spent := self.clock() - start) < self.seconds / self.rounds:
            steps += loop()
        return steps / spent


def cpu_time() -> float:
    """Of this process and its finished children."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def batch_loop(tables: int = TABLES, own_buffers: bool = False, **settings: Any) -> Loop:
    """A hand's worth of steps at each call, with the choice of random actions timed too."""
    batch = BatchEnv(tables, seed=0, **{"stagger": False} | settings)
    first = batch.reset()

    def loop() -> int:
        for _ in range(56):
            batch.step(batch.random_actions(), out=first if own_buffers else None)
        return 56 * tables

    for _ in range(8 if settings.get("stagger") else 0):  # until the tables have drifted apart
        loop()

    return loop


def compare(rates: dict[str, float], peer: str, aims: dict[str, str]) -> Iterator[Row]:
    for name, rate in rates.items():
        yield name, f"{rate:,.0f} steps/s", f"{rate / rates[peer]:,.2f}×", aims.get(name, "")


def batches(timer: Timer) -> Iterator[Row]:
    """BatchEnv with observations and masks"""
    peer, floats, small = "OpenSpiel, in-place observer", "float32, new arrays", "int8, caller's buffers"
    relative, filling, flat = "relative, float32", "only filling those int8 bytes", as_encoding("flat")
    rates = timer.rates(
        {
            peer: peers.openspiel(observe=True),
            floats: batch_loop(),
            "float32, caller's buffers": batch_loop(own_buffers=True),
            small: batch_loop(own_buffers=True, dtype="int8"),
            "the same, 4,096 tables": batch_loop(4096, own_buffers=True, dtype="int8"),
            "int8, staggered": batch_loop(own_buffers=True, dtype="int8", stagger=True),
            "float32, staggered": batch_loop(stagger=True),
            relative: batch_loop(encoding="relative"),
            "relative, staggered": batch_loop(encoding="relative", stagger=True),
            "history, float32": batch_loop(encoding="history"),
            "one seat against heuristic": batch_loop(agents={(1, 2, 3): load("heuristic")}),
            filling: peers.filling(TABLES, flat.size + flat.num_actions),
        }
    )
    yield from compare(rates, peer, {floats: "≥ 15×", small: "≥ 33×", relative: "≥ 7×"})
    yield "relative ÷ flat", "", f"{rates[relative] / rates[floats]:.2f}×", "≥ 0.4×"
    yield "an int8 step, in fillings", "", f"{rates[filling] / rates[small]:.1f}×", ""


def playouts(timer: Timer) -> Iterator[Row]:
    """Random playouts"""
    tables, book, seeds = new_tables(1), rulebook(Rules()), itertools.count()
    peer, ours = "OpenSpiel, bare", "compiled, deals included"
    loops = {peer: peers.openspiel(observe=False), ours: lambda: play_hands(tables, book, next(seeds), 2000)}
    yield from compare(timer.rates(loops), peer, {ours: "≥ 50×"})


def turns(timer: Timer) -> Iterator[Row]:
    """One table, turn by turn"""
    peer, ours, hands = "PettingZoo tic-tac-toe", "AEC", "AEC, one hand an episode"
    loops = {
        peer: peers.pettingzoo_game("classic/tictactoe-v3"),
        ours: peers.aec(env()),
        hands: peers.aec(env(episode="hand")),
        "PettingZoo connect four": peers.pettingzoo_game("classic/connect_four-v3"),
        "PettingZoo Texas hold’em": peers.pettingzoo_game("classic/texas_holdem-v4"),
        "OpenSpiel through Shimmy": peers.shimmy(),
        "RLCard bridge": peers.rlcard_bridge(),
    }
    yield from compare(timer.rates(loops), peer, {ours: "≥ 10×", hands: "≥ 12×"})


def sizes(timer: Timer) -> Iterator[Row]:
    """Batch sizes, int8 into the caller's buffers"""
    loops = {f"{n:,} tables": batch_loop(n, True, dtype="int8") for n in (256, 1024, 4096, 16384, 65536)}
    rates = timer.rates(loops)
    yield from compare(rates, "256 tables", {})
    yield "dearest step ÷ cheapest", "", f"{max(rates.values()) / min(rates.values()):.2f}×", "≤ 2×"
    yield "a table's state", f"{TABLE.itemsize} bytes", "", "≤ 1,024"


def threads(timer: Timer) -> Iterator[Row]:
    """Threads, int8 into the caller's buffers"""
    for tables, stagger, aim in (8192, False, "≥ 1.4×"), (8192, True, ""), (65536, False, "≥ 1.7×"):
        one, two = (f"{tables:,}{' staggered' * stagger} tables, threads={n}" for n in (1, 2))
        loops = {
            name: batch_loop(tables, True, dtype="int8", threads=n, stagger=stagger)
            for n, name in enumerate((one, two), 1)
        }
        yield from compare(Timer(timer.seconds, time.perf_counter).rates(loops), one, {two: aim})
    yield "identical games", "yes" if checksum(threads=2) == checksum() else "NO", "", "yes"


def halves(timer: Timer) -> Iterator[Row]:
    """16,384 tables as two batches, each stepped by a thread of its own"""
    parts = [batch_loop(8192, True, dtype="int8", first_table=first) for first in (0, 8192)]
    with ThreadPoolExecutor(2) as pool:
        loops = {
            "one batch": batch_loop(16384, True, dtype="int8"),
            "two batches": lambda: sum(pool.map(lambda loop: loop(), parts)),
        }
        yield from compare(Timer(timer.seconds, time.perf_counter).rates(loops), "one batch", {})


def jax(timer: Timer) -> Iterator[Row]:
    """JAX, 1,024 staggered tables with auto-reset"""
    from jax import devices
    from pgx import make

    from spades_env.jax import Spades

    peer, hands, games = "Pgx sparrow mahjong", "Spades, hands", "Spades, games"
    envs = {peer: make("sparrow_mahjong"), hands: Spades(episode="hand"), games: Spades(episode="game")}
    rates = timer.rates({name: peers.pgx_game(each, TABLES) for name, each in envs.items()})
    yield from compare(rates, peer, {hands: "≥ 3×", games: "≥ 3×"})
    yield "device", devices()[0].device_kind, "", ""


def training(timer: Timer) -> Iterator[Row]:
    """MaskablePPO with a 2×256 network, against heuristic"""
    import torch
    from sb3_contrib import MaskablePPO

    from spades_training import SpadesVecEnv

    torch.set_num_threads(1)
    vec: Any = SpadesVecEnv(512, opponents="heuristic", encoding="relative", episode="hand")
    spent = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start, result = timer.clock(), method(*args, **kwargs)
            spent.append(timer.clock() - start)
            return result

        return call

    vec.step, vec.env_method = timed(vec.step), timed(vec.env_method)
    network = {"net_arch": [256, 256]}
    model = MaskablePPO("MlpPolicy", vec, n_steps=64, batch_size=2048, n_epochs=1, policy_kwargs=network)
    model.learn(1)
    spent.clear()
    start = timer.clock()
    model.learn(4 * 512 * 64)
    yield "time in the environment", f"{sum(spent) / (timer.clock() - start):.1%}", "", "< 15%"


def starting(timer: Timer) -> Iterator[Row]:
    """Starting up"""
    batch = "import spades_env as s; b = s.BatchEnv(1); b.reset(); b.step(b.random_actions())"
    one_seat = (
        "import gymnasium as g; e = g.make('spades_env:Spades-v0'); "
        "e.step(e.reset()[1]['action_mask'].argmax())"
    )
    for name, program in (("BatchEnv", batch), ("Gymnasium", one_seat)):
        with tempfile.TemporaryDirectory() as cache:
            for use, aim in (("first ever", "≤ 20 s"), ("later", "≤ 2.5 s")):
                seconds = timer.command([sys.executable, "-c", program], NUMBA_CACHE_DIR=cache)
                yield f"{name} to a first step, {use}", f"{seconds:.1f} s", "", aim
    seconds = timer.command([str(Path(sys.executable).with_name("spades")), "--help"])
    yield "spades --help", f"{seconds:.2f} s", "", "< 0.5 s"


SECTIONS = {
    each.__name__: each
    for each in (batches, playouts, turns, sizes, threads, halves, jax, training, starting)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each loop")
    parser.add_argument(
        "--cpu-time", action="store_true", help="time one-thread loops by CPU, on a busy machine"
    )
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {name!r}: choose from {', '.join(SECTIONS)}")
    timer = Timer(arguments.seconds, cpu_time if arguments.cpu_time else time.perf_counter)
    console = Console()
    console.print(
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", highlight=False
    )
    for name in arguments.sections or SECTIONS:
        table = Table("", "measured", "ratio", "aim", title=SECTIONS[name].__doc__, box=box.SIMPLE, width=80)
        for row in SECTIONS[name](timer):
            table.add_row(*row)
        console.print(table)
    console.print(f"Checksum of the games played: {checksum()}", highlight=False)


if __name__ == "__main__":
    main()
