"""The LLVM code of each operation that `intrinsics` declares."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from spikesim.jit.object_code import YIELD
from spikesim.jit.struct_types import WORD, BufferType, item_pointer, read_field

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_INT = ir.IntType(32)
LANES = 16


def _item_type(column: Any) -> Any:
    return column.item if isinstance(column, BufferType) else column


def _item(context: Any, builder: Any, column_type: Any, column: Any, index: Any) -> Any:
    if isinstance(column_type, BufferType):
        return builder.load(item_pointer(context, builder, column, types.int64, index))
    return column


@intrinsic
def values_of(typing: Any, struct: Any) -> Any:
    values = types.Tuple([struct.type_of(name) for name in struct.names])

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        fields = [read_field(context, builder, struct, args[0], name) for name in struct.names]
        return context.make_tuple(builder, values, fields)

    return values(struct), generate


@intrinsic
def at(typing: Any, column: Any, index: Any) -> Any:
    return _item_type(column)(column, types.int64), (
        lambda context, builder, _, args: _item(context, builder, column, *args)
    )


@intrinsic
def items_at(typing: Any, columns: Any, index: Any) -> Any:
    items = types.Tuple([_item_type(columns.type_of(name)) for name in columns.names])

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        fields = [
            (columns.type_of(name), read_field(context, builder, columns, args[0], name)) for name in columns.names
        ]
        return context.make_tuple(builder, items, [_item(context, builder, *field, args[1]) for field in fields])

    return items(columns, types.int64), generate


def _write_unless(builder: Any, condition: Any, value: Any, place: Any) -> None:
    old = builder.load(place)
    # LLVM must not see a choice between the old value and a new one, or it masks the store after all.
    if isinstance(old.type, ir.IntType):
        value = builder.add(value, builder.mul(builder.sub(old, value), builder.zext(condition, old.type)))
    else:
        value = builder.select(condition, builder.fadd(old, old.type(0)), value)
    builder.store(value, place)


@intrinsic
def clear_unless(typing: Any, condition: Any, columns: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for name in columns.names:
            column = read_field(context, builder, columns, args[1], name)
            place = item_pointer(context, builder, column, types.int64, args[2])
            _write_unless(builder, args[0], context.get_constant(columns.type_of(name).item, 0), place)
        return context.get_dummy_value()

    return types.none(types.boolean, columns, types.int64), generate


@intrinsic
def any_nonzero(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        items = cgutils.unpack_tuple(builder, args[0])
        return reduce(builder.or_, (builder.fcmp_unordered("!=", item, item.type(0)) for item in items))

    return types.boolean(values), generate


def member(context: Any, builder: Any, record: Any, row: Any, name: str) -> Any:
    return cgutils.get_record_member(builder, row, record.offset(name), context.get_data_type(record.typeof(name)))


@intrinsic
def load(typing: Any, columns: Any, index: Any) -> Any:
    fields = [(name, _item_type(columns.type_of(name))) for name in columns.names]
    record = types.Record.make_c_struct([*fields, ("_end", types.int8)])  # so numba takes none for another's subtype

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        row = cgutils.alloca_once(builder, context.get_data_type(record))
        row.align = 8
        for name in columns.names:
            column = read_field(context, builder, columns, args[0], name)
            value = _item(context, builder, columns.type_of(name), column, args[1])
            builder.store(value, member(context, builder, record, row, name))
        return row

    return record(columns, types.int64), generate


def _stored(context: Any, builder: Any, kinds: tuple[Any, Any], args: Any) -> Iterator[tuple[Any, Any]]:
    """Each value of a record, and its place in the columns. `args` are the columns, the index and the record."""
    columns, record = kinds
    for name in columns.names:
        column = read_field(context, builder, columns, args[0], name)
        value = builder.load(member(context, builder, record, args[2], name))
        value = context.cast(builder, value, record.typeof(name), columns.type_of(name).item)
        yield value, item_pointer(context, builder, column, types.int64, args[1])


@intrinsic
def store(typing: Any, columns: Any, index: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for value, place in _stored(context, builder, (columns, record), args):
            builder.store(value, place)
        return context.get_dummy_value()

    return types.none(columns, types.int64, record), generate


@intrinsic
def store_unless(typing: Any, condition: Any, columns: Any, index: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for value, place in _stored(context, builder, (columns, record), args[1:]):
            _write_unless(builder, args[0], value, place)
        return context.get_dummy_value()

    return types.none(types.boolean, columns, types.int64, record), generate


@intrinsic
def has_nan(typing: Any, columns: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        found = cgutils.false_bit
        for name in columns.names:
            if isinstance(record.typeof(name), types.Float):
                value = builder.load(member(context, builder, record, args[1], name))
                found = builder.or_(found, builder.fcmp_unordered("uno", value, value))
        return found

    return types.boolean(columns, record), generate


@intrinsic
def scale(typing: Any, record: Any, factors: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        for name in factors.names:
            column = read_field(context, builder, factors, args[1], name)
            factor = _item(context, builder, factors.type_of(name), column, WORD(0))
            place = member(context, builder, record, args[0], name)
            builder.store(builder.fmul(builder.load(place), factor), place)
        return context.get_dummy_value()

    return types.none(record, factors), generate


@intrinsic
def call(typing: Any, kernel: Any, struct: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        function = builder.inttoptr(args[0], ir.FunctionType(WORD, [WORD.as_pointer(), WORD]).as_pointer())
        return builder.call(function, [builder.inttoptr(args[1], WORD.as_pointer()), args[2]])

    return types.int64(types.int64, types.int64, types.int64), generate


def _prefetcher(buffer: Any, locality: int) -> Any:
    if not isinstance(buffer, BufferType):
        return lambda context, *_: context.get_dummy_value()

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = builder.bitcast(builder.gep(builder.extract_value(args[0], 0), [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, _INT(0), _INT(locality), _INT(1)])  # to read, as data
        return context.get_dummy_value()

    return generate


@intrinsic
def prefetch(typing: Any, buffer: Any, index: Any) -> Any:
    return types.none(buffer, types.int64), _prefetcher(buffer, locality=3)


@intrinsic
def prefetch_to_l2(typing: Any, buffer: Any, index: Any) -> Any:
    return types.none(buffer, types.int64), _prefetcher(buffer, locality=2)


@intrinsic
def address_of(typing: Any, buffer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ptrtoint(item_pointer(context, builder, args[0], types.int64, args[1]), WORD)

    return types.int64(buffer, types.int64), generate


@intrinsic
def buffer_at(typing: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.insert_value(args[1], builder.inttoptr(args[0], args[1].type.elements[0]), 0)

    return like(types.int64, like), generate


@intrinsic
def nonzero_bits(typing: Any, flags: Any, first: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        place = builder.bitcast(item_pointer(context, builder, args[0], types.int64, args[1]), vector.as_pointer())
        bits = builder.bitcast(builder.icmp_unsigned("!=", builder.load(place, align=1), vector(None)), WORD)
        wanted = builder.and_(bits, builder.not_(builder.shl(WORD(-1), args[2])))
        return builder.select(builder.icmp_signed("<", args[2], WORD(64)), wanted, bits)

    return types.int64(flags, types.int64, types.int64), generate


@intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), (lambda context, builder, _, args: builder.ctpop(args[0]))


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), (lambda context, builder, _, args: builder.cttz(args[0], cgutils.false_bit))


@intrinsic
def atomic_read(typing: Any, buffer: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(item_pointer(context, builder, args[0], types.int64, args[1]), "acquire", 8)

    return types.int64(buffer, types.int64), generate


@intrinsic
def atomic_raise(typing: Any, buffer: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        place = item_pointer(context, builder, args[0], types.int64, args[1])
        return builder.atomic_rmw("max", place, args[2], "acq_rel")

    return types.int64(buffer, types.int64, types.int64), generate


@intrinsic
def yield_core(typing: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, YIELD), [])
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def scramble(typing: Any, key: Any, number: Any) -> Any:
    """numba would widen each step to 64 bits, which most processors cannot multiply in vectors."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.add(builder.trunc(args[0], _INT), builder.trunc(args[1], _INT))
        high = builder.trunc(builder.lshr(args[0], WORD(32)), _INT)
        for factor, shift, salt in (0x9E3779B9, 16, high), (0x85EBCA6B, 13, _INT(0)), (0xC2B2AE35, 16, _INT(0)):
            bits = builder.mul(bits, _INT(factor))
            bits = builder.xor(builder.xor(bits, salt), builder.lshr(bits, _INT(shift)))
        return bits

    return types.int32(types.int64, types.int64), generate


