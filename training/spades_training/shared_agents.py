"""Agents for every rank, from the first rank's files alone."""

import tempfile
from pathlib import Path

from spades_agents.compiled.players import scripted_player
from spades_agents.loading.loader import AgentLike, Loader, load
from spades_agents.loading.weights import save_weights
from spades_agents.network import ValueNetwork
from spades_env import Agent, InputError, Rules
from spades_env.seats.agent import describe_agent
from spades_training.ranks import Ranks

_NAME, _WEIGHTS, _ERROR = b"n", b"w", b"e"


class SharedLoader(Loader):
    """For the playout learner, whose agents are scripted or wholly described by their weights."""

    def __init__(self, trust: bool, ranks: Ranks) -> None:
        super().__init__(trust)
        self._ranks = ranks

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
            return _ERROR + f"{spec} is neither scripted nor a network of the playout learner.".encode()
        save_weights(file, agent.tensors, agent.header)
        return _WEIGHTS + file.read_bytes()
