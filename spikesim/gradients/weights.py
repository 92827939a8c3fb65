"""The gradient of a connection's weights: dL/dw[i, j] is the sum, over the spikes of i, of j's error at their arrival.

Adding each spike's row at once would read and write the gradient for every spike. So the errors of several updates are
stored, and the spikes are listed by source. One pass over a source's synapses then adds four of its spikes.

Where many sources fire at update after update, most have the same few patterns. So within each four updates, a source
is listed once, with the sum of the errors at its spikes, and each sum is made once (the method of the Four Russians).
"""

from typing import Any

import numpy as np

from spikesim.engine.synapses.dense import DenseProjection
from spikesim.engine.synapses.projection import Projection
from spikesim.jit import Struct, aligned_zeros, hook
from spikesim.jit.intrinsics import simd
from spikesim.jit.unrolled import four_at
from spikesim.support.checks import Array

each_run, WHOLE_ROWS = hook("each_run"), hook("WHOLE_ROWS")

_STORED_ERRORS = 2**16  # these stay in the second-level cache
_SUMS = 2**4  # of the errors of a group of four updates
_FEWEST_ROWS = 8
_CROWD = 32  # spikes in an update, for sums to be worth making
_MOST_SPIKES = 4096


class WeightGradient(Struct):
    projection: Projection
    values: Array
    present: Array  # the target's error by slot, in the update that the sweep is at
    errors: Array  # rows by slot: zeros, and then errors and their sums
    used: int  # items of `errors`
    update: int  # a bit for the present one of the group's updates
    sums: Array  # for each set of those bits, where its row begins, or 0
    first_of_group: int  # its first spike
    bits: Array  # for each spike, the updates that it stands for
    latest: Array  # for each axon, its last listed spike. They count from 1, and 0 is none
    earlier: Array  # for each spike, the one before it on the same axon
    row: Array  # for each spike, where its errors begin
    spikes: int
    axons: Array  # those that have spikes
    axon_count: int

    def __init__(self, projection: Projection, present: Array, listed: bool) -> None:
        """Unless spikes are to be `listed`, it has only `values` and `present`. The caller sets `values`."""
        rows = 2 * _SUMS if isinstance(projection, DenseProjection) else _FEWEST_ROWS
        room, spikes = max(_STORED_ERRORS, rows * len(present)) * listed, _MOST_SPIKES * listed
        super().__init__(
            projection=projection,
            values=np.empty(0, projection.dtype),
            present=present,
            errors=aligned_zeros(room, projection.dtype),
            latest=np.zeros(projection.axons * listed, np.int32),
            earlier=np.zeros(spikes + 1, np.int32),
            row=np.zeros(spikes + 1, np.int64),
            axons=np.zeros(spikes, np.int64),
            sums=np.zeros(_SUMS, np.int64),
            bits=np.zeros(spikes + 1, np.uint8),
            used=len(present),
            update=1,
            first_of_group=1,
            spikes=0,
            axon_count=0,
        )


def _store(slot: int, gradient: WeightGradient, row: int, earlier: int) -> None:
    gradient.errors[row + slot] = gradient.errors[earlier + slot] + gradient.present[slot]


def _begin_group(gradient: WeightGradient) -> None:
    gradient.update, gradient.first_of_group = 1, gradient.spikes + 1
    for bits in range(_SUMS):
        gradient.sums[bits] = 0


def next_update(gradient: WeightGradient, spikes: int) -> None:
    """`present` has new errors, and up to this many spikes arrived."""
    gradient.update *= 2
    if 1 < gradient.update < _SUMS and spikes >= _CROWD and WHOLE_ROWS:
        return
    rows = _SUMS - 1 if spikes >= _CROWD and WHOLE_ROWS else 1
    if gradient.used + rows * len(gradient.present) > len(gradient.errors):
        flush(gradient)
    _begin_group(gradient)
    if rows == 1:  # a group of its own
        gradient.update = _SUMS // 2


def _row_of(gradient: WeightGradient, bits: int) -> int:
    """They include the present update."""
    if not gradient.sums[bits]:
        simd(_store, 0, len(gradient.present), (gradient, gradient.used, gradient.sums[bits - gradient.update]))
        gradient.sums[bits], gradient.used = gradient.used, gradient.used + len(gradient.present)
    return int(gradient.sums[bits])


def add_spike(gradient: WeightGradient, axon: int) -> None:
    """It arrived in the present update. `values` has it after the next `flush`."""
    if gradient.spikes == _MOST_SPIKES:
        flush(gradient)
    spike, count, before = gradient.spikes + 1, gradient.axon_count, gradient.latest[axon]
    if WHOLE_ROWS and before >= gradient.first_of_group and gradient.bits[before] < gradient.update:
        gradient.bits[before] += gradient.update
        gradient.row[before] = _row_of(gradient, gradient.bits[before])
        return
    gradient.axons[count], gradient.axon_count = axon, count + (before == 0)
    gradient.earlier[spike], gradient.row[spike] = before, _row_of(gradient, gradient.update)
    gradient.bits[spike], gradient.latest[axon], gradient.spikes = gradient.update, spike, spike


def _add_one(k: int, gradient: WeightGradient, first: int, slot: int, row: int) -> None:
    gradient.values[first + k] += gradient.errors[row + slot + k]


def _add_four(k: int, gradient: WeightGradient, first: int, slot: int, rows: Any) -> None:
    a, b, c, d = four_at(gradient.errors, rows, slot + k)
    gradient.values[first + k] += (a + b) + (c + d)


def _run_of_one(first: int, slot: int, length: int, gradient: WeightGradient, row: int) -> int:
    return simd(_add_one, 0, length, (gradient, first, slot, row))


def _run_of_four(first: int, slot: int, length: int, gradient: WeightGradient, rows: Any) -> int:
    return simd(_add_four, 0, length, (gradient, first, slot, rows))


def flush(gradient: WeightGradient) -> None:
    earlier, row = gradient.earlier, gradient.row
    for position in range(gradient.axon_count):
        axon = gradient.axons[position]
        a = gradient.latest[axon]
        gradient.latest[axon] = 0
        while a:
            b = earlier[a]
            c = earlier[b]
            d = earlier[c]
            if b:  # a spike that is missing has the row of zeros
                each_run(gradient.projection, axon, _run_of_four, (gradient, (row[a], row[b], row[c], row[d])))
                a = earlier[d]
            else:
                each_run(gradient.projection, axon, _run_of_one, (gradient, row[a]))
                a = b
    gradient.used, gradient.spikes, gradient.axon_count = len(gradient.present), 0, 0
    _begin_group(gradient)
