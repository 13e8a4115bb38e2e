"""The sizes of observations and action spaces under each preset."""

from spades_env import BatchEnv, InputError
from spades_env.encodings import NAMES, as_encoding
from spades_env.rules import PRESETS


def cell(name: str, preset: str) -> str:
    try:
        encoding = as_encoding(name, preset)
    except InputError:
        return "refused"
    return f"{encoding.size}, {encoding.num_actions}"


def table() -> str:
    presets_by_sizes: dict[tuple[str, ...], list[str]] = {}
    for preset in PRESETS:
        sizes = (*(cell(name, preset) for name in NAMES), str(BatchEnv(1, preset).state_layout.size))
        presets_by_sizes.setdefault(sizes, []).append(f"`{preset}`")
    names = [f"`{name}` v{as_encoding(name).version}" for name in NAMES]
    lines = [f"| rules | {' | '.join(names)} | `state()` |", "|---" * (len(NAMES) + 2) + "|"]
    lines += [
        f"| {', '.join(presets)} | {' | '.join(sizes)} |" for sizes, presets in presets_by_sizes.items()
    ]
    return "\n".join(lines)
