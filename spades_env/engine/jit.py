"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic as _numba_intrinsic

from spades_env.engine.cache import KernelCache

CompileError: type[Exception] = NumbaError
F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime (`_nrt`) arrays cost no reference counting, and kernels can't allocate: see `stack`.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def inner(function: F) -> F:
    """Compile a function that only kernels call. It becomes machine code only as a part of them."""
    return cast(F, _Inner(function, forceinline=False))


def inline(function: F) -> F:
    """Like `inner`, for a hot function that LLVM would think too long to copy into its callers."""
    return cast(F, _Inner(function, forceinline=True))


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
