"""PPO for Spades that never leaves the accelerator, in one file to copy and change.

    python training/train_jax.py --out runs/gpu
    python training/train_jax.py --out runs/cpu --preset cpu
    python training/train_jax.py --out runs/tuned --init champion --opponents heuristic-imitation
    python training/train_jax.py --out runs/gpu --resume

A round plays one whole hand at every table, and learns from it once, so it needs no bootstrapping. Scores
carry over, so hands are met at every stage of a game. The tables are sharded over all devices.
"""

import argparse
import csv
import functools
import io
import math
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

import filelock
import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
import tomlkit
from jax import Array
from pydantic import Field
from rich.console import Console
from rich.progress import Progress

import spades_agents
from spades_agents import champion
from spades_agents.arena import evaluate
from spades_agents.champion import network
from spades_agents.jax import Population, load, weights_of
from spades_agents.loading.loader import Loader
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import RUN_WEIGHTS, Header, marks, read_weights, save_weights
from spades_env import InputError, Rules
from spades_env.cards import CARDS, NIL, RANKS, SPADES
from spades_env.engine.table import OVER
from spades_env.files import write_file
from spades_env.game.words import inert_cell
from spades_env.jax import Spades, core
from spades_env.jax.core import DECK, SEATS, GameArrays
from spades_env.rules import as_rules
from spades_env.settings import Settings, read_toml

Tree = Any
DECISIONS = 52  # in a hand: 4 bids and 12 tricks, as the last is forced
HIGH_BID = 8
POINTS = 100  # rewards and values are in hundreds of points
DTYPE = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
RECIPE, METRICS, STATE, STATE_FORMAT = "recipe.toml", "metrics.csv", "state.safetensors", "1"


