"""How the playout learner scales over ranks: `python benchmarks/ranks.py [MINUTES] [--namespaces]`.

Trains on one single-thread rank, and then on two, on 127.0.0.1. With `--namespaces`, which needs root on
Linux, it also puts the two ranks on hosts of their own: network namespaces joined by a virtual cable, at
several speeds, each with a working folder that the other can't see.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from safetensors.numpy import load_file

TORCHRUN = [sys.executable, str(Path(__file__).parent.parent / "scripts/torchrun_loopback.py")]
SPADES = str(Path(sys.executable).with_name("spades"))
ADDRESSES = ("192.0.2.1", "192.0.2.2")  # reserved for examples, and reachable only inside the namespaces
RATES = (None, "1gbit", "100mbit")


def training(minutes: float) -> list[str]:
    return [
        "--no-python",
        SPADES,
        "train",
        "playout",
        "--minutes",
        str(minutes),
        "--set",
        "threads=1",
        "--out",
        "run",
    ]


def speed(label: str, commands: list[list[str]], folder: Path, ranks: int) -> float:
    """Decisions a second, of a run that these commands make together."""
    folder.mkdir()
    processes = [subprocess.Popen(each, cwd=folder, stdout=subprocess.PIPE, text=True) for each in commands]
    checksums = re.findall(r"ends with weights (\w+)", "".join(each.communicate()[0] for each in processes))
    if len(checksums) != ranks or len(set(checksums)) != 1:
        sys.exit("The ranks did not end with the same weights.")
    tally = json.loads(load_file(folder / "run/checkpoint.safetensors")["run"].tobytes())
    # The first round is made before the clock starts.
    rate = (tally["steps"] - tally["curve"][0][0]) / tally["seconds"]
    print(f"{label}: {rate:,.0f} decisions a second", flush=True)
    return rate


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextmanager
def two_hosts(rate: str | None) -> Iterator[list[str]]:
    hosts = [f"spades-{os.getpid()}-{rank}" for rank in (0, 1)]
    with ExitStack() as stack:
        for host in hosts:
            run(f"ip netns add {host}")
            stack.callback(run, f"ip netns delete {host}")
        run(f"ip link add cable netns {hosts[0]} type veth peer name cable netns {hosts[1]}")
        for host, address in zip(hosts, ADDRESSES, strict=True):
            run(f"ip -n {host} address add {address}/24 dev cable")
            for device in ("lo", "cable"):
                run(f"ip -n {host} link set {device} up")
            if rate:
                run(f"tc -n {host} qdisc add dev cable root tbf rate {rate} burst 128kb latency 100ms")
        yield hosts


def on_host(host: str, rank: int, minutes: float) -> list[str]:
    """The second rank's folder is covered by an empty one of its own."""
    places = f"--nnodes 2 --node-rank {rank} --master-addr {ADDRESSES[0]} --local-addr {ADDRESSES[rank]}"
    launch = shlex.join([sys.executable, "-m", "torch.distributed.run", *places.split(), *training(minutes)])
    cover = 'mount -t tmpfs none "$PWD" && cd "$PWD" && ' if rank else ""
    return ["ip", "netns", "exec", host, "sh", "-c", f"{cover}GLOO_SOCKET_IFNAME=cable exec {launch}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=1)
    parser.add_argument("--namespaces", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rates = {}
        for ranks in (1, 2):
            command = [*TORCHRUN, "--nproc-per-node", str(ranks), *training(arguments.minutes)]
            label = f"{ranks} on loopback"
            rates[label] = speed(label, [command], Path(scratch, label), ranks)
        for rate in RATES if arguments.namespaces else ():
            with two_hosts(rate) as hosts:
                commands = [on_host(host, rank, arguments.minutes) for rank, host in enumerate(hosts)]
                label = f"2 hosts, {rate or 'unlimited'}"
                rates[label] = speed(label, commands, Path(scratch, label), 2)
    for label, each in rates.items():
        print(f"{label}: {each / rates['1 on loopback']:.2f} times one rank")


if __name__ == "__main__":
    main()
