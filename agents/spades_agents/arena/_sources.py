"""The user's own source files that some modules stand on, found by reading their imports."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path

_OURS = ("spades_env", "spades_agents", "spades_training", "spades_cli")
_INSTALLED = {"site-packages", "dist-packages"}

_read: dict[str, tuple[object, bytes, list[str]]] = {}
"""By module: what was imported, its digest and its imports. A later edit isn't what this process runs."""


def is_ours(module: str) -> bool:
    """Whether a module belongs to this project."""
    return module.partition(".")[0] in _OURS


def source_digests(modules: Iterable[str]) -> list[bytes]:
    """Of these modules, and of all that they import in turn that isn't installed as a package."""
    roots = set(modules)
    digests, seen, waiting = [], set(), list(roots)
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or not top or top in _OURS or (top in sys.stdlib_module_names and top != "__main__"):
            continue
        seen.add(name)
        if (file := _file_of(name)) is None:
            continue
        installed = not _INSTALLED.isdisjoint(file.parts)
        if name in roots or not installed:
            digest, imports = _read_module(name, file)
            digests.append(digest)
            waiting += [] if installed else [*imports, name.rpartition(".")[0]]
    return sorted(digests)


def _file_of(name: str) -> Path | None:
    """Without importing anything."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    if name not in sys.modules:
        top, *rest = name.split(".")
        try:
            spec = importlib.util.find_spec(top)
        except (ImportError, ValueError):
            return None
        for part in rest:
            places = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(f"{spec.name}.{part}", list(places)) if spec and places else None
        origin = spec and spec.origin
    return Path(origin) if isinstance(origin, str) and Path(origin).is_file() else None


def _read_module(name: str, file: Path) -> tuple[bytes, list[str]]:
    module = sys.modules.get(name)
    loaded = module and (module.__spec__ or module)  # reloading makes a new spec
    if loaded is None or _read.get(name, (None,))[0] is not loaded:
        content = file.read_bytes().replace(b"\r\n", b"\n")
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        imports = _imports(content, package) if file.suffix == ".py" else []
        _read[name] = loaded, hashlib.sha256(content).digest(), imports
    return _read[name][1:]


def _imports(source: bytes, package: str) -> list[str]:
    """Every name that may be a module, in functions too."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, (above, node.module)))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
