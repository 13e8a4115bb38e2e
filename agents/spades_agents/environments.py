"""The environments behind the Gymnasium id, which take agents by name as well as objects."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from spades_agents.loading.loader import Loader
from spades_env.envs import SpadesEnv, SpadesVectorEnv
from spades_env.envs.one_seat import OneSeatBatch, is_self
from spades_env.errors import InputError
from spades_env.seats.seating import Mix, weighted


def _load_seats(
    loader: Loader, opponents: Mix = "heuristic", partner: Mix = "heuristic", trust: bool = False
) -> dict[str, Mix]:
    """`opponents` and `partner` as `OneSeatBatch` takes them, with every name in them loaded, once."""
    named: dict[str, Any] = {}
    loader.trust = trust

    def agent(spec: Any) -> Any:
        if not isinstance(spec, str):
            return loader.load(spec)
        if is_self(spec):
            raise InputError(
                "'self' can only be the partner, and not in a mix. For self-play, use BatchEnv or "
                "spades_env.env(), or pass your policy as an agent."
            )
        if spec not in named:
            named[spec] = loader.load(spec)
        return named[spec]

    def loaded(mix: Mix) -> Mix:
        return [(agent(spec), weight) for spec, weight in weighted(mix)]

    return {"opponents": loaded(opponents), "partner": partner if is_self(partner) else loaded(partner)}


@contextmanager
def _loading_seats(loader: Loader, settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """An environment's settings, with its agents loaded. They are closed again if it can't be made."""
    seats = {name: settings.pop(name) for name in ("opponents", "partner", "trust") if name in settings}
    with ExitStack() as unless_made:
        unless_made.enter_context(loader)
        yield settings | _load_seats(loader, **seats)
        unless_made.pop_all()


def _change_seats(core: OneSeatBatch, loader: Loader, opponents: Mix, partner: Mix, trust: bool) -> None:
    """`set_opponents`, with names allowed."""
    seats = _load_seats(loader, opponents, "self" if partner is None else partner, trust)
    core.set_opponents(seats["opponents"], None if partner is None else seats["partner"], loader.name_of)


class NamedAgentsBatch(OneSeatBatch):
    """A `OneSeatBatch` that also takes `trust`, and agents by name. It closes the agents that it loaded."""

    def __init__(self, num_envs: int, **settings: Any) -> None:
        self._loader = Loader()
        with _loading_seats(self._loader, settings) as loaded:
            super().__init__(num_envs, **loaded)
        self.name_agents(self._loader.name_of)

    def change_seats(self, opponents: Mix, partner: Mix, trust: bool) -> None:
        """`set_opponents`, with names allowed."""
        _change_seats(self, self._loader, opponents, partner, trust)

    def close(self) -> None:
        """Release the tables and the agents."""
        super().close()
        self._loader.close()


class _Named:
    """Makes a Gymnasium environment take `trust`, and agents by name."""

    _core: OneSeatBatch

    def __init__(self, *sizes: int, **settings: Any) -> None:
        self._loader = Loader()
        with _loading_seats(self._loader, settings) as loaded:
            super().__init__(*sizes, **loaded)
        self._core.name_agents(self._loader.name_of)

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the opponents, and the partner if one is given, from the next episode on."""
        _change_seats(self._core, self._loader, opponents, partner, trust)


class NamedAgentsEnv(_Named, SpadesEnv):
    """`SpadesEnv` with agents by name, as `gymnasium.make` builds it."""

    def close(self) -> None:
        """Close the agents that it loaded by name."""
        self._loader.close()


class NamedAgentsVectorEnv(_Named, SpadesVectorEnv):
    """`SpadesVectorEnv` with agents by name, as `gymnasium.make_vec` builds it."""

    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs, **settings)

    def close_extras(self, **kwargs: Any) -> None:
        """Release the tables, and close the agents that it loaded by name."""
        super().close_extras(**kwargs)
        if hasattr(self, "_loader"):
            self._loader.close()
