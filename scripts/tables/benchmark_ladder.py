"""The opponents of `spades eval --benchmark`."""

from spades_agents.arena._contests import BENCHMARK_VERSION, LADDER


def table() -> str:
    rows = [f"| `{rung}` | {games:,} |" for rung, games in LADDER.items()]
    return "\n".join([f"| rung, in version {BENCHMARK_VERSION} | games |", "|---|--:|", *rows])
