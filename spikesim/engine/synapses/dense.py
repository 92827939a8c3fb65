"""Dense connections: a spike adds one row of the matrix to the input buffer."""

from math import prod
from typing import Any, Self

import numpy as np

from spikesim.engine.neurons.input_buffer import LANES, padded
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.dense_volleys import FEWEST_SPIKES, FEWEST_TARGETS, Volleys, add_with_next
from spikesim.engine.synapses.projection import (
    PLASTIC,
    Projection,
    arrived,
    arriving,
    pooled_source,
    reinforce,
    show_targets,
    transmit,
)
from spikesim.jit import aligned_zeros
from spikesim.jit.intrinsics import address_of, prefetch_to_l2, simd
from spikesim.network import Connection
from spikesim.network.connectivity import Wiring
from spikesim.support.checks import Array

_SPIKE_WORK = 100
_SPIKES_AHEAD = 3  # a row that is in no cache takes about this many spikes' time to come
_STAYS_IN_CACHE = 2**16  # weights
_MAX_PREFETCH = 1024  # past this many weights, the hardware has noticed


def row_length(targets: int) -> int:
    """Whole vectors. Rows that were a multiple of 1 KiB apart would all compete for the same few places in a cache."""
    length = padded(targets)
    return length if length % 256 else length + LANES


def _add_one(slot: int, projection: DenseProjection, axon: int, t: int) -> None:
    transmit(projection, axon * projection.stride + slot, axon, slot, t)


def _add_four(slot: int, projection: DenseProjection, a: int, b: int, c: int, d: int) -> None:
    sums, w = projection.sums, projection.weights
    sums[slot] = sums[slot] + w[a + slot] + w[b + slot] + w[c + slot] + w[d + slot]


def _add_rows(projection: DenseProjection, first: int, last: int, t: int, left: int, right: int) -> int:
    stride, rows = projection.stride, 0
    while first < last:
        a = pooled_source(projection, first)
        if not PLASTIC and first + 4 <= last:  # the same sums in the same order, in a quarter of the passes
            b, c, d = (
                pooled_source(projection, first + 1),
                pooled_source(projection, first + 2),
                pooled_source(projection, first + 3),
            )
            if min(a, b, c, d) >= 0:
                simd(_add_four, left, right, (projection, a * stride, b * stride, c * stride, d * stride))
                first, rows = first + 4, rows + 4
                continue
        if a >= 0:
            arriving(projection, a, t)
            simd(_add_one, left, right, (projection, a, t))
            arrived(projection, a, t)
            rows += 1
        first += 1
    return rows


def _fetch_ahead(projection: DenseProjection, first: int, last: int, left: int, right: int) -> None:
    for spike in range(first + _SPIKES_AHEAD, min(last + _SPIKES_AHEAD, projection.source.size)):
        row = pooled_source(projection, spike) * projection.stride + left
        for line in range(min(right - left, _MAX_PREFETCH) // LANES):
            prefetch_to_l2(projection.weights, row + line * LANES)


def _fan_out(projection: DenseProjection, first: int, last: int, t: int) -> int:
    buffer, stride, rows = projection.buffer, projection.stride, 0
    left, right = buffer.first, buffer.last if PLASTIC or buffer.last < buffer.size else len(buffer.sums)
    if len(projection.weights) > _STAYS_IN_CACHE and last - first < _SPIKES_AHEAD:
        _fetch_ahead(projection, first, last, left, right)
    if not PLASTIC and buffer.alone and not projection.receptor:
        if last - first == 1 and pooled_source(projection, first) >= 0:
            buffer.direct_row, rows = address_of(projection.weights, pooled_source(projection, first) * stride), 1
        elif last - first >= FEWEST_SPIKES and right - left >= FEWEST_TARGETS:
            rows = add_with_next(projection, first, last, left, right)
    if not rows:
        show_targets(projection, left, right, t)
        rows = _add_rows(projection, first, last, t, left, right)
    if rows:
        buffer.all_touched = 1
    buffer.counter.work += rows * (_SPIKE_WORK + right - left)
    return rows * (buffer.last - left)


def _reinforce_one(axon: int, projection: DenseProjection, slot: int, t: int) -> None:
    reinforce(projection, axon * projection.stride + slot, axon, slot, t)


def _fan_in(projection: DenseProjection, slot: int, t: int) -> int:
    simd(_reinforce_one, 0, projection.plasticity.axons, (projection, slot, t))
    return projection.plasticity.axons


def _each_run(projection: DenseProjection, source: int, visit: Any, arguments: Any) -> int:
    return visit(source * projection.stride, 0, projection.buffer.size, *arguments)


class DenseProjection(Projection):
    stride: int  # rows are padded with zeros
    volleys: Volleys
    loops = {"fan_out": _fan_out, "fan_in": _fan_in, "each_run": _each_run}

    def __init__(self, connection: Connection, wiring: Wiring, source: SpikeBuffer, target: NeuronState) -> None:
        rows, stride = prod(wiring.pooled_shape), row_length(target.buffer.size)
        weights = aligned_zeros(rows * stride, target.dtype).reshape(rows, stride)
        fields = {"weights": weights, "stride": np.int64(stride), "volleys": Volleys(target.buffer)}
        super().__init__(connection, wiring, source, target, **fields)
        self.write_weights(np.asarray(wiring.weighted and wiring.weighted.weights))

    @classmethod
    def bytes_needed(cls, connection: Connection, wiring: Wiring, itemsize: int) -> int:
        return prod(wiring.pooled_shape) * row_length(connection.post.size) * itemsize

    def partition(self, neurons: NeuronState) -> Self:
        return super().partition(neurons).sibling(volleys=Volleys(neurons.buffer))

    def as_given(self, values: Array) -> Array:
        return self.buffer.from_slots(values[:, : self.buffer.size])

    def ends(self) -> tuple[Array, Array]:
        return np.divmod(self.positions(), self.stride)

    def column_owners(self) -> Array:
        return np.append(self.buffer.to_slots(np.arange(self.buffer.size)), np.full(self.stride - self.buffer.size, -1))

    def write_weights(self, weights: Array) -> None:
        self.weights[:, : self.buffer.size] = self.buffer.to_slots(self.checked(weights))
