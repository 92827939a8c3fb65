"""STBP's loops over one sample of one layer. Arrays are [step, neuron]."""

from typing import Any, NamedTuple

import numpy as np

from spikesim.checks import Array
from spikesim.compiled import compiled


class Neurons(NamedTuple):
    """A value for each neuron. A spike leaves v = kept x u + reset."""

    threshold: Array
    peak: Array  # of the surrogate derivative, which is 1 / its half-width
    leak: Array
    kept: Array
    reset: Array


@compiled
def potentials(s_hat: Array, u_hat: Array, trace: Array, lag: int, step_ms: Any, u: Array) -> None:
    """u: the potentials at the step's spikes, summed; without a spike, the trace `lag` rows on."""
    for step in range(len(u)):
        rates, sums, sampled, row = s_hat[step], u_hat[step], trace[min(step + lag, len(u) - 1)], u[step]
        for n in range(len(row)):
            at_spikes, v = sums[n] * step_ms, sampled[n]
            row[n] = at_spikes if rates[n] > 0 else v


@compiled
def back_in_time(error: Array, u: Array, s_hat: Array, neurons: Neurons, floor: Any, through_reset: bool) -> None:
    """Turn `error` from dL/ds into dL/du, last step first."""
    threshold, peak, leak, kept, reset = neurons
    zero, one = u.dtype.type(0), u.dtype.type(1)  # plain literals would widen float32
    later = np.zeros_like(threshold)  # dL/dv
    for step in range(len(u) - 1, -1, -1):
        errors, row, rates = error[step], u[step], s_hat[step]
        for n in range(len(row)):
            nearness = max(one - peak[n] * abs(row[n] - threshold[n]), zero)
            share = kept[n]
            v_by_s = reset[n] - (one - share) * row[n]
            v_by_u = (share if rates[n] > zero else one) + v_by_s * peak[n] * (nearness if through_reset else zero)
            errors[n] = errors[n] * peak[n] * max(nearness, floor) + later[n] * v_by_u
            later[n] = leak[n] * errors[n]
