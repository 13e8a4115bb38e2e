"""Weights files: safetensors, with the rules, the encoding and a format version in the metadata."""

import hashlib
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from spades_agents.loading.migrate import WEIGHTS_UPGRADES, company_of_old_run, migrate
from spades_agents.loading.specs import Spec
from spades_env.errors import InputError
from spades_env.files import replacing
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, parts_of

FORMAT = len(WEIGHTS_UPGRADES) + 1
RUN_WEIGHTS = "weights.safetensors"
"""The weights file of a run folder."""
MAX_BYTES = 2**30
_KEY = "spades_env"

Tensors = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Header:
    """What a set of weights is for."""

    kind: str
    """One of `registry.WEIGHTS`, such as `mlp` for a PPO policy, or else `beliefs`."""
    rules: Rules
    encoding: str
    encoding_version: int
    network: str | None = None
    """For the kind `module`: the code that builds the network. `encoding` may then name code too."""
    trained_with: tuple[str, ...] | None = None
    """Every agent that they met, imitated or started from, by its `marks`. None if that is unknown."""


def save_weights(path: str | os.PathLike[str], tensors: Tensors, header: Header) -> None:
    """Write a weights file, which replaces any at `path` only once it is whole."""
    with replacing(Path(path)) as file:
        file.write(_content(tensors, header))


def _content(tensors: Tensors, header: Header) -> bytes:
    fields = vars(header) | {"format": FORMAT, "rules": header.rules.model_dump()}
    if header.network is None:
        del fields["network"]
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    # One key, since safetensors writes several in a different order each time.
    return safetensors.numpy.save(contiguous, {_KEY: json.dumps(fields)})


def read_weights(path: str | os.PathLike[str]) -> tuple[dict[str, NDArray[Any]], Header]:
    """The tensors and header of a weights file, or of a run folder's. Reading one never runs code.

    Raises:
        InputError: If the file is too large, damaged, of a newer format, or not Spades weights.
    """
    path = weights_file(Path(path))
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a weights file.")
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            header = _header(path, (file.metadata() or {}).get(_KEY))
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path} is cut short, damaged, or not a safetensors file ({error}).") from None
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise InputError(f"{path} is damaged: tensor {name!r} holds values that are not finite.")
    if header.trained_with is None and path.name == RUN_WEIGHTS:
        header = replace(header, trained_with=company_of_old_run(path.parent))
    return tensors, header


def weights_file(path: Path) -> Path:
    """Return the file that a path names: itself, or a run folder's weights. It must exist."""
    if path.is_dir() and not (path / RUN_WEIGHTS).is_file():
        raise InputError(f"{path} is not a run folder with an agent: it has no {RUN_WEIGHTS}.")
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"There is no run folder or weights file at {path}.")
    return path / RUN_WEIGHTS if path.is_dir() else path


def headers_of(agent: Agent) -> list[Header]:
    """Return the headers of all the weights behind an agent, through teams, noise and searches."""
    return [header for part in parts_of(agent) if isinstance(header := getattr(part, "header", None), Header)]


def trained_with(agent: Agent) -> frozenset[str]:
    """Return the names of those that any weights behind an agent are known to have trained with."""
    return frozenset(name for header in headers_of(agent) for name in header.trained_with or ())


def marks(spec: Spec) -> tuple[str, ...]:
    """Return what `trained_with` records of an agent: its names, and digests that outlast a move."""
    files = (weights_file(Path(each.name).expanduser()) for each in spec.within() if each.kind == "file")
    return (*spec.names, *(_digest(file.read_bytes()) for file in files))


def digests_of(agent: Agent) -> tuple[str, ...]:
    """Return the digests that `marks` would give the weights behind an agent, if they were saved."""
    held = ((getattr(part, "tensors", None), getattr(part, "header", None)) for part in parts_of(agent))
    return tuple(
        _digest(_content(tensors, header)) for tensors, header in held if tensors and type(header) is Header
    )


def _digest(content: bytes) -> str:
    return f"sha256-{hashlib.sha256(content).hexdigest()[:32]}"


def _header(path: str | os.PathLike[str], text: str | None) -> Header:
    if text is None:
        raise InputError(f"{path} is a safetensors file, but not one of Spades weights: it has no header.")
    damaged = (ValueError, KeyError, TypeError, AttributeError, RecursionError)
    try:
        fields = json.loads(text)
        version = fields.pop("format")
    except damaged as error:
        raise InputError(f"{path} has a damaged header ({error}).") from None
    fields = migrate(fields, version, WEIGHTS_UPGRADES, str(path))
    try:
        met = fields["trained_with"]
        if met is not None and not (isinstance(met, list) and all(isinstance(name, str) for name in met)):
            raise TypeError("trained_with must be a list of names")
        met = None if met is None else tuple(met)
        return Header(**fields | {"rules": Rules(**fields["rules"]), "trained_with": met})
    except damaged as error:
        raise InputError(f"{path} has a damaged header ({error}).") from None


def check_fit(trained: Rules, asked: Rules) -> None:
    """Check that a network `trained` under some rules can play by those `asked`. Warn if they differ.

    Raises:
        InputError: If its inputs or actions would have other shapes.
    """
    if trained == asked:
        return
    for field in ("players", "teams", "blind_nil", "has_draw", "hand_size"):
        if getattr(trained, field) != getattr(asked, field):
            raise InputError(
                f"This network was built for {field}={getattr(trained, field)} and can't play with "
                f"{field}={getattr(asked, field)}: its inputs and actions have other shapes. "
                "Train one for these rules, or use search or heuristic."
            )
    differing = {name: value for name, value in trained if value != getattr(asked, name)}
    if not asked.cap_team_bid:  # it only adds bids that no trained network would make
        differing.pop("cap_team_bid", None)
    irrelevant = {
        **dict.fromkeys(("blind_nil_behind", "blind_nil_pass"), not asked.blind_nil),
        **dict.fromkeys(("bag_limit", "bag_penalty_to"), not (asked.bag_penalty or trained.bag_penalty)),
        "identical_card_wins": asked.decks == 1,
    }
    if changes := [f"{name}={value}" for name, value in differing.items() if not irrelevant.get(name)]:
        warnings.warn(
            f"This network was trained with {', '.join(changes)}; it may play worse here.", stacklevel=1
        )
