"""Recurrent MAPPO by self-play on whole games, in one file. Copy it, and change it.

    python training/train_mappo.py runs/mappo/seed-1 --seed 1
    spades eval runs/mappo/seed-1 greedy

All seats share one actor, and each has its own memory, which lasts for a game. The actor sees only its own
view, and also learns to say who holds the cards that it can't see. The critic is shown those cards.

Shapes: T steps at N tables become S = N × seats sequences of up to L decisions.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.loading.weights import RUN_WEIGHTS, Header, save_weights
from spades_env import BatchEnv, InputError, Timestep, seat_sequences

TABLES, HORIZON, SEQUENCES = 128, 128, 32  # a minibatch is this many of the 512 sequences
WIDTH, MEMORY = 128, 32
RATE, CLIP, GAMMA, LAMBDA, ENTROPY, BELIEF = 3e-3, 0.2, 1.0, 0.8, 0.01, 0.5
BARRIER = 0.01  # early play is too poor for high bids, and an entropy bonus alone lets them die out


class Actor(nn.Module):
    """The policy. `spades eval` runs these layers itself, at any width, and refuses a file of other ones."""

    def __init__(self, features: int, actions: int, labels: int) -> None:
        super().__init__()
        self.embed, self.cell = nn.Linear(features, WIDTH), nn.GRUCell(WIDTH, MEMORY)
        self.body = nn.Linear(WIDTH + MEMORY, WIDTH)
        self.policy, self.beliefs = nn.Linear(WIDTH, actions), nn.Linear(WIDTH, labels)

    def forward(self, observations: Tensor, first: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """From (L, S, D) and (L, S), and (S, MEMORY): (L, S, WIDTH) for the heads, and the last memory."""
        now, memories = self.embed(observations).relu(), []
        for seen, forget in zip(now, first, strict=True):
            memory = self.cell(seen, memory * ~forget[:, None])
            memories.append(memory)
        return self.body(torch.cat([now, torch.stack(memories)], -1)).relu(), memory

    def log_probs(self, features: Tensor, masks: Tensor) -> Tensor:
        """(..., A) log-probabilities of the actions."""
        return self.policy(features).masked_fill(masks == 0, -1e9).log_softmax(-1)


class Critic(nn.Module):
    """The value for the team of the seat to act, with every hand open."""

    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features + labels, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, 1),
        )

    def forward(self, observations: Tensor, hidden: Tensor) -> Tensor:
        """(...) values from (..., D) observations and (..., other seats, cards) labels."""
        return self.layers(torch.cat([observations, hidden.flatten(-2)], -1))[..., 0]


def inputs(env: BatchEnv, now: Timestep) -> tuple[Tensor, Tensor, Tensor]:
    """The observations and masks of the seats to act, and the cards that are hidden from them."""
    hidden = torch.from_numpy(env.hidden_cards()).flatten(2)
    return torch.from_numpy(now.observation), torch.from_numpy(now.action_mask), hidden


@torch.no_grad()
def play(
    env: BatchEnv, now: Timestep, actor: Actor, critic: Critic, memory: Tensor
) -> tuple[Timestep, dict[str, Tensor]]:
    """Play HORIZON steps, and update the (N, seats, MEMORY) `memory`. The sequences are (L, S, ...)."""
    began, tables = memory.flatten(0, 1).clone(), np.arange(env.num_envs)
    decisions, outcomes, goes_on = [], [], torch.zeros(1, env.num_envs, dtype=torch.bool)
    for _ in range(HORIZON):
        observation, mask, hidden = inputs(env, now)
        features, memory[tables, now.seat] = actor(observation[None], goes_on, memory[tables, now.seat])
        log_probs = actor.log_probs(features[0], mask)
        action = torch.multinomial(log_probs.exp(), 1)
        seat, now = now.seat, env.step(action[:, 0].numpy())
        done = now.terminated | now.truncated
        memory[done] = 0
        decisions.append((observation, mask, hidden, action, log_probs.gather(1, action)))
        outcomes.append((seat, now.rewards, done))

    sequences = seat_sequences(*zip(*outcomes, strict=True))
    names = "observation", "mask", "hidden", "action", "log_prob"
    steps = dict(zip(names, map(torch.stack, zip(*decisions, strict=True)), strict=True))
    steps["value"] = critic(steps["observation"], steps["hidden"])
    data = {name: sequences.gather(each) for name, each in steps.items()}

    # The rollout stops on one seat's turn, but all need a value there. One team's gain is the other's loss.
    observation, _, hidden = inputs(env, now)
    is_ours = (now.seat[:, None] - np.arange(env.rules.players)) % 2 == 0
    last_values = critic(observation, hidden).numpy()[:, None] * np.where(is_ours, 1, -1)
    advantage = torch.from_numpy(sequences.advantages(data["value"].numpy(), last_values, GAMMA, LAMBDA))
    valid, first = torch.from_numpy(sequences.valid), torch.from_numpy(sequences.first)
    return now, data | {
        "target": data["value"] + advantage,
        "advantage": (advantage - advantage[valid].mean()) / (advantage[valid].std() + 1e-8),
        "valid": valid,
        "first": first,
        "memory": began[None],
    }


def losses(actor: Actor, critic: Critic, data: dict[str, Tensor]) -> dict[str, Tensor]:
    """The parts of the loss on some whole sequences."""
    features = actor(data["observation"], data["first"], data["memory"][0])[0][data["valid"]]
    real = {name: each[data["valid"]] for name, each in data.items() if name != "memory"}
    log_probs, advantage = actor.log_probs(features, real["mask"]), real["advantage"]
    ratio = (log_probs.gather(1, real["action"]) - real["log_prob"]).exp()[:, 0]
    hidden = real["hidden"].float()
    holders = actor.beliefs(features).view_as(hidden).log_softmax(1)
    return {
        "policy": -torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean(),
        "entropy": -(log_probs.exp() * log_probs).sum(1).mean(),
        "barrier": -(log_probs * real["mask"]).sum(1).mean(),
        "belief": -(holders * hidden).sum() / hidden.sum(),
        "value": (critic(real["observation"], hidden) - real["target"]).square().mean(),
    }


@torch.no_grad()
def save(folder: Path, env: BatchEnv, now: Timestep, actor: Actor) -> None:
    """Write the actor as a run folder's weights, with a probe by which a loader checks its own layers."""
    probe = torch.from_numpy(now.observation[:4])
    features, _ = actor(probe[:, None], torch.zeros(4, 1, dtype=torch.bool), torch.zeros(1, MEMORY))
    tensors = actor.state_dict() | {"probe.observations": probe, "probe.logits": actor.policy(features[:, 0])}
    header = Header("recurrent", env.rules, env.encoding.name, env.encoding.version, trained_with=())
    save_weights(folder / RUN_WEIGHTS, {name: each.numpy() for name, each in tensors.items()}, header)


