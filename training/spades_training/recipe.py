"""What a training run is asked to do, as validated data."""

import glob
import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from spades_agents.loading.specs import Spec
from spades_env.errors import InputError, unknown
from spades_env.rules import PRESETS, Rules, as_rules
from spades_env.settings import Settings, read_toml
from spades_training.beliefs.config import BeliefsConfig
from spades_training.migrate import FORMAT, upgraded
from spades_training.playout.config import PlayoutConfig
from spades_training.ppo.config import CODE_PARTS, PPOConfig

LEARNERS = ("ppo", "playout", "beliefs")
_MAX_ROWS = 100_000
_MAX_MIX = 64
_DEFAULT_MINUTES = {"ppo": 3.0, "playout": 10.0, "beliefs": 3.0}
# Torch's threads wait for each other at every product, so one busy core slows two-thread PPO severalfold.
_DEFAULT_THREADS = {"ppo": 1, "playout": 2, "beliefs": 1}
SELF, PAST = "self", "past"

Section = TypeVar("Section", bound=Settings)
Mix = dict[str, Annotated[float, Field(ge=0, le=1e9)]]
"""Agent specs and their weights."""


def _read_mix(mix: Any) -> Any:
    return {mix: 1.0} if isinstance(mix, str) else mix


def _checked_mix(mix: Mix | None) -> Mix | None:
    if mix is None:
        return None
    if not any(mix.values()):
        raise InputError("at least one agent needs a weight above 0.")
    return {spec.lower() if spec.lower() in (SELF, PAST) else spec: mix[spec] for spec in mix}


class Stage(Settings):
    """A step of a curriculum."""

    after: float = Field(gt=0, lt=1)
    """The share of the run after which these opponents take over."""
    opponents: Mix = Field(max_length=_MAX_MIX)

    _read = field_validator("opponents", mode="before")(_read_mix)
    _check = field_validator("opponents")(_checked_mix)


