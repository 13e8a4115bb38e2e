"""Self-play PPO that never leaves the device, in JAX. Usage: python examples/jax_ppo.py [STEPS] [FILE]

Then, from this folder: spades eval jax_ppo:load,path=FILE greedy
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from measure import measure
from pgx.experimental import auto_reset
from safetensors.numpy import load_file, save_file

from spades_agents.function import FunctionAgent
from spades_env.jax import Spades

TABLES, HORIZON, MINIBATCHES, HIDDEN, CLIP, ENTROPY, LAMBDA = 256, 64, 16, 128, 0.2, 0.01, 0.9
CARD_FEATURES, IS_SPADE = 10, np.arange(4)[:, None] == 3
env = Spades(episode="hand")


def features(observation):
    """From (n, D) `flat` observations: (n, F) about the table, and (n, 52, CARD_FEATURES) about each card.

    A network that sees only cards by name has to learn 52 times over what a winning card is.
    """
    seen, n = env.encoding.layout.split(observation), len(observation)
    hand, out = (each.reshape(n, 4, 13) for each in (seen["hand"], 1 - seen["hand"] - seen["played"].sum(1)))
    above, below = out @ np.tri(13, k=-1), out @ np.tri(13, k=-1).T
    best = (seen["trick"] * seen["winning"][..., None]).sum(1).reshape(n, 4, 13)
    wins = best @ np.tri(13, k=-1).T + IS_SPADE * best[:, :3].sum((1, 2), keepdims=True)
    length, top = hand.sum(2, keepdims=True), above == 0
    may_be_trumped = seen["voids"][:, 1::2].max(1)[..., None] * ~IS_SPADE
    each_card = (
        above / 4,
        below / 4,
        top,
        wins,
        wins * top,
        wins * below / 4,
        IS_SPADE,
        length / 4,
        may_be_trumped,
    )
    cards = jnp.stack(jnp.broadcast_arrays(*each_card, (hand @ np.tri(13, k=-1).T) == 0), -1)
    short = (seen["bids"] @ np.arange(14)) / 4 - seen["tricks"]
    high_cards = jnp.stack([hand[:, :3].sum(1), hand[:, 3]], 1)[..., 7:]
    table = [seen[name] for name in ("phase", "led", "winning", "dealer", "tricks", "voids")]
    table += [seen["trick"].sum(2), seen["bids"][..., 0], short, short[:, :2] + short[:, 2:], high_cards]
    table += [length / 4, length < 2, (hand * top).sum(2), (best * above).sum((1, 2)) / 4]
    return jnp.concatenate([part.reshape(n, -1) for part in table], 1), cards.reshape(n, 52, -1)


def network(weights, observation):
    """Return (n, 66) logits and (n,) values. A card's logit is a weighted sum of its features."""
    hidden, cards = features(observation)
    for layer in "12":
        hidden = jax.nn.relu(hidden @ weights["w" + layer] + weights["b" + layer])
    card_weights, bids, value = jnp.split(
        hidden @ weights["w3"] + weights["b3"], [CARD_FEATURES, CARD_FEATURES + 14], 1
    )
    return jnp.concatenate([(cards * card_weights[:, None]).sum(2), bids], 1), value[:, 0]


def new_weights(key):
    """Return randomly initialised weights, with small ones in the last layer."""
    sizes, weights = (
        (features(jnp.zeros((1, env.encoding.size)))[0].size, HIDDEN, HIDDEN, CARD_FEATURES + 15),
        {},
    )
    for layer, gain in enumerate((1.4, 1.4, 0.01), 1):
        shape = sizes[layer - 1 : layer + 1]
        weights[f"w{layer}"] = (
            jax.random.normal(jax.random.fold_in(key, layer), shape) * gain / shape[0] ** 0.5
        )
        weights[f"b{layer}"] = jnp.zeros(shape[1])
    return weights


def policy_and_value(weights, observation, mask):
    """Return (n, 66) log-probabilities over the legal actions, and (n,) values."""
    logits, value = network(weights, observation)
    return jax.nn.log_softmax(jnp.where(mask, logits, -1e9)), value


