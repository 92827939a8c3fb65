"""One layer of a batch, unrolled in time for STBP."""

from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from spikesim.checks import Array
from spikesim.errors import InputError
from spikesim.handles_batch import Layer
from spikesim.learning import stbp_kernels as kernels
from spikesim.model import Model
from spikesim.population import Population
from spikesim.units import ms, us


class Unrolled:
    """The potentials that the engine sampled, and the way back through them. Arrays are [report, neuron]."""

    def __init__(self, layer: Layer, step: timedelta, width: float, clocked: bool) -> None:
        population = layer.incoming[0].connection.post
        _require_differentiable(layer, population, step)
        model, threshold, real = population.model, layer.threshold, layer.threshold.dtype.type
        reset = -threshold if model.subtracts else population.per_neuron(model.constants()["reset"], "reset")
        values = threshold, 1 / (width * threshold), population.per_neuron(_leak(model, step), "leak")
        self._neurons = kernels.Neurons(*(np.full(population.size, v, real) for v in (*values, model.subtracts, reset)))
        bounds = np.cumsum([0, *(len(piece["s_hat"]) for piece in layer.pieces)]).tolist()
        self._samples = [(slice(*rows), piece) for rows, piece in zip(pairwise(bounds), layer.pieces, strict=True)]
        self._u = np.empty((bounds[-1], population.size), real)
        # A trace is read at the start of a step. Input that comes later in the step shows in the next reading.
        lag, step_ms = int(not clocked), real(step / ms)
        for rows, piece in self._samples:
            kernels.potentials(piece["s_hat"], piece["u_hat"], piece["trace v"], lag, step_ms, self._u[rows])

    @property
    def near_threshold(self) -> Array:
        """Where the surrogate derivative is not 0."""
        threshold, half_width = self._neurons.threshold, 1 / self._neurons.peak
        return np.asarray((self._u > threshold - half_width) & (self._u < threshold + half_width))

    def back_in_time(self, error: Array, floor: float, through_reset: bool) -> Array:
        """dL/du, from dL/ds, which it may overwrite."""
        error, least = np.ascontiguousarray(error, self._u.dtype), self._u.dtype.type(floor)
        for rows, piece in self._samples:
            kernels.back_in_time(error[rows], self._u[rows], piece["s_hat"], self._neurons, least, through_reset)
        return error


def _require_differentiable(layer: Layer, population: Population, step: timedelta) -> None:
    """Refuse what the backward pass leaves out, as its gradient would be another network's."""
    model, kind = population.model, type(population.model)
    delay = max(handle.connection.delay_range_us()[1] for handle in layer.incoming) * us
    faults = {
        f"its {kind.__name__} neurons have state beside v": len(model.state) > 1,
        f"{kind.__name__} has its own `receive` or `fire`": (kind.receive, kind.fire) != (Model.receive, Model.fire),
        "it has a threshold that is not above 0": np.any(layer.threshold <= 0),
        "its refractory period is longer than the rule's `step`": np.any(model.constants()["refractory"] > step / ms),
        "its input is delayed by the rule's `step` or more": delay >= step,
    }
    for fault, found in faults.items():
        if found:
            raise InputError(f"STBP cannot take errors back through {population.name!r}: {fault}")


def _leak(model: Model, step: timedelta) -> Array:
    """The share of a change in v that is left after one step, by the model's own `advance`."""
    constants = model.constants()

    def left(*values: float) -> float:
        low, high = (SimpleNamespace(**dict(zip(constants, values, strict=True)), v=v) for v in (0.0, 1.0))
        model.advance(low, step / ms)
        model.advance(high, step / ms)
        return float(high.v - low.v)

    return np.asarray(np.vectorize(left, [float])(*constants.values()))
