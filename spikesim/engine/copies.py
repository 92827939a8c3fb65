"""Assignments to arrays and fields, listed once so that one kernel can make them all."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from spikesim.jit import Struct, compile_kernel
from spikesim.jit.compiler import Kernel
from spikesim.jit.intrinsics import buffer_at, simd
from spikesim.jit.structs import pointer
from spikesim.support.checks import Array

Assignment = tuple[Array, Any]  # `to[:] = values`. For a field that holds an int, `to` is `struct.word(name)`

_FILL_BLOCK = 512  # a scalar is copied from this many of itself


class Memory(Struct):
    """For `buffer_at`: items of each type, of which there are as many as are asked for."""

    bytes: Array
    int32: Array
    int64: Array

    def __init__(self) -> None:
        super().__init__(bytes=np.empty(0, np.uint8), int32=np.empty(0, np.int32), int64=np.empty(0, np.int64))
        for name in self.fields():
            self.word(name, 1)[0] = 2**60


MEMORY = Memory()


class Copies(Struct):
    """Either side of an assignment may be a table, of which each call takes one row. The arrays must stay in use."""

    table: Array  # for the target and then the source of each: its address, its bytes, and those between its rows
    memory: Memory
    _kernel: Kernel | None = None

    def __init__(self, assignments: Iterable[Assignment]) -> None:
        pairs = [(to, _source(to, values)) for to, values in assignments if to.size]
        table = np.array([_place(side) for pair in pairs for side in pair], np.int64)
        super().__init__(table=table, memory=MEMORY)
        self._arrays = pairs

    def make(self, row: int = 0) -> None:
        if Copies._kernel is None:
            Copies._kernel = compile_kernel(make_copies, self, {})
        Copies._kernel(self, row)


def _source(to: Array, values: Any) -> Array:
    if not np.ndim(values):
        return np.full(min(to.shape[-1], _FILL_BLOCK), values, to.dtype)
    return values if values.ndim == 2 else np.ascontiguousarray(values, to.dtype)


def _place(side: Array) -> tuple[int, int, int]:
    row = side[0] if side.ndim == 2 else side
    return pointer(row), row.nbytes, side.strides[0] * (side.ndim == 2)


def _copy_item(k: int, to: Array, source: Array) -> None:
    to[k] = source[k]


def copy_bytes(memory: Memory, to: int, source: int, count: int) -> None:
    simd(_copy_item, 0, count, (buffer_at(to, memory.bytes), buffer_at(source, memory.bytes)))


def make_copies(copies: Copies, row: int) -> int:
    table = copies.table
    for k in range(0, len(table), 6):
        to, source = table[k] + row * table[k + 2], table[k + 3] + row * table[k + 5]
        size, block = table[k + 1], table[k + 4]
        for done in range(0, size, block):
            copy_bytes(copies.memory, to + done, source, min(block, size - done))
    return 0
