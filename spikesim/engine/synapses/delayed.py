"""Sparse connections whose synapses differ in delay.

A source has one axon for each of its delays. A spike is one entry in a calendar queue, and visits those axons in turn.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from spikesim.data.sorting import first_positions, stable_order
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.saved_state import SavedState
from spikesim.engine.synapses.calendar import Calendar, first_axon, first_time, pop, push
from spikesim.engine.synapses.plasticity import prepare
from spikesim.engine.synapses.projection import PLASTIC, pooled_source
from spikesim.engine.synapses.sparse import SparseProjection, each_synapse, send
from spikesim.engine.synapses.spike_input import next_arrival
from spikesim.jit.compiler import Kernel
from spikesim.jit.intrinsics import prefetch
from spikesim.network.connectivity import Sparse
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME


def _each_run(projection: DelayedProjection, source: int, visit: Any, arguments: Any) -> int:
    return each_synapse(projection, projection.first_axon[source], projection.first_axon[source + 1], visit, arguments)


class DelayedProjection(SparseProjection):
    first_axon: Array  # source s has the axons first_axon[s] to first_axon[s + 1], by rising delay
    lag: Array  # each axon's delay beyond the projection's own
    gap: Array  # the time from each axon to the source's next; 0 at its last
    in_flight: Calendar
    loops = SparseProjection.loops | {"each_run": _each_run}

    def _group_into_axons(self, sparse: Sparse, sources: int) -> tuple[Array | None, Array, dict[str, Any]]:
        pre, delays = sparse.pre, np.asarray(sparse.delays_us)
        order = stable_order(pre, delays)
        if order is not None:
            pre, delays = pre[order], delays[order]
        starts = np.flatnonzero(np.append(True, (pre[1:] != pre[:-1]) | (delays[1:] != delays[:-1])))
        pre, lag = pre[starts], (delays[starts] - delays.min()).astype(np.int32)
        gap = np.append(np.diff(lag) * (pre[1:] == pre[:-1]), np.int32(0))
        in_flight = Calendar(lag[gap == 0].sum() / len(lag))
        fields = {"first_axon": first_positions(pre, sources), "lag": lag, "gap": gap, "in_flight": in_flight}
        return order, np.append(starts, len(delays)), fields

    def delivery_kernel(self) -> Kernel:
        return self._compile(_deliver)

    def partition(self, neurons: NeuronState) -> Self:
        return super().partition(neurons).sibling(in_flight=self.in_flight.copy())

    def take_over(self, copies: Sequence[Self]) -> None:
        super().take_over(copies)
        self.in_flight = copies[0].in_flight

    def reserve(self) -> None:
        """Room for every spike that the source's buffer can come to hold before Python next looks."""
        self.source.check_in_flight(len(self.in_flight))
        self.in_flight.reserve(len(self.source.t))

    def capture(self, now: int) -> dict[str, Any]:
        arrival, axon = self.in_flight.entries().T
        return super().capture(now) | {"arrival": arrival, "axon": axon}

    def restore(self, saved: SavedState, earliest: int, now: int) -> None:
        super().restore(saved, earliest, now)
        arrival = saved.whole("arrival", earliest, 2 * MAX_TIME)
        axon = saved.whole("axon", 0, len(self.gap) - 1, len(arrival))
        self.in_flight.fill(arrival, axon)

    def restart(self, start: int) -> None:
        super().restart(start)
        self.in_flight.clear()


def _fetch(projection: DelayedProjection, axon: int) -> None:
    prefetch(projection.gap, axon)
    prefetch(projection.slots, projection.begin[axon])
    prefetch(projection.weights, projection.begin[axon])


def _fetch_ahead(projection: DelayedProjection, axon: int) -> None:
    """Spikes in flight take turns, so the processor cannot see that each walks through memory in order."""
    synapse = projection.begin[axon]
    prefetch(projection.weights, synapse + 16)
    prefetch(projection.weights, synapse + 32)
    prefetch(projection.slots, synapse + 32)
    prefetch(projection.begin, axon + 8)
    prefetch(projection.gap, axon + 16)


def _deliver(projection: DelayedProjection, t: int) -> int:
    in_flight = projection.in_flight
    while next_arrival(projection) <= t:
        source, arrival = pooled_source(projection, projection.cursor), next_arrival(projection)
        projection.cursor += 1
        if source >= 0 and projection.first_axon[source] < projection.first_axon[source + 1]:
            axon = projection.first_axon[source]
            push(in_flight, arrival + projection.lag[axon], axon)
    if PLASTIC:  # noqa: SIM102 (numba drops a branch only if its test is a constant alone)
        if first_time(in_flight) <= t:
            prepare(projection.plasticity, t)
    while first_time(in_flight) <= t:
        arrival, axon = first_time(in_flight), first_axon(in_flight)
        pop(in_flight)
        if in_flight.heap_size:
            _fetch(projection, first_axon(in_flight))
        projection.operations += send(projection, axon, t, 0, 0)
        if projection.gap[axon]:
            _fetch_ahead(projection, axon + 1)
            push(in_flight, arrival + projection.gap[axon], axon + 1)
    return min(next_arrival(projection), first_time(in_flight))
