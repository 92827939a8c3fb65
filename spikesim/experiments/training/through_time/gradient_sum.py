"""Sums the gradients of a batch's parts in their order, so that threads change no bit, and clips each part.

One sample with a grazing spike, or a loop that amplifies, must not undo the training so far. So a part whose norm is
over `clip` times the usual one is shortened to that.
"""

from collections.abc import Mapping
from math import inf, isfinite, sqrt
from statistics import median_low

import numpy as np

from spikesim.engine.neurons.input_buffer import LANES
from spikesim.errors import RunError
from spikesim.gradients.sweep import Sweep
from spikesim.jit import aligned_zeros, compiled
from spikesim.jit.intrinsics import dot, simd, where
from spikesim.support.checks import Array
from spikesim.support.threads import Shares

_MEMORY = 0.9  # what the usual norm keeps at each update
_BLOCK = 4096  # of the total, which stays in the first-level cache while parts are added


class GradientSum:
    """A norm is over the weights of the connections in `scales`, each in units of its usual weight."""

    def __init__(self, sweep: Sweep, scales: Mapping[int, float], threads: int | None) -> None:
        self._total = aligned_zeros(len(sweep.flat), sweep.flat.dtype)
        self.gradients = sweep.views_of(self._total)
        spans = [sweep.spans["weights", number] for number in scales]
        self._bounds = np.array([(span.start, span.stop) for span in spans], np.int64)
        self._scales, self._shares = np.array([*scales.values()], float), Shares(threads)
        self._waiting = self._total[:0].reshape(0, len(self._total))  # parts that were done before their turn

    def begin(self, parts: int, clip: float | None, usual_norm: float) -> None:
        """At first the `usual_norm` is 0, and the least of this batch stands in."""
        self._clip, self._usual, self._norms, self._added = clip, usual_norm, np.zeros(parts), 0
        if len(self._waiting) < parts:  # it takes no memory until it is written
            self._waiting = aligned_zeros(parts * len(self._total), self._total.dtype).reshape(parts, -1)

    def take(self, part: int, sweep: Sweep) -> None:
        """Take the gradients of `sweep`, and leave it zeros. Any thread may call this."""
        if self._clip:
            _square_norm(sweep.flat, self._bounds, self._scales, self._norms, part)
            self._norms[part] = sqrt(square) if isfinite(square := self._norms[part]) else inf
        if part == self._added and (self._usual or not self._clip):
            _move(sweep.flat, self._total, self._total.dtype.type(self._factor(part)), part)
            self._added += 1
        else:
            _move(sweep.flat, self._waiting[part], self._total.dtype.type(1), 0)

    def finish(self) -> float:
        """Complete `gradients`, and return the new usual norm."""
        norms, total = self._norms.tolist(), self._total
        self._usual = self._usual or min(norms)
        if self._usual == inf:
            raise RunError("the gradient overflows on its way back in time: weaken the network's loops")
        if (first := self._added) < len(norms):
            factors = np.array([self._factor(part) for part in range(len(norms))], total.dtype)
            self._shares.run(
                lambda a, b: _add_parts(self._waiting, factors, total, first, a * LANES, b * LANES),
                len(total) // LANES,
                LANES * (len(norms) - first) // 4,  # a sum is much less work than an optimiser's step
            )
        return _MEMORY * self._usual + (1 - _MEMORY) * min(median_low(norms), self._limit)

    @property
    def _limit(self) -> float:
        return (self._clip or 0) * self._usual or inf

    def _factor(self, part: int) -> float:
        norm = float(self._norms[part])
        return 0.0 if norm == inf else self._limit / norm if norm > self._limit else 1.0


@compiled
def _square_norm(values: Array, bounds: Array, scales: Array, norms: Array, part: int) -> int:
    for k in range(len(scales)):
        first, last = bounds[2 * k], bounds[2 * k + 1]
        for block in range(first, last, _BLOCK):
            norms[part] += scales[k] ** 2 * dot(values, block, values, block, min(_BLOCK, last - block))
    return 0


def _add_item(k: int, values: Array, offset: int, total: Array, factor: float, part: int) -> None:
    """The first part replaces the total. With a factor of 0, the values may be NaN."""
    zero = factor - factor
    total[k] = where(part > 0, total[k], zero) + factor * where(factor > 0, values[offset + k], zero)


def _move_item(k: int, values: Array, total: Array, factor: float, part: int) -> None:
    _add_item(k, values, 0, total, factor, part)
    values[k] = 0


@compiled
def _move(values: Array, total: Array, factor: float, part: int) -> int:
    return simd(_move_item, 0, len(total), (values, total, factor, part))


@compiled
def _add_parts(parts: Array, factors: Array, total: Array, first_part: int, first: int, last: int) -> int:
    for block in range(first, last, _BLOCK):
        for part in range(first_part, len(factors)):
            simd(_add_item, block, min(block + _BLOCK, last), (parts, part * len(total), total, factors[part], part))
    return 0
