"""Neurons that only decay, as exp(-rate t) towards a level, need not be moved on for each input.

Their state stays as of a clock that moves once in a half-life. Input that comes `ahead` of the clock is multiplied by
the `gain` exp(rate ahead), and so is the threshold's height over the level. Few steps of decay are taken, so float32
keeps each of them.
"""

from math import exp

import numpy as np

from spikesim.engine.neurons.state import NeuronState
from spikesim.jit import hook
from spikesim.jit.intrinsics import at, load, multiply_add, simd, store, where
from spikesim.plugins.model import Neuron

REAL, DECAYS, ONE_RATE, REFRACTORY = hook("REAL"), hook("DECAYS"), hook("ONE_RATE"), hook("REFRACTORY")
HAS_LEVEL = hook("HAS_LEVEL")

INT32_MAX = 2**31 - 1


def ahead_of_clock(neurons: NeuronState, t: int) -> int:
    """It depends on no input, and so is the same on every thread."""
    return min((t - neurons.start) % neurons.half_life, t - neurons.swept_at) if DECAYS else 0


def shared_gain(neurons: NeuronState, ahead: int) -> float:
    return REAL(exp(at(neurons.decay_rate, 0) * REAL(ahead)) if DECAYS & ONE_RATE else REAL(1))


def gain_of(neurons: NeuronState, slot: int, ahead: int, shared: float) -> float:
    return shared if ONE_RATE else exp(at(neurons.decay_rate, slot) * REAL(ahead))


def _scaled(v: float, neurons: NeuronState, slot: int, factor: float) -> float:
    """`v`, with its height over the level multiplied. With one rounding, an input of just that height reaches it."""
    if HAS_LEVEL:
        return multiply_add(v - at(neurons.decay_level, slot), factor - 1, v)
    return v * factor


def _fall(slot: int, neurons: NeuronState, elapsed: float, whole: int) -> None:
    n = load(neurons.variables, slot)
    held = where(REFRACTORY & (n.refractory_left_us > 0), min(n.refractory_left_us, whole), np.int32(0))
    n.v = _scaled(n.v, neurons, slot, exp(at(neurons.decay_rate, slot) * (REAL(held) - elapsed)))
    n.refractory_left_us -= held
    store(neurons.state, slot, n)


def move_clock(neurons: NeuronState, first: int, last: int, elapsed: int) -> None:
    simd(_fall, first, last, (neurons, REAL(elapsed), np.int32(min(elapsed, INT32_MAX))))


def add_input(neurons: NeuronState, slot: int, weight: float, ahead: int, gain: float) -> tuple[float, float, bool]:
    """The new v, the threshold as of the clock, and whether a refractory period has ended since then."""
    n, gain = load(neurons.variables, slot), gain_of(neurons, slot, ahead, gain)
    left = n.refractory_left_us if REFRACTORY else np.int32(0)
    v = multiply_add(weight, gain * REAL(left == 0), n.v)  # a held neuron loses its input
    released = bool(np.uint32(left - np.int32(1)) < np.uint32(ahead))  # 0 < left <= ahead
    return v, _scaled(n.threshold, neurons, slot, gain), released


def to_present(n: Neuron, neurons: NeuronState, slot: int, ahead: int, gain: float) -> None:
    """For a neuron that has just been updated, and so is refractory now if it was at the clock."""
    if DECAYS:
        if REFRACTORY and n.refractory_left_us > 0:
            n.refractory_left_us -= ahead
        else:
            gain = gain_of(neurons, slot, ahead, gain)
            n.v = _scaled(n.v, neurons, slot, 1 / gain) if HAS_LEVEL else n.v / gain


def to_clock(n: Neuron, neurons: NeuronState, slot: int, ahead: int, gain: float) -> None:
    if DECAYS:
        if REFRACTORY and n.refractory_left_us > 0:
            n.refractory_left_us += ahead
        else:
            n.v = _scaled(n.v, neurons, slot, gain_of(neurons, slot, ahead, gain))
