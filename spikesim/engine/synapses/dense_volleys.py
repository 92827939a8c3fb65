"""Sums three volleys of a dense connection in one pass over the weights.

Under a rate code the same sources fire at step after step, and reading their rows is the whole cost. So a row that
this microsecond and the next two busy ones need is read once. Each sum keeps its order, and a row that it does not
need is added times 0, so the bits are those of adding row by row.
"""

from typing import Any

import numpy as np

from spikesim.engine.neurons.input_buffer import InputBuffer
from spikesim.engine.synapses.projection import pooled_source
from spikesim.jit import Struct, aligned_zeros
from spikesim.jit.intrinsics import address_of, simd, where
from spikesim.jit.unrolled import four_at, four_from, plus_products
from spikesim.support.checks import Array

FEWEST_SPIKES, FEWEST_TARGETS = 16, 256  # for merging volleys to be worth its time
_MOST_ROWS = 3072
_ROOM = _MOST_ROWS + 4
_LEAST_SAVING = 0.3  # of the rows to read
_REST = 32  # volleys that are not tried, after three that shared too little
_NONE = 2**31  # above any source's number


class Volleys(Struct):
    bounds: Array  # volley k has the spikes [bounds[k], bounds[k + 1])
    rows: Array  # where each row of any volley begins, in the order of their sources
    has_row: Array  # [volley, row]: 1 or 0
    second: Array  # its sums
    third: Array
    visit: int  # the buffer's, when those were made
    resting: int

    def __init__(self, buffer: InputBuffer) -> None:
        dtype, size = buffer.sums.dtype, len(buffer.sums)
        super().__init__(
            bounds=aligned_zeros(4, np.int64),
            rows=np.zeros(_ROOM, np.int64),
            has_row=np.zeros((3, _ROOM), dtype),
            second=aligned_zeros(size, dtype),
            third=aligned_zeros(size, dtype),
            visit=-1,
            resting=0,
        )


def _source_at(index: Array, spike: int, end: int) -> int:
    return int(index[spike]) if spike < end else _NONE


def _merge(projection: Any) -> int:
    """List the rows of the three volleys. Returns how many, or 0 if one is missing."""
    volleys, index, size = projection.volleys, projection.source.index, 0
    bounds, has_row = volleys.bounds, volleys.has_row
    i, j, k = bounds[0], bounds[1], bounds[2]
    while i + j + k < bounds[1] + bounds[2] + bounds[3]:
        a, b, c = _source_at(index, i, bounds[1]), _source_at(index, j, bounds[2]), _source_at(index, k, bounds[3])
        least = min(a, b, c)
        row = pooled_source(projection, where(a == least, i, where(b == least, j, k)))
        if row < 0:
            return 0
        volleys.rows[size] = row * projection.stride
        has_row[size], has_row[_ROOM + size], has_row[2 * _ROOM + size] = a == least, b == least, c == least
        i, j, k, size = i + (a == least), j + (b == least), k + (c == least), size + 1
    for spare in range(size, size + 3):
        volleys.rows[spare] = volleys.rows[size - 1]
        has_row[spare] = has_row[_ROOM + spare] = has_row[2 * _ROOM + spare] = 0
    return size


def _add_four(slot: int, projection: Any, rows: Any, a: Any, b: Any, c: Any) -> None:
    column, volleys = four_at(projection.weights, rows, slot), projection.volleys
    projection.buffer.sums[slot] = plus_products(projection.buffer.sums[slot], a, column)
    volleys.second[slot] = plus_products(volleys.second[slot], b, column)
    volleys.third[slot] = plus_products(volleys.third[slot], c, column)


def _clear(slot: int, volleys: Volleys) -> None:
    volleys.second[slot] = volleys.third[slot] = 0


def add_with_next(projection: Any, first: int, last: int, left: int, right: int) -> int:
    """Give an empty buffer the spikes [first, last), and return their number; or do nothing, and return 0."""
    volleys, buffer, source = projection.volleys, projection.buffer, projection.source
    bounds, has_row = volleys.bounds, volleys.has_row
    for volley in range(1, 3 if volleys.visit == buffer.visit else 0):
        if bounds[volley] == first and bounds[volley + 1] == last:
            buffer.direct_row = address_of(volleys.second if volley == 1 else volleys.third, 0)
            return last - first
    volleys.resting -= 1
    if volleys.resting >= 0:
        return 0
    bounds[0], bounds[1], end, volleys.visit = first, last, last, -1
    for volley in range(1, 3):
        while end < source.size and source.t[end] == source.t[bounds[volley]] and end - first <= _MOST_ROWS:
            end += 1
        bounds[volley + 1] = end
    size = _merge(projection) if end - first <= _MOST_ROWS else 0
    if not 0 < size <= (1 - _LEAST_SAVING) * (end - first):
        volleys.resting = _REST if end > last else 0
        return 0
    simd(_clear, left, right, (volleys,))
    for k in range(0, size, 4):
        factors = four_from(has_row, k), four_from(has_row, _ROOM + k), four_from(has_row, 2 * _ROOM + k)
        simd(_add_four, left, right, (projection, four_from(volleys.rows, k), *factors))
    volleys.visit = buffer.visit
    return last - first
