"""Dense connections: a spike adds one row of the matrix to the inbox."""

from math import prod
from typing import Self

import numpy as np

from spikesim.checks import Array
from spikesim.connectivity import Dense, Wiring
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import LANES, Inbox, padded
from spikesim.engine.log import Log
from spikesim.engine.pairing import FEWEST_SPIKES, FEWEST_TARGETS, Pairing, add_in_pairs
from spikesim.engine.port import PLASTIC, Port, arrived, pooled_source, reinforce, transmit
from spikesim.native import aligned_zeros
from spikesim.native.intrinsics import address_of, prefetch_to_l2, simd
from spikesim.network import Connection

_SPIKE_WORK = 100
_SPIKES_AHEAD = 3  # a row that is in no cache takes about this many spikes' time to come
_STAYS_IN_CACHE = 2**16  # weights
_MAX_PREFETCH = 1024  # past this many weights, the hardware has noticed


def row_length(targets: int) -> int:
    """Whole vectors. Rows that were a multiple of 1 KiB apart would all compete for the same few places in a cache."""
    length = padded(targets)
    return length if length % 256 else length + LANES


def _add_one(slot: int, port: "DensePort", axon: int, t: int) -> None:
    transmit(port, axon * port.stride + slot, axon, slot, t)


def _add_four(slot: int, port: "DensePort", a: int, b: int, c: int, d: int) -> None:
    sums, w = port.inbox.sums, port.weights
    sums[slot] = sums[slot] + w[a + slot] + w[b + slot] + w[c + slot] + w[d + slot]


def _add_rows(port: "DensePort", first: int, last: int, t: int, left: int, right: int) -> int:
    stride, rows = port.stride, 0
    while first < last:
        a = pooled_source(port, first)
        if not PLASTIC and first + 4 <= last:  # the same sums in the same order, in a quarter of the passes
            b, c, d = pooled_source(port, first + 1), pooled_source(port, first + 2), pooled_source(port, first + 3)
            if min(a, b, c, d) >= 0:
                simd(_add_four, left, right, (port, a * stride, b * stride, c * stride, d * stride))
                first, rows = first + 4, rows + 4
                continue
        if a >= 0:
            simd(_add_one, left, right, (port, a, t))
            arrived(port, a, t)
            rows += 1
        first += 1
    return rows


def _fetch_ahead(port: "DensePort", first: int, last: int, left: int, right: int) -> None:
    for spike in range(first + _SPIKES_AHEAD, min(last + _SPIKES_AHEAD, port.source.size)):
        row = pooled_source(port, spike) * port.stride + left
        for line in range(min(right - left, _MAX_PREFETCH) // LANES):
            prefetch_to_l2(port.weights, row + line * LANES)


def _fan_out(port: "DensePort", first: int, last: int, t: int) -> int:
    inbox, stride, rows = port.inbox, port.stride, 0
    left, right = inbox.first, inbox.last if PLASTIC or inbox.last < inbox.size else len(inbox.sums)
    if len(port.weights) > _STAYS_IN_CACHE and last - first < _SPIKES_AHEAD:
        _fetch_ahead(port, first, last, left, right)
    if not PLASTIC and inbox.alone:
        if last - first == 1 and pooled_source(port, first) >= 0:
            inbox.lent, rows = address_of(port.weights, pooled_source(port, first) * stride), 1
        elif last - first >= FEWEST_SPIKES and right - left >= FEWEST_TARGETS:
            rows = add_in_pairs(port, first, last, left, right)
    if not rows:
        rows = _add_rows(port, first, last, t, left, right)
    if rows:
        inbox.everywhere = 1
    inbox.meter.work += rows * (_SPIKE_WORK + right - left)
    return rows * (inbox.last - left)


def _fan_in(port: "DensePort", slot: int, t: int) -> int:
    axons, stride = len(port.plasticity.pre.last), port.stride
    for axon in range(axons):
        reinforce(port, axon * stride + slot, axon, slot, t)
    return axons


class DensePort(Port):
    stride: int  # rows are padded with zeros
    pairing: Pairing
    loops = {"fan_out": _fan_out, "fan_in": _fan_in}

    def __init__(self, dense: Dense, connection: Connection, wiring: Wiring, source: Log, target: Cells) -> None:
        rows, stride = prod(wiring.pooled_shape), row_length(target.inbox.size)
        weights = aligned_zeros(rows * stride, target.dtype).reshape(rows, stride)
        fields = {"weights": weights, "stride": np.int64(stride), "pairing": Pairing(target.inbox)}
        super().__init__(connection, wiring, source, target, rows, **fields)
        self.weights_shape = dense.weights.shape
        self.write_weights(dense.weights)

    def share(self, inbox: Inbox) -> Self:
        return self.sibling(inbox=inbox, pairing=Pairing(inbox))

    @property
    def matrix(self) -> Array:
        """The live weights, [pooled source, slot]."""
        return self.weights[:, : self.inbox.size]

    def read_weights(self) -> Array:
        return self.inbox.from_slots(self.matrix).copy()

    def write_weights(self, weights: Array) -> None:
        self.matrix[:] = self.inbox.to_slots(self.checked(weights))
