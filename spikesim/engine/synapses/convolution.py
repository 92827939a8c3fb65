"""Convolution, event by event: a spike adds one row of the shared kernel at each place that sees it."""

from typing import Any, cast

import numpy as np

from spikesim.data.sorting import first_positions
from spikesim.engine.neurons.input_buffer import block_of, holds, touch
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.projection import (
    Projection,
    arrived,
    arriving,
    pooled_source,
    reinforce,
    show_targets,
    transmit,
)
from spikesim.jit import Struct, aligned_zeros
from spikesim.jit.division import divide, reciprocal
from spikesim.jit.intrinsics import simd
from spikesim.network import Connection
from spikesim.network.connectivity import Conv2d, Wiring
from spikesim.support.checks import Array

_TAP_WORK = 50


class Taps(Struct):
    """Along one axis: coordinate c meets `other[k]` through the kernel at `tap[k]`, for k in its range.

    Both are offsets in memory, so that those of the two axes add.
    """

    first: Array
    tap: Array
    other: Array

    def __init__(self, size: int, coordinates: Array, tap: Array, other: Array) -> None:
        order = np.argsort(coordinates, kind="stable")
        super().__init__(first=first_positions(coordinates[order], size), tap=tap[order], other=other[order])


def _axis(conv: Conv2d, wiring: Wiring, axis: int) -> tuple[Taps, Taps]:
    """The taps along axis -2 (down) or -1 (across): by source coordinate, and by target coordinate."""
    sources, targets, pool = wiring.pooled_shape[axis], wiring.output_shape[axis], wiring.pool_after[axis]
    place, tap = np.indices((targets * pool, conv.kernel.shape[axis])).reshape(2, -1)
    source = place * conv.stride[axis] - conv.padding[axis] + tap
    inside = (source >= 0) & (source < sources)
    source, tap, target = source[inside], tap[inside], place[inside] // pool
    kernel_step, source_step, target_step = (
        shape[-1] if axis == -2 else 1 for shape in (conv.kernel.shape, wiring.pooled_shape, wiring.output_shape)
    )
    filters = len(conv.kernel)
    tap *= kernel_step * filters
    return Taps(sources, source, tap, target * target_step * filters), Taps(targets, target, tap, source * source_step)


def _add_filter(number: int, projection: ConvProjection, row: int, axon: int, slot: int, t: int) -> None:
    transmit(projection, row + number, axon, slot + number, t)


def _each_run(projection: ConvProjection, source: int, visit: Any, arguments: Any) -> int:
    """A run is one tap of the kernel, through all filters."""
    down, across, total = projection.down, projection.across, 0
    line = divide(source, projection.by_width)
    channel = divide(line, projection.by_height)
    y, x = line - channel * (len(down.first) - 1), source - line * (len(across.first) - 1)
    i, first_j, last_j = down.first[y], across.first[x], across.first[x + 1]
    j, base = first_j, channel * projection.weights_per_channel
    for _ in range((down.first[y + 1] - i) * (last_j - first_j)):  # one loop of varying length, not two
        row, slot = base + down.tap[i] + across.tap[j], down.other[i] + across.other[j]
        total += visit(row, slot, projection.filters, *arguments)
        i, j = i + (j + 1 == last_j), first_j if j + 1 == last_j else j + 1
    return total


def _add_tap(row: int, slot: int, filters: int, projection: ConvProjection, axon: int, t: int) -> int:
    if not holds(projection.buffer, slot):
        return 0
    show_targets(projection, slot, slot + filters, t)
    simd(_add_filter, 0, filters, (projection, row, axon, slot, t))
    touch(projection.buffer, block_of(projection.buffer, slot))
    return 1


def _fan_out(projection: ConvProjection, first: int, last: int, t: int) -> int:
    taps = 0
    for spike in range(first, last):
        axon = pooled_source(projection, spike)
        if axon >= 0:
            arriving(projection, axon, t)
            taps += _each_run(projection, axon, _add_tap, (projection, axon, t))
            arrived(projection, axon, t)
    projection.buffer.counter.work += (taps + last - first) * (_TAP_WORK + projection.filters)
    return taps * projection.filters


def _fan_in(projection: ConvProjection, slot: int, t: int) -> int:
    down, across, filters, synapses = projection.up, projection.back, projection.filters, 0
    height, width = len(projection.down.first) - 1, len(projection.across.first) - 1
    place, number = divmod(slot, filters)
    y, x = divmod(place, projection.target_width)
    for channel in range(projection.plasticity.axons // (height * width)):
        for i in range(down.first[y], down.first[y + 1]):
            for j in range(across.first[x], across.first[x + 1]):
                synapse = channel * projection.weights_per_channel + down.tap[i] + across.tap[j] + number
                reinforce(projection, synapse, channel * height * width + down.other[i] + across.other[j], slot, t)
                synapses += 1
    return synapses


class ConvProjection(Projection):
    """Its weights are [in, height, width, out]."""

    down: Taps  # from a source to its targets
    across: Taps
    up: Taps  # from a target to its sources
    back: Taps
    filters: int
    weights_per_channel: int
    target_width: int
    by_width: int  # the reciprocals of the source's
    by_height: int
    loops = {"fan_out": _fan_out, "fan_in": _fan_in, "each_run": _each_run}
    shares_weights = True

    def __init__(self, connection: Connection, wiring: Wiring, source: SpikeBuffer, target: NeuronState) -> None:
        conv = cast(Conv2d, wiring.weighted)
        filters, channels, height, width = conv.kernel.shape
        (down, up), (across, back) = _axis(conv, wiring, -2), _axis(conv, wiring, -1)
        super().__init__(
            connection,
            wiring,
            source,
            target,
            weights=aligned_zeros(conv.kernel.size, target.dtype).reshape(channels, height, width, filters),
            down=down,
            across=across,
            up=up,
            back=back,
            filters=np.int64(filters),
            weights_per_channel=np.int64(height * width * filters),
            target_width=np.int64(wiring.output_shape[-1]),
            by_width=reciprocal(wiring.pooled_shape[-1]),
            by_height=reciprocal(wiring.pooled_shape[-2]),
        )
        self.write_weights(conv.kernel)

    def as_given(self, values: Array) -> Array:
        return values.transpose(3, 0, 1, 2)

    def ends(self) -> tuple[Array, Array]:
        """A shared weight has no one axon or slot, so these are in the shapes of the source and the target."""
        slots = self.buffer.from_slots(np.arange(self.buffer.size)).reshape(self.wiring.output_shape)
        return np.arange(self.plasticity.axons).reshape(self.wiring.pooled_shape), slots

    def column_owners(self) -> Array:
        return np.arange(self.filters)

    def write_weights(self, weights: Array) -> None:
        self.weights[:] = self.checked(weights).transpose(1, 2, 3, 0)
