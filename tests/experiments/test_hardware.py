"""Quantised weights against a plain search, and the energy against a count by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesim as ss
from spikesim.errors import InputError
from spikesim.experiments import Chip, Trainer, build_classifier, load_classifier, quantise
from spikesim.learning import FOSTDGD
from spikesim.models import IF
from spikesim.units import ms


def rounded(weights, bits):
    net = ss.Network()
    net.connect(net.input("in", len(weights)), net.population("out", 1, IF(1)), ss.Dense(np.c_[weights]))
    return quantise(net, bits).connections[0].chain[0].weights[:, 0]


@given(st.integers(0, 99), st.integers(1, 16), st.sampled_from([0, 1, -1]))
def test_weights_fit_in_the_bits_and_no_plain_search_finds_a_much_better_step(seed, bits, sign):
    weights = np.random.default_rng(seed).standard_t(3, 300) * (np.arange(300) > 9)
    weights = sign * abs(weights) if sign else weights
    found, top = rounded(weights, bits), 2 ** (bits - (not sign)) - 1
    assert not found[:10].any() and (found * weights >= 0).all() and abs(found).max() <= abs(weights).max()
    if not top:
        assert found == pytest.approx(np.sign(weights) * abs(weights[10:]).mean())
        return
    multiples = found / abs(found).max() * top
    assert multiples == pytest.approx(np.rint(multiples), abs=1e-6)
    steps = np.linspace(0.01, 1, 100)[:, None] * abs(weights).max() / top
    least = np.square(np.clip(np.rint(weights / steps), -top, top) * steps - weights).sum(axis=1).min()
    assert np.square(found - weights).sum() <= 1.15 * least
    assert rounded(found, bits) == pytest.approx(found)


def test_one_large_weight_is_clipped_and_does_not_zero_the_rest():
    weights = np.append(np.random.default_rng(0).normal(size=10_000), 30)
    found = rounded(weights, 3)
    assert found[-1] < 3 and np.corrcoef(found[:-1], weights[:-1])[0, 1] > 0.97


def test_every_connectivity_and_the_original_stays():
    class Ring(ss.Connectivity):
        def __init__(self, weights):
            self.weights = np.asarray(weights)

        def synapses(self, source, target):
            return np.arange(8), np.roll(np.arange(8), 1)

    rng, net = np.random.default_rng(0), ss.Network()
    eye, maps, row = (
        net.input("eye", (2, 4, 4)),
        net.population("maps", (2, 2, 2), IF(1)),
        net.population("row", 8, IF(1)),
    )
    net.connect(eye, maps, [ss.SumPool2d(2), ss.Conv2d(rng.normal(size=(2, 2, 3, 3)), padding=1)])
    net.connect(maps, row, ss.Sparse(range(8), range(8), rng.normal(size=8), delays_us=range(8)))
    net.connect(row, row, Ring(rng.normal(size=8)), 1 * ms)
    net.connect(maps[:2], row[4:], ss.Sparse([0, 1], [0, 3], -0.3))
    net.connect(eye, maps, ss.SumPool2d(2))
    pairs = zip(net.connections, quantise(net, 2).connections, strict=True)
    steps = [(old.chain[-1], new.chain[-1]) for old, new in pairs]
    assert all(type(old) is type(new) for old, new in steps)
    assert all(len(np.unique(new.weights)) == 3 < len(np.unique(old.weights)) for old, new in steps[:3])
    assert steps[1][1].delays_us.tolist() == list(range(8))
    assert steps[3][1].weights == pytest.approx(-0.3)


def test_accuracy_on_digits_survives_three_bits(digits):
    (images, labels), rule = digits, FOSTDGD()
    train, test = (images[:1200], labels[:1200]), (images[1200:], labels[1200:])
    trainer = Trainer(build_classifier(rule, train, [50]), rule, threads=1)
    trainer.fit(train, 1)
    left = load_classifier(quantise(trainer.network(), 3), threads=1).evaluate(test).accuracy
    assert left > trainer.evaluate(test).accuracy - 0.04 > 0.7


def test_the_energy_of_a_network_counted_by_hand():
    net = ss.Network()
    hidden, output = net.population("hidden", 3, IF(1)), net.population("output", 2, IF(5), grid=2 * ms)
    net.connect(net.input("in", 1), hidden, ss.Dense(np.ones((1, 3))))
    net.connect(hidden, output, ss.Dense(np.ones((3, 2))))
    sample = ss.Spikes([0, 9000], [0, 0])
    result = load_classifier(net, threads=1).evaluate(([sample, sample], [0, 1]))
    operations, spikes, run_ms = 2 * 3 + 6 * 2, 2 + 6 + 2, result.duration / ms
    assert 10 <= run_ms < 12
    energy = result.energy(Chip(synaptic_operation_pj=2, neuron_update_pj=3, spike_pj=5, step=0.5 * ms))
    assert np.array([energy.synapses, energy.neurons, energy.spikes]) * 1e12 == pytest.approx(
        [2 * operations, 3 * (3 * 2 * run_ms + 2 * run_ms / 2), 5 * spikes]
    )
    summary = result.summary()
    assert summary["energy_per_sample_uj"] * 1e6 == pytest.approx(23.6 * operations + 81 * 4 * run_ms + 1.7 * spikes)
    assert summary["energy_constants"]["step_ms"] == 1


def test_bad_arguments_are_named():
    for bits in (0, 17, 2.5):
        with pytest.raises(InputError, match="bits"):
            quantise(ss.Network(), bits)
    with pytest.raises(InputError, match="takes a Network"):
        quantise("network.h5", 4)
    with pytest.raises(InputError, match="spike_pj must be at least 0"):
        Chip(spike_pj=-1)
