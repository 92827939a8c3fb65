"""Brings neurons up to the present and gives them their input."""

import numpy as np

from spikesim.engine.neurons.decay import DECAYS, INT32_MAX, add_input, move_clock, to_clock
from spikesim.engine.neurons.input_buffer import index_of
from spikesim.engine.neurons.state import NeuronState
from spikesim.jit import hook
from spikesim.jit.intrinsics import (
    any_nonzero,
    buffer_at,
    clear_unless,
    fail,
    has_nan,
    items_at,
    load,
    simd_filter,
    store,
    store_unless,
    where,
)
from spikesim.plugins.model import Neuron
from spikesim.support.checks import Array
from spikesim.support.randomness import random_bits

advance, receive, spike_condition = hook("advance", narrows=True), hook("receive"), hook("spike_condition")
REAL, HOLDS, REFRACTORY = hook("REAL"), hook("HOLDS"), hook("REFRACTORY")
PREDICTS, STEPPED, ADDS, TIMED = hook("PREDICTS"), hook("STEPPED"), hook("ADDS"), hook("TIMED")

ADVANCING, RECEIVING, FIRING = 0, 1, 2  # each has noise of its own


def milliseconds(microseconds: int) -> float:
    exact = PREDICTS or STEPPED  # elsewhere the last bit does not matter, and dividing is slow
    return REAL(microseconds / 1000 if exact else microseconds * 0.001)


def clock_of(neurons: NeuronState, block: int) -> int:
    return max(neurons.clocks[block], neurons.swept_at)


def set_time(n: Neuron, neurons: NeuronState, slot: int, t: int, phase: int) -> None:
    """Give the next hook its time and its noise. This costs nothing unless the hook reads them."""
    if TIMED:
        n.t = (t - neurons.start) / 1000
    n.noise_key = random_bits(random_bits(neurons.noise_key, t - neurons.start), index_of(neurons.buffer, slot))
    n.draws = phase << 32


def evolve(n: Neuron, neurons: NeuronState, slot: int, t: int, elapsed: int) -> None:
    """Let the `elapsed` microseconds before `t` pass without input. A refractory period may end in them."""
    set_time(n, neurons, slot, t - elapsed, ADVANCING)
    if REFRACTORY and n.refractory_left_us > 0 and not STEPPED:
        held = min(n.refractory_left_us, elapsed)
        _pass(n, milliseconds(held), held)
        if n.refractory_left_us > 0:
            return
        elapsed -= held
        set_time(n, neurons, slot, t - elapsed, ADVANCING)
    _pass(n, milliseconds(elapsed), elapsed)


def _copy_of_v(n: Neuron) -> float:
    """LLVM must not see that a held potential is stored unchanged: see `store_unless`."""
    return n.v + REAL(0)


def _pass(n: Neuron, dt: float, elapsed: int) -> None:
    """One call of `advance`. A neuron that begins it refractory holds its potential throughout."""
    v, left = _copy_of_v(n), n.refractory_left_us
    if not STEPPED or elapsed > 0:
        advance(n, dt)
    if REFRACTORY:
        n.refractory_left_us = max(left - elapsed, 0)
        if HOLDS:
            n.v = where(left > 0, v, n.v)


def _receive(n: Neuron, neurons: NeuronState, slot: int, t: int, inputs: Array) -> bool:
    """Whether the neuron is then over threshold, or has turned NaN. `inputs` are those of the first receptor."""
    v, weights = _copy_of_v(n), (inputs[slot],) + items_at(neurons.buffer.receptors, slot)[1:]  # noqa: RUF005
    set_time(n, neurons, slot, t, RECEIVING)
    if ADDS or any_nonzero(weights):  # neighbours are updated together, but only those with input may feel it
        receive(n, *weights)
    if HOLDS & REFRACTORY:
        n.v = where(n.refractory_left_us > 0, v, n.v)
    return bool(spike_condition(n)) | has_nan(neurons.state, n)


