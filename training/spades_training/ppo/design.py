"""What a PPO run trains: the network, encoding and reward of its recipe, or of its `init`."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

from spades_agents.faults import blaming
from spades_agents.loading.weights import Header, trained_with
from spades_agents.policy import PolicyNetwork
from spades_env import Agent, BatchEnv, InputError
from spades_env.encodings import as_encoding
from spades_env.encodings.custom import Custom
from spades_training import parts
from spades_training.module_agent import Logits, ModuleAgent, build, mlp_named
from spades_training.pool import Pool
from spades_training.ppo.config import CODE_PARTS, is_label
from spades_training.recipe import Recipe

_TRIAL_STEPS = 120  # a whole hand, at any table


class Design(NamedTuple):
    """A run's network, encoding and reward, ready to use."""

    header: Header
    encoding: Any
    reward: Any
    widths: tuple[int, ...]
    """Of the built-in actor, which goes unused beside an `own` network."""
    own: Logits | None


def teacher_and_start(recipe: Recipe, pool: Pool) -> tuple[Agent | None, PolicyNetwork | ModuleAgent | None]:
    """Any agent to imitate, or weights to start from. An `init` of another kind becomes the teacher."""
    if recipe.init is None and not recipe.ppo.warm_start:
        return None, None
    start = (
        pool.load("ppo.teacher", recipe.ppo.teacher)
        if recipe.init is None
        else pool.load("init", recipe.init)
    )
    pool.inherit(trained_with(start))
    if recipe.init is not None and isinstance(start, PolicyNetwork | ModuleAgent):
        return None, start
    if not recipe.ppo.warm_start:
        raise InputError(
            f"init: {recipe.init} is not the weights of a ppo run, so it can only be imitated, which "
            "warm_start=false turns off. To train `pretrained` itself on, use the playout learner."
        )
    return start, None


def design_of(
    recipe: Recipe, objects: Mapping[str, Any], start: PolicyNetwork | ModuleAgent | None
) -> Design:
    """The design that the recipe asks for, or that of the weights to `start` from. Users' parts are tried."""
    config, rules = recipe.ppo, recipe.rules
    name, network = (
        (start.header.encoding, start.header.network) if start else (config.encoding, config.network)
    )
    if start and config.network not in (None, network):
        raise InputError(
            f"init: {recipe.init} holds another network than {config.network}. Imitate it with ppo.teacher."
        )
    if start and config.encoding not in (name, *CODE_PARTS["encoding"]):
        raise InputError(
            f"init: {recipe.init} reads another encoding than {config.encoding}. Imitate it with ppo.teacher."
        )
    for kind, label in ("network", network), ("encoding", name):
        if start and label and is_label(label) and kind not in objects:
            raise InputError(
                f"init: the {kind} of {recipe.init} was given as an object. Give it as ppo.{kind} again."
            )
    source, reward = parts.find("encoding", name, objects), parts.find("reward", config.reward, objects)
    with blaming(f"The encoding {name!r} or the reward {config.reward!r}"):
        encoding = as_encoding(source, rules)
        if isinstance(encoding, Custom) or callable(reward):
            trial = BatchEnv(2, rules, 0, encoding=source, reward=reward)
            trial.reset()
            for _ in range(_TRIAL_STEPS):
                trial.step(trial.random_actions())
    if network is None and not isinstance(encoding, Custom):
        widths = start.widths if isinstance(start, PolicyNetwork) else config.actor
        return Design(
            Header("mlp", rules, encoding.name, encoding.version), encoding.name, reward, widths, None
        )
    network = network or mlp_named(config.actor)
    own = copy.deepcopy(start.logits) if isinstance(start, ModuleAgent) else build(network, objects, encoding)
    source = source if isinstance(encoding, Custom) else encoding.name
    return Design(Header("module", rules, name, encoding.version, network), source, reward, (1,), own)