def rollout(weights, state, key):
    """Play HORIZON steps at every table. Returns the last state, and each step's decisions and outcomes."""

    def turn(state, key):
        key, deal_key = jax.random.split(key)
        log_probs, value = policy_and_value(weights, state.observation, state.legal_action_mask)
        action = jax.random.categorical(key, log_probs)
        after = jax.vmap(auto_reset(env.step, env.init))(state, action, jax.random.split(deal_key, TABLES))
        decision = state.observation, state.legal_action_mask, action, log_probs[jnp.arange(TABLES), action]
        return after, (decision, (state.current_player, value, after.rewards, after.terminated))

    return jax.lax.scan(turn, state, jax.random.split(key, HORIZON))


def returns(outcomes):
    """Compute λ-returns and advantages along each seat's own decisions, and flag those that are complete."""

    def back(ahead, outcome):
        seat, value, rewards, ended = outcome
        # (tables, seats): what lies ahead of each seat. A hand's points all come with its last card.
        future, known = jnp.where(ended[:, None], rewards, ahead[0]), ended[:, None] | ahead[1]
        acts = seat[:, None] == jnp.arange(4)
        is_known = (known & acts).any(1)
        target = jnp.where(is_known, (future * acts).sum(1), value)
        blend = LAMBDA * target + (1 - LAMBDA) * value
        return (jnp.where(acts, blend[:, None], future), known | acts), (target, target - value, is_known)

    nothing = jnp.zeros((TABLES, 4)), jnp.zeros((TABLES, 4), bool)
    return jax.lax.scan(back, nothing, outcomes, reverse=True)[1]


def loss(weights, batch):
    """The PPO loss over a minibatch's complete decisions."""
    (observation, mask, action, old_log_prob), (target, advantage, known) = batch
    log_probs, value = policy_and_value(weights, observation, mask)
    ratio = jnp.exp(log_probs[jnp.arange(len(action)), action] - old_log_prob)
    advantage = (advantage - advantage.mean(where=known)) / (advantage.std(where=known) + 1e-8)
    surrogate = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(1)
    return (0.5 * (value - target) ** 2 - surrogate - ENTROPY * entropy).mean(where=known)


def train(weights, key, rounds):
    """Run `rounds` of one rollout and one epoch of updates, and return the new weights."""
    rate = optax.linear_schedule(2e-3, 0, rounds * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))

    def learn(learner, batch):
        weights, moments = learner
        updates, moments = optimizer.update(jax.grad(loss)(weights, batch), moments)
        return (optax.apply_updates(weights, updates), moments), None

    def one_round(carried, key):
        learner, state = carried
        state, (decisions, outcomes) = rollout(learner[0], state, key)
        # Tables are staggered, so a few steps of them all are a fair sample: there is no need to shuffle.
        batches = jax.tree.map(
            lambda each: each.reshape(MINIBATCHES, -1, *each.shape[2:]), (decisions, returns(outcomes))
        )
        return (jax.lax.scan(learn, learner, batches)[0], state), None

    key, deal_key = jax.random.split(key)
    state = jax.vmap(env.init_staggered)(jax.random.split(deal_key, TABLES))
    start = (weights, optimizer.init(weights)), state
    (weights, _), _ = jax.lax.scan(one_round, start, jax.random.split(key, rounds))[0]
    return weights


def as_agent(weights):
    """Wrap the weights as an agent that plays the likeliest legal action."""
    return FunctionAgent(jax.jit(lambda seen: network(weights, seen)[0]), "flat")


def load(path="jax_ppo.safetensors"):
    """Return the agent that an earlier run saved."""
    return as_agent(load_file(path))


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
    path = sys.argv[2] if len(sys.argv) > 2 else "jax_ppo.safetensors"
    weights_key, train_key = jax.random.split(jax.random.key(0))
    weights = new_weights(weights_key)
    measure("untrained", as_agent(weights))
    weights = jax.jit(train, static_argnums=2)(weights, train_key, -(-steps // (TABLES * HORIZON)))
    save_file(jax.device_get(weights), path)
    measure("trained", load(path))
