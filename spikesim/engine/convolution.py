"""Convolution, event by event: a spike adds one row of the shared kernel at each place that sees it."""

from math import prod

import numpy as np

from spikesim.checks import Array
from spikesim.connectivity import Conv2d, Wiring
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import block_of, holds, touch
from spikesim.engine.log import Log
from spikesim.engine.port import Port, arrived, pooled_source, reinforce, transmit
from spikesim.native import Struct, aligned_zeros
from spikesim.native.intrinsics import simd
from spikesim.network import Connection
from spikesim.sorting import first_positions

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


def _add_filter(number: int, port: "ConvPort", row: int, axon: int, slot: int, t: int) -> None:
    transmit(port, row + number, axon, slot + number, t)


def _fan_out(port: "ConvPort", first: int, last: int, t: int) -> int:
    inbox, down, across, filters, taps = port.inbox, port.down, port.across, port.filters, 0
    height, width = len(down.first) - 1, len(across.first) - 1
    for spike in range(first, last):
        axon = pooled_source(port, spike)
        if axon < 0:
            continue
        line = int((axon + 0.5) * port.lines_per_source)
        channel = int((line + 0.5) * port.channels_per_line)
        y, x = line - channel * height, axon - line * width
        i, first_j, last_j = down.first[y], across.first[x], across.first[x + 1]
        j, base = first_j, channel * port.weights_per_channel
        for _ in range((down.first[y + 1] - i) * (last_j - first_j)):  # one loop of varying length, not two
            slot = down.other[i] + across.other[j]
            if holds(inbox, slot):
                simd(_add_filter, 0, filters, (port, base + down.tap[i] + across.tap[j], axon, slot, t))
                touch(inbox, block_of(inbox, slot))
                taps += 1
            i, j = i + (j + 1 == last_j), first_j if j + 1 == last_j else j + 1
        arrived(port, axon, t)
    inbox.meter.work += (taps + last - first) * (_TAP_WORK + filters)
    return taps * filters


def _fan_in(port: "ConvPort", slot: int, t: int) -> int:
    down, across, filters, synapses = port.up, port.back, port.filters, 0
    height, width = len(port.down.first) - 1, len(port.across.first) - 1
    place, number = divmod(slot, filters)
    y, x = divmod(place, port.target_width)
    for channel in range(len(port.plasticity.pre.last) // (height * width)):
        for i in range(down.first[y], down.first[y + 1]):
            for j in range(across.first[x], across.first[x + 1]):
                synapse = channel * port.weights_per_channel + down.tap[i] + across.tap[j] + number
                reinforce(port, synapse, channel * height * width + down.other[i] + across.other[j], slot, t)
                synapses += 1
    return synapses


class ConvPort(Port):
    """Its weights are [in, height, width, out]."""

    down: Taps  # from a source to its targets
    across: Taps
    up: Taps  # from a target to its sources
    back: Taps
    filters: int
    weights_per_channel: int
    target_width: int
    lines_per_source: float  # multiplying by these is exact, and faster than dividing
    channels_per_line: float
    loops = {"fan_out": _fan_out, "fan_in": _fan_in}

    def __init__(self, conv: Conv2d, connection: Connection, wiring: Wiring, source: Log, target: Cells) -> None:
        filters, channels, height, width = conv.kernel.shape
        (down, up), (across, back) = _axis(conv, wiring, -2), _axis(conv, wiring, -1)
        super().__init__(
            connection,
            wiring,
            source,
            target,
            prod(wiring.pooled_shape),
            weights=aligned_zeros(conv.kernel.size, target.dtype).reshape(channels, height, width, filters),
            down=down,
            across=across,
            up=up,
            back=back,
            filters=np.int64(filters),
            weights_per_channel=np.int64(height * width * filters),
            target_width=np.int64(wiring.output_shape[-1]),
            lines_per_source=1 / wiring.pooled_shape[-1],
            channels_per_line=1 / wiring.pooled_shape[-2],
        )
        self.weights_shape = conv.kernel.shape
        self.write_weights(conv.kernel)

    def read_weights(self) -> Array:
        return self.weights.transpose(3, 0, 1, 2).copy()

    def write_weights(self, weights: Array) -> None:
        self.weights[:] = self.checked(weights).transpose(1, 2, 3, 0)
