"""The LLVM code of the vectorised loops that `intrinsics` declares."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from spikesim.jit.codegen import LANES, intrinsic
from spikesim.jit.private_api import mark_independent
from spikesim.jit.struct_types import WORD, StructType, copy_fields, item_pointer

_BYTE = ir.IntType(8)
_NO_NAN = ("nnan", "nsz")  # without these, LLVM must take the maximum of floats in order


class _Body:
    """Structs are read once, before the loop: a read under an `if` inside it would become a slow gather."""

    def __init__(self, typing: Any, function: Any, arguments: Any) -> None:
        self._function, self.arguments = function, types.unliteral(arguments)
        kinds = (
            StructType(kind.layout, copied=True) if isinstance(kind, StructType) else types.unliteral(kind)
            for kind in self.arguments
        )
        self._signature = typing.resolve_function_type(function, (types.int64, *kinds), {})
        self.result = self._signature.return_type

    def bound(self, context: Any, builder: Any, arguments: Any) -> Callable[[Any, Any], Any]:
        """Calls it on an index, and casts the result to a type."""
        given = zip(self.arguments, cgutils.unpack_tuple(builder, arguments), strict=True)
        values = [copy_fields(context, builder, kind, value) for kind, value in given]

        def call(index: Any, kind: Any) -> Any:
            result = context.get_function(self._function, self._signature)(builder, [index, *values])
            return (
                context.get_constant(kind, 0)
                if self.result == types.none
                else context.cast(builder, result, self.result, kind)
            )

        return call


@contextmanager
def _independent_loop(builder: Any, first: Any, last: Any, width: int = 0) -> Iterator[Any]:
    known = set(builder.function.blocks)
    with cgutils.for_range(builder, last, start=first) as loop:
        yield loop.index
        latch = builder.block
    mark_independent(
        builder.module, [each for each in builder.function.blocks if each not in known], latch.terminator, width
    )


@contextmanager
def _repeat_until(builder: Any, variable: Any, value: Any) -> Iterator[None]:
    """At least once, and never unrolled."""
    start, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)
    yield
    mark_independent(
        builder.module, [], builder.cbranch(builder.icmp_signed("==", builder.load(variable), value), done, start), 1
    )
    builder.position_at_end(done)


@intrinsic
def simd(typing: Any, function: Any, first: Any, last: Any, arguments: Any) -> Any:
    body = _Body(typing, function, arguments)
    kind, least = (body.result, -math.inf) if isinstance(body.result, types.Float) else (types.int32, 0)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        call = body.bound(context, builder, args[3])
        largest = cgutils.alloca_once_value(builder, context.get_constant(kind, least))
        with _independent_loop(builder, args[1], args[2]) as index:
            pair = call(index, kind), builder.load(largest)
            if least:
                larger = builder.select(builder.fcmp_ordered(">", *pair, flags=_NO_NAN), *pair, flags=_NO_NAN)
            else:
                larger = builder.select(builder.icmp_signed(">", *pair), *pair)
            builder.store(larger, largest)
        return builder.load(largest)

    return kind(function, types.int64, types.int64, body.arguments), generate


@intrinsic
def simd_filter(typing: Any, function: Any, first: Any, last: Any, arguments: Any, chosen: Any, count: Any) -> Any:
    """A loop of exactly one vector's length sets flags, which LLVM keeps in a register, and turns into bits."""
    body = _Body(typing, function, arguments)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        call, total = body.bound(context, builder, args[3]), cgutils.alloca_once_value(builder, args[5])
        vector = ir.VectorType(_BYTE, LANES)
        flags, bits = cgutils.alloca_once(builder, vector), cgutils.alloca_once(builder, WORD)

        def append(index: Any, wanted: Any) -> None:
            """Without a branch, as which are chosen cannot be guessed."""
            place = item_pointer(context, builder, args[4], types.int64, builder.load(total))
            builder.store(context.cast(builder, index, types.int64, chosen.item), place)
            builder.store(builder.add(builder.load(total), builder.zext(wanted, WORD)), total)

        def bits_from(first: Any) -> Any:
            with _independent_loop(builder, WORD(0), WORD(LANES), width=LANES) as lane:
                flag = builder.zext(call(builder.add(first, lane, flags=("nsw",)), types.boolean), _BYTE)
                builder.store(flag, builder.gep(builder.bitcast(flags, _BYTE.as_pointer()), [lane]))
            are_set = builder.icmp_unsigned("!=", builder.load(flags), vector(None))
            return builder.zext(builder.bitcast(are_set, ir.IntType(LANES)), WORD)

        rest = builder.sub(args[2], builder.and_(builder.sub(args[2], args[1]), WORD(LANES - 1)))
        with cgutils.for_range_slice(builder, args[1], rest, WORD(64)) as (lowest, _count):
            left = builder.sub(rest, lowest)
            builder.store(WORD(0), bits)
            size = builder.select(builder.icmp_signed("<", left, WORD(64)), left, WORD(64))
            with _repeat_until(builder, offset := cgutils.alloca_once_value(builder, WORD(0)), size):
                shift = builder.load(offset)
                found = builder.shl(bits_from(builder.add(lowest, shift)), shift)
                builder.store(builder.or_(builder.load(bits), found), bits)
                builder.store(builder.add(shift, WORD(LANES)), offset)
            with _repeat_until(builder, bits, WORD(0)):
                left = builder.load(bits)
                append(builder.add(lowest, builder.cttz(left, cgutils.false_bit)), cgutils.is_true(builder, left))
                builder.store(builder.and_(left, builder.sub(left, WORD(1))), bits)
        with cgutils.for_range(builder, args[2], start=rest) as loop:
            append(loop.index, call(loop.index, types.boolean))
        return builder.load(total)

    return types.int64(function, types.int64, types.int64, body.arguments, chosen, types.int64), generate
