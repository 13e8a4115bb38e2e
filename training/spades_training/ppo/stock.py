"""A trained policy as a stock MaskablePPO model, which loads without any class of ours."""

import torch
from sb3_contrib import MaskablePPO

from spades_agents.policy import PolicyNetwork
from spades_training.ppo.policy import actor_of
from spades_training.vec_env import SpadesVecEnv


def stock_model(network: PolicyNetwork) -> MaskablePPO:
    """It takes float32 observations. Its critic is untrained: ours needs the hidden cards."""
    env = SpadesVecEnv(1, rules=network.header.rules, encoding=network.header.encoding)
    settings = {"net_arch": list(network.widths), "activation_fn": torch.nn.ReLU, "ortho_init": False}
    model = MaskablePPO("MlpPolicy", env, policy_kwargs=settings, device="cpu")
    copy_weights(network, actor_of(model.policy))
    return model


def copy_weights(network: PolicyNetwork, actor: torch.nn.ModuleList) -> None:
    """Load a network's weights into an actor's layers."""
    tensors = network.tensors
    actor.load_state_dict({name.removeprefix("layers."): torch.tensor(tensors[name]) for name in tensors})
