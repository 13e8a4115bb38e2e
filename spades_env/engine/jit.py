"""The decorators that compile kernels."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic as _numba_intrinsic

CompileError: type[Exception] = NumbaError
F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError(
        "spades_env can't run with NUMBA_DISABLE_JIT set, as parts of it exist only as compiled code. "
        "Unset it. To have the kernels check their indices, set NUMBA_BOUNDSCHECK=1."
    )

PLAIN = os.environ.get("SPADES_PLAIN_JIT", "0") not in ("", "0")
"""Whether to compile with numba's public `njit` alone: more slowly, and anew in every process."""


def _plain(function: Callable[..., Any], _forceinline: bool = False) -> Any:
    return numba.njit(function, nogil=True, error_model="numpy")


if PLAIN:
    _kernel = _inner = _plain
else:
    try:
        from spades_env.engine._dispatchers import cached_kernel as _kernel  # type: ignore[assignment]
        from spades_env.engine._dispatchers import linked_part as _inner  # type: ignore[assignment]
    except (ImportError, AttributeError) as _error:
        raise ImportError(
            f"spades_env extends classes that numba {numba.__version__} doesn't have ({_error}). "
            "Install a numba that it allows, or set SPADES_PLAIN_JIT=1 to compile without them."
        ) from _error


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    return cast(F, _kernel(function))


def inner(function: F) -> F:
    """Compile a function that only kernels call. It becomes machine code only as a part of them."""
    return cast(F, _inner(function, False))


def inline(function: F) -> F:
    """Like `inner`, for a hot function that LLVM would think too long to copy into its callers."""
    return cast(F, _inner(function, True))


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
