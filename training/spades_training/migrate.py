"""Upgrading an older recipe or checkpoint as it is opened, by its content alone."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from spades_agents.loading.migrate import migrate
from spades_agents.loading.specs import Spec

FORMAT = 2
"""Of recipes."""
COUNTERS_UPGRADES = (lambda run: run | {"own_deals": False},)
"""For a checkpoint. Its tensors are as they always were."""

# Releases 0.1.0 and 0.2.0 both wrote format 1. A run's recipe names every setting that its release had.
_SETTINGS_OF_0_1 = {
    "ppo": {
        *("encoding", "episode", "reward", "actor", "critic", "warm_start", "teacher", "imitation"),
        *("critic_first", "imitation_learning_rate", "envs", "horizon", "batch_size", "epochs"),
        *("learning_rate", "entropy", "guidance", "gamma", "gae_lambda", "clip_range", "snapshot_every"),
        "precision",
    },
    "playout": {
        *("trunk", "head", "scripted", "target", "guidance", "smoothing", "winning", "candidates"),
        *("temperature", "explore", "round_size", "buffer", "reuse", "batch_size", "optimizer"),
        *("learning_rate", "handover_learning_rate", "final_learning_rate", "weight_decay", "averaging"),
        *("noise_weighting", "precision"),
    },
}
_PLAYOUT_OF_0_1 = {"scripted": 0.6, "noise_weighting": 0.5} | dict.fromkeys(
    ("suit", "horizon", "warm_up", "auxiliary", "follow", "nil_caution"), 0
)
"""How the playout learner of 0.1.0 went, where that isn't today's default."""
_BELIEFS_ONLY = {"agent", "self_play", "others", "careless", "mistakes", "hands", "views_per_hand", "width"}
_OF_A_BELIEF_RECIPE = _BELIEFS_ONLY | {"format", "rules", "seed", "batch_size", "learning_rate", "precision"}


def upgraded(fields: Mapping[str, Any], source: str = "This recipe") -> dict[str, Any]:
    """A recipe's fields in today's format, with the meaning that they had. Mistakes are left in."""
    lower = _lowered(fields)
    if lower.keys() & _BELIEFS_ONLY and lower.keys() <= _OF_A_BELIEF_RECIPE and lower.get("format", 1) == 1:
        warnings.warn(
            f"{source} has the settings of a 0.2.0 belief recipe, so it trains beliefs.", stacklevel=3
        )
        fields = lower = _from_belief_recipe(lower)
    return migrate(dict(fields), lower.get("format", FORMAT), [partial(_from_format_1, source)], source)


def _from_format_1(source: str, fields: dict[str, Any]) -> dict[str, Any]:
    lower = _lowered(fields)
    learner = str(lower.get("learner", "ppo")).strip().lower()
    first, second = _as_read_by(1, learner, lower), _as_read_by(2, learner, lower)
    if _lowered(lower.get(learner)).keys() == _SETTINGS_OF_0_1.get(learner):
        return first
    if unclear := _differing(first, second):
        warnings.warn(
            f"{source} has format 1, which doesn't say whether it is for 0.1.0 or 0.2.0. Those differ in "
            f"{', '.join(unclear)}. It is read as 0.2.0 read it. To settle that, write these settings out, "
            "with the agents' versions.",
            stacklevel=5,
        )
    return second


def _as_read_by(version: int, learner: str, fields: dict[str, Any]) -> dict[str, Any]:
    """A format-1 recipe as release 0.`version`.0 read it. Its bare `pretrained` had that version too."""
    bare = {name: f"{name}-v{version}" for name in ("pretrained", "expert")}

    def named(value: Any, *keys: str) -> Any:
        """`value`, with versions for the agents that it names: itself, or a table's under these keys."""
        if isinstance(value, list | tuple):
            return [named(each, *keys) for each in value]
        if isinstance(value, Mapping) and keys:
            return {key: named(each) if key in keys else each for key, each in _lowered(value).items()}
        if isinstance(value, Mapping):
            mix: dict[str, Any] = {}
            for name, weight in zip(map(named, value), value.values(), strict=True):
                is_repeat = all(isinstance(each, int | float) for each in (weight, mix.get(name)))
                mix[name] = mix[name] + weight if is_repeat else weight
            return mix
        return Spec.parse(value, bare).text if isinstance(value, str) and not keys else value

    fields = named(fields, "init", "eval_against") | {"format": FORMAT}
    if isinstance(fields.get("pool"), Mapping):
        fields["pool"] = pool = named(fields["pool"], "opponents", "partners")
        if "stages" in pool:
            pool["stages"] = named(pool["stages"], "opponents")
    if not isinstance(section := fields.get(learner, {}), Mapping):
        return fields
    if learner == "ppo":
        is_game = str(_lowered(section).get("episode")).strip().lower() == "game"
        games = {"reward": "margin", "truncate_after": 100} if is_game else {}
        fields["ppo"] = games | named(section, "teacher")
    elif learner == "playout":
        fields["playout"] = (
            {"learning_rate": 0.01} | (_PLAYOUT_OF_0_1 if version == 1 else {}) | _lowered(section)
        )
    return fields


def _from_belief_recipe(fields: dict[str, Any]) -> dict[str, Any]:
    """Beliefs had a format of their own, with no sections, and a budget in hands."""
    top = {key: fields.pop(key) for key in ("format", "rules", "seed", "steps", "minutes") if key in fields}
    hands, views = fields.get("hands", 1_000_000), fields.get("views_per_hand", 12)
    if type(hands) is type(views) is int and not top.keys() & {"steps", "minutes"}:
        fields.pop("hands", None)
        top["steps"] = hands * views
    return (
        top
        | {"learner": "beliefs", "beliefs": fields}
        | ({"format": FORMAT} if top.get("format") == 1 else {})
    )


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    names = []
    for key, value in first.items():
        if key in ("pool", "ppo", "playout") and isinstance(value, Mapping):
            names += [f"{key}.{name}" for name in value if repr(value[name]) != repr(second[key].get(name))]
        elif repr(value) != repr(second[key]):
            names.append(key)
    return names


def _lowered(table: Any) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in table.items()} if isinstance(table, Mapping) else {}
