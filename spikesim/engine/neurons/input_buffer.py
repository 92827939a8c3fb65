"""Where synapses and neurons meet: the summed input of the present microsecond.

Connections only add to it and neurons only read it, so any connectivity works with any model. Neurons sit in
*slots*, and slots in *blocks* that share a clock: a block is brought up to date only when it is touched.
"""

from typing import Any

import numpy as np

from spikesim.jit import Struct, aligned_zeros
from spikesim.jit.division import divide, reciprocal
from spikesim.support.checks import Array

LANES = 16  # float32s in a cache line, and in the widest vector
# Kernels return to Python after this much work, about 10 ms. A unit is one vectorised synapse or neuron.
WORK_LIMIT = 2 * 10**8
_MAX_PARTITIONS = 16  # the most threads that one population is divided among
_BLOCKS_PER_PARTITION = 16  # at the least, with short blocks counted by the cache line
_SWEEP_ADVANTAGE = 4  # how much cheaper a block is in one sweep over all than on its own


class WorkCounter(Struct):
    """Shared by the populations of a stage."""

    work: int
    fired: int  # whether the population that last ran has fired

    def __init__(self) -> None:
        super().__init__(work=0, fired=0)


class InputBuffer(Struct):
    receptors: Struct  # for each receptor, its sums by slot
    sums: Array  # those of the first
    marked: Array  # for each block, whether it is listed in `touched`
    touched: Array
    touched_count: int
    listed: Array  # the slots that have had scattered input, with repeats
    listed_count: int
    all_touched: int  # set in place of listing every block
    expected: int  # scattered inputs so far in this microsecond
    sweep_from: Any  # so many are worth a sweep
    alone: int  # whether just one connection or drive is due
    direct_row: int  # the address of a row of weights that is the whole input, and stands in for `sums`; or 0
    visit: int  # counts the event loop's calls: between two, weights and spike buffers may have changed
    size: int
    first: int  # the slots that are looked after here: all of them, unless threads share the population
    last: int
    channels: int  # slots run over channels first, so that each tap of a convolution is one contiguous row
    places: int
    by_channels: int  # this and `by_block_size` are reciprocals
    block_size: int
    by_block_size: int
    counter: WorkCounter

    def __init__(
        self, size: int, channels: int, block_size: int, receptors: int, dtype: np.dtype, counter: WorkCounter
    ) -> None:
        blocks = -(-size // block_size)
        sums = [aligned_zeros(padded(size), dtype) for _ in range(receptors)]
        super().__init__(
            receptors=Struct(**{f"receptor{number}": each for number, each in enumerate(sums)}),
            sums=sums[0],
            marked=np.zeros(blocks, np.uint8),
            touched=np.empty(blocks + 1, np.int32),
            touched_count=0,
            listed=np.empty(blocks + padded(size) // LANES + 1, np.int32),
            listed_count=0,
            all_touched=0,
            expected=0,
            sweep_from=np.int64(0),
            alone=0,
            direct_row=0,
            visit=0,
            size=size,
            first=0,
            last=size,
            channels=channels,
            places=size // channels,
            by_channels=reciprocal(channels),
            block_size=block_size,
            by_block_size=reciprocal(block_size),
            counter=counter,
        )
        # Threads get equal shares of `span`: the size, rounded up so that shares end where blocks do.
        unit = block_size * -(-LANES // block_size)
        units = -(-size // unit)
        self.max_partitions = min(_MAX_PARTITIONS, 1 << max(units // _BLOCKS_PER_PARTITION, 1).bit_length() - 1)
        self.span = -(-units // self.max_partitions) * self.max_partitions * unit

    def set_sweep_from(self, singly: bool) -> None:
        """A neuron that is updated `singly` costs about as much as a vector of them in a sweep."""
        units = self.size / LANES if singly else len(self.marked) / _SWEEP_ADVANTAGE
        self.sweep_from = np.int64(np.ceil(units))

    def sums_of(self, receptor: int) -> Array:
        sums: Array = getattr(self.receptors, f"receptor{receptor}")
        return sums

    def to_slots(self, values: Array) -> Array:
        """Reorder the last axis from neuron numbers to slots."""
        return _transpose_last(values, self.channels, self.places)

    def from_slots(self, values: Array) -> Array:
        return _transpose_last(values, self.places, self.channels)


def _transpose_last(values: Array, rows: int, columns: int) -> Array:
    if min(rows, columns) == 1 or not values.ndim:
        return values
    return values.reshape(*values.shape[:-1], rows, columns).swapaxes(-1, -2).reshape(values.shape)


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def slot_of(buffer: InputBuffer, index: int) -> int:
    """Also works, outside kernels, on an array of neuron numbers."""
    if buffer.channels == 1:
        return index
    return index % buffer.places * buffer.channels + index // buffer.places


def index_of(buffer: InputBuffer, slot: int) -> int:
    if buffer.channels == 1:
        return slot
    place = divide(slot, buffer.by_channels)
    return (slot - place * buffer.channels) * buffer.places + place


def block_of(buffer: InputBuffer, slot: int) -> int:
    return divide(slot, buffer.by_block_size)


def holds(buffer: InputBuffer, slot: int) -> bool:
    return buffer.first <= slot < buffer.last


def touch(buffer: InputBuffer, block: int) -> None:
    count = buffer.touched_count
    buffer.touched[count] = block
    buffer.touched_count = count + 1 - buffer.marked[block]
    buffer.marked[block] = 1


def count_touched(buffer: InputBuffer) -> int:
    if buffer.all_touched:
        return block_of(buffer, buffer.last - 1) + 1 - block_of(buffer, buffer.first)
    return buffer.touched_count


def touched_block(buffer: InputBuffer, number: int) -> int:
    return block_of(buffer, buffer.first) + number if buffer.all_touched else buffer.touched[number]


def expect(buffer: InputBuffer, touches: int) -> bool:
    """Announce scattered input. True if it is so little that its slots should be listed."""
    buffer.expected += touches
    if buffer.expected >= buffer.sweep_from:
        buffer.all_touched = 1
    return not buffer.all_touched
