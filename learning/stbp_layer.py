"""One layer of a batch, unrolled in time for STBP."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np

from spikesim.checks import Array
from spikesim.errors import InputError
from spikesim.handles_batch import Layer
from spikesim.learning import stbp_kernels as kernels
from spikesim.model import Model
from spikesim.population import Population
from spikesim.units import ms


class Unrolled:
    """The potentials that the engine sampled, and the way back through them. Arrays are [report, neuron]."""

    def __init__(self, layer: Layer, step: timedelta, width: float, clocked: bool) -> None:
        population = layer.group
        self._pieces, model = layer.pieces, population.model
        real, size = layer.threshold.dtype, population.size
        threshold = np.broadcast_to(layer.threshold, size)
        reset = -threshold if model.subtracts else population.per_neuron(model.constants()["reset"], "reset")
        leak = population.per_neuron(_leak(model, step), "leak")
        # A spike leaves v = kept x u + reset.
        values = threshold, 1 / (width * threshold), leak, model.subtracts, reset
        self._neurons = tuple(np.full(size, value, real) for value in values)
        self._ends = np.cumsum([len(piece["s_hat"]) for piece in layer.pieces]).tolist()
        self._u = np.empty((self._ends[-1], size), real)
        for piece, u in zip(self._pieces, self._by_sample(self._u), strict=True):
            kernels.potentials(piece["s_hat"], piece["u_hat"], piece["trace v"], int(not clocked), u)

    @property
    def near_threshold(self) -> Array:
        """Where the surrogate derivative is not 0."""
        threshold, steepness, *_ = self._neurons
        return np.asarray((self._u > threshold - 1 / steepness) & (self._u < threshold + 1 / steepness))

    def back_in_time(self, error: Array, floor: float, through_reset: bool) -> Array:
        """dL/du, from dL/ds, which it may overwrite."""
        error = np.ascontiguousarray(error, self._u.dtype)
        shape = np.array([floor, through_reset, 0, 1], error.dtype)
        for piece, u, rows in zip(self._pieces, self._by_sample(self._u), self._by_sample(error), strict=True):
            kernels.back_in_time(rows, u, piece["s_hat"], self._neurons, shape, np.zeros(u.shape[1], u.dtype))
        return error

    def _by_sample(self, values: Array) -> list[Array]:
        return [values[first:last] for first, last in zip([0, *self._ends], self._ends, strict=False)]


def _leak(model: Model, step: timedelta) -> Array:
    """The share of a change in v that is left after one step, by the model's own `advance`."""
    constants = model.constants()

    def left(*values: float) -> float:
        low, high = (SimpleNamespace(**dict(zip(constants, values, strict=True)), v=v) for v in (0.0, 1.0))
        model.advance(low, step / ms)
        model.advance(high, step / ms)
        return float(high.v - low.v)

    return np.asarray(np.frompyfunc(left, len(constants), 1)(*constants.values()), float)