class Recipe(Settings):
    """Every setting of a run. The defaults are the `gpu` preset."""

    format: Literal[2] = 2
    learner: Literal["jax-ppo"] = "jax-ppo"
    rules: Rules = Field(default_factory=Rules)
    """A preset's name or a TOML file, with two teams and rules that the JAX port plays."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the first weights, the deals and the sampled actions."""
    steps: int | None = Field(None, gt=0)
    """The budget in the learner's decisions."""
    minutes: float | None = Field(None, gt=0)
    """The budget in time, after compiling. With both, the first to run out ends the run."""
    init: str | None = None
    """Start from the weights and rules of champion, or of a run folder of this script."""
    opponents: tuple[str, ...] = ()
    """Agents for the other team, shared out among the tables. By default, the learner."""
    partners: tuple[str, ...] = ()
    """Agents for the learner's partner. By default, the learner."""
    tables: int = Field(16384, gt=0, le=2**20)
    """Hands in a round."""
    minibatches: int = Field(32, gt=0)
    """Updates in a round."""
    suit: int = Field(256, gt=0, le=4096)
    """The width of the layers that the suits share. With init, the sizes are those of its weights."""
    trunk: int = Field(512, gt=0, le=4096)
    """The width of the trunk."""
    blocks: int = Field(2, ge=0, le=32)
    """The policy's residual blocks."""
    critic_blocks: int = Field(3, ge=0, le=32)
    """The critic's."""
    rate: float = Field(0.002, gt=0)
    """The peak learning rate. It falls in a line to nearly 0."""
    decay: float = Field(0.02, ge=0)
    """Weight decay."""
    trace: float = Field(0.75, ge=0, le=1)
    """The λ of the returns."""
    clip: float = Field(0.2, gt=0)
    """PPO's clip range."""
    entropy: float = Field(1.5, gt=0)
    """The first entropy bonus, in points."""
    final_entropy: float = Field(0.2, gt=0)
    """The last."""
    winning: float = Field(0.8, ge=0, le=1)
    """The share of the reward that is the change in the chance to win. The rest is the margin."""
    belief: float = Field(0.1, ge=0)
    """The weight of the loss for guessing the hidden cards."""
    lenient: float = Field(0.06, ge=0, le=1)
    """The share of the run in which bidding nil earns a bonus. Without it, nil is never learned."""
    lopsided: float = Field(0.01, ge=0, le=1)
    """The share of deals that give one seat a very strong hand. Without them, high bids are never found."""
    checkpoints: int = Field(20, gt=0, le=10_000)
    """How often the run is saved and evaluated."""
    eval_against: tuple[str, ...] = ("heuristic",)
    """Any agents, for the matches of metrics.csv. They are played on the CPU, while training goes on."""
    eval_games: int = Field(200, ge=0)
    """Games in each of those."""

    @property
    def learners(self) -> np.ndarray:
        """The seats that learn. With partners alone, each team is a learner and a partner."""
        return np.array(
            [s for s in SEATS if not (self.opponents and s % 2) and not (self.partners and s > 1)]
        )

    @property
    def round_steps(self) -> int:
        """The learner's decisions in a round."""
        return self.tables * RANKS * len(self.learners)

    def leniency(self, progress: Array) -> Array:
        """1 at the start, falling to 0 over the lenient share of the run."""
        return (1 - progress / self.lenient).clip(0) if self.lenient else 0 * progress

    def progress(self, rounds: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        by_steps = rounds * self.round_steps / (self.steps or math.inf)
        return min(max(by_steps, seconds / 60 / (self.minutes or math.inf)), 1)


SMALL = {"tables": 256, "minibatches": 8, "suit": 48, "trunk": 96, "blocks": 1, "critic_blocks": 1}
PRESETS = {
    "gpu": {"steps": 3_700_000_000},
    "cpu": SMALL | {"steps": 8_000_000, "rate": 0.004, "trace": 0.85, "lenient": 0.4, "winning": 0.3},
}
FINE_TUNING = {"rate": 0.0002, "entropy": 0.3, "final_entropy": 0.1, "lenient": 0.0}
"""What `init` changes in a preset, so that a trained policy isn't shaken apart."""


class State(NamedTuple):
    """All that passes from round to round."""

    nets: Tree  # policy, critic and chance
    moments: Tree
    boards: GameArrays  # (tables,), each before its first bid


# Networks


def new_weights(key: Array, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """Random matrices, small for the outputs and large for the sparse inputs, and zero biases."""
    gains = {"out": 0.05, "down": 0.5, "suit": 2.5, "context": 2.5}
    rng, weights = np.random.default_rng(np.asarray(jax.random.key_data(key))), {}
    for name, shape in shapes.items():
        gain = next((gain for start, gain in gains.items() if name.startswith(start)), 1.2) * (len(shape) > 1)
        weights[name] = np.float32(rng.normal(0, gain / shape[0] ** 0.5, shape))
    return jax.device_put(weights)


def new_optimizer(decay: float) -> optax.GradientTransformation:
    """Muon for the hidden matrices and Adam for the rest, at a learning rate of 1 that the caller scales."""

    def by_muon(path: Any, weight: Array) -> Any:
        is_hidden = weight.ndim == 2 and path[0].key != "chance" and not path[-1].key.startswith("out")
        return optax.contrib.MuonDimensionNumbers() if is_hidden else None

    return optax.contrib.muon(
        1.0,
        beta=0.9,
        adam_b2=0.98,
        weight_decay=decay,
        adam_weight_decay=decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=functools.partial(jax.tree.map_with_path, by_muon),
    )


def narrowed(weights: Tree) -> Tree:
    """The weights in the type that the device computes in."""
    return jax.tree.map(lambda weight: weight.astype(DTYPE), weights)


CHANCE_SHAPES = {"a": (48, 64), "a_bias": (64,), "b": (64, 64), "out": (64, 1)}


def chance(rules: Rules, weights: Tree, scores: Array, bags: Array, dealer: Array) -> Array:
    """(tables,) logits of team 0's chance to win, between hands: a learned correction to the lead."""

    def side(team: int) -> Array:
        own, other = scores[:, team], scores[:, 1 - team]
        near = [((rules.target - each[:, None]) / 20 - np.arange(12)).clip(0, 1) for each in (own, other)]
        plain = [
            own / rules.target,
            other / rules.target,
            ((own - other) / 100).clip(-5, 5),
            dealer % 2 == team,
        ]
        by_bags = [jax.nn.one_hot(bags[:, each], 10) for each in (team, 1 - team)]
        x = jnp.concatenate([jnp.stack(plain, 1), *near, *by_bags], 1)
        x = jax.nn.relu(jax.nn.relu(x @ weights["a"] + weights["a_bias"]) @ weights["b"])
        return (own - 0.8 * rules.bag_penalty / rules.bag_limit * bags[:, team]) / 150 + (x @ weights["out"])[
            :, 0
        ]

    return side(0) - side(1)


def log_softmax(logits: Array, mask: Array) -> Array:
    """Log-probabilities in float32, with none for what is illegal."""
    return jax.nn.log_softmax(jnp.where(mask, jnp.float32(logits), -1e9))


# A round


def one_round(c: Recipe, state: State, others: Tree, key: Array, progress: Array) -> tuple[State, Tree]:
    """Play, work out the returns, learn, and deal again, on one device's share of the tables."""
    play_key, deal_key = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index("tables")))
    after, margins, decisions = play_hand(c, state, others, play_key)
    rewards, chances = rewards_of(c, state, after, margins, progress)
    data = with_targets(c, state, after, decisions, rewards)
    ends = state.boards.scores, state.boards.bags, state.boards.dealer, chances

    rate = c.rate * jnp.minimum(0.1 + progress / 0.01, 1) * (1.01 - progress)
    size = len(margins) // c.minibatches

    def learn(learner: Tree, number: Array) -> tuple[Tree, Tree]:
        nets, moments = learner
        batch = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, number * size, size, 1), data)
        own_ends = [jax.lax.dynamic_slice_in_dim(x, number * size, size) for x in ends]
        found = jax.grad(functools.partial(loss, c), has_aux=True)(nets, batch, own_ends, progress)
        gradients, figures = jax.lax.pmean(found, "tables")
        updates, moments = new_optimizer(c.decay).update(gradients, moments, nets)
        return (jax.tree.map(lambda weight, update: weight + rate * update, nets, updates), moments), figures

    (nets, moments), figures = jax.lax.scan(learn, (state.nets, state.moments), jnp.arange(c.minibatches))
    boards = jax.vmap(functools.partial(next_deal, c))(after, jax.random.split(deal_key, len(margins)))
    bids = after.bids[:, c.learners]
    figures |= {"bid": bids, "nil_rate": bids == 0, "weight_norm": optax.tree.norm(nets)}
    return State(nets, moments, boards), jax.lax.pmean(jax.tree.map(jnp.mean, figures), "tables")


