"""Where a command may write a web page."""

import itertools
from pathlib import Path

from spades_env import InputError
from spades_env.files import replacing


def check_page(option: str, path: Path) -> None:
    """Refuse, before any long work, a place that can't be written or that may hold something else."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} must name an .html file, not {path}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Can't write the page to {path}: it must be a file in a folder that exists.")


def write_page(path: Path, page: str, replace: bool) -> Path:
    """Write a page, and return its path. Without `replace`, another page stays and this one is numbered."""
    content = page.encode(errors="replace")
    places = itertools.chain([path], (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2)))
    path = next(p for p in places if replace or not p.exists() or (p.is_file() and p.read_bytes() == content))
    with replacing(path) as file:
        file.write(content)
    return path
