"""Drives on slices, and Poisson rates that change."""

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, second, us
from spikesim.jit import cache, compiler
from spikesim.models import IF, CubaLIF


def poisson_spikes(shape, drive, duration, neurons=slice(None), **options):
    """Each input spike makes its neuron fire; several at once make a burst."""
    net = ss.Network(5)
    net.drive(net.population("out", shape, IF(reset="subtract"), **options)[neurons], drive)
    return ss.Simulator(net).run(duration=duration)["out"]


def assert_poisson(counts, means):
    counts, means = np.broadcast_arrays(counts, means)
    assert not counts[means == 0].any()
    z = (counts - means)[means > 0] / np.sqrt(means[means > 0])
    assert abs(z).max() < 5 and abs(z.sum()) < 4 * np.sqrt(z.size)


@pytest.mark.parametrize("grid", [None, 500 * us])
def test_each_rate_holds_from_its_time_until_the_next(grid):
    times, rates = np.array([10, 20, 30, 31, 32, 50]), np.array([400, 0, 3000, 20, 150, 0])
    drive = ss.Poisson(rates, 1.0, grid, times.astype("timedelta64[ms]"))
    spikes = poisson_spikes(1000, drive, 10**6 * second)
    assert_poisson(np.bincount(spikes.t // 1000, minlength=60), np.repeat([0, *rates], np.diff([0, *times, 60])))


def test_rates_may_differ_by_time_and_by_neuron_of_a_slice():
    rates = np.random.default_rng(0).uniform(200, 2000, (4, 300)) * (np.arange(300) % 4 != np.arange(4)[:, None])
    spikes = poisson_spikes(1000, ss.Poisson(rates, 1.0, 1 * ms, np.arange(4) * 50 * ms), 200 * ms, np.s_[100:700:2])
    expected, counts = np.zeros((2, 4, 1000))
    expected[:, 100:700:2] = rates * 0.05
    np.add.at(counts, (spikes.t // 50_000, spikes.index), 1)
    assert_poisson(counts, expected)


def test_a_wait_may_span_many_slow_rates():
    """Most rates bring no spike at all."""
    rates = np.tile([0.5, 0, 2], 20_000)
    spikes = poisson_spikes(
        1, ss.Poisson(rates, 1.0, times=np.arange(60_000) * np.timedelta64(50, "ms")), 3000 * second
    )
    assert_poisson(np.bincount(spikes.t // 50_000 % 3), [500, 0, 2000])


def test_silent_neurons_cost_no_draws():
    """Drawn at the highest rate for all and then thinned, this would take 10^10 draws."""
    rates = np.zeros(100_000)
    rates[777] = 1000
    spikes = poisson_spikes(len(rates), ss.Poisson(rates, 1.0), 100 * second)
    assert_poisson(np.bincount(spikes.index, minlength=len(rates)), rates * 100)


@pytest.mark.parametrize("neurons", [np.s_[37:940], np.s_[5::7], np.s_[-1:]])
@pytest.mark.parametrize("channels", [1, 4])
def test_a_drive_reaches_its_slice_alone(neurons, channels):
    net, chosen = ss.Network(), np.zeros(1000)
    chosen[neurons] = 1
    cells = net.population("out", (channels, 10, 100 // channels), IF(1e9))
    if channels > 1:  # a convolution puts the neurons in another order
        net.connect(net.input("in", (1, 10, 25)), cells, ss.Conv2d(np.zeros((channels, 1, 1, 1))))
    weights = np.arange(1000) % 3 + 1.0
    net.drive(cells[neurons], ss.Poisson(4000, weights[neurons], grid=1 * ms))
    sim = ss.Simulator(net)
    sim.run(duration=25 * ms)
    assert_poisson(sim.get("out", "v") / weights, 100 * chosen)


def test_step_currents_on_slices_add_where_they_overlap():
    net = ss.Network(dtype=np.float64)
    cells = net.population("out", 6, CubaLIF(1 * ms, threshold=99, refractory=1 * ms, tau_inhibitory=1 * ms))
    net.drive(cells[:4], ss.StepCurrent([1 * ms, 3 * ms], [1.0, 0.0]))
    net.drive(cells[1:][::2], ss.StepCurrent([2 * ms], [[10, 20, 30]]))
    sim = ss.Simulator(net)
    sim.run(duration=4 * ms)
    expected = (np.array([1, 1, 1, 1, 0, 0]) * np.exp(-1) + [0, 10, 0, 20, 0, 30]) * -np.expm1(-2)
    assert sim.get("out", "v") == pytest.approx(expected, abs=1e-12)


REFUSED = {
    r"times has 2, rate_hz has 3": lambda: ss.Poisson([1, 2, 3], 1, times=[0 * ms, 1 * ms]),
    r"Poisson: times must be one or more rising": lambda: ss.Poisson([1, 2], 1, times=[1 * ms, 1 * ms]),
    r"times must be a duration": lambda: ss.Poisson([1, 2], 1, times=[0, 1]),
    r"on the grid of 1ms, got 1.5ms": lambda: ss.Poisson([1, 2], 1, 1 * ms, [0 * ms, 1.5 * ms]),
    r"'out\[2:5\]': rate_hz has shape \(9,\)": lambda: poisson_spikes(9, ss.Poisson(np.ones(9), 1), ms, np.s_[2:5]),
    r"each time's rate_hz has shape \(2,\)": lambda: poisson_spikes(9, ss.Poisson([[1, 2]], 1, times=[ms]), ms),
    r"each step's value has shape \(2,\)": lambda: poisson_spikes(9, ss.StepCurrent([ms], [[1, 2]]), ms, np.s_[:3]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_drives_are_refused(cause):
    with pytest.raises(ss.InputError, match=cause):
        REFUSED[cause]()


def test_the_many_spikes_of_one_step_are_independent():
    """Counts by step and neuron have Poisson's variance, and no correlation with the next step or neuron."""
    net = ss.Network(1)
    net.drive(net.population("out", 300, IF(1e9)), ss.Poisson(3000, 1.0, grid=1 * ms))
    sim = ss.Simulator(net)
    trace = sim.monitor("out", ss.Trace("v", 1 * ms))
    sim.run(duration=2 * second)
    z = (np.diff(trace.values, axis=0) - 3.0) / np.sqrt(3)
    for products, spread in (z**2 - 1, np.sqrt(2 + 1 / 3)), (z[1:] * z[:-1], 1), (z[:, 1:] * z[:, :-1], 1):
        assert abs(products.sum()) < 4 * spread * np.sqrt(z.size)
    assert_poisson(trace.values[-1], 6000)


def test_a_drive_is_compiled_only_once_on_a_machine():
    net = ss.Network()
    net.drive(net.population("out", 3, IF()), ss.Poisson(1, 1.0))
    ((_, drive),) = ss.Simulator(net).circuit.drives
    (name,) = (name for name, kernel in compiler._kernels.items() if kernel is drive.kernel)
    assert cache.read(name)
