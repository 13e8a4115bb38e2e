"""Where a command may write a web page."""

from pathlib import Path

from spades_env import InputError


def check_page(option: str, path: Path) -> None:
    """Refuse, before any long work, a place that can't be written or that may hold something else."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} must name an .html file, not {path}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Can't write the page to {path}: it must be a file in a folder that exists.")