def _integrate_one(slot: int, neurons: NeuronState, inputs: Array, then: int, t: int, dt: float, elapsed: int) -> bool:
    """All neurons of a block pass the same `dt`, so what depends on it alone is computed once."""
    n = load(neurons.variables, slot)
    left = n.refractory_left_us
    released = (REFRACTORY and not STEPPED) & (left > 0) & (left < elapsed)  # part of dt is held: that takes `evolve`
    set_time(n, neurons, slot, then, ADVANCING)
    _pass(n, dt, elapsed)
    notable = _receive(n, neurons, slot, t, inputs)
    store_unless(released, neurons.state, slot, n)
    clear_unless(released, neurons.buffer.receptors, slot)
    if REFRACTORY and not STEPPED:
        neurons.released[slot] = released
    return released | notable


def _add_one(slot: int, neurons: NeuronState, inputs: Array, ahead: int, gain: float, clears: bool) -> bool:
    v, threshold, released = add_input(neurons, slot, inputs[slot], ahead, gain)
    n, neurons.potentials[slot] = load(neurons.variables, slot), v
    if clears:
        clear_unless(released, neurons.buffer.receptors, slot)
    if REFRACTORY:  # a held potential is not scaled
        threshold = where(released, REAL(-np.inf), where(n.refractory_left_us == 0, threshold, n.threshold))
    return not v < threshold


def _is_released(neurons: NeuronState, slot: int, ahead: int) -> bool:
    """Whether its refractory period has ended since its clock, so that the vectorised pass has left it out."""
    if DECAYS:
        return 0 < load(neurons.variables, slot).refractory_left_us <= ahead
    return REFRACTORY and not STEPPED and neurons.released[slot] != 0


def _integrate_released(
    neurons: NeuronState, inputs: Array, slot: int, t: int, elapsed: int, ahead: int, gain: float
) -> bool:
    n = load(neurons.variables, slot)
    evolve(n, neurons, slot, t, elapsed)
    notable = _receive(n, neurons, slot, t, inputs)
    to_clock(n, neurons, slot, ahead, gain)
    store(neurons.state, slot, n)
    clear_unless(False, neurons.buffer.receptors, slot)
    return notable


def require_numbers(n: Neuron, neurons: NeuronState, slot: int) -> None:
    if has_nan(neurons.state, n):
        neurons.nan_slot[0] = slot
        fail()


def _may_fire(neurons: NeuronState, slot: int) -> bool:
    """One that is over threshold but refractory must be looked at again."""
    n = load(neurons.variables, slot)
    require_numbers(n, neurons, slot)
    neurons.overdue |= n.refractory_left_us > 0
    return n.refractory_left_us == 0


def integrate(neurons: NeuronState, first: int, last: int, t: int, elapsed: int, ahead: int, gain: float) -> None:
    """Update the slots in [first, last), and list those that are over threshold as candidates.

    Their clock was `elapsed` before `t`. It ends up at `t`, or for neurons that only decay, `ahead` before it.
    """
    buffer, candidates, count = neurons.buffer, neurons.candidates, neurons.candidate_count
    inputs = buffer_at(buffer.direct_row, buffer.sums) if buffer.direct_row else buffer.sums
    if DECAYS:
        if elapsed != ahead:
            move_clock(neurons, first, last, elapsed - ahead)
        elapsed, scaled = ahead, (neurons, inputs, np.int32(ahead), gain)
        if buffer.direct_row:  # the sums are unused, and can stay out of the cache
            end = simd_filter(_add_one, first, last, (*scaled, False), candidates, count)
        else:
            end = simd_filter(_add_one, first, last, (*scaled, True), candidates, count)
    else:
        arguments = neurons, inputs, t - elapsed, t, milliseconds(elapsed), np.int32(min(elapsed, INT32_MAX))
        end = simd_filter(_integrate_one, first, last, arguments, candidates, count)
    for position in range(count, end):
        slot = candidates[count] = candidates[position]
        if not _is_released(neurons, slot, ahead) or _integrate_released(
            neurons, inputs, slot, t, elapsed, ahead, gain
        ):
            count += _may_fire(neurons, slot)
    neurons.candidate_count = count
