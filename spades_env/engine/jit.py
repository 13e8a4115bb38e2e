"""The decorators that compile kernels, and the cache that keeps them between runs."""

import ast
import functools
import hashlib
import importlib.util
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import config, types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic as _numba_intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime (`_nrt`) arrays cost no reference counting, and kernels can't allocate: see `stack`.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def inner(function: F) -> F:
    """Compile a function that only kernels call. Leaving out the Python entry shortens the first start."""
    return cast(F, _Inner(function, targetoptions=_OPTIONS | {"no_cpython_wrapper": True}))


def inline(function: F) -> F:
    """Like `inner`, for a hot function that LLVM would think too long to copy into its callers."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, _Inner(function, targetoptions=options))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that is written in LLVM instructions."""
    return _numba_intrinsic(prefer_literal=True)(definition)


@intrinsic
def stack(_: Any, length: Any, dtype: Any) -> Any:
    """`stack(16, np.int64)`: an uninitialised array of constant length. It must not outlive its kernel."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    kind = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            memory = builder.alloca(item, size=length.literal_value)
            memory.align = 64
        size = context.get_constant(types.intp, context.get_abi_sizeof(item))
        shape = cgutils.pack_array(builder, [context.get_constant(types.intp, length.literal_value)])
        array = context.make_array(kind)(context, builder)
        context.populate_array(array, data=memory, shape=shape, strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(length, dtype), build


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a callee again for each integer width and each constant it is given.
        plain = (types.unliteral(arg) for arg in args)
        widened = tuple(types.int64 if isinstance(arg, types.Integer) else arg for arg in plain)
        return super().get_call_template(widened, kws)


class _Inner(_Dispatcher):
    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} can only be called from a kernel.")


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file, and would run stale code after a callee elsewhere changed.

    This watches every file of the project that the kernel's file imports, directly or not.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("spades_env").info("Compiling for this machine. Later runs start at once.")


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
    return f"{config.BOUNDSCHECK}{digests}"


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
