"""The few operations that kernels need and Python lacks. Each docstring gives the plain equivalent.

These only declare them. `codegen` and `loops` have their code, and are imported only to compile a kernel.
"""

from collections.abc import Callable
from typing import Any

from spikesim.jit.structs import Struct
from spikesim.support.checks import Array

FAILED = -(2**63)  # what a kernel that has failed returns


def fail() -> None:
    """Leave the kernel at once, and return FAILED from it."""


def values_of(struct: Struct) -> Any:
    """`tuple(struct.fields().values())`."""


def at(column: Any, index: int) -> Any:
    """`column[index]`, or `column` itself where one scalar stands for every item."""


def items_at(columns: Struct, index: int) -> Any:
    """`tuple(at(column, index) for column in columns.fields().values())`."""


def clear_unless(condition: bool, columns: Struct, index: int) -> None:
    """As `store_unless`, of a record of zeros."""


def any_nonzero(values: tuple[float, ...]) -> bool:
    """`any(values)`."""


def load(columns: Struct, index: int) -> Any:
    """A scratch record with `at(column, index)` for each field of `columns`. It must not be returned."""


def store(columns: Struct, index: int, record: Any) -> None:
    """`columns.name[index] = record.name` for each field of `columns`."""


def store_unless(condition: bool, columns: Struct, index: int, record: Any) -> None:
    """`if not condition: store(...)`, which writes the old values back. Masked stores are slow on many processors."""


def has_nan(columns: Struct, record: Any) -> bool:
    """Whether any field of `record` that `columns` also has is NaN."""


def scale(record: Any, factors: Struct) -> None:
    """Multiply each field of `record` that the struct `factors` also has by that one's first item."""


def simd(body: Callable[..., Any], first: int, last: int, arguments: tuple[Any, ...]) -> int:
    """`max(0, *(body(i, *arguments) for i in range(first, last)))` as an int32, vectorised.

    The iterations must be independent of one another. `body` may also return nothing. If it returns floats, none may
    be NaN, and the result is their plain maximum.
    """


def simd_filter(
    body: Callable[..., bool], first: int, last: int, arguments: tuple[Any, ...], chosen: Array, count: int
) -> int:
    """As `simd`, but each `i` whose `body` is true is put in `chosen`, from `count` on. Returns the new count.

    `chosen` must have room for one more.
    """


def call(kernel: int, struct: int, argument: int) -> int:
    """`kernel(struct, argument)`, given the addresses of a compiled kernel and of its struct."""


def prefetch(buffer: Array, index: int) -> None:
    """Nothing, but `buffer[index]` will be at hand sooner. Any index is safe, and so is a scalar as in `at`."""


def prefetch_to_l2(buffer: Array, index: int) -> None:
    """As `prefetch`, but into the second-level cache only, which can wait for more lines at once."""


def address_of(buffer: Array, index: int) -> int:
    """Where `buffer[index]` is in memory, for a field that holds an int."""


def buffer_at(address: int, like: Array) -> Array:
    """The items from `address` on, of the type and the number of those in `like`."""


def nonzero_bits(flags: Array, first: int, count: int) -> int:
    """`sum(1 << k for k in range(min(count, 64)) if flags[first + k])`, for a buffer of bytes."""


def bit_count(bits: int) -> int:
    """`bits.bit_count()`, of the 64 bits."""


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set; 64 if none is."""


def atomic_read(buffer: Array, index: int) -> int:
    """`buffer[index]`. All that was written before that value was is visible too."""


def atomic_raise(buffer: Array, index: int, value: int) -> int:
    """Raise `buffer[index]` to at least `value`, and return what it was."""


def yield_core() -> None:
    """Let another thread run here, if one is waiting to."""


def scramble(key: int, number: int) -> int:
    """An int32 that looks random: three rounds of multiplying and shifting, with the constants of MurmurHash3."""


def where[T](condition: bool, yes: T, no: T) -> T:
    """`yes if condition else no`, with no branch that LLVM could copy the code after it into."""


def multiply_add(a: float, b: float, c: float) -> float:
    """`a * b + c`, in one instruction and with one rounding where the processor can."""


def dot(a: Array, first_a: int, b: Array, first_b: int, length: int) -> float:
    """`a[first_a : first_a + length] @ b[first_b : first_b + length]`, summed in 16 lanes on any processor."""
