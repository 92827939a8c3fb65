import numpy as np
import pytest

import spikesim as ss
from helpers.random_networks import SPAN_US, random_network, random_spikes, stateful_network, unaided_model
from helpers.reference import Reference
from spikesim import ms, us
from spikesim.io import read_events
from spikesim.learning import STDP, RewardSTDP, TripletSTDP, TsodyksMarkram
from spikesim.models import IF, LIF, CubaLIF


def assert_same_as_reference(net, spikes, until=SPAN_US, at_least=30, **options):
    sim = ss.Simulator(net)
    raster = sim.run(spikes, until=until * us)
    expected = Reference(net, {"in": spikes}, 0, until, **options)
    assert sum(len(raster[name]) for name in raster) >= at_least
    for name in net.populations:
        assert raster[name] == expected.spikes(name)
        potentials = [neuron.state_at(until)[0] for neuron in expected.neurons[name]]
        np.testing.assert_allclose(sim.get(name, "v"), potentials, atol=1e-10)
    for link in net.connections:
        if any(rule.learns for rule in link.rules):
            np.testing.assert_allclose(sim.weights(link), expected.weights[link], atol=1e-12)
            assert not np.allclose(sim.weights(link), ss.Simulator(net).weights(link))
    return sim, expected


@pytest.mark.parametrize("seed", range(25))
def test_ties_delays_inhibition_and_loops(seed):
    assert_same_as_reference(*random_network(seed), every_microsecond=False)


@pytest.mark.parametrize("seed", range(15))
def test_neurons_that_fire_between_inputs(seed):
    assert_same_as_reference(*random_network(seed, model=unaided_model))


def test_neurons_that_are_updated_singly():
    """Each input reaches few of them, and some volleys reach enough for a sweep."""
    rng, net = np.random.default_rng(0), ss.Network(dtype=np.float64)
    cells = net.population("cells", 200, CubaLIF(60 * us, 20 * us, refractory=9 * us))
    for source, delay in (net.input("in", 100), 0), (cells, 3):
        pre = np.repeat(np.arange(source.size), 3)
        net.connect(
            source, cells, ss.Sparse(pre, rng.integers(200, size=len(pre)), rng.normal(1, 4, len(pre))), delay * us
        )
    t = np.append(rng.integers(0, 300, 200), np.repeat([40, 41, 200], 30))
    sim, _ = assert_same_as_reference(net, ss.Spikes(t, rng.integers(100, size=len(t))), until=300)
    assert sim.circuit.populations["cells"].buffer.block_size == 1


@pytest.mark.parametrize("seed", range(10))
def test_stdp_equals_the_sum_over_all_pairs(seed):
    assert_same_as_reference(*random_network(seed, plastic=True), every_microsecond=False)


@pytest.mark.parametrize("seed", range(2))
def test_synapses_with_state_on_receptors_and_slices(seed):
    net, spikes = stateful_network(seed)
    sim, expected = assert_same_as_reference(net, spikes, at_least=100, every_microsecond=False)
    assert sim.stats.spikes["relay"] > 10
    for link in net.connections:
        if link.modulators:
            assert sim.get(link, "reward") == pytest.approx(expected.reward[link], rel=1e-12)
        for name in (name for rule in link.rules for name in (*rule.state, *rule.source_state)):
            values, synapses = sim.get(link, name), expected.synapses[link]
            found = [values[synapse.weight_key] for synapse in synapses]
            np.testing.assert_allclose(found, [getattr(synapse, name) for synapse in synapses], atol=1e-11)


@pytest.mark.parametrize("rule", [TsodyksMarkram(0.3, 90 * us, 50 * us), TripletSTDP(), RewardSTDP(rate=5)])
def test_dense_synapses_in_float32_under_a_teacher(rule):
    rng, net = np.random.default_rng(0), ss.Network()
    source, cells = net.input("in", 30), net.population("cells", 19, IF(1000))
    modulator = ss.Modulator(source[:2], [2, -1]) if rule.third_factor else None
    link = net.connect(source[:11], cells, ss.Dense(rng.uniform(0.3, 0.7, (11, 19))), rule=rule, modulator=modulator)
    net.connect(source[11:], cells, ss.Dense(2000 * np.eye(19)))
    sim, spikes = ss.Simulator(net), random_spikes(rng, 30, 150)
    expected = Reference(net, {"in": spikes}, 0, SPAN_US, every_microsecond=False)
    assert sim.run(spikes, until=SPAN_US * us)["cells"] == expected.spikes("cells")
    np.testing.assert_allclose(sim.get(cells, "v"), [neuron.v for neuron in expected.neurons["cells"]], rtol=1e-5)
    np.testing.assert_allclose(sim.weights(link), expected.weights[link], atol=2e-6)
    assert not rule.learns or abs(sim.weights(link) - link.chain[0].weights).max() > 0.05


