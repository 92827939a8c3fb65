"""STBP's loops over one layer. Readings are [report, neuron], and parameters have a value for each neuron."""

from typing import Any

import numpy as np

from spikesim.checks import Array
from spikesim.compiled import compiled
from spikesim.native import Struct, compile_kernel
from spikesim.native.compiler import Kernel
from spikesim.native.intrinsics import simd


@compiled
def potentials(readings: tuple[Array, ...], lag: int, step_ms: Any, bounds: Array, u: Array, near: Array) -> None:
    """For one sample, u: the potentials at a step's spikes, summed, or without a spike the trace `lag` rows on.

    `near` is whether u lies between the two rows of `bounds`.
    """
    (s_hat, u_hat, trace), low, high = readings, bounds[0], bounds[1]
    for step in range(len(u)):
        rates, sums, sampled = s_hat[step], u_hat[step], trace[min(step + lag, len(u) - 1)]
        row, marks = u[step], near[step]
        for n in range(len(row)):
            at_spikes, v = sums[n] * step_ms, sampled[n]
            row[n] = at_spikes if rates[n] > 0 else v
        for n in range(len(row)):
            marks[n] = (row[n] > low[n]) & (row[n] < high[n])


class Sweep(Struct):
    """Turns `error` from dL/ds into dL/du, from the last step of each sample to its first."""

    error: Array
    u: Array
    s_hat: Array
    first: Array  # each sample's first report, and then their number
    later: Array  # dL/dv, from the steps already done
    threshold: Array
    peak: Array  # of the surrogate derivative, which is 1 / its half-width
    leak: Array
    kept: Array  # a spike leaves v = kept x u + reset
    reset: Array
    floor: Any
    through_reset: Any  # 1 or 0
    zero: Any  # in the network's type: a literal would widen float32
    one: Any

    def run(self) -> None:
        if self.u.dtype not in _KERNELS:
            _KERNELS[self.u.dtype] = compile_kernel(_sweep, self, {})
        _KERNELS[self.u.dtype](self, len(self.later))


_KERNELS: dict[np.dtype[Any], Kernel] = {}


def _step_back(n: int, job: Sweep, row: int) -> None:
    u, peak, kept = job.u[row + n], job.peak[n], job.kept[n]
    nearness = max(job.one - peak * abs(u - job.threshold[n]), job.zero)
    v_by_s = job.reset[n] - (job.one - kept) * u
    v_by_u = (kept if job.s_hat[row + n] > 0 else job.one) + v_by_s * peak * (nearness * job.through_reset)
    by_u = job.error[row + n] * peak * max(nearness, job.floor) + job.later[n] * v_by_u
    job.error[row + n], job.later[n] = by_u, job.leak[n] * by_u


def _sweep(job: Sweep, size: int) -> int:
    for sample in range(len(job.first) - 1):
        for n in range(size):
            job.later[n] = 0
        for report in range(job.first[sample + 1] - 1, job.first[sample] - 1, -1):
            simd(_step_back, 0, size, (job, report * size))
    return 0
