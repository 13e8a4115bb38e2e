"""Agents' play as a Minari dataset. It needs the `data` extra."""

import itertools
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from traceback import walk_stack
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray
from scipy.special import log_softmax

from spades_agents.faults import blaming, blaming_seated
from spades_agents.loading.loader import AgentLike, Loader, name_of, spec_in
from spades_agents.loading.migrate import migrate, upgraded_name
from spades_env import Agent, BatchEnv, InputError, Rules, credit_rewards
from spades_env.encodings.base import as_dtype
from spades_env.engine.rng import as_seed
from spades_env.engine.table import Ints
from spades_env.envs import SpadesEnv
from spades_env.envs.episodes import hand_limit
from spades_env.errors import whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seats.agent import Player, adapt, member_at

try:
    import h5py  # noqa: F401 (Minari imports it only once it writes)
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path
except ModuleNotFoundError as _error:
    raise InputError(f'Datasets need {_error.name}: in the project, run pip install ".[data]".') from None

__all__ = ["combine", "write_dataset"]

MAX_EPISODES = 1_000_000
_ENTRY_POINT = "spades_agents.datasets:recovered_environment"
_SETTINGS = ("rules", "episode", "reward", "truncate_after", "scores", "bags", "encoding", "dtype")
"""The entries of the metadata that are settings of the environment."""
_FIELDS = ("observations", "actions", "rewards", "terminations", "truncations", "infos")
_AT_THE_END = {"action_mask": 0, "action_values": -np.inf, "hidden_cards": 0}
"""What each info holds beside an episode's last observation."""
_LOG_PROBABILITY = "log-probability"
_MAX_ID_LENGTH = 200
_SPARE_BYTES = 100_000_000
_EPISODES_PER_WRITE = 32
_EPISODE_OVERHEAD = 50_000
_ID = re.compile(r"(\w[-\w]+/)*\w[-\w]*-v[0-9]+", re.ASCII)
# Tables played at once. Their observations are held until the longest episode ends.
_TABLES = {"hand": 128, "game": 16}


