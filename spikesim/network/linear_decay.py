"""Finds populations whose one variable only decays towards 0."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from spikesim.jit.expressions import ZERO, Expression, derivative, evaluate, in_order, substitute, variable
from spikesim.network.population import Population
from spikesim.plugins.model import Model
from spikesim.plugins.tracing import TracingError, trace
from spikesim.support.checks import Array

_LONGEST_US = 10**9  # with a refractory period, that still fits an int32
_WIDEST_SPREAD = 256  # of rates: in the fastest neuron's half-life, the slowest must move enough for float32


def adds_input(population: Population) -> bool:
    """Whether `v` is the one variable, input adds to it, and each neuron fires by its own threshold."""
    model = population.model
    is_plain = type(model).receive is Model.receive and not model.has_own_condition and model.holds_potential
    return is_plain and list(model.state) == ["v"] and not (model.state["v"].learned or population.winner_take_all)


def decay_rate(population: Population) -> Array | None:
    """Per microsecond, for such neurons with v(t + dt) = exp(-rate dt) v(t); otherwise None."""
    if not adds_input(population):
        return None
    model = population.model
    constants = model.constants()
    shared = tuple((name, None if np.ndim(value) else float(value)) for name, value in constants.items())
    if (slope := _slope(model.advance, shared)) is None:
        return None
    own = {name: population.per_neuron(constants[name], name) for name in slope.variables - {"dt"}}
    rate = np.asarray(evaluate([slope], own | {"dt": 0.0})[0] / -1000)
    return rate if 0 < rate.max() <= _WIDEST_SPREAD * rate.min() < np.inf else None


def half_life_us(rate: Array) -> int:
    """That of the fastest neuron."""
    return int(min(max(math.log(2) / rate.max(), 1), _LONGEST_US))


@lru_cache(256)
def _slope(advance: Any, constants: tuple[tuple[str, float | None], ...]) -> Expression | None:
    """The derivative by dt of the factor on v. A constant that differs among neurons is given as None."""
    v, dt = variable("v"), variable("dt")
    neuron = {name: variable(name) if value is None else value for name, value in constants}
    try:  # a hook that reads anything else, such as the time, cannot be traced
        after = trace(advance, neuron | {"v": v}, dt)["v"]
    except TracingError, ArithmeticError, ValueError:
        return None
    factor = derivative(after, v)
    jumps = (node for node in in_order([after]) if node.operation in ("select", "floor", "rint", "<", "<=", "=="))
    is_linear = factor.variables <= {"dt", *neuron} and substitute(after, {v: 0}) is ZERO
    return derivative(factor, dt) if is_linear and not any("v" in each.variables for each in jumps) else None
