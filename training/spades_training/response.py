"""A best response: a team trained to take as many points as it can from one agent."""

import os
import tempfile
import time
import warnings
from pathlib import Path

from spades_agents.loading.loader import AgentLike, Loader, load, spec_in
from spades_agents.network import ValueNetwork
from spades_env import Agent, Game, Games, InputError
from spades_env.rules import Rules, RulesLike, as_rules
from spades_training.recipe import SELF, Recipe
from spades_training.run import train

PLAYOUT = {
    "winning": 0.0,
    "horizon": 0,
    "scripted": 0.3,
    "candidates": 3,
    "smoothing": 0.15,
    "round_size": 4096,
    "batch_size": 1024,
}
"""As in `configs/exploit.toml`."""
_TARGET = "<target>"
_ROUND_SECONDS = 5
_SMALLEST_ROUND = 64


def train_response(
    agent: AgentLike,
    rules: RulesLike = "standard",
    minutes: float = 10,
    seed: int = 0,
    *,
    trust: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Agent:
    """Train a team against this agent alone, for points a hand, by the playout learner.

    It starts from `pretrained` if that can play by the rules, or else from the agent's own weights if this
    learner made them, or else from nothing.

    Args:
        agent: Any agent, or its name.
        rules: A `Rules`, a preset's name or a TOML path.
        minutes: The time to train for.
        seed: Decides the deals and the first weights.
        trust: As for `spades_agents.load`.
        out: A new folder to keep the run in. By default it isn't kept.

    Returns:
        The response. Its margin against `agent` is a lower bound on that agent's exploitability.
    """
    rules, spec = as_rules(rules), spec_in(agent)
    with Loader(trust) as loader, tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        target, name = loader.load(agent, rules), spec.text if spec else _TARGET
        warnings.filterwarnings("ignore", "This network was trained with")  # it is about to learn these rules
        own = name if isinstance(target, ValueNetwork) else None
        recipe = Recipe(
            learner="playout",
            rules=rules,
            seed=seed,
            minutes=minutes,
            init="pretrained" if _suits_pretrained(rules) else own,
            pool={"opponents": name, "partners": SELF},
            playout=PLAYOUT | {"round_size": _round_size(target, rules)},
        )
        given = {} if spec else {name: target}
        return load(train(recipe, out or Path(scratch), trust=trust, quiet=True, agents=given).folder)


def _suits_pretrained(rules: Rules) -> bool:
    try:
        Loader().load("pretrained", rules)
    except InputError:
        return False
    return True


def _round_size(agent: Agent, rules: Rules) -> int:
    """Small enough that a slow agent can't hold a round, and so the run, far past its time."""
    for trial, hands in enumerate((1, 1, 32)):  # the first may wait for the compiler
        games, began = Games.of(Game(rules, seed) for seed in range(hands)), time.perf_counter()
        games.play_out(agent)
        # A decision's playouts ask the agent about as often as one hand does.
        size = int(_ROUND_SECONDS * hands / (time.perf_counter() - began))
        if trial and size < _SMALLEST_ROUND:
            break
    return max(_SMALLEST_ROUND, min(size, int(PLAYOUT["round_size"])))
