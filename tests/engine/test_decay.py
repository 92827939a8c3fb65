"""Neurons that only decay keep their state as of an earlier clock. They must act as any other neuron does."""

from dataclasses import dataclass, replace
from math import exp

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.models import IF, LIF, CubaLIF
from spikesim.network.linear_decay import decay_rate


@dataclass(frozen=True)
class Own(ss.Model):
    threshold: float = 1.0
    floor: float = 0.0
    power: float = 0.0

    fires_unaided = False

    @staticmethod
    def advance(n, dt):
        n.v *= exp(-dt / 7) if n.power == 0 else 1 / (1 + n.v * dt)
        if n.floor and n.v < n.floor:
            n.v = n.floor


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (LIF(), 1 / 20_000),
        (Own(), 1 / 7000),
        (LIF(tau=[ms, 2 * ms]), [1 / 1000, 1 / 2000]),
        *((each, None) for each in (IF(), CubaLIF(), LIF(rest=[0, -1]), Own(floor=-1), Own(power=1))),
        (LIF(tau=[ms, 1000 * ms]), None),
    ],
)
def test_only_a_pure_decay_has_a_rate(model, expected):
    assert decay_rate(ss.Network().population("cells", 2, model)) == pytest.approx(expected)


@pytest.mark.parametrize("tau", [2 * ms, np.linspace(1, 9, 200).round(3) * ms], ids=["shared", "own"])
@pytest.mark.parametrize(("reset", "refractory", "grid"), [(0.3, 3 * ms, None), ("subtract", 700 * us, 1 * ms)])
def test_the_spikes_and_potentials_are_those_of_the_general_path(reset, refractory, grid, tau):
    rng = np.random.default_rng(0)
    spikes, weights = ss.Spikes(rng.integers(0, 100_000, 400), rng.integers(0, 9, 400)), rng.normal(0.3, 0.6, 60)
    synapses, found = ss.Sparse(rng.integers(0, 9, 60), rng.integers(0, 200, 60), weights), []
    model = LIF(tau=tau, reset=reset, refractory=refractory)
    for each in model, replace(model, rest=1e-300):
        net = ss.Network(dtype=np.float64)
        net.connect(net.input("in", 9), net.population("cells", 200, each, grid=grid), synapses)
        sim = ss.Simulator(net)
        trace, window = sim.monitor("cells", ss.Trace("v", 333 * us)), sim.monitor("cells", ss.Window(10 * ms))
        first = sim.run(spikes, until=50_017 * us)
        sim.set("cells", "v", sim.get("cells", "v") + 0.4)
        found.append((first["cells"], sim.run(until=100 * ms)["cells"], trace.values, window.u_hat))
        assert bool(sim.circuit.populations["cells"].half_life) == (each is model)
    assert found[0][:2] == found[1][:2] and len(found[0][1]) > 50
    for ours, general in zip(found[0][2:], found[1][2:], strict=True):
        np.testing.assert_allclose(ours, general, atol=1e-12)
