"""Threads give the same bits as one."""

import numpy as np
import pytest

import spikesim as ss
from helpers.random_networks import stateful_network
from spikesim import ms, us
from spikesim.learning import STDP, RewardSTDP, TsodyksMarkram
from spikesim.models import IF, LIF


def network(seed):
    rng, net = np.random.default_rng(seed), ss.Network(seed)
    source = net.input("in", (2, 24, 24))
    maps = net.population("maps", (6, 22, 22), IF(), winner_take_all=ss.WinnerTakeAll("channels"))
    excitatory = net.population(
        "e", 2100, LIF(5 * ms, refractory=300 * us, bias=rng.uniform(0, 1.2, 2100) * (seed % 2))
    )
    inhibitory = net.population("i", 530, LIF(5 * ms, refractory=300 * us))

    def sparse(pre, post, count, weight, in_order=False, delays=None):
        pairs = rng.integers(pre.size * post.size, size=count)
        pairs = np.sort(pairs) if in_order else pairs
        return ss.Sparse(pairs // post.size, pairs % post.size, rng.normal(weight, 0.05, count), delays)

    net.connect(source, maps, ss.Conv2d(rng.normal(0.1, 0.2, (6, 2, 3, 3))))
    net.connect(maps, excitatory, sparse(maps, excitatory, 9000, 0.1))
    net.connect(excitatory, excitatory, sparse(excitatory, excitatory, 60_000, 0.02, in_order=True), 200 * us)
    net.connect(excitatory, inhibitory, ss.Dense(rng.normal(0.003, 0.02, (2100, 530))), 150 * us)
    delayed = sparse(inhibitory, excitatory, 9000, -0.2, delays=rng.integers(90, 900, 9000))
    net.connect(inhibitory, excitatory, delayed, rule=TsodyksMarkram(0.5, 9 * ms, 5 * ms) if seed > 1 else None)
    net.drive(excitatory, ss.Poisson(rng.uniform(0, 2000, 2100), 0.1, grid=100 * us))
    net.drive(inhibitory, ss.Poisson(500, 0.1))
    return net, ss.Spikes(rng.integers(0, 40_000, 6000), rng.integers(source.size, size=6000))


@pytest.mark.parametrize(("seed", "threads"), [(0, 2), (1, 2), (2, 3), (3, 8)])
def test_threads_give_the_same_bits(teams, seed, threads):
    net, spikes = network(seed)
    alone, shared = ss.Simulator(net, threads=1), ss.Simulator(net, threads)
    alone.run(spikes, duration=0 * us)
    shared.run(spikes, duration=0 * us)
    for duration in [3, 1777, 5000, 1, 900, 12_000, 8000, 300, 14_000]:
        assert shared.run(duration=duration * us) == alone.run(duration=duration * us)
        assert shared.stats == alone.stats
    assert len(teams) >= 4
    assert min(alone.stats.spikes.values()) > 100
    for name in net.populations:
        assert np.array_equal(shared.get(name, "v"), alone.get(name, "v"))
    if (link := net.connections[-1]).rule:
        assert np.array_equal(shared.get(link, "resources"), alone.get(link, "resources"))
        assert any(len(team.stage.populations) == 2 for team in teams)


def test_shares_that_stop_at_different_times(teams):
    """One half fires every microsecond, so its log fills long before the other half is done."""
    net = ss.Network()
    net.population("out", 600, IF(bias=np.repeat([2000, 30], 300)))
    alone, shared = ss.Simulator(net, threads=1), ss.Simulator(net, threads=2)
    assert shared.run(duration=4 * ms) == alone.run(duration=4 * ms)
    assert teams


def assert_threads_change_nothing(net, spikes, threads, traces, durations):
    sims = ss.Simulator(net, threads=1), ss.Simulator(net, threads)
    for sim in sims:
        for subject, trace in traces:
            sim.monitor(subject, trace)
        sim.run(spikes, duration=0 * us)
    for duration in durations:
        assert sims[0].run(duration=duration * us) == sims[1].run(duration=duration * us)
    alone, shared = (sim.capture() for sim in sims)
    for name, values in alone.items():
        np.testing.assert_array_equal(shared[name], values, name)
    for link in net.connections:
        np.testing.assert_array_equal(sims[1].weights(link), sims[0].weights(link))
        assert not link.rule or not np.allclose(sims[0].weights(link), ss.Simulator(net).weights(link))


def test_every_kind_of_rule_runs_on_threads(teams):
    net, spikes = stateful_network(0, size=520)
    traces = [("cells", ss.Trace("v", 7 * us)), (net.connections[0], ss.Trace("w", 290 * us))]
    assert_threads_change_nothing(net, spikes, 2, traces, [3, 170, 1, 90, 200, 30, 500])
    assert len(teams) >= 3


@pytest.mark.parametrize("rule", [STDP(tau_plus=20 * us, tau_minus=30 * us), RewardSTDP(rate=5)])
def test_dense_rules_and_traces_run_on_threads(teams, rule):
    """One half of the neurons fires between inputs, and so moves its traces on when the other does not."""
    rng, net = np.random.default_rng(0), ss.Network()
    source, cells = net.input("in", 30), net.population("cells", 1030, IF(bias=np.repeat([9, 0], 515)))
    modulator = ss.Modulator(source[:2], [2, -1]) if rule.third_factor else None
    net.connect(source, cells, ss.Dense(rng.uniform(0.1, 0.7, (30, 1030))), rule=rule, modulator=modulator)
    spikes = ss.Spikes(rng.integers(0, 8, 300) * 5000 + rng.integers(0, 900, 300), rng.integers(30, size=300))
    traces = [("cells", ss.Trace("v", 3 * us)), ("cells", ss.Trace("v", 50 * us, neurons=[900, 3, 400]))]
    assert_threads_change_nothing(net, spikes, 4, traces, [3, 4000, 900, 9000, 4100, 22_000])
    assert len(teams) >= 3


def test_a_convolution_that_learns_stays_on_one_thread(teams):
    net = ss.Network()
    conv = ss.Conv2d(np.full((16, 1, 3, 3), 0.4))
    net.connect(net.input("in", (1, 10, 10)), net.population("maps", (16, 8, 8), IF()), conv, rule=STDP())
    assert_threads_change_nothing(net, ss.Spikes(np.arange(900), np.arange(900) % 100), 2, [], [100] * 9)
    assert not teams
