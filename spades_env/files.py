"""Replacing a file, so that a crash, a full disk or a second writer never leaves half of one in place."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".*.partial"
"""The pattern of the temporary files' names. Only a process that is killed leaves one behind."""


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file to write, which replaces `path` only once it is complete and on disk.

    Each writer has a temporary file of its own, so of several that overlap, the last to finish wins. A link
    is followed, and a file keeps its permissions. A pipe or a device is simply written to.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            with contextlib.suppress(OSError):  # a new file, or a file system without permissions
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_file(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace a file with `content`, as `replacing` does. Text is written as UTF-8."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
