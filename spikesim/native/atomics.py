"""What kernels on different threads need to hand work to one another, on buffers of int64."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from spikesim.native.intrinsics import intrinsic
from spikesim.native.lowering import item_pointer


@intrinsic
def atomic_read(typing: Any, buffer: Any, index: Any) -> Any:
    """`buffer[index]`. All that was written before that value was is visible too."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(item_pointer(context, builder, args[0], types.int64, args[1]), "acquire", 8)

    return types.int64(buffer, types.int64), generate


@intrinsic
def atomic_raise(typing: Any, buffer: Any, index: Any, value: Any) -> Any:
    """Raise `buffer[index]` to at least `value`, and return what it was."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = item_pointer(context, builder, args[0], types.int64, args[1])
        return builder.atomic_rmw("max", place, args[2], "acq_rel")

    return types.int64(buffer, types.int64, types.int64), generate


@intrinsic
def yield_core(typing: Any) -> Any:
    """Let another thread run here, if one is waiting to."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])
        return context.get_dummy_value()

    return types.none(), generate
