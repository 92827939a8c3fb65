"""CubaLIF against a dense numerical solution of its differential equations."""

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.models import CubaLIF

both_precisions = pytest.mark.parametrize("dtype", [np.float64, np.float32])

# (tau, tau_syn) in us: far apart either way, equal, and a microsecond apart.
TIME_CONSTANTS = np.array([(10_000, 2000), (1500, 6000), (3000, 3000), (3000, 3001), (3001, 3000), (20_000, 100)])


def integrate(cells, kicks, until, fires=True):
    """Fourth-order Runge-Kutta in steps of 1 us. Returns each neuron's spike times, and its highest potential."""
    tau, tau_syn, goal = cells["tau"], cells["tau_syn"], cells["rest"] + cells["bias"]
    system = np.zeros((len(tau), 2, 2))
    system[:, 0, 0], system[:, 0, 1], system[:, 1, 1] = -1 / tau, 1 / tau, -1 / tau_syn
    step = sum(np.linalg.matrix_power(system, k) / factorial for k, factorial in enumerate([1, 1, 2, 6, 24]))
    leak, charge, decay = step[:, 0, 0], step[:, 0, 1], step[:, 1, 1]
    v, current, free_at = cells["rest"] + np.zeros(len(tau)), np.zeros(len(tau)), np.zeros(len(tau))
    spikes, peak = [[] for _ in tau], v
    for t in range(until):
        current = current + kicks.get(t, 0)
        peak = np.maximum(peak, v)
        for neuron in np.flatnonzero((v >= 1) & (t >= free_at)) if fires else ():
            spikes[neuron].append(t)
            v[neuron] = v[neuron] - 1 if cells["reset"] == "subtract" else cells["reset"]
            free_at[neuron] = t + cells["refractory"][neuron]
        v = np.where(t < free_at, v, goal + leak * (v - goal) + charge * current)
        current = decay * current
    return spikes, peak


def simulate(cells, kicks, until, dtype):
    durations = {name: cells[name].astype("timedelta64[us]") for name in ("tau", "tau_syn", "refractory")}
    net = ss.Network(dtype=dtype)
    population = net.population("cells", len(cells["tau"]), CubaLIF(**(cells | durations)))
    net.connect(net.input("in", len(kicks)), population, ss.Dense(list(kicks.values())))
    spikes = ss.Simulator(net).run(ss.Spikes(list(kicks), range(len(kicks))), until=until * us)["cells"]
    return [spikes.t[spikes.index == neuron].tolist() for neuron in range(population.size)]


def neurons(copies, **changes):
    tau, tau_syn = np.tile(TIME_CONSTANTS, (copies, 1)).T
    zeros = np.zeros(len(tau))
    return {"tau": tau, "tau_syn": tau_syn, "refractory": zeros, "rest": zeros, "bias": zeros, "reset": 0.0} | changes


def assert_same(found, expected, dtype):
    assert [len(t) for t in found] == [len(t) for t in expected]
    worst = max(abs(np.subtract(ours, theirs)).max(initial=0) for ours, theirs in zip(found, expected, strict=True))
    assert worst <= (0 if dtype is np.float64 else 1)


@both_precisions
@pytest.mark.parametrize("reset", [-0.2, "subtract"])
def test_spike_times_under_random_excitation_and_inhibition(dtype, reset):
    rng = np.random.default_rng(1)
    varied = {"rest": rng.uniform(-0.3, 0.3, 36), "bias": rng.choice([0, 0.5, 1.4], 36)}
    cells = neurons(6, reset=reset, refractory=rng.choice([0, 1, 700, 2000], 36), **varied)
    size = 0.3 * (1 + cells["tau"] / cells["tau_syn"])
    kicks = {int(t): size * rng.normal(0.5, 1, 36) for t in np.sort(rng.choice(25_000, 50, replace=False))}
    expected, _ = integrate(cells, kicks, 30_000)
    assert sum(map(len, expected)) > 150
    assert_same(simulate(cells, kicks, 30_000, dtype), expected, dtype)


@pytest.mark.parametrize(("dtype", "margins"), [(np.float64, [1e-3, 1e-6, 1e-9]), (np.float32, [1e-2, 1e-3, 1e-4])])
def test_a_peak_that_grazes_the_threshold_fires_and_one_just_under_does_not(dtype, margins):
    cells = neurons(6)
    _, peak = integrate(cells, {0: 1.0}, 5000, fires=False)
    kicks = {0: (1 + np.repeat([*margins, *np.negative(margins)], 6)) / peak}
    expected, _ = integrate(cells, kicks, 5000)
    assert [len(t) for t in expected] == [1] * 18 + [0] * 18
    assert_same(simulate(cells, kicks, 5000, dtype), expected, dtype)


@both_precisions
def test_a_later_input_cancels_delays_or_hastens_a_predicted_spike(dtype):
    cells = neurons(1, tau=np.full(5, 10_000), tau_syn=np.full(5, 2000), refractory=np.full(5, 20_000))
    cells |= {"rest": np.zeros(5), "bias": np.zeros(5)}
    due = integrate(cells, {0: np.full(5, 10.0)}, 3000)[0][0][0]
    kicks = {0: np.full(5, 10.0), 500: np.array([0, -6, -1, 3, 0]), due - 2: np.array([0, 0, 0, 0, -50])}
    expected, _ = integrate(cells, kicks, 8000)
    alone, cancelled, delayed, hastened, cancelled_at_last = expected
    assert hastened[0] < alone[0] == due < delayed[0]
    assert cancelled == cancelled_at_last == []
    assert_same(simulate(cells, kicks, 8000, dtype), expected, dtype)


@both_precisions
def test_the_current_takes_input_and_decays_while_the_potential_is_held(dtype):
    cells = neurons(1, refractory=np.full(6, 1500))
    size = 1 + cells["tau"] / cells["tau_syn"]
    kicks = {0: 4 * size, 1400: 6 * size}
    expected, _ = integrate(cells, kicks, 12_000)
    assert all(t[0] < 1400 for t in expected)
    assert all(len(t) > 1 and np.diff(t).min() > 1500 for t in expected[:5])
    assert_same(simulate(cells, kicks, 12_000, dtype), expected, dtype)


def test_a_run_with_no_end_waits_for_the_spike_of_its_last_input():
    net = ss.Network()
    net.connect(net.input("in", 1), net.population("cell", 1, CubaLIF(5 * ms, 5 * ms)), ss.Dense([[2.72]]))
    (t,) = ss.Simulator(net).run(ss.Spikes([0], [0]))["cell"].t
    assert 2.72 * (t - 1) / 5000 * np.exp(-(t - 1) / 5000) < 1 <= 2.72 * t / 5000 * np.exp(-t / 5000)
