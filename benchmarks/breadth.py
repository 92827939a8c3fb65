"""Times what the workloads leave out, small and large, and how cost grows. All input here is synthetic.

python benchmarks/breadth.py [CASE ...]

Without a case it runs them all, and also times a large build, the encoders, and reading from each level of memory.
"""

import itertools
import sys

import numba
import numpy as np
from workloads import timed

import spikesim as ss
from spikesim import coding, ms, second, wiring
from spikesim.jit import aligned_zeros
from spikesim.learning import STDP
from spikesim.models import IF, LIF, CubaLIF
from spikesim.synthetic import moving_shape

rng = np.random.default_rng(0)


def noise(sources, events, span_us=10**6):
    return ss.Spikes(np.sort(rng.integers(span_us, size=events)), rng.integers(sources, size=events))


def layer(size, model=None, dtype=np.float32, gain=1.0, rule=None):
    """1,000 inputs, densely onto `size` neurons that fire at about 30 Hz on 100,000 events a second."""
    net = ss.Network(dtype=dtype)
    out = net.population("out", size, model or LIF())
    net.connect(net.input("in", 1000), out, ss.Dense(gain * rng.normal(0.0006, 0.006, (1000, size))), rule=rule)
    return net, noise(1000, 100_000)


def scattered(size, delays=None, rule=None):
    """`size` inputs, each onto 100 of `size` neurons."""
    net, synapses = ss.Network(), 100 * size
    pre, post = np.repeat(np.arange(size), 100), rng.integers(size, size=synapses)
    delays = None if delays is None else rng.choice(delays, synapses)
    sparse = ss.Sparse(pre, post, rng.uniform(0, 0.3, synapses), delays)
    net.connect(net.input("in", size), net.population("out", size, LIF()), sparse, rule=rule)
    return net, noise(size, 50_000)


def convolved(height, width, rule=None):
    net = ss.Network()
    conv = ss.Conv2d(rng.uniform(0, 0.1, (16, 2, 5, 5)), stride=2, padding=2)
    maps = net.population("out", conv.output_shape((2, height, width)), LIF(threshold=2))
    net.connect(net.input("in", (2, height, width)), maps, conv, rule=rule)
    return net, moving_shape(3 * second * min(1, 128 / height), (2, height, width))


def many(size, loop):
    net = ss.Network()
    groups = [net.input("in", size), *(net.population(f"p{k}", size, IF()) for k in range(50))]
    for pre, post in itertools.pairwise(groups):
        net.connect(pre, post, ss.Dense(rng.uniform(0, 2 / size, (size, size))), 100 * ss.us)
    if loop:
        net.connect(groups[-1], groups[1], ss.Dense(np.full((size, size), -0.1 / size)), 1 * ss.us)
    return net, noise(size, 10_000)


def idle(neurons, events, span_us):
    net = ss.Network()
    sparse = ss.Sparse(np.repeat(np.arange(1000), 10), rng.integers(10_000, size=10_000), 1.1)
    net.connect(net.input("in", 1000), net.population("out", neurons, LIF()), sparse)
    return net, noise(1000, events, span_us)


def in_chunks(sim, spikes):
    edges = spikes.t.searchsorted(np.arange(0, spikes.t[-1] + 1001, 1000))
    return [ss.Spikes(spikes.t[a:b], spikes.index[a:b]) for a, b in itertools.pairwise(edges)]


def monitored(what):
    return lambda sim, spikes: (sim.monitor("out", what), spikes)[1]