def play_hand(c: Recipe, state: State, others: Tree, key: Array) -> tuple[GameArrays, Array, Tree]:
    """Return the scored boards, team 0's margins, and the learner's decisions as (in order, tables, ...)."""
    env, policy = Spades(c.rules, "hand", encoding="slots", dtype="int8"), narrowed(state.nets["policy"])

    def turn(tables: Any, key: Array) -> tuple[Any, Tree]:
        seat, mask, keys = tables.current_player, tables.legal_action_mask, jax.random.split(key, 3)
        log_probs = log_softmax(network.policy(jnp, policy, tables.observation).logits, mask)
        action = jax.random.categorical(keys[0], log_probs)
        kept = {"observation": tables.observation, "mask": mask, "seat": seat}
        kept |= {"action": action, "log_prob": at(log_probs, action), "tricks": tables.board.tricks}
        kept["hidden"] = jax.vmap(env.hidden_cards)(tables)
        for role, theirs, own in ("partners", seat > 1, keys[1]), ("opponents", seat % 2 == 1, keys[2]):
            if role in others:
                action = jnp.where(theirs, others[role](tables, jax.random.split(own, len(seat))), action)
        return jax.vmap(env.step)(tables, action), kept

    def forced(_: Array, tables: Any) -> Any:
        return jax.vmap(env.step)(tables, tables.legal_action_mask.argmax(1))

    tables, kept = jax.lax.scan(turn, jax.vmap(env.state_at)(state.boards), jax.random.split(key, DECISIONS))
    tables = jax.lax.fori_loop(0, len(SEATS), forced, tables)
    if len(c.learners) < len(SEATS):
        own = jnp.argsort(~jnp.isin(kept["seat"], c.learners), 0, stable=True)[: RANKS * len(c.learners)]
        kept = jax.tree.map(lambda x: x[own, jnp.arange(own.shape[1])], kept)
    return tables.board, tables.rewards[:, 0], kept


