"""Reads the state of neurons at any time, on a copy, so that looking never changes a result."""

from collections.abc import Iterable

import numpy as np

from spikesim.checks import Array
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import block_of
from spikesim.engine.integration import clock_of, coast
from spikesim.native import Struct, compile_kernel
from spikesim.native.compiler import Kernel
from spikesim.native.intrinsics import load, simd, store

_SAMPLE_WORK = 50


class Probe(Struct):
    cells: Cells
    slots: Array
    in_order: int  # whether they are 0, 1, 2 and so on
    samples: Struct  # for each variable, [row, slot]
    rows: int
    due: int
    every: int

    def __init__(self, cells: Cells, variables: Iterable[str], slots: Array, every: int, capacity: int) -> None:
        samples = {name: np.empty((capacity, len(slots)), cells.column(name).dtype) for name in variables}
        order = int(np.array_equal(slots, np.arange(len(slots))))
        super().__init__(
            cells=cells, slots=slots, in_order=order, samples=Struct(**samples), rows=0, due=0, every=every
        )

    def kernel(self) -> Kernel:
        return compile_kernel(_sample, self, self.cells.hooks(), type(self.cells.population.model).__name__)


def _look(position: int, probe: Probe, slot: int, elapsed: int) -> None:
    n = load(probe.cells.variables, slot)
    coast(n, elapsed)
    store(probe.samples, probe.rows * len(probe.slots) + position, n)


def _look_in_order(slot: int, probe: Probe, elapsed: int) -> None:
    _look(slot, probe, slot, elapsed)


def _sample(probe: Probe, t: int) -> int:
    cells, count = probe.cells, len(probe.slots)
    if t == probe.due:
        if cells.in_step and probe.in_order:
            simd(_look_in_order, 0, count, (probe, t - cells.swept_at))
        else:
            for position in range(count):
                slot = probe.slots[position]
                _look(position, probe, slot, t - clock_of(cells, block_of(cells.inbox, slot)))
        cells.inbox.meter.work += _SAMPLE_WORK * count
        probe.rows += 1
        probe.due += probe.every
    return probe.due


class Snapshot(Probe):
    """Some variables of every neuron, by slot."""

    def __init__(self, cells: Cells, variables: Iterable[str]) -> None:
        super().__init__(cells, variables, np.arange(cells.inbox.size, dtype=np.int32), every=1, capacity=1)
        self._kernel = self.kernel()

    def take(self, t: int) -> dict[str, Array]:
        self.rows, self.due = 0, t
        self._kernel(self, t)
        return {name: rows[0] for name, rows in self.samples.fields().items()}