class PoolConfig(Settings):
    """Who the learner plays with and against."""

    opponents: Mix | None = Field(default=None, max_length=_MAX_MIX)
    """Agents and their weights. `self` is the learner, `past` an earlier self, and `*` matches in paths."""
    partners: Mix | None = Field(default=None, max_length=_MAX_MIX)
    """The same, for the other seats of the learner's team."""
    snapshots: int = Field(default=8, ge=1, le=256)
    """How many past selves are kept."""
    stages: tuple[Stage, ...] = Field(default=(), max_length=64)
    """A curriculum: tables of `after`, a share of the run, and the `opponents` from then on."""

    _read = field_validator("opponents", "partners", mode="before")(_read_mix)
    _check = field_validator("opponents", "partners")(_checked_mix)

    @field_validator("stages")
    @classmethod
    def _check_order(cls, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        if any(earlier.after >= later.after for earlier, later in itertools.pairwise(stages)):
            raise InputError("each stage's `after` must be larger than that of the one before.")
        return stages


class Recipe(Settings):
    """A training run. The sections of the learners that aren't chosen are ignored."""

    format: int = Field(default=FORMAT, strict=True)
    """The version of the recipe format. A file without it has the defaults of the release that reads it."""
    learner: Literal["ppo", "playout", "beliefs"] = "ppo"
    """`ppo`, `playout` or `beliefs`."""
    rules: Rules = Field(default_factory=Rules)
    """A preset name, a TOML path, or a table of rules that may start from a `preset`."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides the deals, the first weights and all sampling."""
    minutes: float | None = Field(default=None, gt=0, le=1e6)
    """The time to train for. With no budget given, 10 for `playout` and 3 for the others."""
    steps: int | None = Field(default=None, ge=1, le=10**15)
    """A budget of decisions. Schedules then follow it and not the clock, so the run can be repeated."""
    threads: int | None = Field(default=None, ge=1, le=256)
    """For each process, up to its share of the cores. By default, 2 for `playout` and 1 for the others."""
    device: str = "cpu"
    """Where the network trains: `cpu`, `cuda` or `cuda:N`."""
    init: str | None = None
    """An agent to start from. The learner's own kind of network is copied, and any other is imitated."""
    keep_at: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(), max_length=100)
    """Shares of the run at which the weights are also kept, each as `snapshot-STEPS.safetensors`."""
    eval_every: int | None = Field(default=None, ge=1, le=10**15)
    """Decisions between two rows of `metrics.csv`. By default, matches take about 3% of the time."""
    eval_against: tuple[str, ...] = Field(default=("heuristic",), min_length=1, max_length=16)
    """The agents that strength is measured against. The first is the one shown and drawn."""
    eval_deals: int = Field(default=100, ge=1, le=100_000)
    """Duplicate deals in each of those matches."""
    exploitability: bool = False
    """Whether to measure exact exploitability with each match. It needs a small game."""
    pool: PoolConfig = Field(default_factory=PoolConfig)
    ppo: PPOConfig = Field(default_factory=PPOConfig)
    playout: PlayoutConfig = Field(default_factory=PlayoutConfig)
    beliefs: BeliefsConfig = Field(default_factory=BeliefsConfig)

    def __init__(self, /, **fields: Any) -> None:
        super().__init__(**(upgraded(fields) if _key_like("format", fields) in fields else fields))

    @model_validator(mode="before")
    @classmethod
    def _check_places(cls, fields: Any) -> Any:
        """A known key in the wrong section would otherwise be called unknown."""
        sections: dict[str, type[Settings]]
        sections = {"ppo": PPOConfig, "playout": PlayoutConfig, "beliefs": BeliefsConfig}
        sections |= {"pool": PoolConfig, "rules": Rules}
        known = {name: set(section.model_fields) for name, section in sections.items()}
        for key, value in fields.items() if isinstance(fields, Mapping) else ():
            name = str(key).lower()
            homes = [f"{section}.{name}" for section in known if name in known[section]]
            if homes and name not in cls.model_fields:
                raise InputError(f"{name} belongs in a section: {' or '.join(homes)}.")
            if name in known and isinstance(value, Mapping):
                for stray in sorted(value.keys() & cls.model_fields.keys() - known[name]):
                    raise InputError(f"{stray} belongs at the top, before any section, not in [{name}].")
        return fields

    @field_validator("rules", mode="before")
    @classmethod
    def _read_rules(cls, rules: Any) -> Rules:
        if not isinstance(rules, Mapping):
            return as_rules(rules)
        fields = {str(key).lower(): value for key, value in rules.items()}
        return Rules.preset(fields.pop("preset", "standard"), **fields)

    @field_validator("eval_against", mode="before")
    @classmethod
    def _read_opponents(cls, names: Any) -> Any:
        names = [names] if isinstance(names, str) else names
        if isinstance(names, list | tuple) and len(set(map(str, names))) < len(names):
            raise InputError("an agent is named twice.")
        return names

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        for kind, names in CODE_PARTS.items() if self.learner != "ppo" else ():
            if getattr(self.ppo, kind) not in (None, *names):
                raise InputError(f"ppo.{kind} is for the ppo learner, not for {self.learner}.")
        if self.learner == "beliefs":
            if self.device != "cpu" or self.exploitability:
                raise InputError("The beliefs learner trains on the cpu, and has no exploitability.")
            if self.pool.opponents or self.pool.partners or self.pool.stages:
                raise InputError("The beliefs learner has no pool: set beliefs.agent and beliefs.others.")
        if self.steps and self.eval_every and self.steps // self.eval_every > _MAX_ROWS:
            raise InputError(f"steps over eval_every is above the limit of {_MAX_ROWS:,} rows.")
        return self

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        name = device.strip().lower()
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
            raise unknown("device", device, ("cpu", "cuda", "cuda:0"))
        return name

    @classmethod
    def load(cls, source: str | os.PathLike[str] | None = None, changes: Iterable[str] = ()) -> Self:
        """Read a recipe.

        Args:
            source: A learner's name or the path of a TOML file. By default, `ppo`.
            changes: Settings to override, each as `"ppo.envs=256"`.

        Raises:
            InputError: If the file can't be read, or a setting is unknown or out of range.
        """
        name = None if source is None else os.fspath(source)
        fields: dict[str, Any] = {}
        if name is not None and name.lower() in LEARNERS:
            fields["learner"] = name
        elif name is not None:
            path = Path(name)
            if path.is_dir():
                raise InputError(
                    f"{path} is a folder, not a recipe. To continue a run: --resume --out {path}"
                )
            if not (path.suffix or path.exists()):
                raise unknown("recipe", name, [*LEARNERS, "FILE.toml"])
            if not (fields := read_toml(path)):
                raise InputError(f"{path} is empty. For the defaults, name a learner: ppo or playout.")
            fields = upgraded(fields, str(path))
            rules = fields.get(key := _key_like("rules", fields))
            is_path = isinstance(rules, str) and rules.strip().lower() not in PRESETS
            if is_path and os.path.isfile(beside := path.parent / str(rules)):
                fields[key] = str(beside)
            try:
                # Checked before the changes too, so that the file is blamed only for its own mistakes.
                cls(**fields)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        for change in changes:
            _apply(change, fields)
        return cls(**fields)

    def resolved(self) -> Self:
        """The same run with nothing left implicit: the budget, threads, pool and agents' versions."""
        learner = getattr(self, self.learner)
        pool = PoolConfig(
            opponents=self.pool.opponents or learner.DEFAULT_OPPONENTS,
            partners=self.pool.partners or learner.DEFAULT_PARTNERS,
            snapshots=self.pool.snapshots,
            stages=self.pool.stages,
        )
        minutes = self.minutes or (None if self.steps else _DEFAULT_MINUTES[self.learner])
        threads = self.threads or _DEFAULT_THREADS[self.learner]
        return self.model_copy(update={"pool": pool, "minutes": minutes, "threads": threads}).with_versions()

    def with_versions(self) -> Self:
        """The same recipe, with versions for bare names, such as `pretrained`, and paths for each `*`."""

        def mix(weights: Mix | None) -> Mix | None:
            merged: Mix = {}
            for spec, weight in (weights or {}).items():
                for name in (names := _meant_by(spec)):
                    merged[name] = merged.get(name, 0) + weight / len(names)
            if len(merged) > _MAX_MIX:
                raise InputError(f"{', '.join(weights or ()):.200} names over {_MAX_MIX} agents, the limit.")
            return merged or None

        stages = tuple(_changed(stage, opponents=mix(stage.opponents)) for stage in self.pool.stages)
        opponents, partners = mix(self.pool.opponents), mix(self.pool.partners)
        return _changed(
            self,
            init=self.init and Spec.parse(self.init).text,
            eval_against=tuple(dict.fromkeys(Spec.parse(spec).text for spec in self.eval_against)),
            pool=_changed(self.pool, opponents=opponents, partners=partners, stages=stages),
            ppo=_changed(self.ppo, teacher=Spec.parse(self.ppo.teacher).text),
            beliefs=_changed(
                self.beliefs, agent=Spec.parse(self.beliefs.agent).text, others=mix(self.beliefs.others)
            ),
        )

    @property
    def judges(self) -> tuple[str, ...]:
        """The agents that the run plays its matches against. A belief network plays none."""
        return () if self.learner == "beliefs" else self.eval_against

    @property
    def own_parts(self) -> dict[str, Any]:
        """The network, encoding and reward, where they are the user's own."""
        parts = {kind: getattr(self.ppo, kind) for kind in CODE_PARTS}
        return {kind: part for kind, part in parts.items() if part not in (None, *CODE_PARTS[kind])}

    def names(self) -> list[str]:
        """All that the run loads by name: its agents, its `init`, and the user's own parts."""
        mixes = self.pool.opponents, self.pool.partners, *(stage.opponents for stage in self.pool.stages)
        names = [name for mix in mixes for name in mix or () if name not in (SELF, PAST)]
        names += [*self.judges, *filter(None, [self.init])]
        own = {"ppo": [self.ppo.teacher], "beliefs": [self.beliefs.agent, *self.beliefs.others]}
        return [*names, *own.get(self.learner, ()), *self.own_parts.values()]

    def settings(self, only_given: bool = False) -> dict[str, Any]:
        """By the names that `--set` takes: all that the run goes by, or only those that were given."""
        sections = {"": self} | {f"{name}.": getattr(self, name) for name in ("pool", *LEARNERS)}
        return {
            prefix + name: value
            for prefix, section in sections.items()
            for name, value in section
            if f"{prefix}{name}." not in sections
            and name != "stagger"  # it makes no difference to PPO
            and (
                name in section.model_fields_set
                if only_given
                else prefix in ("", "pool.", f"{self.learner}.")
            )
        }

    def is_spent(self, steps: float, seconds: float) -> bool:
        """Whether a run that has got this far is at the end of its budget."""
        return steps >= (self.steps or math.inf) or seconds >= 60 * (self.minutes or math.inf)


