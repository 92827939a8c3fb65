"""The gradient of a connection's weights: dL/dw[i, j] is the sum, over the spikes of i, of j's error at their arrival.

Adding each spike's row at once would read and write the gradient for every spike. So the errors of several updates are
stored, and the spikes are listed by source. One pass over a source's synapses then adds four of its spikes.
"""

from typing import Any

import numpy as np

from spikesim.engine.neurons.input_buffer import padded
from spikesim.engine.synapses.projection import Projection
from spikesim.jit import Struct, aligned_zeros, hook
from spikesim.jit.intrinsics import simd
from spikesim.jit.unrolled import four_at
from spikesim.support.checks import Array

each_run = hook("each_run")

_STORED_ERRORS = 2**15  # these stay in the second-level cache
_FEWEST_UPDATES = 8
_MOST_SPIKES = 4096


class WeightGradient(Struct):
    projection: Projection
    values: Array
    present: Array  # the target's error by slot, in the update that the sweep is at
    is_stored: int  # whether that is the last row of `errors`
    errors: Array  # [update, slot]
    used: int  # items of `errors`
    latest: Array  # for each axon, its last listed spike. They count from 1, and 0 is none
    earlier: Array  # for each spike, the one before it on the same axon
    row: Array  # for each spike, where its errors begin
    spikes: int
    axons: Array  # those that have spikes
    axon_count: int

    def __init__(self, projection: Projection, present: Array, listed: bool) -> None:
        """Unless spikes are to be `listed`, it has only `values` and `present`. The caller sets `values`."""
        room, spikes = max(_STORED_ERRORS, _FEWEST_UPDATES * padded(len(present))) * listed, _MOST_SPIKES * listed
        super().__init__(
            projection=projection,
            values=np.empty(0, projection.dtype),
            present=present,
            errors=aligned_zeros(room, projection.dtype),
            latest=np.zeros(projection.axons * listed, np.int32),
            earlier=np.zeros(spikes + 1, np.int32),
            row=np.zeros(spikes + 1, np.int64),
            axons=np.zeros(spikes, np.int64),
            **dict.fromkeys(("is_stored", "used", "spikes", "axon_count"), 0),
        )


def _store(slot: int, gradient: WeightGradient, row: int) -> None:
    gradient.errors[row + slot] = gradient.present[slot]


def add_spike(gradient: WeightGradient, axon: int) -> None:
    """It arrived in the present update. `values` has it after the next `flush`."""
    width = padded(len(gradient.present))
    if gradient.spikes == _MOST_SPIKES or (not gradient.is_stored and gradient.used + width > len(gradient.errors)):
        flush(gradient)
    if not gradient.is_stored:
        simd(_store, 0, len(gradient.present), (gradient, gradient.used))
        gradient.is_stored, gradient.used = 1, gradient.used + width
    spike, count, before = gradient.spikes + 1, gradient.axon_count, gradient.latest[axon]
    gradient.axons[count], gradient.axon_count = axon, count + (before == 0)
    gradient.earlier[spike], gradient.row[spike] = before, gradient.used - width
    gradient.latest[axon] = gradient.spikes = spike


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
            if d:
                each_run(gradient.projection, axon, _run_of_four, (gradient, (row[a], row[b], row[c], row[d])))
                a = earlier[d]
            else:
                each_run(gradient.projection, axon, _run_of_one, (gradient, row[a]))
                a = b
    gradient.is_stored = gradient.used = gradient.spikes = gradient.axon_count = 0
