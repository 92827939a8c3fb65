"""IF and LIF with a bias and step currents, against their closed forms."""

from fractions import Fraction

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, second, us
from spikesim.models import IF, LIF

both_precisions = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def trains(model, size, duration, dtype=np.float64, drives=(), start=0 * us):
    net = ss.Network(dtype=dtype)
    cells = net.population("cells", size, model)
    for drive in drives:
        net.drive(cells, drive)
    spikes = ss.Simulator(net).run(duration=duration, start=start)["cells"]
    return [spikes.t[spikes.index == neuron] for neuron in range(size)]


def rise_us(tau_us, v, goal, threshold=1.0):
    return tau_us * np.log((goal - v) / (goal - threshold))


@both_precisions
def test_the_lif_rate_curve_is_its_closed_form(dtype):
    bias = np.concatenate([[-1, 0, 0.5, 0.99], 1 + np.geomspace(0.02, 200, 60)]).astype(dtype).astype(float)
    found = trains(LIF(20 * ms, reset=-0.25, refractory=2 * ms, bias=bias), len(bias), 1 * second, dtype)
    assert not any(len(t) for t in found[:4])
    slack = 0 if dtype is np.float64 else 1
    for goal, t in zip(bias[4:], found[4:], strict=True):
        period = 2000 + np.ceil(rise_us(20_000, -0.25, goal))
        assert abs(t[0] - np.ceil(rise_us(20_000, 0, goal))) <= slack
        assert abs(np.diff(t) - period).max() <= slack
        assert t[-1] + period + slack >= 1_000_000


@both_precisions
def test_a_lif_whose_bias_equals_its_threshold_never_fires(dtype):
    at_threshold, above = trains(LIF(2 * ms, bias=[1.0, 1.1]), 2, 1 * second, dtype)
    assert len(above) > 200
    assert at_threshold.tolist() == []


@both_precisions
def test_an_if_neuron_fires_when_its_bias_has_added_up_to_the_threshold(dtype):
    bias = np.array([0.013, 0.37, 7.3, 0, -1])
    found = trains(IF(bias=bias, refractory=500 * us), 5, 300 * ms, dtype)
    for rate, t in zip(bias[:3], found, strict=False):
        rise = int(np.ceil(1000 / rate))
        assert t.tolist() == list(range(rise, 300_000, rise + 500))
    assert not len(found[3]) + len(found[4])


def test_a_subtractive_reset_loses_no_charge():
    (t,) = trains(IF(bias=0.731, reset="subtract"), 1, 900 * ms)
    assert t.tolist() == [-(-k * 1000 // Fraction("0.731")) for k in range(1, 658)]


def test_a_bias_that_outruns_the_clock_fires_every_microsecond():
    (t,) = trains(IF(bias=5000, reset="subtract"), 1, 100 * us)
    assert t.tolist() == list(range(1, 100))


@pytest.mark.parametrize("start", [0, 10**15])
def test_step_currents_move_an_if_neuron_piece_by_piece(start):
    steps = ss.StepCurrent([1 * ms, 3 * ms, 4 * ms, 9 * ms], [0.35, -0.25, 0.55, -0.05])
    (t,) = trains(IF(bias=0.05), 1, 50 * ms, drives=[steps], start=start * us)
    # v is 0.05 at 1 ms, 0.85 at 3 ms and 0.65 at 4 ms; then it gains 0.6 a ms until 9 ms.
    assert (t - start).tolist() == [4584, 4584 + 1667, 4584 + 2 * 1667]


@both_precisions
def test_step_currents_add_and_move_a_lif_neuron_piece_by_piece(dtype):
    pulse = ss.StepCurrent([5 * ms, 25 * ms], [[1.0, 0.0], [0.0, 0.0]])
    late = ss.StepCurrent([8 * ms], [0.4])
    driven, idle = trains(LIF(10 * ms, rest=0.25, bias=0.25), 2, 200 * ms, dtype, [pulse, late])
    v = 0.5 + (0.25 - 0.5) * np.exp(-0.5)
    v = 1.5 + (v - 1.5) * np.exp(-0.3)
    first = 8000 + np.ceil(rise_us(10_000, v, 1.9))
    assert driven.tolist() == np.arange(first, 25_000, np.ceil(rise_us(10_000, 0, 1.9))).tolist()
    assert (len(driven), len(idle)) == (2, 0)


@pytest.mark.parametrize("weight", [-0.5, 0.2])
def test_an_input_moves_the_spike_that_was_predicted(weight):
    net = ss.Network(dtype=np.float64)
    net.connect(net.input("in", 1), net.population("cell", 1, LIF(10 * ms, bias=1.5)), ss.Dense([[weight]]))
    t = ss.Simulator(net).run(ss.Spikes([4000], [0]), until=20 * ms)["cell"].t
    assert t[0] == 4000 + np.ceil(rise_us(10_000, 1.5 * -np.expm1(-0.4) + weight, 1.5))


def test_a_spike_hours_away_comes_on_time():
    (t,) = trains(IF(bias=7e-8), 1, 20_000 * second)
    assert t.tolist() == [14_285_714_286]