def _meant_by(name: str) -> list[str]:
    """The agents that share one weight of a mix. A pattern that matches nothing is left to the loader."""
    spec = Spec.parse(name)
    is_pattern = "*" in name and spec.kind == "invalid" and "\0" not in name
    paths = glob.iglob(glob.escape(os.path.expanduser(name)).replace("[*]", "*")) if is_pattern else ()
    return [Spec.parse(Path(path)).text for path in sorted(itertools.islice(paths, _MAX_MIX + 1))] or [
        spec.text
    ]


def _changed(section: Section, **fields: Any) -> Section:
    """A copy with these values. They don't count as given by the user, which resuming goes by."""
    return section.model_construct(set(section.model_fields_set), **dict(section) | fields)


def _key_like(name: str, table: Mapping[str, Any]) -> str:
    """The key of `table` that spells `name` in any letter case, or else `name`."""
    return next((key for key in table if key.lower() == name.lower()), name)


def _apply(change: str, fields: dict[str, Any]) -> None:
    """Carry out one `a.b=value`. The value is TOML, or else plain text."""
    path, equals, text = (part.strip() for part in change.partition("="))
    if not (path and equals):
        raise InputError(f"A change is written key=value, such as ppo.envs=256, not {change!r:.80}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):  # not TOML, or a number too long to convert
        value = text
    # The third part is an agent's spec, which may hold dots of its own.
    *sections, name = path.split(".", 2)
    for section in sections:
        key = _key_like(section, fields)
        if key.lower() == "rules" and isinstance(fields.get(key), str):
            fields[key] = as_rules(fields[key]).model_dump(exclude_unset=True)
        if not isinstance(fields.setdefault(key, {}), dict):
            raise InputError(f"Can't set {path}: {section} is a single value, not a table.")
        fields = fields[key]
    fields[_key_like(name, fields)] = value
