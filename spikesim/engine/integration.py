"""Brings neurons up to the present and gives them their input."""

import numpy as np

from spikesim.checks import Array
from spikesim.engine.cells import Cells
from spikesim.model import Neuron
from spikesim.native import hook
from spikesim.native.intrinsics import buffer_at, load, lowest_bit, nonzero_bits, simd, store

advance, receive = hook("advance"), hook("receive")
REAL, HOLDS, REFRACTORY = hook("REAL"), hook("HOLDS"), hook("REFRACTORY")
PREDICTS = hook("PREDICTS")

_OVER, _RELEASED = 1, 2
_INT32_MAX = 2**31 - 1


def milliseconds(microseconds: int) -> float:
    return REAL(microseconds / 1000 if PREDICTS else microseconds * 0.001)  # only a crossing needs the last bit


def clock_of(cells: Cells, block: int) -> int:
    return max(cells.clocks[block], cells.swept_at)


def coast(n: Neuron, elapsed: int) -> None:
    """Let `elapsed` microseconds pass without input, in which a refractory period may end."""
    if REFRACTORY and n.refractory_left_us > 0:
        held, v = min(n.refractory_left_us, elapsed), n.v
        advance(n, milliseconds(held))
        if HOLDS:
            n.v = v
        n.refractory_left_us -= held
        elapsed -= held
        if n.refractory_left_us > 0:
            return
    advance(n, milliseconds(elapsed))


def _integrate_one(slot: int, cells: Cells, inputs: Array, first: int, dt: float, elapsed: int) -> None:
    """All neurons of a block pass the same `dt`, so what depends on it alone is computed once."""
    n, weight = load(cells.variables, slot), inputs[slot]
    v, left = n.v, n.refractory_left_us
    refractory = REFRACTORY and left > 0
    if refractory and left <= elapsed:  # part of dt is held and part is not: leave that to `coast`
        cells.flags[slot - first] = _RELEASED
        return
    advance(n, dt)
    if refractory:
        n.refractory_left_us = left - elapsed
    receive(n, weight)
    if HOLDS and refractory:
        n.v = v
    store(cells.state, slot, n)
    if not cells.inbox.lent:
        cells.inbox.sums[slot] = 0
    cells.flags[slot - first] = _OVER if (n.v >= n.threshold) & (not refractory) else 0


def _integrate_released(cells: Cells, inputs: Array, slot: int, elapsed: int) -> bool:
    n = load(cells.variables, slot)
    coast(n, elapsed)
    receive(n, inputs[slot])
    store(cells.state, slot, n)
    cells.inbox.sums[slot] = 0
    return n.v >= n.threshold


def integrate(cells: Cells, first: int, last: int, elapsed: int) -> None:
    """Update the slots in [first, last), and list those that are over threshold as candidates."""
    inbox, dt = cells.inbox, milliseconds(elapsed)
    inputs = buffer_at(inbox.lent, inbox.sums) if inbox.lent else inbox.sums
    simd(_integrate_one, first, last, (cells, inputs, first, dt, np.int32(min(elapsed, _INT32_MAX))))
    candidates, count = cells.candidates, cells.candidate_count
    for word in range((last - first + 63) >> 6):
        flagged, lowest = nonzero_bits(cells.flags, 64 * word, last - first - 64 * word), first + 64 * word
        # Who fires cannot be guessed, and a wrong guess is costly: so the first of 64 is listed without a branch.
        candidates[count] = lowest + lowest_bit(flagged)
        count += flagged != 0
        flagged &= flagged - 1
        while flagged:
            candidates[count] = lowest + lowest_bit(flagged)
            count, flagged = count + 1, flagged & (flagged - 1)
    if REFRACTORY:
        flagged, count = count, cells.candidate_count
        for position in range(cells.candidate_count, flagged):
            slot = candidates[count] = candidates[position]
            count += cells.flags[slot - first] == _OVER or _integrate_released(cells, inputs, slot, elapsed)
    cells.candidate_count = count
