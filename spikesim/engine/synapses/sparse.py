"""Sparse connections: each axon lists its synapses, and a spike scatters their weights into the input buffer."""

from math import prod
from typing import Any, Self

import numpy as np

from spikesim.data.sorting import first_positions, stable_order
from spikesim.engine.neurons.input_buffer import LANES, expect, holds, slot_of
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.spike_buffer import SpikeBuffer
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
from spikesim.jit.intrinsics import prefetch, prefetch_to_l2
from spikesim.network import Connection
from spikesim.network.connectivity import Sparse, Wiring
from spikesim.support.checks import Array

_SYNAPSE_WORK = 20
_SPIKE_WORK = 200
_STAYS_IN_CACHE = 2**16  # neurons
_MAX_PREFETCH = 2048  # synapses
_PART_BYTES, _PART_SYNAPSES = 12_000, 256  # of sums, and of an axon: the least that a part has


def _part_of(projection: SparseProjection, axon: int, part: int, shift: int) -> tuple[int, int, int]:
    """The synapses [first, last) of a part that this thread looks at, and how many the whole part has."""
    first, count = projection.first_synapse[axon], projection.first_synapse[axon + 1] - projection.first_synapse[axon]
    start, stop = first + (count * part >> shift), first + (count * (part + 1) >> shift)
    first = max(start, projection.begin[axon])
    return first, max(first, min(stop, projection.end[axon])), stop - start


def send(projection: SparseProjection, axon: int, t: int, part: int, shift: int) -> int:
    """Pass one spike through one of 2**shift parts of the synapses of `axon`, and return their number."""
    buffer, filtered = projection.buffer, projection.filtered
    first, last, whole = _part_of(projection, axon, part, shift)
    count = last - first
    arriving(projection, axon, t)
    for synapse in range(first, last):
        if not filtered or holds(buffer, projection.slots[synapse]):
            slot = projection.slots[synapse]
            show_targets(projection, slot, slot + 1, t)
            transmit(projection, synapse, axon, slot, t)
        else:
            count -= 1
    if expect(buffer, whole):
        listed, size = buffer.listed, buffer.listed_count
        for synapse in range(first, last):
            listed[size] = projection.slots[synapse]
            size += not filtered or holds(buffer, projection.slots[synapse])
        buffer.listed_count = size
    arrived(projection, axon, t)
    buffer.counter.work += _SPIKE_WORK + _SYNAPSE_WORK * (last - first)
    return count


