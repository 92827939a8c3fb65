"""The backward sweep through one connection: each arrival adds to its weights' gradient, and to its spike's adjoint."""

from typing import Any

import numpy as np

from spikesim.engine.synapses.delayed import DelayedProjection
from spikesim.engine.synapses.dense import DenseProjection
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.synapses.sparse import SparseProjection
from spikesim.gradients.tape import SpikeLog, first_after
from spikesim.gradients.weights import WeightGradient, add_spike, flush, next_update
from spikesim.jit import Struct, compile_kernel, hook
from spikesim.jit.intrinsics import dot, simd
from spikesim.support.checks import Array

each_run, DELAYED = hook("each_run"), hook("DELAYED")
WEIGHTS, DELAYS, PASSES = hook("WEIGHTS"), hook("DELAYS"), hook("PASSES")


class BackwardProjection(Struct):
    projection: Projection
    log: SpikeLog  # the source's
    span: Array  # the target's: the arrivals of its present update lie after span[0], and up to span[1]
    cursor: int  # the arrivals from here on are done
    sent: Array  # with unequal delays, for each arrival in order: its time less the shortest delay, spike and axon
    spike: Array
    axon: Array
    by_time: Array  # the target's error, by slot, for the time of an arrival
    by_spike: Array  # that or its error for a weight: what a spike's adjoint gathers,
    feedback: Array  # through these weights
    weight_gradient: WeightGradient
    delay_gradient: Array  # per ms

    def __init__(
        self, projection: Projection, log: SpikeLog, target: dict[str, Array], weights: bool, delays: bool, passes: bool
    ) -> None:
        """It finds the gradients of the `weights` and the `delays` if asked to, and `passes` errors to the source.

        The arrays for those gradients must then be set.
        """
        listed = weights and not (passes or delays)
        gradients = {
            "weight_gradient": WeightGradient(projection, target["by_weight"], listed),
            "delay_gradient": np.empty(0, projection.dtype),
        }
        arrivals = {name: np.empty(0, np.int64) for name in ("sent", "spike", "axon")}
        fields = {"feedback": projection.weights, **arrivals, **gradients, **target}
        super().__init__(projection=projection, log=log, cursor=0, **fields)
        self.passes, self.is_delayed = passes, isinstance(projection, DelayedProjection)
        loops = SparseProjection.loops if self.is_delayed else projection.loops
        is_dense = isinstance(projection, DenseProjection)
        hooks = {
            "each_run": _whole_row if is_dense else loops["each_run"],
            "WHOLE_ROWS": is_dense,
            "DELAYED": self.is_delayed,
        }
        self.kernel = compile_kernel(_arrivals, self, hooks | {"WEIGHTS": weights, "DELAYS": delays, "PASSES": passes})

    def sort_arrivals(self) -> None:
        """For unequal delays: list the arrivals of the one sample on record, and stand after the last."""
        projection: Any = self.projection
        spikes = np.arange(self.log.size) if self.passes else np.flatnonzero(self.log.fired[: self.log.size])
        sources = projection.pooled[self.log.index[spikes]] if len(projection.pooled) else self.log.index[spikes]
        spikes, sources = spikes[sources >= 0], sources[sources >= 0]
        first = projection.first_axon[sources].astype(np.int64)
        counts = projection.first_axon[sources + 1] - first
        axon = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
        spike = np.repeat(spikes, counts)
        sent = self.log.t[spike] + projection.lag[axon]
        order = np.argsort(sent, kind="stable")
        self.sent, self.spike, self.axon, self.cursor = sent[order], spike[order], axon[order], len(order)


def _whole_row(projection: DenseProjection, source: int, visit: Any, arguments: Any) -> Any:
    """With its padding, a dense row is whole vectors."""
    return visit(source * projection.stride, 0, len(projection.sums), *arguments)


def _add(k: int, link: BackwardProjection, first: int, slot: int) -> None:
    if WEIGHTS:
        link.weight_gradient.values[first + k] += link.weight_gradient.present[slot + k]
    if DELAYS:
        link.delay_gradient[first + k] += link.projection.weights[first + k] * link.by_time[slot + k]


def _add_run(first: int, slot: int, length: int, link: BackwardProjection) -> int:
    return simd(_add, 0, length, (link, first, slot))


def _through(first: int, slot: int, length: int, link: BackwardProjection) -> float:
    return dot(link.feedback, first, link.by_spike, slot, length)


def _arrival(link: BackwardProjection, place: int) -> tuple[int, int]:
    """Its spike and its axon, which is -1 if pooling leaves the source out."""
    if DELAYED:
        return link.spike[place], link.axon[place]
    pooled, source = link.projection.pooled, link.log.index[place]
    return place, pooled[source] if len(pooled) else source


def _arrivals(link: BackwardProjection, is_last: int) -> int:
    projection, log = link.projection, link.log
    sent, lowest = link.sent if DELAYED else log.t, 0 if DELAYED else log.first
    last = first_after(sent, lowest, link.cursor, link.span[1] - projection.delay)
    link.cursor = first = first_after(sent, lowest, last, link.span[0] - projection.delay)
    if not (PASSES or DELAYS):  # noqa: SIM102 (numba drops a branch only if its test is a constant alone)
        if last > first:
            next_update(link.weight_gradient, last - first)
    if WEIGHTS or DELAYS:
        for place in range(first, last):
            spike, axon = _arrival(link, place)
            if log.fired[spike] and axon >= 0:
                if PASSES or DELAYS:
                    each_run(projection, axon, _add_run, (link,))
                else:
                    add_spike(link.weight_gradient, axon)
    if PASSES:
        for place in range(first, last):
            spike, axon = _arrival(link, place)
            if axon >= 0:
                log.adjoint[spike] += each_run(projection, axon, _through, (link,))
    if not (PASSES or DELAYS):  # noqa: SIM102
        if is_last:
            flush(link.weight_gradient)
    return 0
