"""How `migrate` brings an evaluation's checkpoint up to today's format, as it is read.

The file itself never changes, apart from growing. So lines of a later format may follow an older header.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import TypeAdapter

from spades_agents.loading.migrate import upgraded_name

Fields: TypeAlias = dict[str, Any]
Content: TypeAlias = tuple[Fields, Iterator[Fields]]
"""The header's settings, and the batches."""

# The fingerprints of these agents took in the names of classes that are gone.
_RENAMED = re.compile(r"\b(epsilon|temperature)\s*=|(^|\+)\s*(search|expert)\b", re.IGNORECASE)


def _to_version_2(content: Content) -> Content:
    """Version 1 listed the matches in its header, and its fingerprints can't be worked out any more."""
    settings, batches = content

    def listed() -> Iterator[tuple[tuple[str, str], tuple[int, int]]]:
        kinds = TypeAdapter(tuple[list[tuple[str, str]], list[tuple[int, int]]])
        with suppress(ValueError):
            yield from zip(
                *kinds.validate_python((settings.get("agents"), settings.get("games"))), strict=True
            )
        raise ValueError("The header doesn't list this batch's match.")

    def upgraded() -> Iterator[Fields]:
        matches, first, stop = listed(), 0, 0
        for batch in batches:
            if "names" not in batch:
                if first == stop:
                    names, (first, stop) = next(matches)
                batch |= {"names": list(map(_upgraded_side, names)), "first": first, "agents": []}
                batch |= {"weights": [[], []], "member_bids": [], "substituted": [], "moves": []}
                first += len(batch["deals"])
            yield batch

    return {"episode": "game", "deals": None} | settings, upgraded()


def _to_version_3(content: Content) -> Content:
    """Until then, evaluation shared the environments' deals, and a file of deals was digested whole.

    A game's first hands weren't counted apart, which a count of none now stands for.
    """
    settings, batches = content

    def upgraded(batch: Fields) -> Fields:
        if "version" in batch:
            return batch
        specs = [spec and upgraded_name(spec) for spec, _ in batch["agents"]]
        if specs != [spec for spec, _ in batch["agents"]]:
            batch["names"] = list(map(_upgraded_side, batch["names"]))
        agents = [
            [spec, None if spec and _RENAMED.search(spec) else fingerprint]
            for spec, (_, fingerprint) in zip(specs, batch["agents"], strict=True)
        ]
        deals = [[*deal, 0, 0] for deal in batch["deals"]]
        return {"unchecked": 0} | batch | {"agents": agents, "given": None, "deals": deals}

    return settings | {"own_deals": False, "deals_digested": None, "command": None}, map(upgraded, batches)


UPGRADES = (_to_version_2, _to_version_3)


def is_named_for(path: Path, command: bytes) -> bool:
    """Whether a temporary checkpoint from before version 3 is this command's, which only its name tells."""
    with path.open("rb") as file:
        return path.name.startswith(f"{zlib.crc32(file.readline() + command):08x}-")


def _upgraded_side(name: str) -> str:
    """A side's name is made of specs, as in `pretrained (2)+greedy` or `expert (25%) or greedy (75%)`."""
    pieces = re.split(r"(\+| \([\d.]+%?\)(?: or )?)", name)
    pieces[::2] = [piece and upgraded_name(piece) for piece in pieces[::2]]
    return "".join(pieces)
