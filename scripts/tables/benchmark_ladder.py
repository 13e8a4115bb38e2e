"""The opponents of `spades eval --benchmark`."""

from spades_agents.arena.contests import LADDERS


def table() -> str:
    rungs = LADDERS[max(LADDERS)]
    since = {rung: min(version for version in LADDERS if rung in LADDERS[version]) for rung in rungs}
    rows = [f"| `{rung}` | {games:,} | {since[rung]} |" for rung, games in rungs.items()]
    return "\n".join(["| opponent | games | from version |", "|---|--:|--:|", *rows])
