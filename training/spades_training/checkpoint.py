"""Everything that a run needs to continue, as one safetensors file: whole or absent, and free of code."""

import json
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import safetensors.torch
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, TypeAdapter
from safetensors import SafetensorError

from spades_agents.loading.versions import as_stored
from spades_env.errors import InputError
from spades_training.learner import Learner, State
from spades_training.metrics import Row
from spades_training.pool import Pool

_FORMAT = 1
_DAMAGED = "it is cut short, damaged or no checkpoint."


class Strength(NamedTuple):
    """One match against the first of `eval_against`."""

    steps: int
    seconds: float
    games: int
    win_rate: float
    low: float
    high: float
    margin_per_hand: float

    def __str__(self) -> str:
        return f"{self.win_rate:.0%} ({self.low:.0%} to {self.high:.0%}) of {self.games} games"


@dataclass
class Tally:
    """A run's counters, over all its ranks, and carried on when it is resumed."""

    steps: NonNegativeInt = 0
    seconds: NonNegativeFloat = 0.0
    curve: list[Strength] = field(default_factory=list)
    exploitability: list[tuple[int, float]] = field(default_factory=list)
    """(steps, points), if the recipe asks for it."""
    rows: list[Row] = field(default_factory=list)
    """Of `metrics.csv`. The last may lie past the budget, and wait for a resumed run."""


_TALLY = TypeAdapter(Tally)


def pack(tally: Tally, learner: Learner, pool: Pool) -> bytes:
    """The checkpoint file's content."""
    text = json.dumps({"format": _FORMAT} | asdict(tally))
    tensors = {"run": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}
    for owner, state in ("learner", learner.state()), ("pool", pool.state()):
        for name, tensor in state.items():
            # A copy, as safetensors refuses tensors that share memory.
            tensors[f"{owner}/{name}"] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    return safetensors.torch.save(tensors)


def unpack(content: bytes, learner: Learner, pool: Pool) -> Tally:
    """Restore the learner and the pool, and give the counters."""
    try:
        tensors = safetensors.torch.load(content)
        tally = read_tally(tensors["run"].numpy().tobytes())
    except (SafetensorError, KeyError):
        raise InputError(_DAMAGED) from None
    try:
        learner.restore(part("learner/", tensors))
        pool.restore(part("pool/", tensors), learner.agent())
    except (KeyError, RuntimeError) as error:
        raise InputError(f"it doesn't fit the recipe beside it: {error!s:.300}") from None
    return tally


def read_tally(text: bytes) -> Tally:
    """The counters, from the bytes of a checkpoint's tensor `run`."""
    try:
        run = json.loads(text)
        if run["format"] <= _FORMAT:
            rows = [row | {"opponent": as_stored(row["opponent"])} for row in run.get("rows", [])]
            counters = {name: run[name] for name in ("steps", "seconds", "curve")}
            counters |= {"exploitability": run.get("exploitability", []), "rows": rows}
            return _TALLY.validate_python(counters)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(_DAMAGED) from None
    raise InputError(f"format {run['format']} is newer than this release reads. Upgrade spades-env.")


def part(prefix: str, state: State) -> State:
    """The tensors whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
