"""Reads the state of neurons at any time, on a copy, so that looking never changes a result."""

from collections.abc import Iterable

import numpy as np

from spikesim.checks import Array
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import block_of
from spikesim.engine.integration import clock_of, coast
from spikesim.native import Struct, compile_kernel
from spikesim.native.compiler import Kernel
from spikesim.native.intrinsics import load, store

_SAMPLE_WORK = 50


class Probe(Struct):
    cells: Cells
    slots: Array
    samples: Struct  # for each variable, [row, slot]
    rows: int
    due: int
    every: int

    def __init__(self, cells: Cells, variables: Iterable[str], slots: Array, every: int, capacity: int) -> None:
        samples = {name: np.empty((capacity, len(slots)), cells.column(name).dtype) for name in variables}
        super().__init__(cells=cells, slots=slots, samples=Struct(**samples), rows=0, due=0, every=every)

    def kernel(self) -> Kernel:
        return compile_kernel(_sample, self, self.cells.hooks(), type(self.cells.population.model).__name__)


def _sample(probe: Probe, t: int) -> int:
    cells, count = probe.cells, len(probe.slots)
    if t == probe.due:
        for position in range(count):
            slot = probe.slots[position]
            n = load(cells.variables, slot)
            coast(n, t - clock_of(cells, block_of(cells.inbox, slot)))
            store(probe.samples, probe.rows * count + position, n)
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
