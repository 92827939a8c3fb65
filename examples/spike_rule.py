"""A spike rule of your own: triplet STDP (Pfister and Gerstner 2006).

Pairs of spikes are repeated at several frequencies. Under the triplet rule, potentiation grows with
frequency, as it does in cortex; under the pair rule it falls.

    python spike_rule.py
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

import spikesim as ss
from spikesim import ms
from spikesim.learning import STDP
from spikesim.models import IF


@dataclass(frozen=True)
class TripletSTDP(ss.SpikeRule):
    """Depression needs one earlier postsynaptic spike. Potentiation needs an arrival and such a spike."""

    a_plus: float = 0.0065
    a_minus: float = 0.0071
    tau_plus: timedelta = 16.8 * ms
    tau_minus: timedelta = 33.7 * ms
    tau_slow: timedelta = 114 * ms

    pre_traces = {"fast": ss.SpikeTrace("tau_plus")}
    post_traces = {"fast": ss.SpikeTrace("tau_minus"), "slow": ss.SpikeTrace("tau_slow")}

    @staticmethod
    def on_arrival(w, pre, post, rule):
        return max(w - rule.a_minus * post.fast, 0.0)

    @staticmethod
    def on_post(w, pre, post, rule):
        return w + rule.a_plus * pre.fast * post.slow


def weight_change(rule, frequency_hz, pairs=60, lag_us=10_000):
    """A teacher makes the neuron fire `lag_us` after each arrival."""
    net = ss.Network(dtype=np.float64)
    neuron = net.population("neuron", 1, IF(threshold=1000))
    synapse = net.connect(net.input("pre", 1), neuron, ss.Dense([[0.5]]), rule=rule)
    net.connect(net.input("teacher", 1), neuron, ss.Dense([[1000]]))
    t, index = np.arange(pairs) * round(1e6 / frequency_hz), np.zeros(pairs, int)
    sim = ss.Simulator(net)
    sim.run({"pre": ss.Spikes(t, index), "teacher": ss.Spikes(t + lag_us, index)})
    return sim.weights(synapse).item() - 0.5


if __name__ == "__main__":
    print("frequency  triplet     pair")
    for hz in (1, 10, 20, 40, 50):
        print(f"{hz:6} Hz {weight_change(TripletSTDP(), hz):+8.3f} {weight_change(STDP(), hz):+8.3f}")
