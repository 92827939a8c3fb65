"""RecoveringLIF and AdaptiveLIF against their equations."""

from math import exp

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.models import AdaptiveLIF, RecoveringLIF


def driven(model, kicks, until_us, learning=True, **options):
    """A simulator, and its spikes, after the input `kicks`: a weight for each neuron, by time."""
    weights = np.array(list(kicks.values())).reshape(len(kicks), -1)
    net = ss.Network(dtype=np.float64)
    cells = net.population("cells", weights.shape[1], model, **options)
    net.connect(net.input("in", len(kicks)), cells, ss.Dense(weights))
    sim = ss.Simulator(net)
    sim.learning = learning
    return sim, sim.run(ss.Spikes(list(kicks), range(len(kicks))), until=until_us * us)["cells"]


def close_to(values):
    return pytest.approx(values, rel=1e-12, abs=1e-14)


def test_a_spike_subtracts_the_threshold_and_the_rest_leaks_while_refractory():
    sim, spikes = driven(RecoveringLIF(10 * ms, 2.0), {0: 2.5}, 500)
    assert spikes.t.tolist() == [0]
    assert sim.get("cells", "v") == close_to(0.5 * exp(-0.05))


def test_a_remainder_over_threshold_fires_as_soon_as_it_may():
    _, spikes = driven(RecoveringLIF(10 * ms), {0: [3.6, 2.05]}, 10_000)
    assert spikes == ss.Spikes([0, 1000, 2000, 0], [0, 0, 0, 1])  # 1.05 leaks to 0.95 before its turn


def test_the_potential_stops_at_minus_the_threshold():
    sim, _ = driven(RecoveringLIF(10 * ms, [1.0, 3.0]), {0: [-50, -50], 2000: [0.5, 0.5]}, 3000)
    assert sim.get("cells", "v") == close_to((np.array([-1, -3]) * exp(-0.2) + 0.5) * exp(-0.1))


@pytest.mark.parametrize("lag", [1, 500, 1000, 1999, 2000, 2001, 5000])
def test_input_recovers_with_the_square_of_the_time_since_a_spike(lag):
    sim, _ = driven(RecoveringLIF(10 * ms, refractory=2 * ms), {0: 1.0, lag: 0.8}, 6000)
    assert sim.get("cells", "v") == close_to(0.8 * min(lag / 2000, 1) ** 2 * exp(-(6000 - lag) / 10_000))


def test_a_winner_lowers_the_others_in_proportion_to_their_thresholds_and_makes_them_refractory():
    model = RecoveringLIF(10 * ms, [1.0, 2.0, 4.0, 1.0], refractory=2 * ms)
    contest = ss.WinnerTakeAll(kappa=0.25, refractory=True)
    sim, spikes = driven(model, {0: [1.5, 2.2, 1.6, -0.9], 1000: [0.4] * 4}, 1500, winner_take_all=contest)
    assert spikes == ss.Spikes([0], [0])
    lowered = np.array([1.5 - 1, 2.2 - 0.5, 1.6 - 1, -1])  # the last meets the floor
    assert sim.get("cells", "v") == close_to((lowered * exp(-0.1) + 0.4 / 4) * exp(-0.05))


def test_a_loser_still_over_threshold_fires_when_it_has_recovered():
    contest = ss.WinnerTakeAll(kappa=0.1, refractory=True)
    _, spikes = driven(RecoveringLIF(100 * ms), {0: [1.9, 1.5]}, 9000, winner_take_all=contest)
    assert spikes == ss.Spikes([0, 1000], [0, 1])


ADAPTIVE = AdaptiveLIF(5 * ms, 1.0, reset=-0.1, refractory=1 * ms, increment=0.2, tau_threshold=50 * ms)


def test_an_adaptive_neuron_follows_its_equations_spike_for_spike():
    rng = np.random.default_rng(0)
    times = np.sort(rng.choice(200_000, 500, replace=False)).tolist()
    kicks = dict(zip(times, rng.uniform(0, 0.6, 500), strict=True))
    v, free_at, last, expected = 0.0, 0, 0, []

    def threshold(t):
        return 1 + sum(0.2 * exp(-(t - spike) / 50_000) for spike in expected)

    for t, weight in kicks.items():
        if t >= free_at:
            v, last = v * exp(-(t - last) / 5000) + weight, t
            if v >= threshold(t):
                expected.append(t)
                v, free_at, last = -0.1, t + 1000, t + 1000
    sim, spikes = driven(ADAPTIVE, kicks, 250_000)
    assert len(expected) > 15
    assert spikes.t.tolist() == expected
    assert sim.get("cells", "threshold") == close_to(threshold(250_000))


def test_the_adapted_threshold_outlasts_a_reset_and_stands_still_without_learning():
    sim, _ = driven(ADAPTIVE, {0: 1.1}, 10_000)
    adapted = 1 + 0.2 * exp(-0.2)
    sim.reset()
    sim.learning = False
    raster = sim.run(ss.Spikes([0, 90_000, 90_001], [0, 0, 0]), until=100 * ms)
    assert raster["cells"].t.tolist() == [90_001]
    assert sim.get("cells", "threshold") == close_to(adapted)