def train(folder: Path, seed: int, steps: int, rules: str) -> Actor:
    """Train for about `steps` decisions, and save in `folder` after each twentieth of them."""
    torch.manual_seed(seed)
    env = BatchEnv(TABLES, rules, seed, encoding="relative", skip_forced=True)
    if env.rules.teams != 2:
        raise InputError(f"The critic is for two teams, and these rules have {env.rules.teams}.")
    if (folder / RUN_WEIGHTS).exists():
        raise InputError(f"{folder} already holds a trained agent. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)

    now, memory = env.reset(), torch.zeros(TABLES, env.rules.players, MEMORY)
    features, labels = env.encoding.size, env.hidden_cards()[0].size
    actor, critic = Actor(features, env.encoding.num_actions, labels), Critic(features, labels)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], betas=(0.9, 0.99), fused=True)

    rounds = max(1, round(steps / (TABLES * HORIZON)))
    for number in range(rounds):
        left = 1 - number / rounds
        optimizer.param_groups[0]["lr"] = RATE * left
        weights = {"policy": 1, "value": 1, "belief": BELIEF, "entropy": -ENTROPY, "barrier": BARRIER * left}
        now, data = play(env, now, actor, critic, memory)
        # Sequences of about one length go together, so that little of a minibatch is padding.
        lengths = data["valid"].sum(0)
        minibatches = lengths.argsort(stable=True).split(SEQUENCES)
        for index in torch.randperm(len(minibatches)):
            chosen = minibatches[index]
            longest = lengths[chosen].max()
            parts = losses(actor, critic, {name: each[:longest, chosen] for name, each in data.items()})
            optimizer.zero_grad()
            sum(weights[name] * part for name, part in parts.items()).backward()
            for network in actor, critic:
                nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
        if 20 * (number + 1) // rounds > 20 * number // rounds:
            save(folder, env, now, actor)
            figures = ", ".join(f"{name} {parts[name].item():.4f}" for name in ("entropy", "belief", "value"))
            done = (number + 1) * TABLES * HORIZON
            print(f"{done:,} decisions, {time.process_time():.0f} CPU-seconds: {figures}", flush=True)
    return actor


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("runs/mappo"), help="default: runs/mappo"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=6_000_000, help="decisions; default: %(default)s")
    parser.add_argument("--rules", default="standard", help="a preset or a TOML file, with two teams")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the layers are too small to share
    torch.set_flush_denormal(True)
    try:
        train(**vars(arguments))
    except (InputError, OSError) as error:
        parser.error(str(error))
    print(f"Now try: spades eval {arguments.folder} greedy")
