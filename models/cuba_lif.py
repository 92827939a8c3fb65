"""The leaky integrate-and-fire neuron with exponential synaptic currents."""

from dataclasses import dataclass
from datetime import timedelta
from math import exp, expm1, inf
from typing import Any

import numpy as np

from spikesim.models.rheobase import level
from spikesim.plugins.model import Model, Neuron, Reset, Variable
from spikesim.plugins.parameters import Duration, PerNeuron
from spikesim.units import ms


@dataclass(frozen=True)
class CubaLIF(Model):
    """The leaky integrate-and-fire neuron with an exponential synaptic current. A spike adds its weight to `current`.

        tau dv/dt = rest + bias - v + current
        tau_syn dcurrent/dt = -current

    Potentials, currents and weights share one unit, such as mV.

    Args:
        tau: The membrane's time constant.
        tau_syn: The current's time constant.
        threshold: The potential at which it fires.
        reset: The potential after a spike, or `"subtract"` to take the threshold off it.
        refractory: How long after a spike `v` is held. The current goes on decaying and taking input.
        rest: The resting potential, where `v` starts.
        bias: A constant current times the membrane's resistance.
        tau_inhibitory: If given, a second current, `inhibitory_current`, decays with it and adds to the first. The
            receptors are then "excitatory" and "inhibitory". Weights keep their sign: inhibitory ones are negative.

    Examples:
        >>> model = CubaLIF(tau_syn=5 * ms, tau_inhibitory=10 * ms)
        >>> model.receptors
        ('excitatory', 'inhibitory')
    """

    tau: Duration = 20 * ms
    tau_syn: Duration = 5 * ms
    threshold: PerNeuron = 1.0
    reset: Reset = 0.0
    refractory: Duration = 0 * ms
    rest: PerNeuron = 0.0
    bias: PerNeuron = 0.0
    tau_inhibitory: Duration | None = None

    state = {"v": Variable("rest"), "current": Variable()}

    @staticmethod
    def advance(n: Neuron, dt: float) -> None:
        n.v += (n.v - level(n)) * expm1(-dt / n.tau) + n.current * _response(n.tau, n.tau_syn, n.rate_gap, dt)
        n.current += n.current * expm1(-dt / n.tau_syn)

    @staticmethod
    def receive(n: Neuron, weight: float) -> None:
        n.current += weight

    @staticmethod
    def crossing(n: Neuron) -> float:
        push = n.current * (n.current > 0)
        return _earliest_crossing(n, push, push * n.tau_syn)

    def constants(self) -> dict[str, Any]:
        constants = super().constants()
        for gap, tau_syn in ("rate_gap", "tau_syn"), ("inhibitory_gap", "tau_inhibitory"):
            if tau_syn in constants:
                constants[gap] = np.maximum(abs(1 / constants["tau"] - 1 / constants[tau_syn]), 1e-15)
        return constants

    @property
    def response_time(self) -> timedelta:
        """By then the currents are down to 1 part in 22,000."""
        constants = self.constants()
        return 10 * float(np.max(np.maximum(constants["tau_syn"], constants.get("tau_inhibitory", 0)))) * ms

    def __post_init__(self) -> None:
        if self.tau_inhibitory is not None:  # only such a neuron pays for a second current
            inherited = (getattr(type(self), name) is getattr(CubaLIF, name) for name in _TWO_CURRENTS)
            self.require(all(inherited), "tau_inhibitory", f"None where a subclass changes {', '.join(_TWO_CURRENTS)}")
            vars(self).update(_TWO_CURRENTS)
        super().__post_init__()


def _response(tau: float, tau_syn: float, rate_gap: float, dt: float) -> float:
    """What a current of 1 adds to v in dt: two exponentials' difference, kept accurate as the time constants meet."""
    return exp(-dt / max(tau, tau_syn)) * -expm1(-dt * rate_gap) / (tau * rate_gap)


def _earliest_crossing(n: Neuron, push: float, charge: float) -> float:
    """v rises no faster than if the positive currents never fell, and no further than their whole charge takes it."""
    goal = level(n)
    highest = min(goal + push, max(n.v, goal) + charge * (1 / n.tau))
    return n.tau * (n.threshold - n.v) / (goal + push - n.v) if highest > n.threshold else inf


_advance_one = CubaLIF.advance


def _advance_two(n: Neuron, dt: float) -> None:
    _advance_one(n, dt)
    n.v += n.inhibitory_current * _response(n.tau, n.tau_inhibitory, n.inhibitory_gap, dt)
    n.inhibitory_current += n.inhibitory_current * expm1(-dt / n.tau_inhibitory)


def _receive_two(n: Neuron, excitatory: float, inhibitory: float) -> None:
    n.current += excitatory
    n.inhibitory_current += inhibitory


def _crossing_two(n: Neuron) -> float:
    first, second = n.current * (n.current > 0), n.inhibitory_current * (n.inhibitory_current > 0)
    return _earliest_crossing(n, first + second, first * n.tau_syn + second * n.tau_inhibitory)


_TWO_CURRENTS = {
    "state": {**CubaLIF.state, "inhibitory_current": Variable()},
    "receptors": ("excitatory", "inhibitory"),
    "advance": _advance_two,
    "receive": _receive_two,
    "crossing": _crossing_two,
}