def at(rows: Array, places: Array) -> Array:
    """`rows[..., places]`, by a sum, which has a faster gradient than an index."""
    return jnp.where(places[..., None] == np.arange(rows.shape[-1]), rows, 0).sum(-1)


def rewards_of(
    c: Recipe, state: State, after: GameArrays, margins: Array, progress: Array
) -> tuple[Array, Array]:
    """Return team 0's rewards for the hand, and its chances to win after it."""

    def chances(board: GameArrays, lead: int = 0, passed: int = 0) -> Array:
        scores = board.scores + np.array([lead, -lead]) // 2
        return jax.nn.sigmoid(
            chance(c.rules, state.nets["chance"], scores, board.bags, board.dealer + passed)
        )

    before, result = state.boards, (1 + jnp.sign(after.scores[:, 0] - after.scores[:, 1])) / 2
    ahead = jnp.where(after.phase == OVER, result, chances(after, passed=1))
    # A chance is paid at its price in points at this score, so a game that is nearly decided still counts.
    slope = jnp.maximum((chances(before, POINTS) - chances(before, -POINTS)) / 2, 0.1)
    rewards = c.winning * (ahead - chances(before)) / slope + (1 - c.winning) * margins
    if c.rules.nil:  # a bonus for trying, which leaves the whole stake on making it
        nils = (after.bids == 0) @ np.array([1, -1, 1, -1])
        rewards += c.leniency(progress) * c.rules.nil_points / POINTS * nils
    return rewards, ahead


def with_targets(c: Recipe, state: State, after: GameArrays, kept: Tree, rewards: Array) -> Tree:
    """Add one λ-return through all the learner's seats, from team 0's (tables,) rewards."""

    def judged(step: Tree) -> Array:
        return jnp.float32(network.critic(jnp, critic, step["observation"], step["hidden"]).value)

    def back(future: Array, value: Array) -> tuple[Array, Array]:
        return c.trace * future + (1 - c.trace) * value, future

    critic, sign = narrowed(state.nets["critic"]), 1 - 2 * (kept["seat"] % 2)
    values = jax.lax.map(judged, kept)
    returns = jax.lax.scan(back, rewards, values * sign, reverse=True)[1] * sign
    to_come = jnp.take_along_axis(after.tricks - kept["tricks"], (kept["seat"][..., None] + SEATS) % 4, 2)
    return kept | {"returns": returns, "advantage": returns - values, "to_come": to_come}


