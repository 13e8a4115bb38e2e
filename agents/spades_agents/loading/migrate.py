"""Stored files are upgraded once, as they are opened, so that the rest knows today's formats only."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from spades_agents.loading.specs import Spec
from spades_env.errors import InputError

Content = TypeVar("Content")

_BEFORE_VERSIONS = {"pretrained": "pretrained-v1", "expert": "expert-v1"}


def migrate(
    content: Content, version: object, upgrades: Sequence[Callable[[Any], Any]], what: str
) -> Content:
    """Bring what was read from a file up to today's format, which is `len(upgrades) + 1`.

    Args:
        content: The file's content, in any form that the upgrades take.
        version: The format that the file says it has.
        upgrades: The first turns format 1 into 2, and so on. A new format adds one, and changes none.
        what: The file, as the subject of a message.

    Raises:
        InputError: If the format is newer than this release's, or no format at all.
    """
    if type(version) is not int or version < 1:
        raise InputError(f"{what} is damaged: its format must be a whole number from 1, not {version!r:.40}.")
    if version > len(upgrades) + 1:
        raise InputError(
            f"{what} has format {version}, which is newer than the {len(upgrades) + 1} that this release "
            "reads. Upgrade spades-env."
        )
    for upgrade in upgrades[version - 1 :]:
        content = upgrade(content)
    return content


def upgraded_name(stored: str) -> str:
    """Return today's name for the agent that a stored file names. Any other text is returned as it is.

    Files name versions, so a bare `pretrained` or `expert` is from before there were any, and means v1.
    """
    return Spec.parse(stored, _BEFORE_VERSIONS).text


WEIGHTS_UPGRADES = (lambda header: header | {"trained_with": None},)


def company_of_old_run(folder: Path, depth: int = 20) -> tuple[str, ...] | None:
    """Return whom a run trained with, by its recipe, for weights from before they recorded that.

    It is None if the folder has no recipe that can be read.
    """
    try:
        recipe = tomllib.loads((folder / "recipe.toml").read_text("utf-8-sig"))
        pool, ppo = recipe.get("pool", {}), recipe.get("ppo", {})
        mixes = [
            pool.get("partners", {}),
            *(each.get("opponents", {}) for each in (pool, *pool.get("stages", ()))),
        ]
        met = [name for mix in mixes for name, weight in mix.items() if weight]
        sources = [
            Spec.parse(name, _BEFORE_VERSIONS) for name in (recipe.get("init"), ppo.get("teacher")) if name
        ]
        specs = [*(Spec.parse(name, _BEFORE_VERSIONS) for name in met), *sources]
    except (OSError, ValueError, AttributeError, TypeError, RecursionError):
        return None
    names = {name for spec in specs for name in spec.names}
    for source in sources[:1] if depth else ():
        if source.kind == "file":
            path = Path(source.name).expanduser()
            names.update(company_of_old_run(path if path.is_dir() else path.parent, depth - 1) or ())
    return tuple(sorted(names))
