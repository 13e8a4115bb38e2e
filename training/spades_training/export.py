"""Writing a network as an ONNX file, which plays without torch and runs no code of its author's."""

import copy
import dataclasses
import itertools
import logging
import os
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from torch import Tensor, nn

from spades_agents.champion.network import policy
from spades_agents.faults import blaming
from spades_agents.function import FunctionAgent
from spades_agents.loading.loader import Loader, spec_in
from spades_agents.loading.weights import Header, Tensors
from spades_agents.network.forward import POINTS
from spades_agents.onnx import built_in_encoding, check_name, checked_content, decisions
from spades_agents.onnx.moves import Moves
from spades_env.cards import SPADES, SUITS
from spades_env.encodings import NAMES, Encoding
from spades_env.engine.layers import GROUP, pack_weights
from spades_env.errors import InputError
from spades_env.files import write_file
from spades_env.rules import RulesLike, as_rules
from spades_env.seats.agent import Agent, adapt
from spades_training.sb3_agent import ModelAgent

__all__ = ["export_onnx"]

Forward = Callable[[Tensor], Any]

_OPSET = 18
_TRACED, _COMPARED = 3, 256
_TOLERANCE = 1e-3


def export_onnx(
    network: Any,
    encoding: Any = None,
    path: str | os.PathLike[str] | None = None,
    *,
    rules: RulesLike | None = None,
    trust: bool = False,
) -> None:
    """Save a network as an ONNX file, which is an agent wherever a name is taken.

    The file is tried against the network on real positions before it is written.

    Args:
        network: A torch module or function, from (N, D) float32 observations to (N, A) logits, or to a tuple
            that starts with them. Or a MaskablePPO model. Or else a run folder, a weights file or a built-in
            network's name.
        encoding: The built-in encoding that it reads. Weights know their own, so for them it may be left
            out: `export_onnx("runs/a", "mine.onnx")`.
        path: The file to write, whose name ends in `.onnx`.
        rules: Those that a module was trained on. By default, the standard ones.
        trust: As for `spades_agents.load`. A run of a user's own network needs it.

    Raises:
        InputError: If the network has the wrong shape, can't be exported, or would play differently.

    Example:
        >>> export_onnx(torch.nn.Linear(223, 42), "relative", "mine.onnx")  # doctest: +SKIP
    """
    encoding, path = (None, encoding) if path is None else (encoding, path)
    check_name(path)
    with Loader(trust) as loader, torch.no_grad():
        if spec_in(network):
            original = loader.load(network)
            forward, header = _stored(original, str(network), encoding, rules)
        else:
            original, forward, header = _own(network, encoding, rules)
        tables, rows = decisions(header.rules, _COMPARED)
        if header.kind == "values":
            encoder: Any = Moves(header.rules, header.encoding_version)
            observations = encoder.encode(header.rules, tables, rows[:_TRACED])[0]
        else:
            observations = built_in_encoding(header.encoding, header.rules).encode_batch(
                tables, rows[:_TRACED]
            )[0]
        with blaming("The network"):
            wanted = adapt(original).scores(header.rules, tables, rows)
        content, exported = checked_content(_traced(forward, torch.from_numpy(observations)), header)
    found, legal = adapt(exported).scores(header.rules, tables, rows), np.isfinite(wanted)
    if (gap := abs(found[legal] - wanted[legal]).max()) > _TOLERANCE * max(1, abs(wanted[legal]).max()):
        raise InputError(
            f"The exported network's scores differ from the original's by up to {gap:.3g}, so it wasn't "
            "saved. Its forward must depend on nothing but each row of its input."
        )
    write_file(path, content)


def _own(network: Any, encoding: Any, rules: RulesLike | None) -> tuple[Agent, Forward, Header]:
    """A user's module or function: as an agent, as a function to trace, and what it is for."""
    if isinstance(network, type) or not (callable(network) or isinstance(network, MaskablePPO)):
        raise InputError(
            f"export_onnx takes a torch module, a function or a run folder, not {network!r:.80}."
        )
    if encoding is None:
        raise InputError('Say which encoding it reads, as in export_onnx(network, "relative", "mine.onnx").')
    encoder = built_in_encoding(encoding, rules or "standard")
    network = _actor(network, encoder) if isinstance(network, MaskablePPO) else network
    own = copy.deepcopy(network).cpu().float().eval() if isinstance(network, nn.Module) else network

    def forward(observations: Tensor) -> Any:
        output = own(observations)
        return output[0] if isinstance(output, tuple | list) else output

    with blaming(f"Given (N, {encoder.size}) observations of the {encoder.name} encoding, the network"):
        logits = forward(torch.from_numpy(encoder.encode_batch(*decisions(encoder.rules, _TRACED))[0]))
    shape = _TRACED, encoder.num_actions
    if not isinstance(logits, Tensor) or logits.shape != shape:
        found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
        raise InputError(
            f"For {_TRACED} observations the network must give logits of shape {shape}, not {found}. "
            f"If it gives a value too, export a function such as lambda x: net(x)[:, :{shape[1]}]."
        )
    agent = FunctionAgent(lambda seen: forward(torch.from_numpy(seen)).float(), encoder, encoder.rules, False)
    return agent, forward, Header("onnx", encoder.rules, encoder.name, encoder.version)


def _actor(model: MaskablePPO, encoding: Encoding) -> Forward:
    ModelAgent(model).check_rules(encoding.rules)  # it refuses observations that were normalised or stacked
    own: Any = model.policy
    layers = nn.Sequential(own.pi_features_extractor, own.mlp_extractor.policy_net, own.action_net)
    layers, scale = copy.deepcopy(layers).cpu().eval(), torch.tensor(encoding.scale)
    is_int8 = model.observation_space.dtype == np.int8
    return lambda observations: layers((observations / scale).round() if is_int8 else observations)


