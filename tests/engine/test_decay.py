"""Neurons that only decay keep their state as of an earlier clock. They must act as any other neuron does."""

from dataclasses import dataclass
from math import exp

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.models import IF, LIF, CubaLIF
from spikesim.network.linear_decay import decay_of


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
        (LIF(), (1 / 20_000, 0)),
        (Own(), (1 / 7000, 0)),
        (LIF(tau=[ms, 2 * ms], rest=[0, -3], bias=0.5), ([1 / 1000, 1 / 2000], [0.5, -2.5])),
        *((each, None) for each in (IF(), IF(bias=-1), CubaLIF(), Own(floor=-1), Own(power=1))),
        (LIF(tau=[ms, 1000 * ms]), None),
    ],
)
def test_only_a_pure_decay_is_taken_for_one(model, expected):
    decay = decay_of(ss.Network().population("cells", 2, model))
    assert decay is expected or np.allclose(decay, expected, rtol=1e-15, atol=0)


@pytest.mark.parametrize("rest", [0, -65.3])
def test_an_input_of_just_the_threshold_fires_at_any_time(rest):
    net, t = ss.Network(), np.arange(0, 100_000, 137)
    gap = np.float32(rest + 15) - np.float32(rest)
    cells = net.population("cells", len(t), LIF(threshold=rest + 15, rest=rest, reset=rest))
    net.connect(net.input("in", len(t)), cells, ss.Sparse(np.arange(len(t)), np.arange(len(t)), gap))
    assert np.array_equal(ss.Simulator(net).run(ss.Spikes(t, np.arange(len(t))))["cells"].t, t)


@pytest.mark.parametrize(
    ("tau", "rest"),
    [(2 * ms, 0), (np.linspace(1, 9, 200).round(3) * ms, np.linspace(-0.3, 0.4, 200))],
    ids=["shared", "own"],
)
@pytest.mark.parametrize(("reset", "refractory", "grid"), [(0.3, 3 * ms, None), ("subtract", 700 * us, 1 * ms)])
def test_the_spikes_and_potentials_are_those_of_the_general_path(reset, refractory, grid, tau, rest):
    rng = np.random.default_rng(0)
    spikes, weights = ss.Spikes(rng.integers(0, 100_000, 400), rng.integers(0, 9, 400)), rng.normal(0.3, 0.6, 60)
    synapses, found = ss.Sparse(rng.integers(0, 9, 60), rng.integers(0, 200, 60), weights), []
    model = LIF(tau=tau, reset=reset, refractory=refractory, rest=rest)
    for is_lazy in True, False:
        net = ss.Network(dtype=np.float64)
        net.connect(net.input("in", 9), net.population("cells", 200, model, grid=grid), synapses)
        sim = ss.Simulator(net)
        if not is_lazy:
            sim.set("cells", "threshold", 1.0)
        trace, window = sim.monitor("cells", ss.Trace("v", 333 * us)), sim.monitor("cells", ss.Window(10 * ms))
        first = sim.run(spikes, until=50_017 * us)
        sim.set("cells", "v", sim.get("cells", "v") + 0.4)
        found.append((first["cells"], sim.run(until=100 * ms)["cells"], trace.values, window.u_hat))
        assert bool(sim.circuit.populations["cells"].half_life) == is_lazy
    assert found[0][:2] == found[1][:2] and len(found[0][1]) > 50
    for ours, general in zip(found[0][2:], found[1][2:], strict=True):
        np.testing.assert_allclose(ours, general, atol=1e-12)
