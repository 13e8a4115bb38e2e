"""The environments behind the Gymnasium id, which take agents by name as well as objects."""

from typing import Any

from spades_agents.loading import load
from spades_env.envs import SpadesEnv, SpadesVectorEnv
from spades_env.envs.one_seat import is_self
from spades_env.errors import InputError
from spades_env.seating import Mix, weighted


def load_seats(
    opponents: Mix = "heuristic", partner: Mix = "heuristic", trust: bool = False
) -> dict[str, Mix]:
    """`opponents` and `partner` as `OneSeatBatch` takes them, with every name in them loaded, once."""
    named: dict[str, Any] = {}

    def agent(spec: Any) -> Any:
        if not isinstance(spec, str):
            return load(spec, trust=trust)
        if is_self(spec):
            raise InputError(
                "'self' can only be the partner, and not in a mix. For self-play, use BatchEnv or "
                "spades_env.env(), or pass your policy as an agent."
            )
        if spec not in named:
            named[spec] = load(spec, trust=trust)
        return named[spec]

    def loaded(mix: Mix) -> Mix:
        return [(agent(spec), weight) for spec, weight in weighted(mix)]

    return {"opponents": loaded(opponents), "partner": partner if is_self(partner) else loaded(partner)}


def _with_agents(settings: dict[str, Any]) -> dict[str, Any]:
    seats = {name: settings.pop(name) for name in ("opponents", "partner", "trust") if name in settings}
    return settings | load_seats(**seats)


class NamedAgentsEnv(SpadesEnv):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**_with_agents(settings))


class NamedAgentsVectorEnv(SpadesVectorEnv):
    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs, **_with_agents(settings))
