"""Self-play PPO in TorchRL, through its PettingZoo wrapper. Usage: python examples/torchrl_ppo.py [STEPS]"""

import sys

import torch
from measure import measure
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss

import spades_env
from spades_agents.function import FunctionAgent

ROLLOUT, MINIBATCH, EPOCHS = 560, 140, 4  # a rollout is ten hands
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000

torch.manual_seed(0)
aec = spades_env.env(episode="hand", encoding="relative")
group = {"seats": aec.possible_agents}
env = PettingZooWrapper(aec, use_mask=True, categorical_actions=True, group_map=group, seed=0)

size = aec.encoding.size
net = MLP(size, aec.encoding.num_actions, num_cells=[64, 64])
actor = ProbabilisticActor(
    TensorDictModule(net, [("observation", "observation")], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]), in_keys=[("observation", "observation")])
loss = ClipPPOLoss(actor, critic, normalize_advantage=True)
optimizer = torch.optim.Adam(loss.parameters(), 1e-3)


def policy(table: TensorDict) -> TensorDict:
    actor(table["seats"])  # for all four seats; the wrapper takes the action of the one to act
    return table


agent = FunctionAgent(lambda seen: net(torch.from_numpy(seen)).detach(), "relative")
measure("untrained", agent)

for _ in range(0, steps, ROLLOUT):
    with torch.no_grad():
        rollout = env.rollout(ROLLOUT, policy, break_when_any_done=False)
        acting = rollout["seats", "mask"]  # (T, seats)
        decisions = critic(rollout["seats"][acting])

    # TorchRL's GAE would follow the table's steps. Rewards arrive off turn, so follow each seat's own.
    rewards, done = rollout["next", "seats", "reward"].view(ROLLOUT, 1, -1), rollout["next", "done"]
    credit = spades_env.credit_rewards(
        acting.int().argmax(1, keepdim=True).numpy(), rewards.numpy(), done.numpy()
    )
    decisions["advantage"] = torch.from_numpy(credit.advantages(decisions["state_value"].numpy()))
    decisions["value_target"] = decisions["advantage"] + decisions["state_value"]
    decisions = decisions[torch.from_numpy(credit.complete[:, 0])]

    for _ in range(EPOCHS):
        for rows in torch.randperm(len(decisions)).split(MINIBATCH):
            parts = loss(decisions[rows])
            optimizer.zero_grad()
            (parts["loss_objective"] + parts["loss_critic"] + parts["loss_entropy"]).backward()
            optimizer.step()

measure("trained", agent)
