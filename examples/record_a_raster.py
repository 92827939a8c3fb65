"""Runs a recording through a small recurrent network, and writes run.h5 and run.png.

    python record_a_raster.py [RECORDING]

It also serves as a network for the command line: spikesim run RECORDING -o run.h5 --network record_a_raster.py
"""

import math
import sys

import numpy as np

import spikesim as ss
from spikesim import ms, plots, second
from spikesim.io import RasterWriter, read_events, read_raster
from spikesim.models import LIF
from spikesim.synthetic import moving_shape


def build(input_shape):
    """Random receptive fields on a pooled image, with mutual inhibition."""
    rng, net = np.random.default_rng(0), ss.Network(seed=0)
    retina = net.input("retina", shape=input_shape)
    hidden = net.population("hidden", 200, LIF(tau=20 * ms, threshold=1.0, refractory=2 * ms))
    pool = ss.SumPool2d(8)
    tiles = math.prod(pool.output_shape(retina.shape))
    net.connect(retina, hidden, [pool, ss.Dense(rng.normal(0, 0.02, (tiles, 200)))])
    net.connect(hidden, hidden, ss.Dense(-0.02 * rng.random((200, 200))), delay=1 * ms)
    return net


if __name__ == "__main__":
    title = sys.argv[1] if len(sys.argv) > 1 else "a synthetic stream"
    events = read_events(sys.argv[1]) if len(sys.argv) > 1 else moving_shape(3 * second)

    sim = ss.Simulator(build(events.shape))
    trace = sim.monitor("hidden", ss.Trace("v", every=1 * ms, neurons=[0, 1]))
    with RasterWriter("run.h5") as out:
        sim.run({"retina": events}, record=out)

    raster = read_raster("run.h5")
    print(f"{len(events):,} events of {title} gave {len(raster['hidden']):,} spikes")
    plots.plot_run(raster, events, {trace.name: trace.readings}, title=title).savefig("run.png")
