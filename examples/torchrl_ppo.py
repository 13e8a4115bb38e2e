"""TorchRL's PPO on the batched environment, as one team. Usage: python examples/torchrl_ppo.py [STEPS]"""

import sys

import torch
from measure import measure
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from spades_agents.function import FunctionAgent
from spades_training.torchrl_env import SpadesTorchEnv

TABLES, ROLLOUT, MINIBATCH = 512, 8192, 512
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000

torch.manual_seed(0)
settings = {"opponents": "greedy", "partner": "self", "episode": "hand", "encoding": "relative"}
env = SpadesTorchEnv(TABLES, seed=0, skip_forced=True, **settings)

layers = {"in_features": env.encoding.size, "num_cells": [64, 64], "activation_class": torch.nn.ReLU}
net = MLP(out_features=env.encoding.num_actions, **layers)
actor = ProbabilisticActor(
    TensorDictModule(net, ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(out_features=1, **layers))
advantages = GAE(gamma=1.0, lmbda=0.9, value_network=critic, vectorized=False, deactivate_vmap=True)
loss = ClipPPOLoss(actor, critic, normalize_advantage=True, functional=False)
optimizer = torch.optim.Adam(loss.parameters(), fused=True)

agent = FunctionAgent(lambda seen: net(torch.from_numpy(seen)).detach(), "relative")
measure("untrained", agent)

rounds = -(-steps // ROLLOUT)
collector = Collector(
    env, actor, frames_per_batch=ROLLOUT, total_frames=rounds * ROLLOUT, auto_register_policy_transforms=False
)
for number, rollout in enumerate(collector):
    optimizer.param_groups[0]["lr"] = 3e-3 * (1 - number / rounds)
    with torch.no_grad():
        decisions = advantages(rollout).exclude("next").reshape(-1)
    for rows in torch.randperm(ROLLOUT).split(MINIBATCH):
        parts = loss(decisions[rows])
        optimizer.zero_grad()
        (parts["loss_objective"] + parts["loss_critic"] + parts["loss_entropy"]).backward()
        torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
        optimizer.step()
collector.shutdown()

measure("trained", agent)
