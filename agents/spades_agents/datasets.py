"""Agents' play as a Minari dataset. Writing one needs the `data` extra."""

import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from spades_agents._experience import SeatEpisode, seat_episodes
from spades_agents.faults import blaming_seated
from spades_agents.loading.loader import AgentLike, Loader, spec_of
from spades_env import Agent, BatchEnv, InputError
from spades_env.encodings.base import as_dtype
from spades_env.engine.rng import as_seed
from spades_env.errors import whole_number
from spades_env.rules import RulesLike, as_rules

try:
    import h5py  # noqa: F401 (Minari imports it only once it writes)
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path
except ModuleNotFoundError as _error:
    raise InputError(f'Datasets need {_error.name}: in the project, run pip install ".[data]".') from None

__all__ = ["write_dataset"]

DATASET_VERSION = 1
_ENTRY_POINT = "spades_agents.environments:NamedAgentsEnv"
MAX_EPISODES = 1_000_000
_MAX_ID_LENGTH = 200
_SPARE_BYTES = 100_000_000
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
        reward: `win`, `margin` or `points`. By default, `win` for games and `margin` for hands.
        encoding: Of the observations and actions, as `as_encoding` takes it.
        dtype: Of the observations: `float32` or `int8`.
        trust: As for `spades_agents.load`.
        progress: Called with the games or hands finished, and the number in all.

    Returns:
        The dataset. It appears in Minari's folder only once it is whole.

    Raises:
        InputError: If the id is malformed or taken, or an agent fails.
        OSError: If the disk is almost full.
    """
    _new_folder(dataset_id)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    rules, seed = as_rules(rules), int(as_seed(seed))
    if seed == 0:
        warnings.warn(
            "This dataset has the deals of seed 0, which is also the default for evaluation. "
            "Give one of them another seed, or an agent will be tested on the deals that it learned from.",
            stacklevel=2,
        )
    specs: list[Any] = list(agents) if isinstance(agents, list | tuple) else [agents]
    if len(specs) not in (1, rules.teams):
        raise InputError(f"Give one agent, or one for each of the {rules.teams} teams, not {len(specs)}.")
    settings: dict[str, Any] = {"episode": episode, "reward": reward, "encoding": encoding, "dtype": dtype}
    encoder = BatchEnv(1, rules, seed, **settings).encoding
    episode = episode.strip().lower()
    reward = reward or ("win" if episode == "game" else "margin")
    repeats = rules.teams // len(specs)
    names = [spec_of(spec) or type(spec).__name__ for spec in specs] * repeats
    report = progress or (lambda done, total: None)

    def buffers(teams: list[Agent]) -> Iterator[EpisodeBuffer]:
        for first in range(0, episodes, _TABLES[episode]):
            report(first, episodes)
            batch = BatchEnv(
                min(_TABLES[episode], episodes - first), rules, seed, first_table=first, **settings
            )
            for trajectory in seat_episodes(batch, teams):
                _check_room(trajectory.observations.nbytes)
                yield _as_buffer(trajectory)
        report(episodes, episodes)

    metadata = {
        "dataset_id": dataset_id,
        "minari_version": minari.__version__,
        "algorithm_name": " v ".join(names),
        "description": f"Spades ({rules}): each seat's part in every {episode}.",
        "spades": {
            "version": DATASET_VERSION,
            "spades_env": version("spades-env"),
            "rules": rules.model_dump(mode="json"),
            "agents": names,
            "seed": seed,
            "episode": episode,
            "reward": reward.strip().lower() if isinstance(reward, str) else "custom",
            "encoding": encoder.name,
            "encoding_version": encoder.version,
        },
    }
    # Minari's `combine_datasets` keeps a dataset's environment, and none of its other metadata.
    about: Any = metadata["spades"]
    made_with = {name: about[name] for name in ("rules", "episode", "reward", "encoding")}
    env_spec = None
    if isinstance(reward, str) and isinstance(encoding, str):
        env_spec = EnvSpec("Spades-v0", _ENTRY_POINT, kwargs=made_with | {"dtype": as_dtype(dtype).name})
    # Minari lists no hidden folder, so a run that is killed leaves no dataset behind.
    with (
        Loader(trust) as loader,
        tempfile.TemporaryDirectory(prefix=".partial-", dir=get_dataset_path()) as scratch,
    ):
        teams = [loader.load(spec, rules) for spec in specs]
        partial = Path(scratch, "dataset").absolute()  # Minari fails on a relative path
        partial.mkdir()
        seen, actions = encoder.space(as_dtype(dtype)), spaces.Discrete(encoder.num_actions)
        storage = MinariStorage.new(partial / "data", seen, actions, env_spec=env_spec, jpeg_encoding=False)
        storage.update_metadata(metadata)
        with blaming_seated(dict(zip(names, teams, strict=False))):
            storage.update_episodes(buffers(teams))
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


def _check_room(size: int) -> None:
    """HDF5 crashes the process if the disk fills under it, so stop short of that."""
    home = get_dataset_path()
    if shutil.disk_usage(home).free < size + _SPARE_BYTES:
        raise OSError(
            f"The disk that holds {home} is almost full, so no dataset was saved. "
            "Free some space, play fewer episodes, or choose the dtype int8."
        )


def _as_buffer(trajectory: SeatEpisode) -> EpisodeBuffer:
    last = np.arange(len(trajectory.actions)) == len(trajectory.actions) - 1
    # Minari's annotations say lists, but it stores arrays.
    arrays: dict[str, Any] = {
        "observations": trajectory.observations,
        "actions": trajectory.actions,
        "rewards": trajectory.rewards,
        "terminations": last & (not trajectory.truncated),
        "truncations": last & trajectory.truncated,
        "infos": {"action_mask": trajectory.masks, "seat": np.full(len(trajectory.masks), trajectory.seat)},
    }
    return EpisodeBuffer(**arrays)
