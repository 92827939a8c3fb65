"""Reads the state of neurons at any time, on a copy, so that looking never changes a result."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from spikesim.engine.neurons.input_buffer import block_of, holds
from spikesim.engine.neurons.integration import clock_of, evolve
from spikesim.engine.neurons.state import NeuronState
from spikesim.errors import RunError
from spikesim.jit import Struct, compile_kernel, hook
from spikesim.jit.compiler import Kernel
from spikesim.jit.intrinsics import has_nan, load, simd, store
from spikesim.support.checks import Array

STEPPED = hook("STEPPED")

_SAMPLE_WORK = 50


class Sampler(Struct):
    neurons: NeuronState
    slots: Array
    in_order: int  # whether they are 0, 1, 2 and so on
    samples: Struct  # for each variable, [row, slot]
    rows: int
    due: int
    every: int
    saw_nan: int

    def __init__(
        self, neurons: NeuronState, variables: Mapping[str, Any], slots: Array, every: int, capacity: int
    ) -> None:
        """`variables` gives the dtype to sample each in."""
        samples = {name: np.empty((capacity, len(slots)), dtype) for name, dtype in variables.items()}
        order = int(np.array_equal(slots, np.arange(len(slots))))
        super().__init__(
            neurons=neurons,
            slots=slots,
            in_order=order,
            samples=Struct(**samples),
            rows=0,
            due=0,
            every=every,
            saw_nan=0,
        )

    def kernel(self) -> Kernel:
        return compile_kernel(_sample, self, self.neurons.hooks(), type(self.neurons.population.model).__name__)

    def follow(self, whole: Self) -> None:
        """For one thread's copy, before a kernel call: rows may have been taken from the front."""
        self.rows = whole.rows - (whole.due - self.due) // self.every

    def take_rows(self, copies: Sequence[Self]) -> None:
        """After a kernel call. Rows that only some threads have filled lie ahead of the clock, and are not yet read."""
        self.rows, self.due = max((copy.rows, copy.due) for copy in copies)


def _look(position: int, sampler: Sampler, slot: int, t: int, clock: int) -> bool:
    n = load(sampler.neurons.variables, slot)
    evolve(n, sampler.neurons, slot, t, t - clock)
    store(sampler.samples, sampler.rows * len(sampler.slots) + position, n)
    return has_nan(sampler.samples, n)


def _look_in_order(slot: int, sampler: Sampler, t: int, clock: int) -> bool:
    return _look(slot, sampler, slot, t, clock)


def _sample(sampler: Sampler, t: int) -> int:
    neurons, buffer, count = sampler.neurons, sampler.neurons.buffer, len(sampler.slots)
    if t == sampler.due:
        if STEPPED:
            t = max(t - (t - neurons.start) % neurons.grid, neurons.swept_at)
        if neurons.synchronous and sampler.in_order:
            sampler.saw_nan |= simd(
                _look_in_order, buffer.first, min(buffer.last, count), (sampler, t, neurons.swept_at)
            )
        else:
            for position in range(count):
                slot = sampler.slots[position]
                if holds(buffer, slot):
                    sampler.saw_nan |= _look(position, sampler, slot, t, clock_of(neurons, block_of(buffer, slot)))
        buffer.counter.work += _SAMPLE_WORK * count
        sampler.rows += 1
        sampler.due += sampler.every
    return sampler.due


class Snapshot(Sampler):
    """The state of every neuron, by slot."""

    def __init__(self, neurons: NeuronState) -> None:
        variables = {name: column.dtype for name, column in neurons.state.fields().items()}
        super().__init__(neurons, variables, np.arange(neurons.buffer.size, dtype=np.int32), every=1, capacity=1)
        self._kernel, self._state = self.kernel(), {name: rows[0] for name, rows in self.samples.fields().items()}

    def take(self, t: int) -> dict[str, Array]:
        """The arrays are good until the next call."""
        self.rows, self.due, self.saw_nan = 0, t, 0
        self._kernel(self, t)
        if self.saw_nan:
            slot = next(int(np.isnan(each).argmax()) for each in self._state.values() if np.isnan(each).any())
            raise RunError(self.neurons.nan_message(self._state, slot, t))
        return self._state
