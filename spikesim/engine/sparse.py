"""Sparse connections: each axon lists its synapses, and a spike scatters their weights into the inbox."""

from math import prod
from typing import Any, Self

import numpy as np

from spikesim.checks import Array
from spikesim.connectivity import Sparse, Wiring
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import Inbox, block_of, expect, holds, slot_of, touch
from spikesim.engine.log import Log
from spikesim.engine.port import Port, arrived, pooled_source, reinforce, transmit
from spikesim.native.intrinsics import prefetch
from spikesim.network import Connection
from spikesim.sorting import first_positions, stable_order

_SYNAPSE_WORK = 20
_SPIKE_WORK = 200


def send(port: "SparsePort", axon: int, t: int) -> int:
    """Pass one spike through the synapses of `axon`, and return their number."""
    inbox, first, last, filtered = port.inbox, port.begin[axon], port.end[axon], port.filtered
    count = last - first
    for synapse in range(first, last):
        if not filtered or holds(inbox, port.slots[synapse]):
            transmit(port, synapse, axon, port.slots[synapse], t)
        else:
            count -= 1
    if expect(inbox, port.first_synapse[axon + 1] - port.first_synapse[axon]):
        for synapse in range(first, last):
            if holds(inbox, port.slots[synapse]):
                touch(inbox, block_of(inbox, port.slots[synapse]))
    arrived(port, axon, t)
    inbox.meter.work += _SPIKE_WORK + _SYNAPSE_WORK * (last - first)
    return count


def _fan_out(port: "SparsePort", first: int, last: int, t: int) -> int:
    synapses = 0
    for spike in range(first, last):
        if spike + 2 < port.source.size:
            prefetch(port.first_synapse, pooled_source(port, spike + 2))
            prefetch(port.slots, port.begin[max(pooled_source(port, spike + 1), 0)])
        axon = pooled_source(port, spike)
        if axon >= 0:
            synapses += send(port, axon, t)
    return synapses


def _fan_in(port: "SparsePort", slot: int, t: int) -> int:
    first, last = port.first_incoming[slot], port.first_incoming[slot + 1]
    for position in range(first, last):
        reinforce(port, port.incoming_synapse[position], port.incoming_axon[position], slot, t)
    return last - first


class SparsePort(Port):
    first_synapse: Array  # axon a has the synapses first_synapse[a] to first_synapse[a + 1]
    begin: Array  # those of them that this thread looks at
    end: Array
    filtered: int  # whether some of those lead to another thread's slots
    slots: Array  # each synapse's target
    first_incoming: Array  # for a rule: the same synapses listed by target
    incoming_synapse: Array
    incoming_axon: Array
    loops = {"fan_out": _fan_out, "fan_in": _fan_in}

    def __init__(self, sparse: Sparse, connection: Connection, wiring: Wiring, source: Log, target: Cells) -> None:
        order, first_synapse, fields = self._group_into_axons(sparse, prod(wiring.pooled_shape))
        size, axons = target.inbox.size, len(first_synapse) - 1
        posts: Any = sparse.post if target.inbox.channels == 1 else sparse.post.astype(np.int64)
        slots: Any = slot_of(target.inbox, posts)
        slots = slots.astype(np.uint16 if size <= 2**16 else np.int32, order="C", copy=not _is_frozen(slots))
        if order is not None:
            slots = slots[order]
        fields |= {"first_synapse": first_synapse, "begin": first_synapse[:-1], "end": first_synapse[1:], "filtered": 0}
        if connection.rule:
            by_target = stable_order(slots)
            by_target = np.arange(len(slots)) if by_target is None else by_target
            fields["first_incoming"] = first_positions(slots[by_target], size)
            fields["incoming_synapse"] = by_target
            fields["incoming_axon"] = np.repeat(np.arange(axons), np.diff(first_synapse))[by_target]
        super().__init__(connection, wiring, source, target, axons, weights=0.0, slots=slots, **fields)
        self._order = order if order is None or len(order) >= 2**31 else order.astype(np.int32)
        self._targets_in_order: bool | None = None
        self.weights_shape = slots.shape
        weights = self.checked(sparse.weights)
        if order is not None and weights.ndim:
            weights = weights[order].astype(self.dtype, copy=False)
        else:  # one weight for all stays one number, until something is to change it
            weights = weights.astype(self.dtype, copy=not _is_frozen(weights))
        self.weights = weights if weights.ndim else weights[()]
        if connection.rule:
            self.own_weights()

    def _group_into_axons(self, sparse: Sparse, sources: int) -> tuple[Array | None, Array, dict[str, Any]]:
        """The order that sorts the synapses by axon, where each axon starts, and any further fields."""
        order = stable_order(sparse.pre)
        return order, first_positions(sparse.pre if order is None else sparse.pre[order], sources), {}

    def share(self, inbox: Inbox) -> Self:
        """Where each axon lists its targets in order, a thread need only look at its own."""
        if self._targets_in_order is None:
            falls = np.flatnonzero(self.slots[1:] < self.slots[:-1]) + 1
            self._targets_in_order = (
                len(self.slots) > 0 and len(falls) < len(self.end) and bool(np.isin(falls, self.end).all())
            )
        if not self._targets_in_order:
            return self.sibling(inbox=inbox, filtered=1)
        return self.sibling(inbox=inbox, begin=self._first_from(inbox.first), end=self._first_from(inbox.last))

    def _first_from(self, slot: int) -> Array:
        """A binary search in every axon at once."""
        low, high = self.begin.copy(), self.end.copy()
        while (searching := low < high).any():
            middle = (low + high) // 2
            before = searching & (self.slots.take(middle, mode="clip") < np.int64(slot))
            low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
        return low

    def read_weights(self) -> Array:
        weights = np.empty(len(self.slots), self.dtype)
        weights[slice(None) if self._order is None else self._order] = self.weights
        return weights

    def write_weights(self, weights: Array) -> None:
        self.weights[:] = self.checked(weights)[slice(None) if self._order is None else self._order]

    def own_weights(self) -> bool:
        if np.ndim(self.weights) and self.weights.flags.writeable:
            return False
        self.weights = np.full(len(self.slots), self.weights, self.dtype)
        return True


def _is_frozen(array: Array) -> bool:
    """Whether nothing can change `array`, so that it need not be copied."""
    return array.flags.owndata and not array.flags.writeable
