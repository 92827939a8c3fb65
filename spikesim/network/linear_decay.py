"""Finds populations whose one variable only decays towards a fixed level."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from spikesim.jit.expressions import Expression, derivative, evaluate, in_order, substitute, variable
from spikesim.network.population import Population
from spikesim.plugins.model import Model
from spikesim.plugins.tracing import TracingError, trace
from spikesim.support.checks import Array

_LONGEST_US = 10**9  # with a refractory period, that still fits an int32
_FOR_EVER_MS = 1e30
_WIDEST_SPREAD = 256  # of rates: in the fastest neuron's half-life, the slowest must move enough for float32


def adds_input(population: Population) -> bool:
    """Whether `v` is the one variable, input adds to it, and each neuron fires by its own threshold."""
    model = population.model
    is_plain = type(model).receive is Model.receive and not model.has_own_condition and model.holds_potential
    return is_plain and list(model.state) == ["v"] and not (model.state["v"].learned or population.winner_take_all)


class Decay(NamedTuple):
    """v(t + dt) - level = exp(-rate dt) (v(t) - level). Each is one number, or flat with one for each neuron."""

    rate: Array  # per microsecond
    level: Array

    @property
    def half_life_us(self) -> int:
        """That of the fastest neuron."""
        return int(min(max(math.log(2) / self.rate.max(), 1), _LONGEST_US))


def decay_of(population: Population, dtype: DTypeLike = np.float64) -> Decay | None:
    """None unless the neurons add their input, and only decay. Parameters are first rounded to `dtype`."""
    if not adds_input(population):
        return None
    constants = population.model.constants()
    shared = tuple((name, None if np.ndim(value) else _rounded(value, dtype)) for name, value in constants.items())
    if (found := _slope_and_offset(population.model.advance, shared)) is None:
        return None
    names = (found[0].variables | found[1].variables) - {"dt"}
    own = {name: population.per_neuron(constants[name], name, dtype).astype(dtype).astype(float) for name in names}
    rate = np.asarray(evaluate([found[0]], own | {"dt": 0.0})[0] / -1000)
    level = np.asarray(evaluate([found[1]], own | {"dt": _FOR_EVER_MS})[0])
    is_usable = 0 < rate.max() <= _WIDEST_SPREAD * rate.min() < np.inf and np.isfinite(level).all()
    return Decay(rate, level) if is_usable else None


def _rounded(value: Any, dtype: DTypeLike) -> float:
    with np.errstate(over="ignore"):  # the engine refuses such a parameter, by name
        return float(np.asarray(value, dtype))


@lru_cache(256)
def _slope_and_offset(
    advance: Any, constants: tuple[tuple[str, float | None], ...]
) -> tuple[Expression, Expression] | None:
    """If `advance` makes v into factor v + offset: the factor's derivative by dt, and the offset.

    A constant that differs among neurons is given as None.
    """
    v, dt = variable("v"), variable("dt")
    neuron = {name: variable(name) if value is None else value for name, value in constants}
    try:  # a hook that reads anything else, such as the time, cannot be traced
        after = trace(advance, neuron | {"v": v}, dt)["v"]
    except TracingError, ArithmeticError, ValueError:
        return None
    factor = derivative(after, v)
    jumps = (node for node in in_order([after]) if node.operation in ("select", "floor", "rint", "<", "<=", "=="))
    offset = substitute(after, {v: 0})
    if factor.variables | offset.variables <= {"dt", *neuron} and not any("v" in each.variables for each in jumps):
        return derivative(factor, dt), offset
    return None
