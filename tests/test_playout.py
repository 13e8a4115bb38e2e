"""The playout learner: its parts against plain versions of them, and small real runs."""

from pathlib import Path

import numpy as np
import pytest
import torch

import spades_agents
from networks import untrained
from positions import every_position
from spades_agents.arena import evaluate
from spades_agents.compiled.choices import distinct_choices
from spades_agents.compiled.rollouts import HEURISTIC
from spades_agents.loading.weights import Header
from spades_agents.network import ValueNetwork, fields
from spades_agents.network.forward import POINTS
from spades_agents.network.packing import pack, pack_trunk
from spades_agents.scripted.tuning import tuning_for
from spades_env import InputError, Rules
from spades_env.engine.bits import count
from spades_env.engine.jit import kernel
from spades_env.engine.table import rulebook
from spades_env.rules import PRESETS
from spades_training import Recipe, train
from spades_training.playout import sparse
from spades_training.playout.critic import critic_sizes, empty_tricks
from spades_training.playout.gather import LEARNER, GatherSettings, Players, describe, empty_decisions, gather
from spades_training.playout.learner import PlayoutLearner
from spades_training.playout.model import Trunk, ValueModel, playout_loss
from spades_training.playout.schedule import Schedule
from spades_training.playout.trainee import Replay, Trainee
from spades_training.pool import Pool
from spades_training.ranks import Ranks

TINY = ["threads=1", "playout.trunk=[64]", "playout.head=[64]", "playout.round_size=1024"]
CRITIC = ["playout.warm_up=0", "playout.scripted=0.6", "playout.critic=[64]", "playout.measured=0.3"]


def critic_of(rules, outputs=None):
    """A critic with random weights, or one that always gives these `outputs`."""
    torch.manual_seed(0)
    model = Trunk(critic_sizes(rules), 64, (64, 64)).requires_grad_(False)
    if outputs is not None:
        model.trunk[0].weight[:] = 0
        model.trunk[0].bias[: len(outputs)] = torch.tensor(outputs)
    return model, pack_trunk(arrays(model), critic_sizes(rules))


def arrays(model):
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def gathered(rules, n=300, player=HEURISTIC, version=2, critic=None, **settings):
    usual = {"scripted": True, "imitate": False, "guidance": 0.0, "winning": 0.0, "smoothing": 0.0}
    out, tricks = empty_decisions(rules, version, n, 4), empty_tricks(rules, n)
    settings = GatherSettings(**usual | {"temperature": 8.0, "explore": 0.0} | settings)
    nets, lineups = untrained(rules, version=version).packed, np.zeros((1, rules.players), np.int64)
    players = Players(nets, critic or pack([])[0], np.array([player]), lineups)
    gather(rulebook(rules), tuning_for(rules), players, settings, 1, out, tricks)
    return out, tricks


@kernel
def _describe(tables, books, version, actions, position, candidates):
    describe(tables[0], books[0], version, actions, len(actions), position, candidates)
    return count(distinct_choices(tables[0], books[0])[1])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("preset", ["standard", "two-player", "six-player", "blind-nil"])
def test_the_compiled_network_agrees_with_torch(preset, version):
    torch.manual_seed(0)
    rules = Rules.preset(preset)
    model = ValueModel(fields.input_sizes(rules, version), 128 * (version - 1), (128, 64), (64, 128), 2)
    tensors = {name: (3 - version / 1.5) * array for name, array in arrays(model).items()}
    model.holding(tensors)
    network, spread = ValueNetwork(tensors, Header("values", rules, fields.NAME, version)), 0
    for game in every_position(rules, 3):
        actions, values = network.valued(rules, game.tables, np.zeros(1, np.int64))
        n, (positions, candidates, _) = np.isfinite(values).sum(), empty_decisions(rules, version, 1, 32)
        assert (
            _describe(game.tables, rulebook(rules), version, actions[0, :n], positions[0], candidates[0]) == n
        )
        if n > 1:
            exact = model(torch.tensor(positions), torch.tensor(candidates[0, :n]), torch.zeros(n).long())[
                :, 0
            ]
            assert values[0, :n] == pytest.approx(POINTS * exact.detach().numpy(), abs=0.02 * POINTS)
            spread = max(spread, np.ptp(values[0, :n]))
    assert spread > 0.2 * POINTS


