"""Each code against its equation."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import spikesim as ss
from spikesim import coding, ms, us
from spikesim.coding import Burst, Phase, PopulationCode, Rate, TimeToFirstSpike

EVERY_LEVEL = np.arange(256, dtype=np.uint8)


def rng(seed=0):
    return np.random.default_rng(seed)


def times_of(spikes, index):
    return spikes.t[spikes.index == index].tolist()


@pytest.mark.parametrize(
    ("grid", "peak_hz"), [(1 * ms, 1000), (1 * ms, 250), (1 * ms, 63.75), (100 * us, 500), (None, 200)]
)
def test_rate_counts_are_binomial(grid, peak_hz):
    code = Rate(500 * ms, grid, peak_hz)
    levels = np.repeat([0, 0.1, 0.5, 1.0], 2000)
    spikes = code.encode(levels, rng())
    counts = np.bincount(spikes.index, minlength=len(levels)).reshape(4, -1)
    p = levels[::2000] * peak_hz * code.step_us / 1e6
    mean, variance = code.steps * p, code.steps * p * (1 - p)
    assert (abs(counts.mean(axis=1) - mean) <= 4 * np.sqrt(variance / 2000)).all()
    assert counts.var(axis=1) == pytest.approx(variance, rel=0.12)
    halves = np.bincount(spikes.t // 250_000)
    assert abs(halves[0] - halves[1]) < 4 * math.sqrt(len(spikes))


def test_off_the_grid_intervals_are_exponential():
    intervals = np.diff(Rate(200 * ss.second, None, 100).encode([1.0], rng()).t) / 10_000
    for x in (0.01, 0.5, 1, 3):
        assert np.mean(intervals > x) == pytest.approx(math.exp(-x), abs=0.012)


@pytest.mark.parametrize("peak_hz", [50, 500])
def test_rate_inputs_and_steps_are_independent(peak_hz):
    spikes = Rate(20 * ss.second, peak_hz=peak_hz).encode(np.ones(5), rng())
    fired = np.zeros((20_000, 5))
    fired[spikes.t // 1000, spikes.index] = 1
    correlations = np.corrcoef(np.hstack([fired[1:], fired[:-1]]).T) - np.eye(10)
    assert abs(correlations).max() < 0.03


def test_rate_follows_its_generator():
    code, shared = Rate(), rng()
    assert code.encode(EVERY_LEVEL, rng()) == code.encode(EVERY_LEVEL, shared)
    assert code.encode(EVERY_LEVEL, rng()) != code.encode(EVERY_LEVEL, shared)
    with pytest.raises(ss.InputError, match="rng="):
        code.encode(EVERY_LEVEL)


def test_brighter_inputs_spike_first():
    spikes = TimeToFirstSpike(101 * ms, cutoff=0.1).encode([0.0, 1.0, 0.25, 0.1, 0.5])
    assert spikes == ss.Spikes([0, 50_000, 75_000], [1, 4, 2])
    assert TimeToFirstSpike(1001 * us, grid=None).encode([0.123]).t.tolist() == [877]


def test_phases_spell_the_intensity():
    spikes = Phase(16 * ms, weighted=False).encode(EVERY_LEVEL)
    worth = 128 >> (spikes.t // 1000 % 8)
    assert np.array_equal(np.bincount(spikes.index, worth), 2 * np.arange(256))


def test_weighted_phase_counts_equal_the_intensity():
    spikes = Phase(128 * 8 * ms).encode(EVERY_LEVEL)
    assert np.array_equal(np.bincount(spikes.index), np.arange(256))
    assert {t // 1000 % 8 for t in times_of(spikes, 0b1010_0001)} == {0, 2, 7}


@pytest.mark.parametrize("sample", [EVERY_LEVEL, EVERY_LEVEL / np.float32(255)])
def test_bursts_follow_their_equation(sample):
    spikes = Burst(15 * ms).encode(sample)
    for level in range(256):
        x = Fraction(level, 255)
        expected = [k * math.ceil(10 - 8 * x) * 1000 for k in range(math.ceil(5 * x))]
        assert times_of(spikes, level) == [t for t in expected if t < 15_000]


def test_population_fields_are_gaussian():
    code, values = PopulationCode(101 * ms, neurons=5, width=0.8), [0.0, 0.4, 0.93]
    spikes = code.encode(values)
    for field in range(5):
        for place, x in enumerate(values):
            response = math.exp(-((x - (field + 1) / 5) ** 2) / (2 * (0.8 / 5) ** 2))
            expected = [round(100 * (1 - response)) * 1000] if response > 0.1 else []
            assert times_of(spikes, field * 3 + place) == expected
    assert [code.input_shape(s) for s in [(3,), (28, 28), (3, 8, 8)]] == [(5, 3), (5, 28, 28), (15, 8, 8)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    name=st.sampled_from(list(coding.ENCODERS)),
    image=arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 5))),
    duration=st.integers(8000, 30_000),
    grid=st.sampled_from([None, 300 * us, 1 * ms]),
)
def test_every_code_gives_valid_spikes_for_either_scale(name, image, duration, grid):
    code = coding.ENCODERS[name](duration * us, grid)
    spikes = code.encode(image, rng())
    assert spikes == ss.Spikes(spikes.t, spikes.index) == code.encode(image / 255, rng())
    assert (spikes.t.dtype, spikes.index.dtype) == (np.int64, np.int32)
    assert ((spikes.t >= 0) & (spikes.t < duration) & (spikes.t % code.step_us == 0)).all()
    assert (spikes.index < math.prod(code.input_shape(image.shape))).all()
    assert len(set(zip(spikes.t, spikes.index, strict=True))) == len(spikes)
    assert coding.encoder_from_dict(json.loads(json.dumps(coding.to_dict(code)))) == code


@pytest.mark.parametrize("kind", coding.ENCODERS.values())
@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (np.array([0, 255]), "int64 could be either"),
        (np.array([0, 255.0]), "x / 255"),
        (np.array([-0.4, 0.2]), "from 0 to 1"),
        (np.array([0.5, np.nan]), "nan"),
        (ss.Spikes([0], [0]), "need no encoder"),
    ],
)
def test_a_sample_of_unclear_scale_is_refused(kind, sample, message):
    with pytest.raises(ss.InputError, match=message):
        kind().encode(sample, rng())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rate(100), r"100 \* ms"),
        (lambda: Rate(peak_hz=1001), "at most 1000"),
        (lambda: Phase(4 * ms), "one cycle"),
        (lambda: Burst(shortest=20 * ms), "longest"),
        (lambda: Rate(10**8 * ss.second).encode(np.ones(1000), rng()), "GB"),
        (lambda: coding.encoder_from_dict({"name": "brust"}), "did you mean 'burst'"),
        (lambda: coding.encoder_from_dict({"name": "rate", "peak": 5}), "did you mean 'peak_hz'"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()


def test_a_users_code_is_never_mistaken_for_ours():
    own = type("Rate", (Burst,), {})()
    with pytest.raises(ss.InputError, match="Rate is a user's own"):
        coding.encoder_from_dict(coding.to_dict(own))
