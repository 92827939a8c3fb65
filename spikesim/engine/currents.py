"""Step currents: the times at which a population's bias changes, and what it changes to."""

from collections.abc import Sequence

import numpy as np

from spikesim.drives import StepCurrent
from spikesim.engine.cells import Cells
from spikesim.engine.queue import NEVER


class Currents:
    """The sum of one population's step currents."""

    def __init__(self, cells: Cells, steps: Sequence[StepCurrent]) -> None:
        self.cells, self._steps = cells, steps
        self._times = np.unique(np.concatenate([[0], *(step.times_us for step in steps)]))
        self.position = 0  # of the next change
        cells.has_step_current = True
        self.apply()

    @property
    def due(self) -> int:
        return self.cells.start + int(self._times[self.position]) if self.position < len(self._times) else NEVER

    def apply(self) -> None:
        """Set the bias that holds after the latest change."""
        cells, population = self.cells, self.cells.population
        bias = population.per_neuron(vars(population.model)["bias"], "bias")
        for step in self._steps:
            passed = step.times_us.searchsorted(self._times[max(self.position - 1, 0)], "right")
            bias = bias + population.per_neuron(step.values[passed - 1] * (passed > 0), "a step")
        setattr(cells.variables, "bias", cells.values(bias, "bias", cells.dtype))  # noqa: B010
