"""Agents from run folders, weights files and Stable-Baselines3 models."""

from collections.abc import Callable
from pathlib import Path

from spades_agents.loading.importing import own_function
from spades_agents.loading.weights import read_weights
from spades_env.errors import InputError, unknown
from spades_env.seats.agent import Agent

RUN_WEIGHTS = "weights.safetensors"

_NETWORKS = {
    "mlp": "spades_agents.policy:PolicyNetwork",
    "values": "spades_agents.network:ValueNetwork",
    "table": "spades_agents.exact:TabularPolicy",
}


def from_path(path: Path, trust: bool) -> Agent:
    """The agent in a run folder or a file. One that would run code is refused without `trust`."""
    if path.is_dir():
        if not (path / RUN_WEIGHTS).is_file():
            raise InputError(f"{path} is not a run folder with an agent: it has no {RUN_WEIGHTS}.")
        path /= RUN_WEIGHTS
    if not path.is_file():
        raise InputError(f"There is no run folder or weights file at {path}.")
    if path.suffix.lower() == ".zip":
        return _from_model(path, trust)
    tensors, header = read_weights(path)
    if header.kind == "module":
        if not trust:
            raise InputError(
                f"{path} names code of its author's ({header.network!r:.80}, on {header.encoding!r:.80}), "
                "and loading it runs that code. If you trust it, pass --trust (from Python, trust=True)."
            )
        return _torch_loader("spades_training.module_agent:load_module", path)(path.parent, tensors, header)
    if header.kind == "beliefs":
        raise InputError(f"{path} is a belief network, not an agent. To use it, write expert,beliefs={path}")
    try:
        if str(header.kind) not in _NETWORKS:
            raise unknown("kind of network", header.kind, _NETWORKS)
        return own_function(_NETWORKS[header.kind])(tensors, header)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_model(path: Path, trust: bool) -> Agent:
    if not trust:
        raise InputError(
            f"{path} is a Stable-Baselines3 model, and loading one can run any code. "
            "If you trust its source, pass --trust (from Python, trust=True)."
        )
    return _torch_loader("spades_training:load_model", path)(path)


def _torch_loader(reference: str, path: Path) -> Callable[..., Agent]:
    try:
        return own_function(reference)
    except ModuleNotFoundError as error:
        raise InputError(f'{path} needs {error.name}: in the project, run pip install ".[train]".') from None