def _fetch_ahead(projection: SparseProjection, spike: int, part: int, shift: int) -> None:
    """In three steps, as each needs what the one before has fetched: an axon, its synapses, and their targets."""
    prefetch(projection.begin, pooled_source(projection, spike + 3))
    axon = max(pooled_source(projection, spike + 2), 0)
    first, last, _ = _part_of(projection, axon, part, shift)
    for line in range(min(last - first + LANES, _MAX_PREFETCH) // LANES + 1):
        prefetch_to_l2(projection.slots, first + line * LANES)
        prefetch_to_l2(projection.weights, first + line * LANES)
    if projection.buffer.size > _STAYS_IN_CACHE:
        axon = max(pooled_source(projection, spike + 1), 0)
        for synapse in range(projection.begin[axon], min(projection.end[axon], projection.begin[axon] + 2 * LANES)):
            prefetch(projection.sums, projection.slots[synapse])


def _fan_out(projection: SparseProjection, first: int, last: int, t: int) -> int:
    """With one weight for all, the order of the sums does not matter, and a volley is sent in parts.

    If axons list their targets in order, each part's sums then stay in the nearest cache.
    """
    synapses, shift = 0, 0 if PLASTIC or last - first == 1 else projection.halvings
    for part in range(1 << shift):
        for spike in range(first, last):
            if spike + 3 < projection.source.size:
                _fetch_ahead(projection, spike, part, shift)
            axon = pooled_source(projection, spike)
            if axon >= 0:
                synapses += send(projection, axon, t, part, shift)
    return synapses


def _fan_in(projection: SparseProjection, slot: int, t: int) -> int:
    first, last = projection.first_incoming[slot], projection.first_incoming[slot + 1]
    for position in range(first, last):
        reinforce(projection, projection.incoming_synapse[position], projection.incoming_axon[position], slot, t)
    return last - first


def each_synapse(projection: SparseProjection, first_axon: int, last_axon: int, visit: Any, arguments: Any) -> int:
    total = 0
    for synapse in range(projection.first_synapse[first_axon], projection.first_synapse[last_axon]):
        total += visit(synapse, projection.slots[synapse], 1, *arguments)
    return total


def _each_run(projection: SparseProjection, source: int, visit: Any, arguments: Any) -> int:
    return each_synapse(projection, source, source + 1, visit, arguments)


class SparseProjection(Projection):
    first_synapse: Array  # axon a has the synapses first_synapse[a] to first_synapse[a + 1]
    begin: Array  # those of them that this thread looks at
    end: Array
    filtered: int  # whether some of those lead to another thread's slots
    halvings: Any  # of an axon's synapses, into the parts in which a volley is sent
    slots: Array  # each synapse's target
    first_incoming: Array  # for a rule: the same synapses listed by target
    incoming_synapse: Array
    incoming_axon: Array
    loops = {"fan_out": _fan_out, "fan_in": _fan_in, "each_run": _each_run}

    def __init__(self, connection: Connection, wiring: Wiring, source: SpikeBuffer, target: NeuronState) -> None:
        if wiring.weighted:
            sparse = wiring.weighted.as_sparse(wiring.pooled_shape, wiring.output_shape)
        else:  # pooling alone passes each spike on with a weight of 1
            tiles = np.arange(prod(wiring.pooled_shape), dtype=np.int32)
            sparse = Sparse(tiles, tiles, 1.0)
        order, first_synapse, fields = self._group_into_axons(sparse, prod(wiring.pooled_shape))
        size, axons = target.buffer.size, len(first_synapse) - 1
        posts: Any = sparse.post if target.buffer.channels == 1 else sparse.post.astype(np.int64)
        if wiring.targets:
            posts = wiring.targets.start + wiring.targets.step * posts.astype(np.int64)
        slots: Any = slot_of(target.buffer, posts)
        slots = slots.astype(np.uint16 if size <= 2**16 else np.int32, order="C", copy=not _is_frozen(slots))
        if order is not None:
            slots = slots[order]
        fields |= {"first_synapse": first_synapse, "begin": first_synapse[:-1], "end": first_synapse[1:], "filtered": 0}
        if any(rule.defines("on_post") for rule in connection.rules):
            by_target = stable_order(slots)
            by_target = np.arange(len(slots)) if by_target is None else by_target
            fields["first_incoming"] = first_positions(slots[by_target], size)
            fields["incoming_synapse"] = by_target
            fields["incoming_axon"] = np.repeat(np.arange(axons), np.diff(first_synapse))[by_target]
        parts = min(target.buffer.sums.nbytes / _PART_BYTES, len(slots) / max(axons, 1) / _PART_SYNAPSES)
        fields["halvings"] = np.int64(0 if sparse.weights.ndim else max(int(parts).bit_length() - 1, 0))
        fields |= {"axons": axons, "synapses": len(slots), "weights": 0.0, "slots": slots}
        super().__init__(connection, wiring, source, target, **fields)
        self.given_order = order if order is None or len(order) >= 2**31 else order.astype(np.int32)
        self._targets_in_order: bool | None = None
        weights = self.checked(sparse.weights)
        if order is not None and weights.ndim:
            weights = weights[order].astype(self.dtype, copy=False)
        else:  # one weight for all stays one number, until something is to change it
            weights = weights.astype(self.dtype, copy=not _is_frozen(weights))
        self.weights = weights if weights.ndim else weights[()]
        if any(rule.learns or rule.defines("advance") for rule in connection.rules):
            self.own_weights()

    def _group_into_axons(self, sparse: Sparse, sources: int) -> tuple[Array | None, Array, dict[str, Any]]:
        """The order that sorts the synapses by axon, where each axon starts, and any further fields."""
        order = stable_order(sparse.pre)
        return order, first_positions(sparse.pre if order is None else sparse.pre[order], sources), {}

    @property
    def partition_work(self) -> int:
        return len(self.slots) // 4 + 100 * len(self.end)

    def partition(self, neurons: NeuronState) -> Self:
        """Where each axon lists its targets in order, a thread need only look at its own."""
        if self._targets_in_order is None:
            rises = np.empty(len(self.slots) + 1, bool)
            np.greater_equal(self.slots[1:], self.slots[:-1], out=rises[1:-1])
            rises[self.first_synapse] = True
            self._targets_in_order = len(self.slots) > 0 and bool(rises.all())
        copy, buffer = super().partition(neurons), neurons.buffer
        if not self._targets_in_order:
            return copy.sibling(filtered=1)
        return copy.sibling(begin=self._first_from(buffer.first), end=self._first_from(buffer.last))

    def _first_from(self, slot: int) -> Array:
        """A binary search in every axon at once."""
        low, high = self.begin.copy(), self.end.copy()
        while (searching := low < high).any():
            middle = (low + high) // 2
            before = searching & (self.slots.take(middle, mode="clip") < np.int64(slot))
            low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
        return low

    @classmethod
    def bytes_needed(cls, connection: Connection, wiring: Wiring, itemsize: int) -> int:
        """Sorting the synapses takes more than keeping them."""
        if (step := wiring.weighted) is None:
            return 0
        each = 16 + itemsize + 24 * (step.delays_us is not None) + 24 * any(r.learns for r in connection.rules)
        return prod(step.weights_shape) * each + 16 * prod(wiring.pooled_shape)

    def as_given(self, values: Array) -> Array:
        given = np.empty(len(self.slots), self.dtype if values.dtype.kind == "f" else values.dtype)
        given[slice(None) if self.given_order is None else self.given_order] = values
        return given.reshape(self.weights_shape)

    def positions(self) -> Array:
        return self.as_given(np.arange(len(self.slots)))

    def ends(self) -> tuple[Array, Array]:
        return self.as_given(np.repeat(np.arange(len(self.end)), np.diff(self.first_synapse))), self.as_given(
            self.slots
        )

    def column_owners(self) -> Array:
        return self.buffer.to_slots(np.arange(self.buffer.size))[self.slots]

    def write_weights(self, weights: Array) -> None:
        self.weights[:] = self.checked(weights).ravel()[slice(None) if self.given_order is None else self.given_order]

    def own_weights(self) -> bool:
        if np.ndim(self.weights) and self.weights.flags.writeable:
            return False
        self.weights, self.halvings = np.full(len(self.slots), self.weights, self.dtype), np.int64(0)
        return True


def _is_frozen(array: Array) -> bool:
    """Whether nothing can change `array`, so that it need not be copied."""
    return array.flags.owndata and not array.flags.writeable
