"""Atomic operations, as LLVM instructions, for kernels that share work between threads."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from spades_env.engine.jit import intrinsic

_HAS_PAUSE = platform.machine() in ("x86_64", "AMD64")


def _item(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, args[0]).data, [args[1]])


@intrinsic
def read(_: Any, numbers: Any, index: Any) -> Any:
    """Load `numbers[index]` of an int64 array, with acquire ordering: its writer's earlier stores show."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load_atomic(_item(context, builder, numbers, args), "acquire", 8)

    return types.int64(numbers, types.int64), build


@intrinsic
def advance(_: Any, numbers: Any, index: Any, least: Any) -> Any:
    """Atomically raise `numbers[index]` to at least `least`. True for the one thread that changes it."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        before = builder.atomic_rmw("max", _item(context, builder, numbers, args), args[2], "acq_rel")
        return builder.icmp_signed("<", before, args[2])

    return types.boolean(numbers, types.int64, types.int64), build


@intrinsic
def pause(_: Any) -> Any:
    """Idle for some tens of nanoseconds, on x86."""

    def build(_context: Any, builder: Any, *_: Any) -> None:
        if _HAS_PAUSE:
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), [])

    return types.void(), build


@intrinsic
def array_at(_: Any, like: Any, address: Any) -> Any:
    """The array at `address`, which has the type and shape of `like`."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[0])
        array.data = builder.inttoptr(args[1], array.data.type)
        array.meminfo = array.meminfo.type(None)  # it owns nothing, so nothing is released with it
        return array._getvalue()

    return like(like, types.int64), build