def write_dataset(
    dataset_id: str,
    agents: AgentLike | Sequence[AgentLike],
    episodes: int = 100,
    seed: int | None = 0,
    rules: RulesLike = "standard",
    *,
    episode: str = "game",
    reward: str | None = None,
    encoding: Any = "flat",
    dtype: str = "float32",
    teacher: AgentLike | None = None,
    hidden_cards: bool = False,
    random_scores: bool = False,
    trust: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> minari.MinariDataset:
    """Play games or hands, and save every seat's part in each as one episode of a Minari dataset.

    The dataset's episode `i` is seat `i % players` at `Game(rules, seed, table=i // players)`.

    Args:
        dataset_id: Such as `spades/heuristic-v0`. It must be new.
        agents: One agent or spec for all seats, or one for each team.
        episodes: How many games or hands to play.
        seed: Decides the deals. None draws one, which the metadata names.
        rules: A `Rules`, a preset's name or a TOML path.
        episode: `game` or `hand`.
        reward: `chance`, `win`, `margin` or `points`. By default, `chance` for games and `margin` for hands.
        encoding: Of the observations and actions, as `as_encoding` takes it.
        dtype: Of the observations: `float32` or `int8`.
        teacher: An agent with values or probabilities, which needn't be one that plays. Its value for every
            action is saved in `infos["action_values"]`.
        hidden_cards: Save who holds each unseen card in `infos["hidden_cards"]`, as labels for a loss.
        random_scores: Start each episode from random scores and bags, and not from 0-0.
        trust: As for `spades_agents.load`.
        progress: Called with the games or hands finished, and the number in all.

    Returns:
        The dataset. It appears in Minari's folder only once it is whole.

    Raises:
        InputError: If the id is malformed or taken, or an agent fails.
        OSError: If there is no room for it.
    """
    _new_folder(dataset_id)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    rules, seed = as_rules(rules), int(as_seed(seed))
    given: list[Any] = list(agents) if isinstance(agents, list | tuple) else [agents]
    if len(given) not in (1, rules.teams):
        raise InputError(f"Give one agent, or one for each of the {rules.teams} teams, not {len(given)}.")
    settings: dict[str, Any] = {"episode": episode, "reward": reward, "encoding": encoding, "dtype": dtype}
    standing = dict.fromkeys(("scores", "bags"), "random" if random_scores else None)
    settings |= standing
    encoder = BatchEnv(1, rules, seed, **settings).encoding
    episode = episode.strip().lower()
    reward = reward or ("chance" if episode == "game" else "margin")
    report = progress or (lambda done, total: None)

    def played(teams: list[Agent], teachers: list[Player]) -> Iterator[EpisodeBuffer]:
        for first in range(0, episodes, _TABLES[episode]):
            report(first, episodes)
            size = min(_TABLES[episode], episodes - first)
            batch = BatchEnv(size, rules, seed, first_table=first, stagger=False, **settings)
            yield from _seat_episodes(batch, teams, teachers, hidden_cards)
        report(episodes, episodes)

    with Loader(trust) as loader:
        teams, repeats = [loader.load(each, rules) for each in given], rules.teams // len(given)
        names = list(map(name_of, given, teams))
        specs = [name if spec_in(each) else None for each, name in zip(given, names, strict=True)]
        teachers: list[Player] = []
        teacher_name = unit = None
        if teacher is not None:
            teacher_name = name_of(teacher, loaded := loader.get(teacher, rules))
            teachers, unit = _teachers(loaded, teacher_name, rules)
        about = standing | {
            "rules": rules.model_dump(mode="json"),
            "agents": names * repeats,
            "specs": specs * repeats,
            "teacher": teacher_name,
            "values_unit": unit,
            "hidden_cards": bool(hidden_cards),
            "seed": seed,
            "episode": episode,
            "reward": reward.strip().lower() if isinstance(reward, str) else "custom",
            "truncate_after": hand_limit(rules),
            "encoding": encoder.name,
            "encoding_version": encoder.version,
            "dtype": as_dtype(dtype).name,
        }
        env_spec = _env_spec(about) if isinstance(reward, str) and isinstance(encoding, str) else None
        shapes = encoder.space(as_dtype(dtype)), spaces.Discrete(encoder.num_actions)
        with blaming_seated(dict(zip(names, teams, strict=True))):
            return _save(dataset_id, about, env_spec, shapes, played(teams, teachers))


def combine(datasets: Sequence[minari.MinariDataset], dataset_id: str) -> minari.MinariDataset:
    """Join datasets, of any release, that differ only in their agents and seeds, and keep their metadata.

    Args:
        datasets: Datasets from `write_dataset`, or parts of them from `filter_episodes`.
        dataset_id: That of the new dataset.

    Returns:
        The new dataset. If the agents differ, its `recover_environment` needs `opponents` and `partner`.
    """
    _new_folder(dataset_id)
    if not datasets:
        raise InputError("Give at least one dataset to combine.")
    first, *others = abouts = list(map(_about, datasets))
    for about, name in itertools.product(others, (*_SETTINGS, "encoding_version", "teacher", "hidden_cards")):
        if about[name] != first[name] and not (name == "truncate_after" and first["episode"] == "hand"):
            raise InputError(f"These datasets can't be combined: they differ in {name}.")
    teams = zip(*(about["agents"] for about in abouts), strict=True)
    about = first | {"agents": [" or ".join(dict.fromkeys(names)) for names in teams], "seed": None}
    teams = zip(*(about["specs"] for about in abouts), strict=True)
    about["specs"] = [specs[0] if len(set(specs)) == 1 else None for specs in teams]
    about["combined"] = [each.id for each in datasets]
    episodes = (
        EpisodeBuffer(**{name: getattr(episode, name) for name in _FIELDS})
        for dataset in datasets
        for episode in dataset
    )
    shapes = datasets[0].observation_space, datasets[0].action_space
    env_spec = _env_spec(about) if all(each.env_spec for each in datasets) else None
    return _save(dataset_id, about, env_spec, shapes, episodes)


def recovered_environment(**settings: Any) -> Env[Any, Any]:
    """The entry point behind a dataset's `recover_environment`. It seats the agents that played.

    Args:
        **settings: Those of the Gymnasium environment. `opponents` and `partner` replace the dataset's.
    """
    rules, dataset = as_rules(settings.get("rules", "standard")), _being_recovered()
    metadata = dataset.storage.metadata if dataset is not None else {}
    if dataset is not None and not metadata.keys() & {"spades", "combined_datasets"}:
        return SpadesEnv(**settings)  # Minari's own collector wrote it, from these very settings
    specs = _about(dataset)["specs"] if "spades" in metadata else [None] * rules.teams
    team = whole_number("seat", settings.get("seat", 0), 0, rules.players - 1) % len(specs)
    roles = {"opponents": {*specs[:team], *specs[team + 1 :]}}
    roles["partner"] = {specs[team] if rules.team_size > 1 else "self"}
    for role in sorted(roles.keys() - settings.keys()):
        name, *more = roles[role]
        if name is None or more:
            raise InputError(
                f"This dataset names no one agent to seat as the {role}: it was an object, or there were "
                f"several. Say who plays, as in recover_environment({role}='heuristic')."
            )
        Loader(settings.get("trust", False)).check_stored([name], "This dataset")
        settings[role] = name
    return SpadesEnv(**settings)


def _being_recovered() -> Any:
    """The dataset whose `recover_environment` is running, if any.

    Minari hands an entry point only its stored settings. The agents can't be among those: format 1 has none
    there, and Minari combines only datasets whose settings are equal.
    """
    method = minari.MinariDataset.recover_environment.__code__
    return next((frame.f_locals["self"] for frame, _ in walk_stack(None) if frame.f_code is method), None)


def _seat_episodes(
    batch: BatchEnv, teams: Sequence[Agent], teachers: Sequence[Player], hidden_cards: bool
) -> Iterator[EpisodeBuffer]:
    """Play one episode at every table of a new batch. They come table by table, and seat by seat."""
    step, done = batch.reset(), np.zeros(batch.num_envs, bool)
    steps, labels = [], defaultdict(list)
    endings: dict[int, tuple[int, NDArray[Any], bool, bool]] = {}  # length, last observations, and flags
    while not done.all():
        # Tables that are done are played at random, so that they cost no thought.
        actions = batch.random_actions()
        for team, agent in enumerate(teams):
            if len(rows := np.flatnonzero((step.seat % len(teams) == team) & ~done)):
                actions[rows] = batch.actions_of(agent, rows)[rows]
        labels["action_mask"].append(step.action_mask)
        if teachers:
            labels["action_values"].append(_action_values(batch, teachers, np.where(done, -1, step.seat)))
        if hidden_cards:
            labels["hidden_cards"].append(batch.hidden_cards())
        after = batch.step(actions)
        ended = after.terminated | after.truncated
        steps.append((step.observation, step.seat, actions, after.rewards, ended))
        if (ended & ~done).any():
            for row, final in zip(np.flatnonzero(ended).tolist(), batch.final_observations(), strict=True):
                endings.setdefault(row, (len(steps), final, after.terminated[row], after.truncated[row]))
        done |= ended
        step = after
    observations, seats, actions, paid, ended = map(np.stack, zip(*steps, strict=True))
    rewards = credit_rewards(seats, paid, ended).reward
    stacked = {name: np.stack(each) for name, each in labels.items()}
    for row, (length, final, terminated, truncated) in sorted(endings.items()):
        for seat in range(batch.rules.players):
            turns = np.flatnonzero(seats[:length, row] == seat)
            infos = {
                name: np.vstack([each[turns, row], np.full_like(each[0, :1], _AT_THE_END[name])])
                for name, each in stacked.items()
            }
            # Minari's annotations say lists, but it stores arrays.
            arrays: dict[str, Any] = {
                "observations": np.vstack([observations[turns, row], final[seat]]),
                "actions": actions[turns, row],
                "rewards": rewards[turns, row],
                "terminations": (turns == turns[-1]) & terminated,
                "truncations": (turns == turns[-1]) & truncated,
                "infos": infos | {"seat": np.full(len(turns) + 1, seat)},
            }
            yield EpisodeBuffer(**arrays)


def _teachers(agent: Agent, name: str, rules: Rules) -> tuple[list[Player], str]:
    """The teacher for each seat, and the unit of their values."""
    teachers = [adapt(member_at(agent, rules, seat)) for seat in range(rules.players)]
    if not all(each.has_values or each.has_probabilities for each in teachers):
        raise InputError(
            f"The teacher {name!r:.80} needs values(view) or probabilities(view). "
            "pretrained, search, expert and trained networks have them."
        )
    if any(each.listens for each in teachers):
        raise InputError(f"The teacher {name!r:.80} has a memory, which it can't keep of others' games.")
    unit, *others = {_LOG_PROBABILITY if each.samples else each.unit for each in teachers}
    if others:
        raise InputError(f"The partners in the teacher {name!r:.80} value actions in different units.")
    return teachers, unit


def _action_values(batch: BatchEnv, teachers: Sequence[Player], seats: Ints) -> NDArray[np.float32]:
    """(N, A) values in the encoding's numbering, at the tables whose (N,) `seats` are not -1."""
    values = np.full((batch.num_envs, batch.encoding.num_actions), -np.inf, np.float32)
    for seat, teacher in enumerate(teachers):
        if not len(rows := np.flatnonzero(seats == seat)):
            continue
        with blaming(f"The teacher {repr(teacher)!r}"):
            scores = teacher.scores(batch.rules, batch.tables, rows)
        places, actions = np.isfinite(scores).nonzero()
        renumbered = batch.encoding.from_game_batch(batch.tables, rows[places], actions)
        # An action for several equivalent cards has the sum of their probabilities, or their best value.
        merge: np.ufunc = np.maximum
        if teacher.samples or teacher.unit == _LOG_PROBABILITY:
            scores, merge = log_softmax(scores, axis=1), np.logaddexp
        merge.at(values, (rows[places], renumbered), scores[places, actions])
    return values


def _env_spec(about: dict[str, Any]) -> EnvSpec:
    return EnvSpec("Spades-v0", _ENTRY_POINT, kwargs={name: about[name] for name in _SETTINGS})


def _about(dataset: minari.MinariDataset) -> dict[str, Any]:
    """A dataset's own metadata, in today's format."""
    if not (isinstance(dataset, minari.MinariDataset) and "spades" in dataset.storage.metadata):
        raise InputError(f"{getattr(dataset, 'id', dataset)!r:.80} is not a dataset from write_dataset.")
    about = dataset.storage.metadata["spades"] | {"dtype": str(dataset.observation_space.dtype)}
    about = migrate(about, about.get("version"), _UPGRADES, f"The dataset {dataset.id}")
    return about | {"rules": Rules(**about["rules"]).model_dump(mode="json")}


def _from_format_1(about: dict[str, Any]) -> dict[str, Any]:
    # An object was named by its class, and a user's `Greedy` is not ours.
    specs = [None if name.isidentifier() and not name.islower() else name for name in about["agents"]]
    specs = [spec and upgraded_name(spec) for spec in specs]
    return about | {
        "agents": [spec or name for spec, name in zip(specs, about["agents"], strict=True)],
        "specs": specs,
        "truncate_after": min(about["rules"].get("max_hands") or 100, 100),
        "hidden_cards": False,
        **dict.fromkeys(("teacher", "values_unit", "scores", "bags")),
    }


_UPGRADES = (_from_format_1,)


def _save(
    dataset_id: str,
    about: dict[str, Any],
    env_spec: EnvSpec | None,
    shapes: tuple[spaces.Space[Any], spaces.Space[Any]],
    episodes: Iterable[EpisodeBuffer],
) -> minari.MinariDataset:
    metadata = {
        "dataset_id": dataset_id,
        "minari_version": minari.__version__,
        "algorithm_name": " v ".join(about["agents"]),
        "description": f"Spades ({Rules(**about['rules'])}): each seat's part in every {about['episode']}.",
        "spades": about | {"version": len(_UPGRADES) + 1, "spades_env": version("spades-env")},
    }
    # Minari lists no hidden folder, so a run that is killed leaves no dataset behind.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=get_dataset_path()) as scratch:
        partial = Path(scratch, "dataset").absolute()  # Minari fails on a relative path
        partial.mkdir()
        _check_room(partial, [])
        storage = MinariStorage.new(partial / "data", *shapes, env_spec=env_spec, jpeg_encoding=False)
        storage.update_metadata(metadata)
        waiting = iter(episodes)
        while some := list(itertools.islice(waiting, _EPISODES_PER_WRITE)):
            _check_room(partial, some)
            storage.update_episodes(some)
        namespace = dataset_id.rpartition("/")[0]
        if namespace and namespace not in list_local_namespaces():
            create_namespace(namespace)
        partial.rename(_new_folder(dataset_id))  # another run may have taken the name meanwhile
    return minari.load_dataset(dataset_id)


def _new_folder(dataset_id: str) -> Path:
    if not (isinstance(dataset_id, str) and len(dataset_id) <= _MAX_ID_LENGTH and _ID.fullmatch(dataset_id)):
        raise InputError(
            f"{dataset_id!r:.80} is not a Minari dataset id. Write NAME-vN or NAMESPACE/NAME-vN, as in "
            f"spades/heuristic-v0, in at most {_MAX_ID_LENGTH} letters, digits, - and _. "
            "Minari needs two characters or more in a namespace."
        )
    for part in dataset_id.split("/")[:-1]:
        # Minari takes any folder that holds `data` for a dataset, and looks no deeper.
        if part == "data" or _ID.fullmatch(part):
            raise InputError(f"The namespace {part!r} would pass for part of a dataset. Choose another.")
    folder = get_dataset_path(dataset_id)
    if os.path.lexists(folder):
        raise InputError(
            f"There is already a dataset at {folder}. "
            f"Choose another name or version, or remove it with: minari delete {dataset_id}"
        )
    return folder


def _check_room(folder: Path, episodes: Sequence[Any]) -> None:
    """HDF5 crashes the process when a write fails, so try first whether the file can take these episodes."""
    arrays = (array for each in episodes for array in (each.observations, *each.infos.values()))
    more = 2 * sum(array.nbytes for array in arrays) + _EPISODE_OVERHEAD * (len(episodes) + 1)
    try:
        if shutil.disk_usage(folder).free < more + _SPARE_BYTES:
            raise OSError(None, "the disk is almost full")
        with tempfile.TemporaryFile(dir=folder.parent, buffering=0) as trial:
            while trial.tell() < more:  # against a quota
                trial.write(bytes(more - trial.tell()))
            # Against a limit on one file's size. Elsewhere, the gap would be written out.
            if os.name == "posix":
                trial.truncate(more + sum(file.stat().st_size for file in folder.rglob("*")))
    except OSError as error:
        raise OSError(
            f"No dataset was saved, as there is no room for it in {get_dataset_path()}: {error.strerror}. "
            "Make room, play fewer episodes, or choose the dtype int8."
        ) from None