SMALL_AND_LARGE = (100, 4000)
CASES = {
    "dense LIF": [(n, lambda n=n: layer(n)) for n in (*SMALL_AND_LARGE, 20_000)],
    "float64": [(n, lambda n=n: layer(n, dtype=np.float64)) for n in SMALL_AND_LARGE],
    "refractory": [(n, lambda n=n: layer(n, LIF(refractory=2 * ms))) for n in SMALL_AND_LARGE],
    "per-neuron tau": [(n, lambda n=n: layer(n, LIF(rng.uniform(15, 25, n) * ms))) for n in SMALL_AND_LARGE],
    "resting potential": [(n, lambda n=n: layer(n, LIF(rest=-65, reset=-65, threshold=-64))) for n in SMALL_AND_LARGE],
    "CubaLIF": [(n, lambda n=n: layer(n, CubaLIF(), gain=4)) for n in SMALL_AND_LARGE],
    "1 ms chunks": [(n, lambda n=n: layer(n), in_chunks) for n in SMALL_AND_LARGE],
    "window, 1 ms hop": [(n, lambda n=n: layer(n), monitored(ss.Window(50 * ms, 1 * ms))) for n in SMALL_AND_LARGE],
    "trace of all, 1 ms": [(n, lambda n=n: layer(n), monitored(ss.Trace())) for n in SMALL_AND_LARGE],
    "sparse": [(n, lambda n=n: scattered(n)) for n in (1000, 100_000)],
    "20 delays": [(n, lambda n=n: scattered(n, np.arange(1, 21) * 1000)) for n in (1000, 100_000)],
    "any delays": [(n, lambda n=n: scattered(n, np.arange(1, 20_000))) for n in (1000, 100_000)],
    "dense STDP": [(n, lambda n=n: layer(n, rule=STDP(1e-6, 1e-6, w_min=-1))) for n in SMALL_AND_LARGE],
    "sparse STDP": [(n, lambda n=n: scattered(n, rule=STDP(w_max=0.3))) for n in (1000, 100_000)],
    "conv": [(f"{w}x{h}", lambda h=h, w=w: convolved(h, w)) for h, w in ((128, 128), (720, 1280))],
    "conv STDP": [
        (f"{w}x{h}", lambda h=h, w=w: convolved(h, w, STDP(1e-5, 1e-5, w_max=0.1)))
        for h, w in ((128, 128), (720, 1280))
    ],
    "50 populations": [(n, lambda n=n: many(n, loop=False)) for n in (10, 100)],
    "50 in a loop": [(n, lambda n=n: many(n, loop=True)) for n in (10, 100)],
    "growth": [
        ("base", lambda: idle(10_000, 100_000, 10**7)),
        ("10x events", lambda: idle(10_000, 1_000_000, 10**8)),
        ("100x idle time", lambda: idle(10_000, 100_000, 10**9)),
        ("100x idle neurons", lambda: idle(1_000_000, 100_000, 10**7)),
    ],
}


def least_time(net, spikes, prepare, threads):
    ss.Simulator(net, threads)  # compiles
    setup, sim = timed(ss.Simulator, net, threads)
    inputs, times = prepare(sim, spikes), []
    for _ in range(4):
        sim.reset()
        times.append(timed(sim.run, inputs)[0])
    return setup, min(times), sim.stats


def measure(name, size, build, prepare=lambda sim, spikes: spikes):
    net, spikes = build()
    (setup, one, stats), (_, two, _) = (least_time(net, spikes, prepare, threads) for threads in (1, 2))
    figures = f"{stats.events:,} | {sum(stats.spikes.values()):,} | {setup * 1e3:.0f} | {one * 1e3:.1f}"
    print(
        f"| {name} | {size} | {figures} | {one * 1e9 / stats.synaptic_operations:.2g} | {one / two:.2f}x |", flush=True
    )


def encode():
    for shape in ((28, 28), (720, 1280)):
        image = (rng.integers(256, size=shape) * (rng.random(shape) < 0.2)).astype(np.uint8)
        for code in (coding.Rate, coding.TimeToFirstSpike, coding.Phase, coding.Burst, coding.PopulationCode):
            seconds, spikes = min((timed(code().encode, image, rng) for _ in range(5)), key=lambda pair: pair[0])
            print(f"{code.__name__} on {shape}: {seconds * 1e3:.3g} ms, {seconds * 1e9 / len(spikes):.2g} ns a spike")


@numba.njit(fastmath=True)
def read_through(values, passes):
    total = np.float32(0)
    for _ in range(passes):
        for k in range(len(values)):
            total += values[k]
    return total


def bandwidth():
    for size in (2**19, 2**23, 2**25, 2**30):
        values = aligned_zeros(size // 4, np.float32)
        values += 1
        seconds = min(timed(read_through, values, 2**31 // size)[0] for _ in range(3))
        print(f"Reading {size / 2**20:g} MiB over and over: {2**31 / seconds / 1e9:.0f} GB/s")


def build_large():
    net = ss.Network()
    group = net.population("all", 100_000, LIF())
    drawn, sparse = timed(wiring.fixed_in_degree, group.size, group.size, 1000, 0.1, seed=0)
    net.connect(group, group, sparse, 1 * ms)
    print(f"\n1e8 synapses: drawn in {drawn:.1f} s, built in {timed(ss.Simulator, net)[0]:.1f} s")


if __name__ == "__main__":
    print("| Case | Size | Events | Spikes | Build, ms | Run, ms | ns a synapse | Two threads |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or CASES:
        for case in CASES[name]:
            measure(name, *case)
    if not sys.argv[1:]:
        build_large()
        encode()
        bandwidth()
