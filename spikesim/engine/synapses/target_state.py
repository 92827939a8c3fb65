"""Shows spike rules the state of their target neurons.

Neurons are updated lazily, so their state is moved to the present on a copy. That takes the model's closed form, and
is a kernel of its own: there is one for each model, not one for each pair of a model and a rule.
"""

from collections.abc import Iterable
from typing import Self

import numpy as np

from spikesim.engine.neurons.input_buffer import block_of
from spikesim.engine.neurons.integration import clock_of, evolve
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.tasks import TaskList, run_task
from spikesim.jit import Struct, aligned_zeros, compile_kernel
from spikesim.jit.intrinsics import load, simd, store
from spikesim.support.checks import Array

_LOOK_WORK = 10


class _View(Struct):
    neurons: NeuronState
    slots: Array
    columns: Struct


class TargetState(Struct):
    slots: Array  # the first to look at, and the one after the last
    look: TaskList

    def __init__(self, neurons: NeuronState, variables: Iterable[str]) -> None:
        super().__init__(slots=np.zeros(2, np.int64), look=TaskList([]))
        self.columns = {name: aligned_zeros(neurons.buffer.size, neurons.dtype) for name in variables}
        self._neurons = neurons

    def link(self) -> None:
        """Compile for the model as it stands."""
        if self.columns:
            neurons = self._neurons
            view = _View(neurons=neurons, slots=self.slots, columns=Struct(**self.columns))
            kernel = compile_kernel(_look, view, neurons.hooks(), type(neurons.population.model).__name__)
            self.look = TaskList([(kernel, view)])

    def partition(self, neurons: NeuronState) -> Self:
        """For one thread, whose part of the population is `neurons`."""
        slots = aligned_zeros(2, np.int64)
        views = [(kernel, view.sibling(neurons=neurons, slots=slots)) for kernel, view in self.look.tasks]
        return self.sibling(slots=slots, look=TaskList(views))


def look_at(target: TargetState, first: int, last: int, t: int) -> None:
    """Fill the columns for the slots [first, last)."""
    target.slots[0], target.slots[1] = first, last
    run_task(target.look, 0, t)


def _look_at_one(slot: int, view: _View, t: int, clock: int) -> None:
    n = load(view.neurons.variables, slot)
    evolve(n, view.neurons, slot, t, t - clock)
    store(view.columns, slot, n)


def _look(view: _View, t: int) -> int:
    neurons, first, last = view.neurons, view.slots[0], view.slots[1]
    neurons.buffer.counter.work += _LOOK_WORK * (last - first)
    while first < last:
        block = block_of(neurons.buffer, first)
        end = last if neurons.synchronous else min(last, (block + 1) * neurons.buffer.block_size)
        simd(_look_at_one, first, end, (view, t, clock_of(neurons, block)))
        first = end
    return 0
