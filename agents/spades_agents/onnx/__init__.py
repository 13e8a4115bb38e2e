"""ONNX files as agents, which run no code of their author's. It needs the `onnx` extra."""

import os
import random
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.bases import ValuingAgent
from spades_agents.champion.network import for_forced_bids
from spades_agents.loading.weights import MAX_BYTES, Header, check_fit
from spades_agents.network import fields
from spades_agents.network.dominance import demote_dominated
from spades_agents.network.packing import Floats
from spades_agents.onnx._model import Runner, header_of, labelled, parsed
from spades_agents.onnx.moves import Moves
from spades_agents.policy import PolicyAgent
from spades_env import Game, InputError, Rules
from spades_env.cards import NIL
from spades_env.encodings import NAMES, Encoding, as_encoding
from spades_env.engine.table import Ints, Tables, join_tables, rulebook
from spades_env.files import write_file
from spades_env.rules import RulesLike

__all__ = ["save_onnx"]

_TRIALS = 8


class _Shared:
    """What the two kinds of agent have in common. Each is made from a file's content alone."""

    thread_safe = True

    def __init__(self, content: bytes, header: Header) -> None:
        self.header, self.tensors = header, {"onnx": np.frombuffer(content, np.uint8)}

    def __reduce__(self) -> tuple[Any, ...]:
        return agent_in, (self.tensors["onnx"].tobytes(),)


class OnnxPolicy(_Shared, PolicyAgent):
    """Plays the legal action with the highest logit."""

    def __init__(self, content: bytes, model: Any, header: Header) -> None:
        super().__init__(content, header)
        self._encoding = encoding = as_encoding(header.encoding, header.rules)
        if header.encoding_version != encoding.version:
            raise InputError(
                f"It is for version {header.encoding_version} of the {encoding.name} encoding, "
                f"but this release has version {encoding.version}."
            )
        self._runner = Runner(model, encoding.size, encoding.num_actions)
        self._runner.try_on(encoding.encode_batch(*decisions(header.rules, _TRIALS))[0])

    def _check_fit(self, rules: Rules) -> None:
        check_fit(self.header.rules, rules)

    def _logits(self, observations: NDArray[Any], masks: NDArray[Any]) -> NDArray[Any]:
        if self._encoding.name != "slots":
            return self._runner.scores(observations, masks).astype(np.float64)
        scored = masks.copy()  # also the bids that are too low, to see which it wants
        scored[:, NIL + 1 :] = np.maximum.accumulate(masks[:, :NIL:-1], axis=1)[:, ::-1]
        logits = self._runner.scores(observations, scored).astype(np.float64)
        return np.where(masks, for_forced_bids(np, logits, masks, self.header.rules), -np.inf)


class OnnxValues(_Shared, ValuingAgent):
    """An exported network of the playout learner. It plays as a `ValueNetwork` does."""

    def __init__(self, content: bytes, model: Any, header: Header) -> None:
        super().__init__(content, header)
        self._moves, self._checked = Moves(header.rules, header.encoding_version), header.rules
        self._runner = Runner(model, self._moves.size, self._moves.choices)
        self._runner.try_on(self._moves.encode(header.rules, *decisions(header.rules, _TRIALS))[0])

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if the network can't play under `rules`; warn if it learned other ones."""
        if rules is not self._checked:
            check_fit(self.header.rules, rules)
            self._moves.check_rules(rules)
            self._checked = rules

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        self.check_rules(rules)
        observations, choices = self._moves.encode(rules, tables, rows)
        masks, own = choices < rules.num_actions, values[:, : self._moves.choices]
        actions[:, : self._moves.choices], own[:, 0], free = choices, 0, masks[:, 1]
        own[free] = self._runner.scores(observations[free], masks[free])
        if self.header.encoding_version > 1:
            demote_dominated(tables, rulebook(rules), rows, actions, values)


def read_onnx(path: Path) -> OnnxPolicy | OnnxValues:
    """Return the agent in an ONNX file. Raises `InputError` if it is too large, damaged, or no agent."""
    try:
        _check_size(path.stat().st_size)
        return agent_in(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path} can't be used. {error}") from None


def agent_in(content: bytes) -> OnnxPolicy | OnnxValues:
    """Return the agent in the content of an ONNX file."""
    _check_size(len(content))
    header = header_of(model := parsed(content))
    return (OnnxValues if header.encoding == fields.NAME else OnnxPolicy)(content, model, header)


def save_onnx(
    model: Any, encoding: str, path: str | os.PathLike[str], *, rules: RulesLike = "standard"
) -> None:
    """Make an agent's file of an ONNX model from any library. For torch, see `spades_training.export_onnx`.

    Args:
        model: An `onnx.ModelProto`, from (N, D) float32 observations to (N, A) float32 logits. It needn't
            mask illegal actions. Any further outputs are ignored.
        encoding: The name of the built-in encoding that it reads.
        path: The file to write, whose name ends in `.onnx`.
        rules: Those that it was trained on.

    Raises:
        InputError: If the file couldn't be used as an agent. Nothing is then written.
    """
    check_name(path)
    if not hasattr(model, "graph"):
        raise InputError(f"save_onnx takes a model, as onnx.load(file) gives it, not {model!r:.80}.")
    encoder = built_in_encoding(encoding, rules)
    write_file(path, checked_content(model, Header("onnx", encoder.rules, encoder.name, encoder.version))[0])


def checked_content(model: Any, header: Header) -> tuple[bytes, OnnxPolicy | OnnxValues]:
    """Return the file's content for a model, and the agent that a reader of the file will get."""
    try:
        return (content := labelled(model, header)), agent_in(content)
    except InputError as error:
        raise InputError(f"This model can't be an agent. {error}") from None


def built_in_encoding(encoding: Any, rules: RulesLike) -> Encoding:
    """Like `as_encoding`, but a user's own is refused."""
    encoder = as_encoding(encoding, rules)
    if encoder.name not in NAMES or type(encoder) is not type(as_encoding(encoder.name, rules)):
        raise InputError(
            f"The encoding {encoder.name} is code, which an ONNX file can't hold. "
            f"Its network must read one of {', '.join(NAMES)}."
        )
    return encoder


def check_name(path: Any) -> None:
    """Raise `InputError` unless a file of this name would be read as ONNX."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() != ".onnx":
        raise InputError(f"Give a file to write whose name ends in .onnx, not {path!r:.80}.")


def decisions(rules: Rules, n: int) -> tuple[Tables, Ints]:
    """Return (n,) tables at which a seat is to act, from all stages of a game, and their rows."""
    rng, found = random.Random(0), list[bytes]()
    while len(found) < 4 * n:
        scores = [rng.randrange(rules.target) for _ in range(rules.teams)]
        game = Game(rules, len(found), scores=scores)
        while not game.hands_played:
            found.append(game.tables.tobytes())
            game.step(rng.choice(game.legal_actions))
    tables = join_tables(np.frombuffer(each, game.tables.dtype) for each in rng.sample(found, n))
    return tables, np.arange(n)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It is over the limit of {MAX_BYTES:,} bytes for an ONNX file.")
