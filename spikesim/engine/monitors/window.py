"""Sliding windows over a population's spikes: each spike is added once as it enters and taken off as it leaves."""

import numpy as np

from spikesim.engine.copies import Assignment
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.jit import Struct, compile_kernel, hook
from spikesim.jit.intrinsics import simd
from spikesim.support.checks import Array

SINGLE = hook("SINGLE")


class SlidingWindow(Struct):
    source: SpikeBuffer
    cursor: int  # the oldest spike in the window
    inside: int  # how many follow it there
    columns: Array  # each neuron's place in a report, or -1
    counts: Array
    potentials: Array
    width: int
    hop: int
    last: int  # the next report is due one hop after this
    s_hat: Array  # [report, column]
    u_hat: Array
    rows: int  # the reports that the last call wrote

    def __init__(self, source: SpikeBuffer, size: int, neurons: Array, width: int, hop: int) -> None:
        columns = np.full(size, -1, np.int32)
        columns[neurons] = np.arange(len(neurons))
        super().__init__(
            source=source,
            cursor=source.passed,
            inside=0,
            columns=columns,
            counts=np.zeros(len(neurons), np.int32),
            potentials=np.zeros(len(neurons)),
            width=width,
            hop=hop,
            last=0,
            s_hat=np.empty(0, source.v.dtype),
            u_hat=np.empty(0, source.v.dtype),
            rows=0,
        )
        self.kernel = compile_kernel(_slide, self, {"SINGLE": source.v.dtype == np.float32})
        source.readers.append(self)

    @property
    def due(self) -> int:
        return self.last + self.hop

    def spare(self, reports: int) -> SlidingWindow:
        """Another over the same spikes, with room for this many reports. The buffer does not keep spikes for it."""
        s_hat, u_hat = np.empty((2, reports, len(self.counts)), self.s_hat.dtype)
        return self.sibling(counts=self.counts.copy(), potentials=self.potentials.copy(), s_hat=s_hat, u_hat=u_hat)

    def at_rest(self) -> list[Assignment]:
        return [(each, 0) for each in (self.word("cursor"), self.word("inside"), self.counts, self.potentials)]

    def restart(self, first_report: int) -> None:
        self.inside, self.last = 0, first_report - self.hop
        self.counts.fill(0)
        self.potentials.fill(0)

    def report(self, reports: int) -> tuple[Array, Array]:
        """The next `reports` rows of s_hat and u_hat. Their spikes must all be in the buffer."""
        self.s_hat, self.u_hat = np.empty((2, reports, len(self.counts)), self.s_hat.dtype)
        self.kernel(self, self.last + reports * self.hop)
        return self.s_hat, self.u_hat


def _tally(window: SlidingWindow, spike: int, sign: int) -> None:
    spikes = window.source
    column = window.columns[spikes.index[spike]]
    if column >= 0:
        window.counts[column] += sign
        if len(spikes.v):  # an empty window is exactly 0, so rounding does not build up
            window.potentials[column] = (
                window.potentials[column] + sign * spikes.v[spike] if window.counts[column] else 0
            )


def _write(column: int, window: SlidingWindow, row: int, width_ms: float) -> None:
    count, potential = window.counts[column], window.potentials[column]
    if SINGLE:  # rounding to float32 hides the difference, and dividing is slow
        s_hat, u_hat = count * (1 / width_ms), potential * (1 / width_ms)
    else:
        s_hat, u_hat = count / width_ms, potential / width_ms
    window.s_hat[row + column], window.u_hat[row + column] = s_hat, u_hat


def _slide(window: SlidingWindow, until: int) -> int:
    """Write each report that is due by `until`."""
    spikes, columns = window.source, len(window.counts)
    oldest, newest = window.cursor, window.cursor + window.inside
    window.rows = (until - window.last) // window.hop
    for report in range(window.rows):
        due = window.last + window.hop
        while oldest < spikes.size and spikes.t[oldest] < due - window.width:
            if oldest < newest:
                _tally(window, oldest, -1)
            oldest += 1
        newest = max(newest, oldest)
        while newest < spikes.size and spikes.t[newest] < due:
            _tally(window, newest, 1)
            newest += 1
        simd(_write, 0, columns, (window, report * columns, window.width / 1000))
        window.last = due
    window.cursor, window.inside = oldest, newest - oldest
    return 0
