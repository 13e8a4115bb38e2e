"""The sizes of observations and action spaces under each preset."""

from spades_env import BatchEnv
from spades_env.encodings import NAMES, as_encoding
from spades_env.rules import PRESETS


def table() -> str:
    presets_by_sizes: dict[tuple[str, ...], list[str]] = {}
    for preset in PRESETS:
        encodings = [as_encoding(name, preset) for name in NAMES]
        sizes = (
            *(f"{e.size}, {e.num_actions}" for e in encodings),
            str(BatchEnv(1, preset).state_layout.size),
        )
        presets_by_sizes.setdefault(sizes, []).append(f"`{preset}`")
    names = [f"`{name}` v{as_encoding(name).version}" for name in NAMES]
    lines = [f"| rules | {' | '.join(names)} | `state()` |", "|---" * (len(NAMES) + 2) + "|"]
    lines += [
        f"| {', '.join(presets)} | {' | '.join(sizes)} |" for sizes, presets in presets_by_sizes.items()
    ]
    return "\n".join(lines)
