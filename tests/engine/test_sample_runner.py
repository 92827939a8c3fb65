"""Samples that are run together in a kernel give what `Simulator.run` gives for each."""

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms, us
from spikesim.engine.sample_runner import Request, SampleRunner
from spikesim.errors import InputError
from spikesim.models import IF, LIF

SIZE = 40


def simulator(model):
    rng, net = np.random.default_rng(0), ss.Network()
    source, hidden, out = net.input("in", SIZE), net.population("hidden", 64, model), net.population("out", 5, model)
    net.connect(source, hidden, ss.Dense(rng.uniform(0, 0.3, (SIZE, 64))))
    net.connect(hidden, out, ss.Dense(rng.normal(0.02, 0.1, (64, 5))), delay=2 * ms)
    sim = ss.Simulator(net, threads=1)
    sim.monitor("out", ss.Trace("v", 3 * ms))
    sim.monitor("hidden", ss.Window(10 * ms, 5 * ms))
    return sim


def sample(seed, count, start=0):
    rng = np.random.default_rng(seed)
    return ss.Spikes(start + rng.integers(0, 50_000, count), rng.integers(0, SIZE, count))


@pytest.mark.parametrize(("model", "most_by_python"), [(LIF(20 * ms), 8), (IF(reset="subtract"), 20)])
def test_the_same_bits_as_one_run_at_a_time(model, most_by_python, monkeypatch):
    requests = [Request(sample(k, 300, 7 * k), 7 * k, [None, 30_000, 60_000][k % 3]) for k in range(30)]
    requests[4] = Request(ss.Spikes([], []), None, 20_000)
    requests[9] = Request(sample(9, 40_000), None, None)  # it fills the buffers, so Python takes over in mid-run
    backwards = requests[13].input
    requests[13] = Request(ss.Spikes.presorted(backwards.t[::-1].copy(), backwards.index[::-1].copy()), 0, 60_000)
    by_python, go_on = [], SampleRunner._go_on
    monkeypatch.setattr(SampleRunner, "_go_on", lambda self, *a: by_python.append(self._job.begun) or go_on(self, *a))
    responses, sim = simulator(model).sample_runner(["in", "hidden", "out"], "out").run(requests), simulator(model)
    assert set(by_python) == {0, 1}
    assert len(by_python) <= most_by_python
    assert sum(len(each.spikes["out"]) for each in responses) > 500
    for (spikes, start, duration, _), response in zip(requests, responses, strict=True):
        sim.reset()
        raster = sim.run(
            spikes, start=(start or 0) * us, duration=duration and duration * us, keep=list(response.spikes)
        )
        assert (response.start, response.stop, response.stats) == (raster.start, raster.stop, sim.stats)
        assert response.spikes == dict(raster.spikes)
        wanted = [*(values for monitor in sim.monitors.values() for values in monitor.arrays), sim.get("out", "v")]
        for found, expected in zip([*response.readings, response.potentials], wanted, strict=True):
            np.testing.assert_array_equal(found, expected)


def test_a_bad_sample_is_refused_and_the_runner_goes_on():
    runner, good = simulator(LIF(20 * ms)).sample_runner(["hidden"]), Request(sample(0, 300), None, None)
    first = runner.run([good] * 3)[-1]
    with pytest.raises(InputError, match="index"):
        runner.run([good, Request(ss.Spikes([0, 5], [1, SIZE]), None, None)])
    with pytest.raises(InputError, match="earlier than the clock"):
        runner.run([good, Request(ss.Spikes([0], [1]), 10, 1000)])
    assert runner.run([good])[0].spikes == first.spikes