def loss(c: Recipe, nets: Tree, batch: Tree, ends: Tree, progress: Array) -> tuple[Array, Tree]:
    """PPO's loss, with those of the critic, the beliefs and the chance to win."""
    seen, hidden, returns = (batch[name] for name in ("observation", "hidden", "returns"))
    own = network.policy(jnp, narrowed(nets["policy"]), seen)
    judged = network.critic(jnp, narrowed(nets["critic"]), seen, hidden)
    log_probs, advantage = log_softmax(own.logits, batch["mask"]), batch["advantage"]
    ratio = jnp.exp(at(log_probs, batch["action"]) - batch["log_prob"])
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - c.clip, 1 + c.clip) * advantage).mean()
    entropy = -jnp.where(batch["mask"], jnp.exp(log_probs) * log_probs, 0).sum(-1).mean()
    holders = jax.nn.log_softmax(jnp.float32(own.holders), -3)
    belief = -(holders * hidden).sum() / hidden.sum(dtype=jnp.float32)
    value_loss = jnp.square(judged.value - returns).mean()
    side_losses = (
        0.1 * jnp.square(judged.tricks - jnp.float32(batch["to_come"])).mean()
        + 0.03 * jnp.square(own.value - returns).mean()
        + optax.sigmoid_binary_cross_entropy(chance(c.rules, nets["chance"], *ends[:3]), ends[3]).mean()
    )
    # A bid that is never tried is never learned, so early on a seat is shown the bid that matches its tricks:
    # any bid while the run is lenient, and a high one for the first half.
    won = batch["to_come"][..., 0]
    urge = 2 * c.leniency(progress) + (c.lopsided > 0) * (won >= HIGH_BID) * (1 - 2 * progress).clip(0)
    hint = -jnp.where(at(batch["mask"], NIL + won) > 0, urge * at(log_probs, NIL + won), 0).mean()

    bonus = c.entropy * (c.final_entropy / c.entropy) ** progress / POINTS
    total = -gain - bonus * entropy + c.belief * belief + value_loss + side_losses + 0.1 * hint
    return total, {"loss": total, "entropy": entropy, "value_loss": value_loss, "belief_loss": belief}


