"""What the single and the vector Gymnasium environments share."""

from dataclasses import replace
from typing import Any

from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding

from spades_env.envs.one_seat import OneSeatBatch
from spades_env.rules import Rules
from spades_env.seats.seating import Mix


class GymnasiumMixin:
    """The seeding, `spec` and opponents of an environment that wraps a `OneSeatBatch`."""

    _core: OneSeatBatch
    _spec: EnvSpec | None = None
    _np_random: Any
    _np_random_seed: int | None

    def _begin(self, core: OneSeatBatch) -> None:
        self._core = core
        # So that `np_random_seed` repeats the games of a reset that was given no seed.
        self._np_random, self._np_random_seed = seeding.np_random(core.batch.episodes.plans["seed"].item())

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's `EnvSpec`. A `Rules` in it is stored as a dict, so that `to_json` can write it."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and isinstance(rules := spec.kwargs.get("rules"), Rules):
            spec = replace(spec, kwargs=spec.kwargs | {"rules": rules.model_dump(mode="json")})
        self._spec = spec

    @property
    def agent_names(self) -> list[str]:
        """The names that `info["opponent"]` and `info["partner"]` index. The list only ever grows."""
        return list(self._core.agent_names)

    def set_opponents(self, opponents: Mix, partner: Mix = None) -> None:
        """Change the seated agents, from each table's next episode on.

        Args:
            opponents: An agent, a list of agents, or `{agent: weight}`.
            partner: The same for the partner. By default it stays as it is.
        """
        self._core.set_opponents(opponents, partner)
