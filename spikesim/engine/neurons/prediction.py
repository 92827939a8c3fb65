"""The earliest time at which a block could fire without input. A later input replaces that prediction."""

from math import inf
from typing import Any

import numpy as np

from spikesim.engine.neurons.decay import to_present
from spikesim.engine.neurons.input_buffer import count_touched, touched_block
from spikesim.engine.neurons.integration import ADVANCING, set_time
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER, reorder, schedule, schedule_by
from spikesim.jit import hook
from spikesim.jit.intrinsics import load, simd, where

crossing, spike_condition, PREDICTS = hook("crossing"), hook("spike_condition"), hook("PREDICTS")
SINGLY = hook("SINGLY")  # whether it predicts, off any grid, for blocks of one neuron

_US_PER_MS = 1000 - 1e-9  # a hair early, so that rounding cannot skip the microsecond of a crossing
_FAR = 2**30  # a block that must wait more microseconds than this is looked at again then


def _urgency(slot: int, neurons: NeuronState, t: int, ahead: int, gain: float) -> float:
    """Minus the microseconds before the neuron could fire unaided."""
    n = load(neurons.variables, slot)
    to_present(n, neurons, slot, ahead, gain)
    set_time(n, neurons, slot, t, ADVANCING)
    over, urgency = bool(spike_condition(n)), -inf
    if PREDICTS:
        urgency = crossing(n) * -_US_PER_MS
        urgency = where(urgency < 0, urgency, 0.0)  # a NaN promises nothing
    is_held = (n.refractory_left_us > 0) & (PREDICTS | over)
    return where(is_held, -float(n.refractory_left_us), where(over, 0.0, urgency))


def _wake(t: int, wait: float) -> int:
    whole: Any = np.int32(np.ceil(max(min(wait, _FAR), 1.0)))
    return where(wait < inf, t + whole, NEVER)


def _predict(neurons: NeuronState, block: int, t: int, ahead: int, gain: float) -> int:
    first = block * neurons.buffer.block_size
    last = min(first + neurons.buffer.block_size, neurons.buffer.size)
    wake = _wake(t, -simd(_urgency, first, last, (neurons, t, ahead, gain)))
    return wake + (neurons.start - wake) % neurons.grid if neurons.grid and wake != NEVER else wake


def _predict_one(slot: int, neurons: NeuronState, t: int) -> None:
    neurons.wakes.due[neurons.wakes.leaves + slot] = _wake(t, -_urgency(slot, neurons, t, 0, 1.0))


def predict_touched(neurons: NeuronState, t: int, ahead: int, gain: float) -> None:
    buffer, wakes = neurons.buffer, neurons.wakes
    if SINGLY and buffer.all_touched:
        simd(_predict_one, buffer.first, buffer.last, (neurons, t))
    else:
        for number in range(count_touched(buffer)):
            block = touched_block(buffer, number)
            wake = _predict(neurons, block, t, ahead, gain)
            if not PREDICTS:  # never put a wake off: another thread's share of the blocks may not be looked at now
                schedule_by(wakes, block, wake)
            elif buffer.all_touched:
                wakes.due[wakes.leaves + block] = wake
            else:
                schedule(wakes, block, wake)
    if PREDICTS and buffer.all_touched:
        reorder(wakes)