@pytest.mark.parametrize("seed", range(4))
def test_thresholds_on_a_grid(seed):
    def model(rng, size):
        return LIF(90 * us, 1.003, refractory=11 * us, bias=rng.uniform(0, 1.6, size) * (seed % 2))

    assert_same_as_reference(*random_network(seed, model=model, options=lambda rng: {"grid": 7 * us}))


@pytest.mark.parametrize("contest", [ss.WinnerTakeAll(), ss.WinnerTakeAll(kappa=0.25, refractory=True)])
@pytest.mark.parametrize("seed", range(3))
def test_winner_take_all(seed, contest):
    def model(rng, size):
        return IF(threshold=0.75, refractory=6 * us)

    assert_same_as_reference(*random_network(seed, model=model, options=lambda rng: {"winner_take_all": contest}))


CHAINS = {
    "padded": lambda k: [ss.Conv2d(k((16, 2, 3, 3)), stride=2, padding=1)],
    "uneven": lambda k: [ss.Conv2d(k((3, 2, 2, 4)), stride=(1, 3), padding=(0, 2))],
    "pool first": lambda k: [ss.SumPool2d(2), ss.Conv2d(k((5, 2, 3, 3)))],
    "pool last": lambda k: [ss.Conv2d(k((4, 2, 3, 3)), padding=1), ss.SumPool2d((2, 3))],
    "pool alone": lambda k: [ss.SumPool2d(2), ss.SumPool2d((1, 2))],
}


def output_shape(chain, shape):
    for step in chain:
        shape = step.output_shape(shape)
    return shape


@pytest.mark.parametrize("name", CHAINS)
def test_convolution_and_pooling(name):
    rng = np.random.default_rng(1)
    chain = CHAINS[name](lambda shape: rng.normal(0.1, 0.3, shape))
    net = ss.Network(dtype=np.float64)
    source, shape = net.input("in", (2, 9, 11)), output_shape(chain, (2, 9, 11))
    maps = net.population("maps", shape, LIF(300 * us, rng.uniform(0.8, 1.2, shape), refractory=5 * us))
    out = net.population("out", 4, IF())
    net.connect(source, maps, chain)
    net.connect(
        maps,
        out,
        [ss.SumPool2d(2), ss.Dense(rng.normal(0.1, 0.2, (shape[0] * (shape[1] // 2) * (shape[2] // 2), 4)))],
    )
    net.connect(out, maps, ss.Dense(rng.normal(0, 0.1, (4, maps.size))), delay=3 * us)
    net.connect(out, maps, ss.Sparse([0, 1, 2], [1, 5, 7], 0.5, [1, 2, 9]))
    assert_same_as_reference(net, random_spikes(rng, source.size, 700), every_microsecond=False)


@pytest.mark.parametrize("over", ["channels", "population"])
@pytest.mark.parametrize("name", ["padded", "uneven", "pool first"])
def test_stdp_on_a_shared_kernel_with_competition(name, over):
    rng = np.random.default_rng(2)
    chain = CHAINS[name](lambda shape: rng.uniform(0.1, 0.4, shape))
    net = ss.Network(dtype=np.float64)
    source = net.input("in", (2, 9, 11))
    maps = net.population("maps", output_shape(chain, source.shape), IF(), winner_take_all=ss.WinnerTakeAll(over))
    net.connect(source, maps, chain, 2 * us, STDP(0.01, 0.004, 20 * us, 30 * us, 0, 0.5))
    assert_same_as_reference(net, random_spikes(rng, source.size, 700), at_least=10, every_microsecond=False)


def test_short_term_plasticity_on_a_shared_kernel():
    rng = np.random.default_rng(3)
    chain = CHAINS["pool last"](lambda shape: rng.uniform(0.1, 0.4, shape))
    net = ss.Network(dtype=np.float64)
    source = net.input("in", (2, 9, 11))
    maps = net.population("maps", output_shape(chain, source.shape), IF())
    net.connect(source, maps, chain, rule=TsodyksMarkram(0.4, 300 * us, 500 * us))
    assert_same_as_reference(net, random_spikes(rng, source.size, 150), every_microsecond=False)


def test_a_real_clip(data):
    events = read_events(data / "dvs-gesture/ibmGestureTrain/user15_led/9.npy")[:4000]
    rng = np.random.default_rng(0)
    net = ss.Network(dtype=np.float64)
    source = net.input("in", events.shape)
    hidden = net.population("hidden", 5, LIF(20 * ms, refractory=2 * ms))
    net.connect(source, hidden, ss.Sparse(np.arange(source.size), rng.integers(5, size=source.size), 0.07))
    net.connect(hidden, hidden, ss.Dense(rng.normal(0, 0.2, (5, 5))), 1 * ms)
    assert_same_as_reference(net, ss.Spikes(events.t, events.address), int(events.t[-1]), every_microsecond=False)
