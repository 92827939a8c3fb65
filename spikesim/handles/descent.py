"""Runs an optimiser over a matrix of weights."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikesim.errors import InputError
from spikesim.jit import Struct, aligned_zeros, compile_kernel, compiled, hook
from spikesim.jit.intrinsics import dot, load, simd, store
from spikesim.plugins.optimiser import Optimiser
from spikesim.support import checks
from spikesim.support.checks import Array
from spikesim.support.threads import Shares

step = hook("step")

_NORMS_PER_STEP = 8  # about how much quicker a norm is to take


def _move_one(column: int, job: Any, first_weight: int, first_value: int) -> None:
    s = load(job.variables, first_weight + column)
    job.weights[first_weight + column] += job.unit * step(job.unit * job.values[first_value + column], s)
    store(job.state, first_weight + column, s)


def _move(job: Any, bounds: int) -> int:
    """The first row is in the upper half of `bounds`, and the one after the last in the lower."""
    for n in range(bounds >> 32, bounds & 0xFFFFFFFF):
        simd(_move_one, 0, job.width, (job, job.rows[n] * job.width, n * job.width))
    return 0


@compiled
def _square_rows(values: Array, sums: Array, first: int, last: int) -> int:
    width = len(values) // max(len(sums), 1)
    for row in range(first, last):
        sums[row] = dot(values, row * width, values, row * width, width)
    return 0


class Descent:
    """Runs an optimiser on one matrix, which it changes in place.

    Args:
        optimiser: Such as `Adam()`.
        weights: A writable, contiguous matrix of float32 or float64.
        unit: The optimiser counts weights in multiples of this.
        threads: How many may share the work. None is all cores.

    Examples:
        >>> from spikesim.learning import SGD
        >>> weights = np.zeros((1, 2), np.float32)
        >>> Descent(SGD(), weights).apply([[1.0, -2.0]], rate=0.5)
        >>> weights.tolist()
        [[-0.5, 1.0]]
    """

    def __init__(self, optimiser: Optimiser, weights: Array, unit: float = 1.0, threads: int | None = 1) -> None:
        if not (weights.ndim == 2 and weights.dtype in (np.float32, np.float64) and weights.flags.carray):
            raise InputError("the weights must be a writable, contiguous matrix of float32 or float64")
        self.optimiser, self.weights, self.steps = optimiser, weights, 0
        self._real = real = weights.dtype.type
        self._state = {name: aligned_zeros(weights.size, real).reshape(weights.shape) for name in optimiser.state}
        self._shares, self._norm_shares = Shares(threads), Shares(threads)
        self._moved = np.zeros(len(weights), bool)
        constants = optimiser.constants() | optimiser.at_step(1) | {"rate": 0}
        self._job: Any = Struct(
            weights=weights,
            rows=np.empty(0, np.int64),
            values=weights[:0],
            unit=real(unit),
            width=np.int64(weights.shape[1]),
            state=Struct(**self._state),
            variables=Struct(**{name: real(value) for name, value in constants.items()}, **self._state),
        )
        self._kernel = compile_kernel(_move, self._job, {"step": optimiser.step}, type(optimiser).__name__)

    def apply(self, gradient: ArrayLike, rate: float, rows: Array | None = None) -> None:
        """Take one step.

        Args:
            gradient: Of the whole matrix, or of `rows`.
            rate: The learning rate.
            rows: The rows that have a gradient, without repeats. By default all.
        """
        job, (height, width) = self._job, self.weights.shape
        values = np.ascontiguousarray(gradient, self._real)
        rows = np.arange(height) if rows is None else checks.whole_numbers(rows, "rows", 0, height)
        if values.shape != (len(rows), width):
            raise InputError(f"the gradient must have shape {(len(rows), width)}, got {values.shape}")
        if self.optimiser.idle == "moves" and len(rows) < height:
            given, values = values, np.zeros_like(self.weights)
            values[rows], rows = given, np.arange(height)
        job.rows, job.values = np.ascontiguousarray(rows, np.int64), values
        if self.optimiser.idle == "forgets":  # put off until a row moves again, so that idle rows cost nothing
            for column in self._state.values():
                column[job.rows[~self._moved[job.rows]]] = 0
            self._moved.fill(False)
            self._moved[job.rows] = True
        self.steps += 1
        for name, value in (self.optimiser.at_step(self.steps) | {"rate": rate}).items():
            setattr(job.variables, name, self._real(value))
        self._shares.run(lambda first, last: self._kernel(job, first << 32 | last), len(rows), width)

    def square_norm(self, gradient: Array) -> float:
        """The sum of the squares of some rows."""
        values, sums = np.ascontiguousarray(gradient, self._real), np.empty(len(gradient))
        self._norm_shares.run(partial(_square_rows, values, sums), len(sums), self.weights.shape[1] // _NORMS_PER_STEP)
        return float(sums.sum())

    def state(self) -> dict[str, Array]:
        """All that `restore` needs, apart from the weights."""
        return {"steps": np.array(self.steps), "moved rows": self._moved, **self._state}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.steps, self._moved[:] = int(state["steps"]), state["moved rows"]
        for name, column in self._state.items():
            column[:] = state[name]