def assert_alike(fast, plain, *inputs):
    weights = [tensor for tensor in inputs if tensor.requires_grad and tensor.numel()]
    ours, theirs = fast(*inputs), plain(*inputs)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    slopes = torch.randn_like(ours)
    for pair in zip(*(torch.autograd.grad(sums, weights, slopes) for sums in (ours, theirs)), strict=True):
        torch.testing.assert_close(*pair, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("version", [1, 2])
def test_the_sparse_layers_agree_with_torchs_own_operations(version):
    torch.manual_seed(0)
    (positions, actions, _), sizes = (
        gathered(Rules(), version=version)[0],
        fields.input_sizes(Rules(), version),
    )
    width, present = 128 * (version - 1), actions[..., 0] > 0
    table, suit, action, trunk = (
        torch.randn(shape, requires_grad=True)
        for shape in (
            (sizes.position, 128 + width),
            (sizes.suit, width),
            (sizes.action, 128),
            (300, 128 * version),
        )
    )
    assert_alike(sparse.read_positions, sparse.plain_read_positions, table, suit, torch.tensor(positions))
    marks, owners = torch.tensor(actions[present]), torch.tensor(present.nonzero()[0])
    assert_alike(sparse.read_actions, sparse.plain_read_actions, action, trunk, marks, owners)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("preset", PRESETS)
def test_marks_stay_within_their_limits(preset, version):
    rules = Rules.preset(preset)
    settings = {"explore": 0.5, "smoothing": 0.3, "winning": 1.0, "horizon": version - 1}
    out, tricks = gathered(rules, 800, version=version, critic=critic_of(rules)[1], **settings)
    sizes, open_sizes = fields.input_sizes(rules, version), critic_sizes(rules)
    for marks, table, suit in (
        (out.positions, sizes.position, sizes.suit),
        (out.actions, sizes.action, 0),
        (tricks.positions, open_sizes.position, open_sizes.suit),
    ):
        assert 0 < marks[..., 0].max() < marks.shape[-1] - 1 < fields.MOST_POSITION_MARKS
        parts, inputs = np.divmod(
            marks[..., 1:][np.arange(marks.shape[-1] - 1) < marks[..., :1]], fields.PART
        )
        assert (inputs < np.array([table, suit // 2, suit // 2, suit // 2, suit])[parts]).all()
    assert np.isfinite(out.results).all() and np.isfinite(tricks.targets).all()


@pytest.mark.parametrize("player", [HEURISTIC, LEARNER])
def test_the_first_candidates_all_end_as_the_hand_does(player):
    """With no exploring, each is the action taken: so within a hand only the team's sign can differ."""
    first, *tricks = gathered(Rules(), 20, player)[0].results[:, 0].T
    assert set(np.sign(first)) == {-1, 1}
    assert np.abs(first) == pytest.approx(abs(first[0]))
    assert (sum(tricks) == 13).all()


def test_a_game_that_follows_the_network_takes_its_actions():
    """It then goes as the network's own game does, until `heuristic` picks another of two equal cards."""
    own = gathered(Rules(), 12, LEARNER)[0].positions
    assert np.array_equal(gathered(Rules(), 12, follow=1.0)[0].positions, own)
    assert not np.array_equal(gathered(Rules(), 12)[0].positions, own)


def test_the_critic_judges_playouts_until_the_ending():
    """This critic gives the side on lead 100 points, and each seat half a trick more than it has."""
    critic = critic_of(Rules(), [1, -1, 0.5, 0.5, 0.5, 0.5])[1]
    out = gathered(Rules(), 40, critic=critic, horizon=1, ending=3)[0]
    points, *tricks = out.results[out.actions[..., 0] > 0].T
    is_judged = tricks[0] % 1 == 0.5
    assert set(points[is_judged]) == {-100, 100} and set(sum(tricks)[is_judged] - 2) == set(range(1, 10))
    assert set(sum(tricks)[~is_judged]) == {13}


def test_the_critics_targets_go_from_the_result_to_its_own_next_prediction():
    model, critic = critic_of(Rules())
    tricks = gathered(Rules(), 20, critic=critic, horizon=1, ending=3, trace=1.0)[1]
    result = gathered(Rules(), 20)[0].results[0, 0, 0]
    assert np.abs(100 * tricks.targets[:10, :2]) == pytest.approx(abs(result))
    assert tricks.targets[:10, 2:].sum(1) == pytest.approx(range(4, 14))

    tricks = gathered(Rules(), 20, critic=critic, horizon=1, ending=3, trace=0.0)[1]
    later = model.read(torch.tensor(tricks.positions[:9])).numpy()
    assert np.abs(tricks.targets[1:10, 0]) == pytest.approx(np.abs(later[:, 0] - later[:, 1]) / 2, abs=0.01)
    assert tricks.targets[1:10, 2:].sum(1) == pytest.approx(later[:, 2:6].sum(1) + 1, abs=0.03)


def test_the_loss_ignores_the_luck_that_candidates_share():
    owners = torch.arange(50).repeat_interleave(torch.randint(2, 5, (50,)))
    predicted, results = torch.randn(len(owners), 6), 30 * torch.randn(len(owners), 5)
    loss = playout_loss(predicted, results, owners, 0.5, 0.1)
    torch.testing.assert_close(
        playout_loss(predicted, results + 100 * torch.randn(50, 5)[owners], owners, 0.5, 0.1), loss
    )
    for result, output, scale in (0, 0, POINTS), (4, 5, 1):
        better = results.clone()
        better[:, result] = scale * predicted[:, output]
        assert playout_loss(predicted, better, owners, 0.5, 0.1) < loss


def test_each_new_example_is_learned_from():
    replay, rng = Replay([np.zeros(250)]), np.random.default_rng(0)
    for start in range(0, 500, 100):
        replay.add([np.arange(start, start + 100)])
        seen = np.concatenate([numbers for (numbers,) in replay.batches(32, 2, rng)]).tolist()
        assert len(seen) == 200
        assert set(range(start, start + 100)) <= set(seen) <= set(range(start - 150, start + 100))


def test_a_critic_is_resumed_and_carried_into_the_next_run(tmp_path):
    def weights(name, *changes, resume=False):
        train(Recipe.load("playout", [*TINY, *CRITIC, *changes]), tmp_path / name, resume=resume, quiet=True)
        return spades_agents.load(tmp_path / name).tensors

    name, slow = "critic.suit.weight", "playout.learning_rate=1e-4"
    first = weights("first", "steps=3000", slow)[name]
    resumed = weights("first", "steps=6000", slow, resume=True)[name]
    second = weights("second", "steps=3000", "seed=1", slow, f"init='{tmp_path / 'first'}'")[name]
    assert 0 < np.abs(first - resumed).max() < 0.01 and 0 < np.abs(resumed - second).max() < 0.01
    assert name not in weights("third", "steps=1024", "init=pretrained-v1")


def test_a_critic_is_not_saved_before_its_warm_up_ends(tmp_path):
    for steps, is_saved in (3072, False), (4096, True):
        recipe = Recipe.load("playout", [*TINY, "playout.warm_up=4096", f"steps={steps}"])
        train(recipe, tmp_path / "run", resume=is_saved, quiet=True)
        assert ("critic.suit.weight" in spades_agents.load(tmp_path / "run").tensors) == is_saved


def test_the_schedule_follows_the_checkpoints_steps_on_any_number_of_ranks():
    recipe = Recipe.load("playout", [*TINY, "playout.round_size=256", "playout.warm_up=3072"]).resolved()
    learner = PlayoutLearner(recipe, pool := Pool(recipe), Ranks())
    learner.restore(learner.state() | {"rounds": torch.tensor(7)}, steps=3584)  # as two ranks leave it
    assert "critic.suit.weight" in learner.network().tensors
    learner.advance(0.1)
    assert pool.past  # only self-play takes snapshots


def test_the_optimizer_is_adamw_and_goes_on_from_its_state():
    def trainee():
        torch.manual_seed(0)
        replay, config = Replay([np.zeros((8, 3), np.float32)]), Recipe(playout={"optimizer": "adam"}).playout
        replay.add([np.eye(8, 3, dtype=np.float32)])
        return Trainee(torch.nn.Linear(3, 2), replay, config, torch.float32, Ranks())

    def loss_of(model):
        return lambda inputs: (model(torch.as_tensor(inputs)) - 1).square().mean()

    ours, plain = trainee(), trainee().model
    adam = torch.optim.AdamW(plain.parameters(), betas=(0.9, 0.99), weight_decay=0.05)
    for step in range(1, 7):
        ours.learn(loss_of(ours.model), 1.0, 1, np.random.default_rng(0))
        state, ours = ours.state(), trainee()
        ours.restore(state)
        adam.param_groups[0]["lr"] = step / 50
        adam.zero_grad()
        loss_of(plain)(np.eye(8, 3, dtype=np.float32)).backward()
        adam.step()
    torch.testing.assert_close(ours.model.weight, plain.weight)


@pytest.mark.parametrize(
    ("changes", "steps", "progress", "scripted", "horizon"),
    [
        ([], 2_000_000, 0.89, True, 0),
        ([], 2_000_000, 0.91, False, 0),
        ([], 4_999_999, 0.1, True, 0),
        ([], 5_000_000, 0.1, False, 1),
        (["playout.scripted=1"], 9_000_000, 0.99, True, 0),
        (["playout.scripted=0"], 0, 0.0, False, 0),
        (["playout.warm_up=0"], 0, 0.0, False, 1),
        (["init=pretrained", "playout.scripted=0.5"], 0, 0.0, False, 1),
    ],
)
def test_when_self_play_and_the_critic_take_over(changes, steps, progress, scripted, horizon):
    recipe = Recipe.load("playout", changes)
    settings = Schedule(recipe, steps, is_new=not recipe.init).settings(progress, has_critic=True)
    assert (settings.scripted, settings.horizon) == (scripted, horizon)
    assert settings.shaping.nil == (-12 if scripted else 0)


def test_a_short_run_learns_and_another_goes_on_from_it(tmp_path):
    changes = [*TINY, "playout.batch_size=256", "playout.scripted=1", "playout.guidance=100", "steps=60000"]
    train(Recipe.load("playout", changes), tmp_path / "first", quiet=True)
    assert evaluate(tmp_path / "first", "greedy", games=100, seed=1).win_rate_ci[0] > 0.5

    changes = [*TINY, f"init='{tmp_path / 'first'}'", "steps=3000", "playout.learning_rate=1e-4"]
    train(Recipe.load("playout", changes), tmp_path / "second", quiet=True)
    first, second = (
        spades_agents.load(tmp_path / name).tensors["position.weight"] for name in ("first", "second")
    )
    assert 0 < np.abs(first - second).max() < 0.01


@pytest.mark.parametrize("preset", ["two-player", "three-player", "six-player"])
def test_it_trains_at_other_tables(preset, tmp_path):
    result = train(
        Recipe.load("playout", [*TINY, *CRITIC, f"rules={preset}", "steps=4000"]),
        tmp_path / "run",
        quiet=True,
    )
    assert spades_agents.load(result.folder).header.rules == Rules.preset(preset)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pool.partners=runs/none-*/snapshot-*", "no run folder or weights file at runs/none-"),
        ("playout.trunk=[100]", "64"),
        ("playout.suit=0", "playout.suit=64"),
        ("playout.buffer=64", "round_size"),
    ],
)
def test_what_cannot_work_is_refused(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(Recipe.load("playout", [change, "steps=1"]), tmp_path / "run", quiet=True)


def test_trained_weights_go_on_at_a_lower_rate_and_any_other_init_teaches_a_new_network():
    def first_round(*changes):
        recipe = Recipe.load("playout", [*TINY, "playout.round_size=64", *changes]).resolved()
        learner = PlayoutLearner(recipe, Pool(recipe), Ranks())
        return learner.advance(0)["learning_rate"], learner.network().header.trained_with

    assert first_round("init=pretrained-v1", "pool.opponents=self", "pool.partners=self") == (
        0.001,
        ("pretrained-v1",),
    )
    assert first_round("init=greedy", "pool.opponents=self", "pool.partners=self") == (0.01, ("greedy",))


def test_the_commented_recipe_is_the_default():
    written = Recipe.load(Path(__file__).parent.parent / "configs" / "playout.toml")
    assert written.resolved().model_dump() == Recipe.load("playout").resolved().model_dump()
