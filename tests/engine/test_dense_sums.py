"""However a dense connection gathers a microsecond's rows, the bits are those of adding them one by one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesim as ss
from spikesim import us
from spikesim.models import IF

SIDE, STEPS = 8, 12


def volleys(rng, chance):
    """Much the same sources at each step, some of them twice, with a lone spike in between."""
    counts = (rng.random((STEPS, SIDE**2)) < chance) * rng.choice([1, 1, 1, 2], (STEPS, SIDE**2))
    counts[5] = np.arange(SIDE**2) == 9
    return ss.Spikes(*(np.repeat(column, counts[counts > 0]) for column in np.nonzero(counts)))


def potentials(connections, first=0, last=STEPS, v=0):
    """`connections` are (spikes, a row for each source)."""
    for t in range(first, last):
        total = np.float32(0)
        for spikes, rows in connections:
            for source in spikes.index[spikes.t == t]:
                total = total + rows[source]
        v = v + total
    return v


def collector(size):
    net = ss.Network()
    return net, net.input("a", (1, SIDE, SIDE)), net.population("out", size, IF(threshold=1e9))


@given(st.integers(0, 1000), st.sampled_from([3, 256, 300]), st.sampled_from([0.3, 0.9]), st.sampled_from([1, 2, 3]))
def test_volleys_with_repeats_pooling_and_a_second_connection(seed, size, chance, pool):
    rng, (net, a, out), tiles = np.random.default_rng(seed), collector(size), SIDE // pool
    first, second = (rng.standard_normal((rows, size), np.float32) for rows in (tiles**2, 4))
    net.connect(net.input("b", 4), out, ss.Dense(second))
    net.connect(a, out, [ss.SumPool2d(pool), ss.Dense(first)])
    inputs = {"a": volleys(rng, chance), "b": ss.Spikes(rng.integers(STEPS, size=3), rng.integers(4, size=3))}
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1) // pool
    rows = [first[j * tiles + i] if max(i, j) < tiles else np.float32(0) for j, i in zip(y, x, strict=True)]
    sim = ss.Simulator(net)
    sim.run(inputs, until=STEPS * us)
    assert np.array_equal(sim.get(out, "v"), potentials([(inputs["b"], second), (inputs["a"], rows)]))


@pytest.mark.parametrize("pause", range(1, 5))
def test_new_weights_apply_to_the_very_next_volley(pause):
    rng, (net, a, out) = np.random.default_rng(0), collector(300)
    old, new = rng.standard_normal((2, SIDE**2, 300), np.float32)
    link, spikes = net.connect(a, out, ss.Dense(old)), volleys(rng, 0.9)
    sim = ss.Simulator(net)
    sim.run(spikes, until=pause * us)
    sim.set_weights(link, new)
    sim.run(until=STEPS * us)
    expected = potentials([(spikes, new)], first=pause, v=potentials([(spikes, old)], last=pause))
    assert np.array_equal(sim.get(out, "v"), expected)


@given(st.integers(0, 1000), st.sampled_from([1, 30, 3000]))
def test_a_cameras_ties_are_ordered_without_changing_its_arrays(seed, span):
    rng, (net, a, _) = np.random.default_rng(seed), collector(1)
    events = ss.Events(np.sort(rng.integers(span, size=200)), *rng.integers(SIDE, size=(2, 200)), [0] * 200, a.shape)
    astray = ss.Spikes.presorted(events.t, events.address)
    for given_input in (events, astray):
        assert ss.Simulator(net).run(given_input, keep=a)["a"] == ss.Spikes(events.t, events.address)
    assert np.array_equal(astray.index, events.address)


def test_a_volley_through_long_lists_of_one_weight_is_summed_whole():
    rng, net, size = np.random.default_rng(0), ss.Network(), 13_000
    pre, post = np.divmod(np.sort(rng.integers(9 * size, size=12_000)), size)
    source, cells = net.input("in", 9), net.population("cells", size, IF(1e9))
    link = net.connect(source, cells, ss.Sparse(pre, post, 0.25))
    sim, index = ss.Simulator(net), np.array([0, 3, 3, 8, 5, 6])
    sim.run(ss.Spikes([0, 0, 0, 0, 1, 1], index))
    assert sim.circuit.projections[link].halvings == 2
    expected = np.bincount(post, np.bincount(index)[pre], size)
    assert np.array_equal(4 * sim.get(cells, "v"), expected) and sim.stats.synaptic_operations == expected.sum()
