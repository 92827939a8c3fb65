"""Closed forms, and networks whose output spells out which inputs arrived."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesim as ss
from spikesim import ms, second, us
from spikesim.learning import STDP
from spikesim.models import IF, LIF, CubaLIF, RecoveringLIF

DTYPES = [np.float32, np.float64]


def layer(model, weights, dtype=np.float64, delay=0 * us, rule=None, **options):
    weights = np.array(weights, float, ndmin=2)
    net = ss.Network(dtype=dtype)
    out = net.population("out", weights.shape[1], model, **options)
    net.connect(net.input("in", len(weights)), out, ss.Dense(weights), delay, rule)
    return ss.Simulator(net)


def at(*times, index=0):
    return ss.Spikes(times, np.broadcast_to(index, len(times)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_lif_follows_its_closed_form(dtype, tolerance):
    sim = layer(LIF(10 * ms, threshold=9, rest=-0.5), [[0.7]], dtype)
    trace = sim.monitor("out", ss.Trace("v", every=250 * us))
    times = [0, 3, 1000, 1000, 17_777]
    sim.run(at(*times), until=60 * ms)
    expected = [-0.5 + sum(0.7 * math.exp((s - t) / 10_000) for s in times if s <= t) for t in trace.t]
    assert trace.t.tolist() == list(range(0, 60_000, 250))
    np.testing.assert_allclose(trace.values[:, 0], expected, atol=tolerance)


def test_float32_decays_truly_over_single_microseconds():
    sim = layer(LIF(200 * ms, threshold=9), [[1], [0]], np.float32)
    sim.run(ss.Spikes(np.arange(200_000), np.minimum(np.arange(200_000), 1)))
    assert sim.get("out", "v")[0] == pytest.approx(math.exp(-1), rel=1e-4)


@given(st.floats(-700, 0))
def test_the_compiled_exponential_is_accurate_at_any_gap(exponent):
    gap = int(-exponent * 1000)
    sim = layer(CubaLIF(1 * ms, 2 * ms, threshold=9), [[1]])
    sim.run(at(0), until=(gap + 1) * us)
    t = (gap + 1) / 1000
    assert sim.get("out", "v")[0] == pytest.approx(-2 * math.exp(-t / 2) * math.expm1(-t / 2), rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("model", [IF(10), LIF(3 * ms, 10)])
def test_inputs_that_sum_to_threshold_fire_at_any_time(model, dtype):
    times = np.cumsum(np.random.default_rng(0).integers(1, 10**7, 200))
    raster = layer(model, [[1]], dtype).run(at(*np.repeat(times, 10)))
    assert raster["out"].t.tolist() == times.tolist()


def test_each_input_over_threshold_gives_one_spike_and_a_microsecond_at_most_one():
    assert layer(LIF(), [[1.5]]).run(at(0, 1, 2, 2, 2, 900))["out"].t.tolist() == [0, 1, 2, 900]


def test_a_reset_touches_only_the_neuron_that_fired():
    sim = layer(IF(reset=0.25), [[1, 0.5, 0]])
    sim.run(at(7))
    assert sim.get("out", "v").tolist() == [0.25, 0.5, 0]


@pytest.mark.parametrize("weights", [[[2], [-1.5]], [[-1.5], [2]]])
def test_coincident_excitation_and_inhibition_are_summed_first(weights):
    assert len(layer(IF(), weights).run(at(5, 5, index=[0, 1]))["out"]) == 0


def test_sums_go_by_source_whatever_order_they_were_given_in():
    for x in ([0, 1, 2], [2, 1, 0], [0, 2, 1]):
        sim = layer(IF(1e30), [[1e8], [1], [-1e8]], np.float32)
        sim.run(ss.Events([4] * 3, x, [0] * 3, [0] * 3, (1, 1, 3)))
        assert sim.get("out", "v")[0] == 0  # (1e8 + 1) - 1e8 in float32


def test_the_refractory_period_is_half_open_and_loses_its_input():
    sim = layer(IF(refractory=2 * ms), [[1], [0.5]])
    raster = sim.run(at(0, 1999, 2000, 3000, 4000, index=[0, 0, 0, 1, 1]))
    assert raster["out"].t.tolist() == [0, 2000]
    assert sim.get("out", "v")[0] == 0.5


def test_a_remainder_fires_in_the_following_microseconds():
    assert layer(IF(reset="subtract"), [[3.5]]).run(at(10), until=1 * ms)["out"].t.tolist() == [10, 11, 12]


def test_a_potential_that_rose_while_refractory_fires_at_its_end():
    sim = layer(RecoveringLIF(reset=0, refractory=1 * ms), [[3]])
    assert sim.run(at(0, 900), until=5 * ms)["out"].t.tolist() == [0, 1000]


def test_a_neuron_that_starts_over_threshold_fires_at_once():
    sim = layer(IF(), [[0, 0]], initial={"v": [0.5, 1]})
    assert sim.run(start=5 * ms, duration=1 * ms)["out"] == ss.Spikes([5000], [1])


def test_winner_take_all_has_one_winner():
    sim = layer(IF(), [[1.25, 1.5, 1.5, 0.5]], winner_take_all=ss.WinnerTakeAll())
    assert sim.run(at(3))["out"] == ss.Spikes([3], [1])
    assert not sim.get("out", "v").any()


@pytest.mark.parametrize(
    ("post", "expected"), [(3000, 0.1), (8000, 0.1 * math.exp(-0.5)), (2000, -0.2 * math.exp(-0.05))]
)
def test_stdp_pairs_the_arrival_and_needs_no_later_spike(post, expected):
    net = ss.Network(dtype=np.float64)
    out = net.population("out", 1, IF(10))
    link = net.connect(net.input("pre", 1), out, ss.Dense([[0.5]]), 3 * ms, STDP(0.1, 0.2, 10 * ms, 20 * ms))
    net.connect(net.input("teacher", 1), out, ss.Dense([[10]]))
    sim = ss.Simulator(net)
    sim.run({"pre": at(0), "teacher": at(post)})
    assert sim.weights(link)[0, 0] == pytest.approx(0.5 + expected, abs=1e-14)
    learned = sim.weights(link)
    sim.reset()
    sim.learning = False
    sim.run({"pre": at(0), "teacher": at(post)})
    assert sim.weights(link) == learned


def test_a_run_without_an_end_waits_for_the_longest_loop_free_path():
    net = ss.Network()
    source, a, b = net.input("in", 1), net.population("a", 1, IF()), net.population("b", 1, IF())
    for pre, post, delay in [(source, a, 1), (source, b, 2), (a, b, 10), (b, a, 30)]:
        net.connect(pre, post, ss.Dense([[1]]), delay * ms)
    sim = ss.Simulator(net)
    raster = sim.run(at(500))
    assert (raster.start, raster.stop) == (0, 32_501)
    assert raster["a"].t.tolist() == [1500, 32_500]
    assert sim.run(duration=10 * ms)["a"].t.tolist() == [41_500]  # it was still in flight


def test_a_camera_starts_the_clock_at_its_first_event():
    raster = layer(IF(), [[1], [1]]).run(ss.Events([70, 90], [0, 0], [0, 0], [0, 1]), duration=15 * us)
    assert (raster.start, raster.stop, raster["out"].t.tolist()) == (70, 85, [70])


@pytest.mark.parametrize("count", [0, 1])
def test_streams_of_no_and_one_event_run(count):
    events = ss.Events([9] * count, [0] * count, [0] * count, [1] * count, (2, 1, 1))
    assert len(layer(IF(), [[1], [1]]).run(events)["out"]) == count
    assert len(layer(IF(), [[1], [1]]).run(iter([events]))["out"]) == count


@pytest.mark.parametrize("polarity", [[True, False], [1, 0], [1, -1]])
@pytest.mark.parametrize("fields", ["txyp", "xypt"])
def test_structured_arrays_in_any_field_order_and_polarity(polarity, fields):
    columns = {"t": [1, 2], "x": [2, 0], "y": [1, 1], "p": polarity}
    net = ss.Network()
    net.connect(net.input("in", (2, 2, 3)), net.population("out", 12, IF()), ss.Dense(np.eye(12)))
    array = np.rec.fromarrays([columns[name] for name in fields], names=list(fields))
    assert ss.Simulator(net).run(array)["out"].index.tolist() == [(1 * 2 + 1) * 3 + 2, 3]


@pytest.mark.parametrize("grid", [None, 1 * ms])
def test_poisson_counts_have_the_right_mean_and_variance(grid):
    net = ss.Network(3)
    rates = np.repeat([0, 30, 3000], 2000)
    net.drive(net.population("out", 6000, IF(1e9)), ss.Poisson(rates, 1.0, grid))
    sim = ss.Simulator(net)
    sim.run(duration=100 * ms)
    for counts, mean in zip(sim.get("out", "v").reshape(3, -1), [0, 3, 300], strict=True):
        assert counts.mean() == pytest.approx(mean, abs=4 * math.sqrt(mean / 2000))
        assert counts.var() == pytest.approx(mean, rel=0.15)


def test_a_slow_poisson_drive_has_exponential_gaps():
    net = ss.Network(1)
    net.drive(net.population("out", 1, IF()), ss.Poisson(2, 1.0))
    gaps = np.diff(ss.Simulator(net).run(duration=2500 * second)["out"].t) / 1e6
    assert (gaps.mean(), gaps.std(), np.median(gaps)) == pytest.approx((0.5, 0.5, math.log(2) / 2), rel=0.06)


def test_parameters_and_state_can_be_changed_between_runs():
    sim = layer(IF(), [[0.5, 0.5]])
    assert len(sim.run(at(0), until=1 * ms)["out"]) == 0
    sim.set("out", "threshold", [0.5, 2])
    sim.set("out", "bias", [0, 1])
    assert sim.run(until=3 * ms)["out"] == ss.Spikes([1000, 2500], [0, 1])
    sim.set("out", "v", [0, 5])
    assert sim.run(duration=1 * us)["out"] == ss.Spikes([3000], [1])
    assert sim.network().populations["out"].model.threshold.tolist() == [0.5, 2]


def test_counts():
    sim = layer(IF(), [[1, 0.5, 0]])
    sim.run(at(0, 1, 2, 50), until=10 * us)
    assert (sim.stats.events, sim.stats.spikes, sim.stats.synaptic_operations) == (3, {"out": 4}, 9)
