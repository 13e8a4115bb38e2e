"""Saying what to install."""

from importlib.util import find_spec

_TRAIN_EXTRA = (
    *("torch", "stable_baselines3", "sb3_contrib"),
    *("tensorboard", "matplotlib", "tomlkit"),
)


def need_train_extra(job: str) -> None:
    """Raise an `InputError` that names `job`, unless the `train` extra is installed."""
    from spades_env import InputError

    if missing := [name for name in _TRAIN_EXTRA if find_spec(name) is None]:
        raise InputError(
            f"{job} needs the train extra ({missing[0]} is missing). In the project's folder, run: "
            "pip install '.[train]'"
        )
