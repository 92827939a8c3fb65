"""STBP's loops over one sample of one layer. Arrays are [step, neuron], and parameters have a value for each neuron."""

from spikesim.checks import Array
from spikesim.compiled import compiled


@compiled
def potentials(s_hat: Array, u_hat: Array, trace: Array, lag: int, u: Array) -> None:
    """u: the potential before the reset if the neuron fired in the step, or else the trace `lag` rows on."""
    for step in range(len(u)):
        rates, sums, sampled, row = s_hat[step], u_hat[step], trace[min(step + lag, len(u) - 1)], u[step]
        for n in range(len(row)):
            mean, v = sums[n] / rates[n], sampled[n]
            row[n] = mean if rates[n] > 0 else v


@compiled
def back_in_time(error: Array, u: Array, s_hat: Array, neurons: tuple[Array, ...], shape: Array, carry: Array) -> None:
    """Turn `error` from dL/ds into dL/du, last step first. `carry` starts at 0."""
    threshold, steepness, leak, kept, reset = neurons
    floor, through_reset, zero, one = shape[0], shape[1], shape[2], shape[3]
    for step in range(len(u) - 1, -1, -1):
        errors, row, rates = error[step], u[step], s_hat[step]
        for n in range(len(row)):
            nearness = max(one - steepness[n] * abs(row[n] - threshold[n]), zero)
            after_spike = kept[n]
            direct = after_spike if rates[n] > zero else one
            jump = reset[n] - (one - after_spike) * row[n]
            errors[n] = errors[n] * steepness[n] * max(nearness, floor) + carry[n] * (direct + through_reset * jump * steepness[n] * nearness)
            carry[n] = leak[n] * errors[n]
