"""Tree search on the device: mctx's Gumbel search over sampled deals, guided by `champion` and its critic.

python examples/mctx_search.py [HANDS] plays it against `champion` alone. It needs pip install mctx.
"""

import sys

import jax
import jax.numpy as jnp
import mctx

from spades_agents.champion import champion_critic, network
from spades_agents.jax import evaluate, load
from spades_env.jax import Spades

DEALS, SIMULATIONS = 8, 8
ENV, CHAMPION, CRITIC = Spades(encoding="slots"), load("champion"), jax.device_put(champion_critic())


def judge(states):
    """Masked logits, and the hand's worth for the team that is to act."""
    logits = network.policy(jnp, CHAMPION.weights, states.observation).logits
    values = network.critic(jnp, CRITIC, states.observation, jax.vmap(ENV.hidden_cards)(states)).value
    return jnp.where(states.legal_action_mask, logits, -1e9), values * ~states.terminated


def expand(_params, _key, actions, states):
    after = jax.vmap(ENV.step)(states, actions)
    rewards = after.rewards[jnp.arange(DEALS), states.current_player]
    same_team = after.current_player % 2 == states.current_player % 2
    (logits, values), sign = judge(after), jnp.where(same_team, 1.0, -1.0)
    return mctx.RecurrentFnOutput(reward=rewards, discount=sign, prior_logits=logits, value=values), after


def search(state, key):
    """One tree for each deal that the seat might be in. The true hidden cards are never read."""
    deal_key, search_key = jax.random.split(key)
    deals = jax.vmap(ENV.resample, (None, 0))(state, jax.random.split(deal_key, DEALS))
    (logits, values), illegal = judge(deals), ~deals.legal_action_mask
    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=deals)
    found = mctx.gumbel_muzero_policy(
        None, search_key, root, expand, SIMULATIONS, illegal, max_num_considered_actions=4, gumbel_scale=0
    )
    return found.action_weights.mean(0).argmax()


if __name__ == "__main__":
    hands = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print(evaluate(search, CHAMPION, jax.random.key(0), hands, encoding="slots"))
