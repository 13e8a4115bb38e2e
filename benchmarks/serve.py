"""The browser table under load, on loopback: `python benchmarks/serve.py`.

A move is answered when the seat is on turn again, so its time includes the agents' replies and the saves. The
peer is a request that the same server refuses at once, timed in the same run: the cost of the wire alone.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from websockets.asyncio.client import connect

SPADES = [sys.executable, "-c", "from spades_cli.main import main; main()"]


def start(folder: str, *options: str) -> tuple[subprocess.Popen[str], list[str]]:
    server = subprocess.Popen(
        [*SPADES, "serve", "--port", "0", "--folder", folder, *options], stdout=subprocess.PIPE, text=True
    )
    printed = ""
    while "Ctrl-C" not in printed and server.poll() is None:
        printed += server.stdout.readline()
    return server, re.findall(r"http://\S+", printed)


async def play(link: str, pause: float, seconds: float) -> tuple[list[float], list[float]]:
    """The seconds that each move took to be answered, and each refusal."""
    moves, refusals, end = [], [], time.monotonic() + seconds
    async with connect(f"ws{link[4:]}socket", proxy=None) as socket:

        async def hear(key: str) -> list:
            while not (found := json.loads(await socket.recv()).get(key)):
                pass
            return found

        async def next_turn() -> dict:
            while True:
                frame = (await hear("frames"))[-1]
                if frame["legal"] or frame["phase"] == "over":
                    return frame

        frame = await next_turn()
        while frame["legal"] and time.monotonic() < end:
            await asyncio.sleep(random.uniform(0, pause))
            began = time.perf_counter()
            await socket.send("{}")
            await hear("refused")
            refusals.append(time.perf_counter() - began)
            await asyncio.sleep(random.uniform(0, pause))
            move = "3" if "bid 3" in frame["legal"] else random.choice(frame["legal"])
            began = time.perf_counter()
            await socket.send(json.dumps({"move": move, "at": frame["at"]}))
            frame = await next_turn()
            moves.append(time.perf_counter() - began)
    return moves, refusals


async def measure(links: list[str], slow: list[str], pause: float, seconds: float) -> None:
    played = await asyncio.gather(*(play(link, pause, seconds) for link in links + slow))
    for name, tables in (("pretrained", played[: len(links)]), ("expert", played[len(links) :])):
        if tables:
            moves, refusals = (1000 * np.concatenate(each) for each in zip(*tables, strict=True))
            middle, high = np.percentile(moves, [50, 95])
            print(
                f"{len(tables)} of {name}: {len(moves):,} moves, median {middle:.1f} ms, 95% {high:.1f} ms, "
                f"{np.mean(moves < 100):.1%} within 100 ms; {middle / np.median(refusals):.1f} x a refusal"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=50)
    parser.add_argument("--pause", type=float, default=1.0, help="A person's mean seconds for a move.")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--partner", default="pretrained")
    parser.add_argument("--expert", action="store_true", help="Add a table against a slow expert.")
    options = parser.parse_args()
    expert = "expert,samples=2000"
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        slow = []
        if options.expert:  # an earlier server makes its table, and this one takes it up
            earlier, slow = start(folder, "--seed", "1", "--opponents", expert)
            earlier.terminate()
            earlier.wait()
        server, links = start(folder, "--tables", str(options.tables), "--partner", options.partner)
        try:
            slow = [links[0].split("/seat/")[0] + link[link.index("/seat/") :] for link in slow]
            before = sum(psutil.Process(server.pid).cpu_times()[:2])
            asyncio.run(measure(links, slow, options.pause, options.seconds))
            process = psutil.Process(server.pid)
            used = sum(process.cpu_times()[:2]) - before
            print(
                f"Server: {process.memory_info().rss / 1e6:.0f} MB, {used:.1f} "
                f"CPU-seconds. Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
            )
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
