"""Seeded random networks with ties, delays, inhibition and loops."""

import numpy as np

import spikesim as ss
from helpers.plugins import Shunted, VoltageGated
from spikesim import us
from spikesim.learning import STDP, RewardSTDP, TripletSTDP, TsodyksMarkram
from spikesim.models import IF, LIF, CubaLIF, RecoveringLIF

SPAN_US = 1200


def input_driven_model(rng, size):
    refractory = int(rng.choice([0, 7, 20])) * us
    kind = rng.integers(3)
    if kind == 0:
        return IF(threshold=1.0, reset=-0.25, refractory=refractory)
    if kind == 1:
        return LIF(tau=150 * us, threshold=1.003, reset=0.1, refractory=refractory, rest=-0.1)
    return LIF(
        tau=rng.integers(30, 400, size) * us,
        threshold=rng.uniform(0.7, 1.3, size),
        refractory=rng.integers(1, 25, size) * us,
    )


def unaided_model(rng, size):
    refractory, kind = int(rng.choice([3, 11])) * us, rng.integers(5)
    if kind == 0:
        return IF(threshold=1.003, refractory=refractory, bias=rng.uniform(-2, 9, size))
    if kind == 1:
        return IF(threshold=0.5, reset="subtract")
    if kind == 2:
        return LIF(tau=90 * us, threshold=1.003, refractory=refractory, bias=rng.uniform(0.5, 1.6, size))
    if kind == 3:
        return CubaLIF(80 * us, int(rng.choice([30, 80, 130])) * us, threshold=0.4, refractory=refractory)
    return RecoveringLIF(tau=200 * us, threshold=0.803, refractory=refractory)


def random_connectivity(rng, pre, post, plastic, kind=None):
    def weights(shape):  # eighths add up exactly, so sums often land on a threshold
        return rng.uniform(0, 0.5, shape) if plastic else rng.integers(-4, 6, shape) / 8

    kind = rng.integers(3) if kind is None else kind
    if kind == 0:
        return ss.Dense(weights((pre.size, post.size)) / 2)
    count = int(rng.choice([1, 4])) * max(pre.size, post.size)
    delays = rng.choice([0, 1, 5, 10, 33], count) if kind == 2 else None
    return ss.Sparse(rng.integers(pre.size, size=count), rng.integers(post.size, size=count), weights(count), delays)


def random_network(seed, *, model=input_driven_model, plastic=False, options=lambda rng: {}, dtype=np.float64):
    """A network and its input. Zero delays only ever point forwards, in an order that is not that of creation."""
    rng = np.random.default_rng(seed)
    net = ss.Network(seed, dtype)
    source = net.input("in", 20)
    sizes = rng.choice([3, 17, 40, 150], 3, p=[0.3, 0.3, 0.3, 0.1])
    groups = [net.population(f"p{k}", size, model(rng, size), **options(rng)) for k, size in enumerate(sizes)]
    groups = [source, *(groups[k] for k in rng.permutation(3))]
    pairs = [(0, 1), (0, 2), (1, 2), (2, 3), *rng.integers(1, 4, (3, 2)).tolist()]
    for a, b in pairs:
        delay = rng.choice([0, 0, 5, 10] if a < b else [1, 5, 40])
        learns = plastic and a == 0
        rule = STDP(0.02, 0.021, 20 * us, 30 * us, 0, 0.5, str(rng.choice(["hard", "soft"]))) if learns else None
        connectivity = random_connectivity(rng, groups[a], groups[b], learns)
        net.connect(groups[a], groups[b], connectivity, int(delay) * us, rule)
    return net, random_spikes(rng, source.size, 500)


def stateful_network(seed, size=40):
    """Receptors, slices, modulators, and every kind of rule at once on two connections with delays."""
    rng = np.random.default_rng(seed)
    net = ss.Network(seed, np.float64)
    source, cells = net.input("in", 20), net.population("cells", size, Shunted(150 * us, 1.003, rest=-0.1))
    relay = net.population("relay", 9, Shunted(100 * us, 0.503))
    depressing = TsodyksMarkram(0.4, 30 * us, 50 * us)
    rewarded = RewardSTDP(300, 1, 1.1, 20 * us, 30 * us, 200 * us, 50 * us, 0, 0.5)
    triplet = TripletSTDP(0.003, 0.001, 0.003, 0.001, 20 * us, 30 * us, 60 * us, 90 * us, 0, 0.5)
    modulators = [ss.Modulator(source[:4], [0.5, -1, 0, 0.25]), ss.Modulator(relay[1::3], -0.2, 3 * us)]
    rules = [VoltageGated(), depressing, triplet, rewarded]
    for pre, post, senders in [(source, cells, modulators[0]), (cells[20:], cells[5:-5:2], modulators)]:
        net.connect(
            pre, post, random_connectivity(rng, pre, post, plastic=True, kind=2), 2 * us, rules, "adding", senders
        )
    net.connect(source[2:], cells[1:], ss.Dense(rng.uniform(0, 0.2, (18, size - 1))), receptor="adding")
    for pre, post, receptor in [
        (cells[::3], relay, "adding"),
        (source[10:], relay[2:], "shunting"),
        (relay, cells, "shunting"),
    ]:
        net.connect(pre, post, random_connectivity(rng, pre, post, plastic=True, kind=1), 5 * us, receptor=receptor)
    return net, random_spikes(rng, source.size, 800)


def random_spikes(rng, size, count):
    """Half of them on a coarse grid, for ties and duplicates."""
    t = rng.integers(0, SPAN_US, count)
    return ss.Spikes(np.where(rng.random(count) < 0.5, t // 20 * 20, t), rng.integers(size, size=count))
