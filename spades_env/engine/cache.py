"""Keeping compiled kernels on disk between runs."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import logging
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba import config
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_CHECKSUM_BYTES = 32


def cache_for(function: Callable[..., Any]) -> Any:
    """Return the on-disk cache for a kernel, or one that keeps nothing if no folder can be written to."""
    try:
        return KernelCache(function)
    except RuntimeError:  # numba found no folder that it can write to
        return _NoCache()


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_no_cache()


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file, and would run stale code after a callee elsewhere changed.

    This watches every file of the project that the kernel's file imports, directly or not.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _fingerprint(function.__module__)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """One file for each signature, which begins with a checksum of its content and of its sources.

    Numba's own writes an index and then the code. A kill, a full disk or another process between the two
    leaves a fresh index that points at stale code.
    """

    def save(self, key: Any, data: Any) -> None:
        # Without the file, the kernel is only compiled again.
        with contextlib.suppress(OSError), self._open_for_write(str(self._path(key))) as file:
            content = self._dump(data)
            file.write(self._checksum(key, content) + content)

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError), self._path(key).open("rb") as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
            if checksum == self._checksum(key, content):
                return pickle.loads(content)
        return None

    def _path(self, key: Any) -> Path:
        signature_and_machine = hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:12]
        return Path(self._index_path).with_suffix(f".{signature_and_machine}.nbc")

    def _checksum(self, key: Any, content: bytes) -> bytes:
        return hashlib.sha256(repr((self._source_stamp, key)).encode() + content).digest()


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("spades_env").info("Compiling for this machine. Later runs start at once.")


@functools.cache
def _announce_no_cache() -> None:
    logging.getLogger("spades_env").warning(
        "No folder for compiled code can be written to, so every process compiles it again. "
        "To keep it, set NUMBA_CACHE_DIR to a writable folder."
    )


@functools.cache
def _fingerprint(module: str) -> str:
    sources = {Path(str(sys.modules[module].__file__))}
    packages = (module.partition(".")[0], "spades_env", "spades_agents")
    waiting = list(sources)
    while waiting:
        for name in _imports(waiting.pop()):
            source = _source(name) if name.partition(".")[0] in packages else None
            if source and source not in sources:
                sources.add(source)
                waiting.append(source)
    digests = sorted(hashlib.sha256(source.read_bytes()).hexdigest() for source in sources)
    return f"{numba.__version__}{config.BOUNDSCHECK}{digests}"


@functools.cache
def _imports(source: Path) -> list[str]:
    """What a file's top-level imports name. Kernels can't see any others."""
    names = []
    for node in ast.parse(source.read_bytes()).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


@functools.cache
def _source(module: str) -> Path | None:
    package, *rest = module.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return None
    place = Path(spec.origin).parent.joinpath(*rest)
    return next((file for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file()), None)