def _stored(agent: Any, name: str, encoding: Any, rules: RulesLike | None) -> tuple[Forward, Header]:
    """The function to trace for a loaded network, and what it is for."""
    header = getattr(agent, "header", None)
    if not isinstance(header, Header) or header.kind not in _KINDS:
        raise InputError(
            f"{name} can't be exported: ONNX holds one network, with no search, noise, team or memory."
        )
    if header.kind == "module" and header.encoding not in NAMES:
        raise InputError(
            f"{name} reads the encoding {header.encoding}, and an ONNX file can't hold that code."
        )
    if encoding is not None and str(getattr(encoding, "name", encoding)).strip().lower() != header.encoding:
        raise InputError(f"{name} reads the encoding {header.encoding}, not {encoding!r:.80}. Leave it out.")
    if rules is not None and as_rules(rules) != header.rules:
        raise InputError(f"{name} was trained on other rules ({header.rules}). Leave them out.")
    return _KINDS[header.kind](agent), dataclasses.replace(header, network=None)


def _mlp(tensors: Tensors) -> Forward:
    layers = _layers(tensors, "layers", lambda weights: weights)
    return lambda observations: _through(layers, observations)


def _slots(tensors: Tensors) -> Forward:
    weights = {name: torch.tensor(tensor, dtype=torch.float32) for name, tensor in tensors.items()}
    return lambda observations: policy(_Torch(), weights, observations).logits


class _Torch:
    """Torch, but for `concat`, whose mixed types the exporter doesn't promote."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    def concat(self, parts: list[Tensor], axis: int) -> Tensor:
        return torch.cat([part.float() for part in parts], axis)


def _values(tensors: Tensors, moves: Moves) -> Forward:
    """The playout learner's network, on the observations of `Moves`."""
    trunk, head = (_layers(tensors, name, _as_kernels_read) for name in ("trunk", "head"))
    position, action = (
        torch.tensor(_as_kernels_read(tensors[f"{n}.weight"])) for n in ("position", "action")
    )
    suit = torch.tensor(_as_kernels_read(tensors["suit.weight"])) if moves.sizes.suit else None
    action = torch.cat([torch.zeros_like(action[:1]), action])
    output = POINTS * torch.tensor(tensors["output.weight"][0], dtype=torch.float32)
    parts = [moves.sizes.position, SUITS * moves.sizes.suit, moves.choices * moves.marks]

    def forward(observations: Tensor) -> Tensor:
        table, suits, lists = observations.split(parts, 1)
        hidden = table @ position
        if suit is not None:
            own, told = hidden.split([hidden.shape[1] - suit.shape[1], suit.shape[1]], 1)
            units = (told[:, None] + suits.unflatten(1, (SUITS, -1)) @ suit).relu()
            hidden = torch.cat([own, units[:, :SPADES].sum(1), units[:, SPADES]], 1)
        hidden = _through(trunk, hidden.relu()) if trunk else hidden
        added, *gates = hidden[:, None].split(action.shape[1], 2)
        summed = nn.functional.embedding(lists.unflatten(1, (moves.choices, -1)).long(), action).sum(2)
        units = _through(head, (added + summed * (1 + sum(gates))).relu())
        return (units.relu() * output).sum(2)

    return forward


_KINDS: dict[str, Callable[[Any], Forward]] = {
    "mlp": lambda agent: _mlp(agent.tensors),
    "module": lambda agent: agent.logits,
    "slots": lambda agent: _slots(agent.tensors),
    "values": lambda agent: _values(agent.tensors, Moves(agent.header.rules, agent.header.encoding_version)),
}
"""By the kind of weights: from the agent that they load as, to its network in torch."""


def _layers(tensors: Tensors, prefix: str, read: Callable[[Any], Any]) -> list[tuple[Tensor, Tensor]]:
    """The (inputs, outputs) weights and the biases of numbered dense layers."""
    names = itertools.takewhile(
        lambda name: f"{name}.bias" in tensors, (f"{prefix}.{n}" for n in itertools.count())
    )
    return [
        (
            torch.tensor(read(tensors[f"{name}.weight"].T)).float(),
            torch.tensor(tensors[f"{name}.bias"]).float(),
        )
        for name in names
    ]


def _through(layers: list[tuple[Tensor, Tensor]], hidden: Tensor) -> Tensor:
    for depth, (weight, bias) in enumerate(layers):
        hidden = (hidden.relu() if depth else hidden) @ weight + bias
    return hidden


def _as_kernels_read(weights: Any) -> Any:
    """(inputs, width) weights as `pack_weights` rounds them, or the file would sometimes play otherwise."""
    words = pack_weights(weights).reshape(-1, len(weights), GROUP // 2).swapaxes(0, 1)
    return np.concatenate([words << 16, words], axis=2).view(np.float32).reshape(weights.shape)


class _Traced(nn.Module):
    def __init__(self, forward: Forward) -> None:
        super().__init__()
        self.function = forward

    def forward(self, observations: Tensor) -> Tensor:
        return self.function(observations).float()


def _traced(forward: Forward, observations: Tensor) -> Any:
    """The `onnx.ModelProto` of a function, for batches of any size."""
    quiet = logging.root.manager.disable
    logging.disable(logging.CRITICAL)  # torch tells of every optional package that it misses
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            program: Any = torch.onnx.export(
                _Traced(forward).eval(),
                (observations,),
                input_names=["observations"],
                output_names=["scores"],
                dynamic_shapes=({0: "N"},),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
        return program.model_proto
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"Torch can't export this network: {cause:.300}") from error
    finally:
        logging.disable(quiet)
