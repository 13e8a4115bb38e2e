"""Compiling through numba's private classes, for half the compile time, faster code and a safe cache."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from spades_env.engine.cache import cache_for

# Without numba's runtime (`_nrt`) arrays cost no reference counting, and kernels can't allocate: see `stack`.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def cached_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python can call, with the on-disk cache of `cache.py`."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = cache_for(function)
    return dispatcher


def linked_part(function: Callable[..., Any], forceinline: bool) -> Any:
    """Compile a function to LLVM code only, which is linked into each kernel that calls it."""
    return _Inner(function, forceinline)


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a callee again for each integer width and each constant it is given.
        plain = (types.unliteral(arg) for arg in args)
        widened = tuple(types.int64 if isinstance(arg, types.Integer) else arg for arg in plain)
        return super().get_call_template(widened, kws)


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """Code to link into kernels. Numba would optimise and assemble it anew at every level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Part(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class _Inner(_Dispatcher):
    def __init__(self, function: Callable[..., Any], forceinline: bool) -> None:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": forceinline}
        super().__init__(function, targetoptions=options, pipeline_class=_PartCompiler)

    def add_overload(self, compiled: Any) -> None:
        # With no machine code there is no entry point, so callers know it by its description.
        self.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=compiled.fndesc)

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} can only be called from a kernel.")
