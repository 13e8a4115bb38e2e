"""The processes that train one network together under torchrun. With one, nothing is sent."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.distributed as dist

from spades_agents.compiled.rollouts import scripted_player
from spades_agents.loading.loader import AgentLike, Loader, load
from spades_agents.loading.weights import save_weights
from spades_agents.network import ValueNetwork
from spades_env import Agent, InputError, Rules
from spades_env.seats.agent import describe_agent

_NAME, _WEIGHTS, _ERROR = b"n", b"w", b"e"


@dataclass(frozen=True)
class Ranks:
    """Every rank must make the same calls in the same order."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    """The ranks on this machine."""

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replace the tensor, in place, by its sum over the ranks."""
        if self.size > 1:
            try:
                dist.all_reduce(tensor)
            except RuntimeError as error:
                raise ConnectionError(f"Rank {self.rank} stops, as it lost another rank: {error}") from None

    def average(self, tensor: torch.Tensor) -> None:
        """Replace the tensor, in place, by its mean over the ranks."""
        if self.size > 1:
            self.add_up(tensor)
            tensor /= self.size

    def share(self, content: bytes) -> bytes:
        """The first rank's `content`, so that only its machine needs the run folder."""
        if self.size == 1:
            return content
        length = torch.tensor(0 if self.rank else len(content))
        self.add_up(length)
        shared = torch.zeros(int(length), dtype=torch.uint8)
        if self.rank == 0:
            shared.numpy().data[:] = content
        self.add_up(shared)
        return shared.numpy().tobytes()

    def adopt(self, tensor: torch.Tensor) -> None:
        """Replace the tensor, in place, by the first rank's."""
        if self.rank:
            tensor.detach().zero_()
        self.add_up(tensor.detach())

    def any(self, flag: bool) -> bool:
        """Whether the flag is set on any rank."""
        self.add_up(flags := torch.tensor(int(flag)))
        return bool(flags)

    def check_agreed(self, weights: torch.Tensor) -> None:
        """Stop every rank unless they all hold the same weights, bit for bit."""
        if self.size == 1:
            return
        checksums = torch.zeros(self.size, dtype=torch.int64)
        checksums[self.rank] = zlib.crc32(weights.detach().cpu().numpy().data)
        self.add_up(checksums)
        if len(strays := (checksums != checksums[0]).nonzero()):
            raise InputError(
                f"The weights of rank {int(strays[0])} have drifted from the first's, so the run stopped "
                "without saving. Machines must round alike: give them the same torch and kind of processor."
            )

    def threads(self, wanted: int) -> int:
        """`wanted`, up to this rank's share of the cores."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return max(1, min(wanted, cores // self.local_size))

    def device(self, wanted: str) -> str:
        """The device for this rank: plain `cuda` spreads a machine's ranks over its GPUs."""
        if wanted == "cpu":
            return wanted
        count = torch.cuda.device_count()
        index = torch.device(wanted).index
        if (index or 0) >= count:
            raise InputError(
                f"device={wanted}, but torch {torch.__version__} finds {count} CUDA GPUs here. "
                "Use device=cpu, or a CUDA build of torch on a machine that has that GPU."
            )
        return f"cuda:{self.local_rank % count}" if index is None else wanted


@contextmanager
def joined() -> Iterator[Ranks]:
    """This process's place among those that torchrun started, if it did."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    dist.init_process_group("gloo")
    try:
        local = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        yield Ranks(dist.get_rank(), dist.get_world_size(), *local)
    finally:
        dist.destroy_process_group()


class SharedLoader(Loader):
    """Agents for every rank, from the first rank's files alone. They are scripted, or value networks."""

    def __init__(self, trust: bool, ranks: Ranks) -> None:
        super().__init__(trust)
        self._ranks = ranks

    def get(self, given: AgentLike, rules: Rules | None = None) -> Agent:
        """Only the first rank knows what it has loaded, and every rank must take part in each exchange."""
        return self.load(given, rules)

    def load(self, spec: AgentLike, rules: Rules | None = None) -> Agent:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "agent.safetensors")
            message = self._ranks.share(b"" if self._ranks.rank else self._read(spec, rules, file))
            kind, content = message[:1], message[1:]
            if kind == _ERROR:
                raise InputError(content.decode())
            if kind == _NAME:
                return load(content.decode())
            file.write_bytes(content)
            return load(file)

    def _read(self, spec: AgentLike, rules: Rules | None, file: Path) -> bytes:
        try:
            agent = super().load(spec, rules)
        except InputError as error:
            return _ERROR + str(error).encode(errors="replace")
        if scripted_player(agent) is not None:
            return _NAME + describe_agent(agent).encode()
        if type(agent) is not ValueNetwork:
            return (
                _ERROR
                + f"{spec} can't be sent to other ranks. Train with it on one, without torchrun.".encode()
            )
        save_weights(file, agent.tensors, agent.header)
        return _WEIGHTS + file.read_bytes()
