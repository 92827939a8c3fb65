"""Spike traces, which need no work between spikes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from spikesim.jit import Struct, aligned_copy, aligned_zeros, compiled
from spikesim.jit.intrinsics import scale, simd
from spikesim.plugins.spike_rule import SpikeTrace
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME

_MAX_GROWTH = 40.0  # stored values reach e^40, far below what float32 holds
_MOST_RESCALINGS = 3  # after so many in a row, all are negligible
_NEGLIGIBLE = 1e-18  # kept out of the denormal range, where arithmetic is slow


class Traces(Struct):
    """The traces of one side. Each is stored as its value times exp((t - origin) / tau), which stays constant
    between spikes, so one factor for each microsecond gives every present value."""

    columns: Struct  # what a hook sees as `pre` or `post`
    named_factors: Struct
    values: Array  # [trace, member]; this and the next two are the memory of the structs above
    factors: Array
    last: Array
    origins: Array
    taus_us: Array
    nearest: Array
    members: Array  # the first that is looked after here, and the one after the last

    def __init__(
        self, traces: Mapping[str, SpikeTrace], size: int, dtype: np.dtype, state: Mapping[str, Array]
    ) -> None:
        """`state` has the other columns that a hook sees on this side."""
        values = aligned_zeros(len(traces) * size, dtype).reshape(len(traces), size)
        factors, last = np.ones(len(traces), dtype), np.empty(size, np.int64)
        super().__init__(
            columns=Struct(**dict(zip(traces, values, strict=True)), **state, last=last, elapsed=dtype.type(0)),
            named_factors=Struct(**dict(zip(traces, factors[:, None], strict=True))),
            values=values,
            factors=factors,
            last=last,
            origins=np.zeros(len(traces), np.int64),
            taus_us=np.ones(len(traces)),
            nearest=np.array([trace.nearest for trace in traces.values()], np.uint8),
            members=np.array([0, size], np.int64),
        )
        self.declared = traces

    def partition(self, first: int, last: int) -> Self:
        factors = aligned_copy(self.factors)
        return self.sibling(
            named_factors=Struct(**dict(zip(self.declared, factors[:, None], strict=True))),
            factors=factors,
            origins=aligned_copy(self.origins),
            members=np.array([first, last], np.int64),
        )

    def restart(self, start: int) -> None:
        self.origins.fill(start)
        self.last.fill(start - MAX_TIME)

    def at(self, t: int, members: Any = slice(None)) -> Array:
        """[trace, member]"""
        return self.values[:, members] * np.exp((self.origins - t) / self.taus_us)[:, None].astype(self.values.dtype)

    def move_origin(self, t: int) -> None:
        """Make `values` those at `t`, so that they or their time constants can be changed."""
        self.values[:] = self.at(t)
        self.origins.fill(t)

    def take(self, other: Traces, members: Any) -> None:
        self.values[:], self.last[:], self.origins[:] = other.values[:, members], other.last[members], other.origins


def _rescale(position: int, values: Array, factor: float) -> None:
    value = values[position] * factor
    values[position] = value if value > _NEGLIGIBLE else 0


def move_traces(traces: Traces, t: int) -> int:
    """An origin moves in equal steps. So the bits at `t` are the same, whenever else this was called."""
    for trace in range(len(traces.factors)):
        tau, row = traces.taus_us[trace], trace * len(traces.last)
        step = int(min(_MAX_GROWTH * tau, MAX_TIME)) + 1
        if t - traces.origins[trace] >= step:
            steps, fall = (t - traces.origins[trace]) // step, math.exp(-step / tau)
            for _ in range(min(steps, _MOST_RESCALINGS)):
                simd(_rescale, row + traces.members[0], row + traces.members[1], (traces.values, fall))
            traces.origins[trace] += steps * step
        traces.factors[trace] = math.exp((traces.origins[trace] - t) / tau)
    return 0


def move_together(copies: Sequence[Traces]) -> Array:
    """Bring the copies that threads have to the latest origins of any, and give those."""
    latest: Array = np.max([copy.origins for copy in copies], axis=0)
    for copy in copies:
        if (copy.origins != latest).any():
            compiled(move_traces)(copy, int(latest.max()))
    return latest


def note_spike(traces: Traces, member: int, t: int) -> None:
    for trace in range(len(traces.factors)):
        position = trace * len(traces.last) + member
        kept = 0.0 if traces.nearest[trace] else traces.values[position]
        traces.values[position] = kept + 1 / traces.factors[trace]
    traces.last[member] = t


def to_present(side: Any, traces: Traces, t: int) -> None:
    """Turn a record that was loaded from `traces.columns` into what a hook sees."""
    scale(side, traces.named_factors)
    side.elapsed = (t - side.last) / 1000