def fuse(builder: Any, *operands: Any) -> Any:
    real = operands[0].type
    fused = builder.module.declare_intrinsic("llvm.fmuladd", [real], ir.FunctionType(real, [real] * 3))
    return builder.call(fused, operands)


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return yes(types.boolean, yes, yes), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return c(c, c, c), lambda context, builder, _, args: fuse(builder, *args)


@intrinsic
def dot(typing: Any, a: Any, first_a: Any, b: Any, first_b: Any, length: Any) -> Any:
    """LLVM's own reduction takes 64 items at a time, and so leaves a convolution's short rows to a scalar loop."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real, size = context.get_value_type(a.item), a.item.bitwidth
        vector, lanes = ir.VectorType(real, LANES), ir.VectorType(_INT, LANES)
        name = f"v{LANES}f{size}"

        def call(function: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [each.type for each in operands])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, function), operands)

        def add(offset: Any, read: Callable[[Any], Any]) -> None:
            places = (
                item_pointer(context, builder, args[k], types.int64, builder.add(args[k + 1], offset)) for k in (0, 2)
            )
            factors = [read(builder.bitcast(place, vector.as_pointer())) for place in places]
            builder.store(call(f"llvm.fmuladd.{name}", vector, *factors, builder.load(sums)), sums)

        sums, rest = cgutils.alloca_once(builder, vector), builder.and_(args[4], WORD(LANES - 1))
        builder.store(vector(None), sums)
        whole = builder.sub(args[4], rest)
        with cgutils.for_range_slice(builder, WORD(0), whole, WORD(LANES)) as (offset, _count):
            add(offset, lambda place: builder.load(place, align=1))
        with builder.if_then(builder.icmp_signed(">", rest, WORD(0))):
            bits = builder.trunc(builder.not_(builder.shl(WORD(-1), rest)), ir.IntType(LANES))
            mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
            add(whole, lambda place: call(f"llvm.masked.load.{name}.p0", vector, place, _INT(1), mask, vector(None)))
        total = builder.load(sums)
        for half in (8, 4, 2, 1):
            total = builder.fadd(total, builder.shuffle_vector(total, total, lanes([k ^ half for k in range(LANES)])))
        return builder.extract_element(total, _INT(0))

    return a.item(a, types.int64, a, types.int64, types.int64), generate
