"""An ONNX model: what it may hold, what it is for, and running it."""

import json
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its use to Microsoft, unless it is told not to before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnx
import onnxruntime
from google.protobuf.message import DecodeError, Message

from spades_agents.loading.migrate import migrate
from spades_agents.loading.weights import MAX_BYTES, Header
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_env.settings import Settings

KEY = "spades_env"
"""The entry of a model's metadata that says what it is for."""
UPGRADES = ()

_DOMAINS = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
_FLOAT = onnx.TensorProto.FLOAT
_AT_ONCE = 256
_NEAR_TIE = 1e-3
_SILENT = 4


class _About(Settings):
    rules: Rules
    encoding: str
    encoding_version: int
    trained_with: tuple[str, ...] | None = None


def labelled(model: onnx.ModelProto, header: Header) -> bytes:
    """Return the content of a file for this model, with the header in its metadata."""
    about = {name: getattr(header, name) for name in _About.model_fields}
    about |= {"format": len(UPGRADES) + 1, "rules": header.rules.model_dump(mode="json")}
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    onnx.helper.set_model_props(copy, _metadata(model) | {KEY: json.dumps(about)})
    # Exporters note the paths and the source lines that each node came from.
    for part in _parts(copy.graph):
        for note in {"doc_string", "metadata_props"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(note)
    return copy.SerializeToString()


def parsed(content: bytes) -> onnx.ModelProto:
    """Parse a model that is whole in itself and made of standard operators, or raise `InputError`."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.HasField("graph") and model.opset_import):
        raise InputError("It is cut short, damaged, or not an ONNX model.")
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(
                "It keeps weights in another file (external data), which is never read. "
                "Save it as one file, as with torch.onnx.export(..., external_data=False)."
            )
        if isinstance(part, onnx.FunctionProto):
            raise InputError(
                f"It defines the custom operator {part.name!r:.80}. Inline it with onnx.inliner."
            )
        if not isinstance(part, onnx.NodeProto):
            continue
        if part.domain not in _DOMAINS or not onnx.defs.has(str(part.op_type), _DOMAINS[part.domain]):
            name = f"{part.domain!s}::{part.op_type!s}"
            raise InputError(f"It uses the custom operator {name!r:.80}. Only ONNX's own are run.")
        if part.op_type == "Loop":
            raise InputError("It has a Loop, which might never end. Unroll it, or use Scan.")
    return model


def header_of(model: onnx.ModelProto) -> Header:
    """Return what the model's metadata says that it is for."""
    if (text := _metadata(model).get(KEY)) is None:
        raise InputError(
            "It doesn't say which rules and encoding it is for. Write it with spades_training.export_onnx, "
            "or add them with spades_agents.onnx.save_onnx."
        )
    try:
        fields = json.loads(text)
        version = fields.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"Its metadata is damaged ({error}).") from None
    return Header("onnx", **dict(_About(**migrate(fields, version, UPGRADES, "It"))))


class Runner:
    """Runs a model from observations to scores, so that no row's best depends on the other rows.

    Args:
        model: From `parsed`.
        size: The number of features, D.
        width: The number of scores, A.
    """

    def __init__(self, model: onnx.ModelProto, size: int, width: int) -> None:
        weights = {each.name for each in model.graph.initializer}
        inputs = [each for each in model.graph.input if each.name not in weights]
        outputs, self._width = model.graph.output[:1], width
        if len(inputs) != 1 or not outputs or not (_fits(inputs[0], size) and _fits(outputs[0], width)):
            raise InputError(
                f"For its encoding it must take float (N, {size}) observations and give float (N, {width}) "
                f"scores, but it takes {_described(inputs)} and gives {_described(outputs)}."
            )
        self._input, self._output = inputs[0].name, outputs[0].name
        self._at_once = _AT_ONCE
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _SILENT  # the arena has processes
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            _check_sizes(onnx.shape_inference.infer_shapes(model))
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except InputError:
            raise
        except Exception as error:  # their errors have no other base
            raise InputError(f"ONNX Runtime can't load it: {error!s:.300}") from None

    def try_on(self, observations: NDArray[np.float32]) -> None:
        """Refuse a model that answers at random. One that mixes rows, or takes only one, gets one a call."""
        alone, again = (np.vstack([self._run(row) for row in observations[:, None]]) for _ in range(2))
        if not np.array_equal(alone, again, equal_nan=True):
            raise InputError("It gives random scores, so no game would repeat. Export it in eval mode.")
        try:
            together = self._run(observations)
        except InputError:
            together = np.full_like(alone, np.nan)
        if not np.allclose(together, alone, rtol=1e-5, atol=_NEAR_TIE / 4):
            self._at_once = 1

    def scores(self, observations: NDArray[np.float32], masks: NDArray[Any]) -> NDArray[np.float32]:
        """Return (n, A) scores for (n, D) observations, with minus infinity outside the (n, A) masks."""
        scores = np.empty(masks.shape, np.float32)
        for first in range(0, len(scores), self._at_once):
            scores[first : first + self._at_once] = self._run(observations[first : first + self._at_once])
        scores = _masked(scores, masks)
        # Each size of batch rounds differently, which must not decide between two actions.
        close = np.count_nonzero(scores >= scores.max(axis=1, keepdims=True) - _NEAR_TIE, axis=1) > 1
        for row in np.flatnonzero(close) if min(len(scores), self._at_once) > 1 else ():
            scores[row] = _masked(self._run(observations[row, None])[0], masks[row])
        return scores

    def _run(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            (scores,) = self._session.run([self._output], {self._input: observations})
        except Exception as error:
            raise InputError(f"The ONNX model fails when it is run: {error!s:.300}") from None
        if scores.shape != (wanted := (len(observations), self._width)):
            raise InputError(f"The ONNX model must give scores of shape {wanted}, not {scores.shape}.")
        return scores


def _masked(scores: NDArray[np.float32], masks: NDArray[Any]) -> NDArray[np.float32]:
    if np.isnan(scores).any(where=masks != 0):
        raise InputError("The ONNX model scored a legal action as NaN.")
    return np.where(masks, np.nan_to_num(scores), -np.inf)  # any legal action beats the illegal ones


def _parts(message: Message) -> Iterator[Any]:
    """A message and all within it, so that no graph inside an attribute is missed."""
    yield message
    for field, value in () if isinstance(message, onnx.TensorProto) else message.ListFields():
        if field.message_type:
            for each in [value] if isinstance(value, Message) else value:
                yield from _parts(each)


def _metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _shape(value: onnx.ValueInfoProto) -> list[int | None]:
    return [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]


def _fits(value: onnx.ValueInfoProto, width: int) -> bool:
    shapes = [[], *([rows, columns] for rows in (None, 1) for columns in (None, width))]
    return value.type.tensor_type.elem_type == _FLOAT and _shape(value) in shapes


def _described(values: Any) -> str:
    kinds = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    texts = (
        f"{kinds.get(each.type.tensor_type.elem_type)} ({', '.join(str(n or 'N') for n in _shape(each))})"
        for each in values[:4]
    )
    return " and ".join(texts) or "nothing"


def _check_sizes(model: onnx.ModelProto) -> None:
    """A few bytes can ask for a tensor that fills the memory."""
    for part in _parts(model):
        shape = _shape(part) if isinstance(part, onnx.ValueInfoProto) else getattr(part, "dims", ())
        if 4 * math.prod(each or 1 for each in shape) > MAX_BYTES:
            raise InputError(f"It makes a tensor that is over the limit of {MAX_BYTES:,} bytes.")
