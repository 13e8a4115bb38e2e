"""Measure evaluation: python benchmarks/arena.py [memory] [speed] [agents] [cluster]

`speed` needs open-spiel, and `cluster` the cluster extra. Seconds are CPU time on one thread.
"""

import argparse
import asyncio
import functools
import itertools
import pickle
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np
import peers
from threadpoolctl import threadpool_limits

from spades_agents.arena import evaluate
from spades_agents.function import FunctionAgent
from spades_env import Turns
from spades_env.encodings import as_encoding
from spades_env.records import read_records

SEED = 8101


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def memory() -> None:
    """It comes first, since a process's peak never goes down."""
    with tempfile.TemporaryDirectory() as folder:
        for games in (10_000, 100_000):
            file, start = Path(folder) / f"{games}.jsonl", time.process_time()
            evaluate("heuristic", "heuristic", games, SEED, record=file)
            spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            size = file.stat().st_size
            print(f"{games:,} recorded games: peak {peak / 1024:.0f} MiB, {spent:.1f} s, {size / 1e6:.0f} MB")
        spent = seconds(lambda: list(itertools.islice(read_records(file), 1000)))
        print(f"Reading and replaying 1,000 of them: {spent:.1f} s")


def speed() -> None:
    hand = peers.openspiel(observe=False)
    loops = {
        "10,000 games of heuristic": lambda: evaluate("heuristic", "heuristic", 10_000, SEED),
        "20,000 random hands in OpenSpiel, already dealt": lambda: [hand() for _ in range(20_000)],
    }
    rounds = [[seconds(loop) for loop in loops.values()] for _ in range(5)]
    for name, times in zip(loops, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times):.2f} s")


class Linear:
    """The cheapest of policies, and so the worst case for the cost of asking it."""

    def __init__(self, name: str) -> None:
        self.name, encoding = name, as_encoding(name)
        shape = encoding.size, encoding.num_actions
        self.weights = np.random.default_rng(SEED).standard_normal(shape, np.float32)

    def scores(self, observations: Any) -> Any:
        return observations @ self.weights

    def act_many(self, turns: Turns) -> Any:
        observations, masks = turns.encode(self.name)
        return turns.to_game(self.name, np.where(masks, self.scores(observations), -np.inf).argmax(axis=1))


class Waiting:
    async def act(self, view: Any) -> int:
        await asyncio.sleep(0.5)
        return view.legal_actions[0]


def agents() -> None:
    """One policy through `act_many` and through `FunctionAgent`; and an agent that takes its time."""
    for name in ("flat", "relative"):
        policy = Linear(name)
        runs = [
            functools.partial(evaluate, agent, "heuristic", 2048, SEED, truncate_after=5)
            for agent in (FunctionAgent(policy.scores, name), policy)
        ]
        with threadpool_limits(1):
            ratios = [seconds(runs[0]) / seconds(runs[1]) for _ in range(9)]
        print(f"act_many, {name}: {statistics.median(ratios):.0%} of FunctionAgent's speed")
    start = time.perf_counter()
    evaluate(Waiting(), "heuristic", 200, SEED, episode="hand")
    print(f"200 hands at half a second a move: {time.perf_counter() - start:.1f} s by the clock")


class Meter(Executor):
    """Plays each batch on the spot, and adds up what it would cost a worker and the network."""

    batches = sent = received = 0
    seconds = 0.0

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        self.seconds += seconds(lambda: answer.set_result(work(*arguments)))
        self.batches += 1
        self.sent += len(pickle.dumps((work, arguments)))
        self.received += len(pickle.dumps(answer.result()))
        return answer


class Plain:
    """The cheapest agent with only `act`, and so the worst case: one deal a batch, and little work in it."""

    def act(self, view: Any) -> int:
        return view.legal_actions[0]


def cluster() -> None:
    """The scheduler shares this process, so their time together is the part that workers can't share."""
    from distributed import LocalCluster

    cases = [
        ("`heuristic`", "heuristic", 10_240, False),
        ("`heuristic`, recorded", "heuristic", 5_120, True),
        ("a trivial `act`", Plain(), 200, False),
    ]
    print(
        "| against `heuristic` | games a batch | worker | caller and scheduler | sent | returned | workers |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    local = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, tempfile.TemporaryDirectory() as folder:
        for label, agent, games, recording in cases:
            meter, times = Meter(), []
            for place, (count, where) in enumerate(
                [(2, {"scheduler": local.scheduler_address})] * 2
                + [(games, {"scheduler": local.scheduler_address}), (games, {"executor": meter})]
            ):
                keep = {"record" if recording else "checkpoint": Path(folder) / f"{label} {place}"}
                start = time.process_time()
                evaluate(agent, "heuristic", count, SEED, **keep, **where)
                times.append(time.process_time() - start)
            # The first short run warms up, and the second is the cost of connecting.
            serial, each = times[2] - times[1], meter.batches
            print(
                f"| {label} | {games // each} | {1000 * meter.seconds / each:.0f} ms "
                f"| {1000 * serial / each:.1f} ms | {meter.sent / each / 1000:.1f} kB "
                f"| {meter.received / each / 1000:,.0f} kB | {meter.seconds / serial:.0f} |"
            )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (memory, speed, agents, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    chosen = parser.parse_args().sections
    if not set(chosen) <= set(sections):
        parser.error(f"The sections are: {', '.join(sections)}.")
    evaluate("heuristic", "heuristic", 2)  # loads the compiled code
    for name, section in sections.items():
        if name in chosen:
            section()
