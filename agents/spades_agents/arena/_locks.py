"""Keeping two runs from one file."""

import os
from contextlib import ExitStack
from pathlib import Path


class CannotLock(OSError):
    """The folder can't be written to, or its file system has no locks."""


def try_lock(path: Path, stack: ExitStack) -> bool:
    """Keep other runs from a file until the stack closes. False if one has it already."""
    lock = path.with_name(f".{path.name}.lock")
    try:
        return _hold(lock, stack)
    except OSError as error:
        raise CannotLock(
            f"Can't lock {path}: {error.strerror}. Choose a place on another file system."
        ) from error


if os.name == "posix":
    import fcntl

    def _hold(lock: Path, stack: ExitStack) -> bool:
        """The lock's file is removed at the end. Whoever has it open then holds nothing, and tries again."""
        while True:
            with ExitStack() as attempt:
                file = attempt.enter_context(lock.open("ab"))
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if not os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                        continue
                except BlockingIOError:
                    return False
                except FileNotFoundError:
                    continue
                except OSError:
                    lock.unlink(missing_ok=True)
                    raise
                attempt.callback(lock.unlink, missing_ok=True)
                stack.enter_context(attempt.pop_all())
                return True

else:
    from filelock import FileLock, Timeout

    def _hold(lock: Path, stack: ExitStack) -> bool:
        try:
            stack.enter_context(FileLock(lock).acquire(blocking=False))
        except Timeout:
            return False
        return True