def next_deal(c: Recipe, after: GameArrays, key: Array) -> GameArrays:
    """One table's next hand. A game that is over or hopeless makes way for a new one."""
    rules, keys = c.rules, jax.random.split(key, 5)
    luck, fresh = jax.random.uniform(keys[0], (5,)), core.new_game(rules, keys[1])
    # Some games begin at random scores, which their own play would seldom reach.
    scores = jax.random.randint(keys[2], (2,), 0, rules.target)
    bags = scores % rules.bag_limit * (rules.bag_penalty > 0)
    fresh = core.select(luck[0] < 0.2, fresh._replace(scores=scores, bags=bags), fresh)
    restarts = (after.phase == OVER) | (after.hands >= 25) | (after.scores.min() < -0.8 * rules.target)
    board = core.select(restarts, fresh, core.next_hand(rules, after))

    # In a lopsided deal one seat picks first, with a taste for spades and for high cards.
    taste = 1.5 * luck[2] * (DECK // RANKS == SPADES) + 2.5 * luck[3] * (DECK % RANKS) / RANKS
    picked = jnp.argsort(jnp.argsort(jax.random.uniform(keys[3], (CARDS,)) - taste)) < RANKS
    order = jnp.where(picked, DECK, CARDS + jax.random.permutation(keys[4], CARDS))
    lopsided = (core.owners(order) + jnp.int8(4 * luck[4])) % 4
    return board._replace(owner=jnp.where(luck[1] < c.lopsided, lopsided, board.owner))


# A run


def first_state(c: Recipe, resuming: bool) -> State:
    """Random weights or those of `init`, and new games."""
    keys = jax.random.split(jax.random.key(c.seed), 4)
    nets = {
        "policy": new_weights(keys[0], network.Widths(c.suit, c.trunk, c.blocks).shapes()),
        "critic": new_weights(keys[1], network.Widths(c.suit, c.trunk, c.critic_blocks).shapes(True)),
        "chance": new_weights(keys[2], CHANCE_SHAPES),
    }
    if c.init and not resuming:
        for net, tensors in initial_nets(c.init).items():
            nets[net] = jax.device_put({name: np.float32(tensor) for name, tensor in tensors.items()})
    boards = jax.jit(jax.vmap(functools.partial(core.new_game, c.rules)))(jax.random.split(keys[3], c.tables))
    return State(nets, jax.jit(new_optimizer(c.decay).init)(nets), boards)


def initial_nets(init: str) -> Tree:
    """The policy that `init` names, and the critic that is stored beside it."""
    spec = Spec.parse(init)
    policy, header = weights_of(spec)
    if header.kind != champion.KIND:
        raise InputError(
            f"init: {init} has weights of another shape. Give champion, or a run of this script."
        )
    champion.check_tensors(policy, header)
    path = champion.shipped("critic") if spec.kind == "built-in" else Path(spec.name).expanduser()
    if spec.kind == "file":
        path = (path if path.is_dir() else path.parent) / champion.CRITIC_FILE
    tensors, header = read_weights(path)
    champion.check_tensors(tensors, header)
    odds = {name: tensors.pop(f"chance.{name}", np.zeros(0)) for name in CHANCE_SHAPES}
    if {name: tensor.shape for name, tensor in odds.items()} != CHANCE_SHAPES:
        raise InputError(f"init: {path} has no chance network of this script's shape.")
    if network.Widths.of(tensors)[:2] != network.Widths.of(policy)[:2]:
        raise InputError(f"init: the critic {path} has other widths than {init}.")
    return {"policy": policy, "critic": tensors, "chance": odds}


def company(c: Recipe) -> tuple[str, ...]:
    """Whom the weights have met, so that evaluation can tell a stranger from an old partner."""
    specs = [Spec.parse(name) for name in (*c.opponents, *c.partners, *filter(None, [c.init]))]
    headers = [weights_of(spec)[1] for spec in specs if spec.name not in ("random", "greedy")]
    return tuple(sorted(set().union(*map(marks, specs), *(each.trained_with or () for each in headers))))


def named(state: State) -> dict[str, Any]:
    """Every array of a state, by a name of its own."""
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def restored(state: State, path: Path) -> tuple[State, int, float]:
    """Return a checkpoint's state, rounds and seconds. `state` gives the shapes that it must have."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            facts, arrays = file.metadata(), {name: file.get_tensor(name) for name in list(file.keys())}
        if facts["format"] != STATE_FORMAT:
            raise InputError(f"{path} is of format {facts['format']:.20}, which needs a newer release.")
        rounds, seconds = int(facts["rounds"]), float(facts["seconds"])
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{path} is cut short, damaged or no checkpoint ({error}).") from None
    for name, wanted in named(state).items():
        if (found := getattr(arrays.get(name), "shape", None)) != wanted.shape:
            raise InputError(f"{path} doesn't fit {RECIPE}: {name} has shape {found}, not {wanted.shape}.")
    return jax.tree.unflatten(jax.tree.structure(state), map(arrays.get, named(state))), rounds, seconds


def save(c: Recipe, out: Path, state: State, met: tuple[str, ...], rounds: int, seconds: float) -> Any:
    """Write a checkpoint, and return its policy as an agent. Each file is replaced only once it is whole."""
    state = jax.device_get(state)
    facts = {"format": STATE_FORMAT, "rounds": str(rounds), "seconds": str(seconds)}
    arrays = {name: np.array(leaf, order="C") for name, leaf in named(state).items()}
    write_file(out / STATE, safetensors.numpy.save(arrays, facts))
    critic = state.nets["critic"] | {f"chance.{name}": each for name, each in state.nets["chance"].items()}
    save_weights(out / champion.CRITIC_FILE, critic, Header(champion.CRITIC, c.rules, "slots", 1, None, met))
    save_weights(
        out / RUN_WEIGHTS, state.nets["policy"], Header(champion.KIND, c.rules, "slots", 1, None, met)
    )
    return spades_agents.load(out / RUN_WEIGHTS)


def measure(c: Recipe, out: Path, agent: Any, judges: Tree, row: Tree, rows: list[Tree]) -> None:
    """Play the matches of one checkpoint, and add them to metrics.csv."""
    for name, judge in judges.items():
        match = evaluate(agent, judge, c.eval_games, 2**32, c.rules)
        strength = {
            "games": match.games,
            "win_rate": match.win_rate,
            "margin_per_hand": match.margin_per_hand,
        }
        rows.append(row | {"opponent": inert_cell(name)} | strength)
    rows += [] if judges else [row]
    writer = csv.DictWriter(
        text := io.StringIO(), {name: 0 for row in rows for name in row}, lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(rows)
    write_file(out / METRICS, text.getvalue())


def compiled_round(c: Recipe, state: State) -> tuple[Any, State]:
    """Return a function `(state, rounds, progress) -> state, figures`, and the state on its devices."""
    if c.rules.teams != 2:
        raise InputError(f"This learner needs two teams, and these rules ({c.rules}) have {c.rules.teams}.")
    if c.tables % (c.minibatches * jax.device_count()):
        raise InputError(
            f"{c.tables} tables don't divide into {c.minibatches} minibatches on "
            f"{jax.device_count()} device(s)."
        )
    others = {
        role: Population.of([load(name, DTYPE) for name in names], seed)
        for seed, (role, names) in enumerate((("partners", c.partners), ("opponents", c.opponents)))
        if names
    }
    mesh, whole, shared = jax.sharding.Mesh(jax.devices(), "tables"), jax.P(), jax.P("tables")
    layout = State(whole, whole, shared)

    def numbered(state: State, others: Tree, rounds: Array, progress: Array) -> tuple[State, Tree]:
        return one_round(c, state, others, jax.random.fold_in(jax.random.key(c.seed), 4 + rounds), progress)

    sharded = jax.shard_map(
        numbered,
        mesh=mesh,
        in_specs=(layout, whole, whole, whole),
        out_specs=(layout, whole),
        check_vma=False,
    )
    state = State(
        *(jax.device_put(part, jax.NamedSharding(mesh, how)) for part, how in zip(state, layout, strict=True))
    )
    others = jax.device_put(others, jax.NamedSharding(mesh, whole))
    step = jax.jit(sharded).lower(state, others, 0, 0.0).compile()
    return lambda state, rounds, progress: step(state, others, rounds, float(progress)), state


def train(c: Recipe, out: Path, resuming: bool, loader: Loader) -> None:
    """Run rounds until the budget is spent."""
    rows: list[Tree] = []
    console, rounds, seconds = Console(stderr=True, markup=False, highlight=False, soft_wrap=True), 0, 0.0
    judges = {name: loader.load(name, c.rules) for name in c.eval_against if c.eval_games}
    state = first_state(c, resuming)
    if resuming:
        state, rounds, seconds = restored(state, out / STATE)
        if (out / METRICS).exists():
            rows = list(csv.DictReader((out / METRICS).read_text("utf-8-sig").splitlines()))
    met = (read_weights(out)[1].trained_with or ()) if resuming else company(c)
    console.print(f"Compiling for {jax.device_count()} × {jax.devices()[0].device_kind}.")
    step, state = compiled_round(c, state)
    if not resuming:
        save(c, out, state, met, rounds, seconds)
        write_file(out / RECIPE, tomlkit.dumps(c.model_dump(exclude_none=True)))
    elif rounds and str(rounds * c.round_steps) not in {row.get("steps") for row in rows}:
        # It was stopped after it had saved its state, and before that checkpoint's matches were over.
        row = {"steps": rounds * c.round_steps, "seconds": round(seconds, 1)}
        measure(c, out, save(c, out, state, met, rounds, seconds), judges, row, rows)

    matches: list[Future[None]] = []
    began, progress = time.monotonic() - seconds, c.progress(rounds, seconds)
    with Progress(console=console, transient=True) as bar, ThreadPoolExecutor(1) as referee:
        task = bar.add_task("Training", total=1, completed=progress)
        while progress < 1:
            state, figures = step(state, rounds, progress)
            figures = {name: round(float(value), 5) for name, value in jax.device_get(figures).items()}
            if not all(map(math.isfinite, figures.values())):
                raise InputError(
                    f"The loss is no longer finite after {rounds * c.round_steps:,} steps. The last "
                    f"checkpoint in {out} stands. Try a lower rate."
                )
            rounds, seconds, before = rounds + 1, time.monotonic() - began, progress
            bar.update(task, completed=(progress := c.progress(rounds, seconds)))
            if int(progress * c.checkpoints) > int(before * c.checkpoints):
                row = {"steps": rounds * c.round_steps, "seconds": round(seconds, 1)} | figures
                agent = save(c, out, state, met, rounds, seconds)
                matches.append(referee.submit(measure, c, out, agent, judges, row, rows))
                matches[-1].add_done_callback(
                    lambda match: match.exception() or console.print(summary(rows[-1]))
                )
            while matches and (matches[0].done() or progress == 1):
                matches.pop(0).result()
    (out / STATE).unlink()
    console.print(
        f"Done: {rounds * c.round_steps:,} steps in {seconds:,.0f} s. Try: spades eval {out} heuristic"
    )


def summary(row: Tree) -> str:
    """One row of metrics.csv, for people."""
    text = f"{row['steps']:>14,} steps {row['seconds']:>7,.0f} s   nil {row['nil_rate']:5.1%} of bids"
    if "opponent" in row:
        text += f"   won {row['win_rate']:.0%} of {row['games']} against {row['opponent']}"
    return text


def recipe_of(given: dict[str, Any], preset: str) -> Recipe:
    """A new run's settings: the preset's, changed by `init` and then by those given."""
    if preset == "gpu" and jax.default_backend() == "cpu":
        raise InputError(
            "JAX finds no accelerator, and the gpu preset would take days on a CPU. Install JAX for your GPU "
            'with pip install "jax[cuda13]", or add --preset cpu.'
        )
    settings = PRESETS[preset] | ({"steps": None} if "minutes" in given else {})
    if "init" in given:
        given["init"] = Spec.parse(given["init"]).text
        nets, settings = initial_nets(given["init"]), settings | FINE_TUNING
        trained = weights_of(Spec.parse(given["init"]))[1].rules
        champion.check_rules(trained, as_rules(given.setdefault("rules", trained)))
        sizes = network.Widths.of(nets["policy"])._asdict()
        sizes["critic_blocks"] = network.Widths.of(nets["critic"]).blocks
        for name, size in sizes.items():
            if str(given.setdefault(name, size)) != str(size):
                raise InputError(
                    f"{given['init']} has weights of another shape: {name} is {size}, not {given[name]}."
                )
    for role in given.keys() & {"opponents", "partners", "eval_against"}:
        given[role] = [Spec.parse(name).text for name in given[role]]  # with the version of a bare name
    return Recipe(**settings | given | {"rules": as_rules(given.get("rules", "standard"))})


def main(words: list[str] | None = None) -> None:
    """Begin or resume the run that the command line describes."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="The run folder.")
    parser.add_argument("--preset", choices=PRESETS, help="The default is gpu.")
    parser.add_argument("--resume", action="store_true", help="Go on from the folder's last checkpoint.")
    parser.add_argument("--trust", action="store_true", help="Let the folder's eval_against run code.")
    for name, field in list(Recipe.model_fields.items())[2:]:
        kinds: Tree = {bool: {"action": "store_true"}, tuple[str, ...]: {"nargs": "+"}}
        options = kinds.get(field.annotation, {}) | {"help": field.description, "default": argparse.SUPPRESS}
        parser.add_argument(f"--{name.replace('_', '-')}", **options)
    given = vars(parser.parse_args(words))
    out, preset, resuming, trust = (given.pop(name) for name in ("out", "preset", "resume", "trust"))
    try:
        if resuming and (given or preset):
            raise InputError(
                f"A run goes on with the settings in its {RECIPE}. To change them, use --init {out}."
            )
        c = Recipe(**read_toml(out / RECIPE)) if resuming else recipe_of(given, preset or "gpu")
        out.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(out / ".lock", timeout=0), Loader(trust) as loader:
            if resuming and not (out / STATE).exists():
                raise InputError(f"{out} has spent its budget. To train it further, use --init {out}.")
            if not resuming and ((out / RECIPE).exists() or (out / RUN_WEIGHTS).exists()):
                raise InputError(f"{out} already holds a run. Add --resume, or choose another folder.")
            loader.check_stored(c.eval_against if resuming else (), str(out / RECIPE))
            train(c, out, resuming, loader)
    except filelock.Timeout:
        sys.exit(f"Error: another process is training in {out}.")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(f"Stopped. To go on from the last checkpoint: --out {out} --resume")


if __name__ == "__main__":
    main()
