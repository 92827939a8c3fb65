"""Figure 8 of Yang, Voyles, Zhang and Nawrocki (2025): the output potentials in the first 10 ms of three digits.

python examples/figure8.py data/mnist
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import spikesim as ss
from spikesim import ms
from spikesim.coding import Rate
from spikesim.experiments import Experiment, plan, run_trial
from spikesim.io import load_dataset

DIGITS, SHOWN = (1, 8, 9), 10 * ms

parser = argparse.ArgumentParser(description="Train at two fractional orders, and draw the output potentials.")
parser.add_argument("data", help="the MNIST folder")
parser.add_argument("--samples", type=int, help="train and test on only this many")
arguments = parser.parse_args()
limits = {"train_limit": arguments.samples, "test_limit": arguments.samples}
variants = plan(Experiment.read(Path(__file__).with_suffix(".toml"), data=arguments.data, **limits))
test = load_dataset("mnist", arguments.data, "test")[: arguments.samples or 1000]
encoder = Rate(100 * ms)

figure = Figure((9, 2.2 * len(variants)), layout="constrained")
for variant, panels in zip(variants, figure.subplots(len(variants), len(DIGITS), sharex=True), strict=True):
    result = run_trial(variant.settings(seed=0))
    sim = ss.Simulator(result.network)
    trace = sim.monitor("output", ss.Trace("v", every=1 * ms))
    latencies = []
    for number, (image, label) in enumerate(test):
        sim.reset()
        spikes = sim.run(encoder.encode(image, np.random.default_rng(number)), duration=encoder.duration)["output"]
        own = spikes.t[spikes.index == label] / 1000
        latencies.extend(own[:1])
        if label in DIGITS and label not in test.labels[:number]:
            axes, early = panels[DIGITS.index(label)], trace.t <= SHOWN / ss.us
            axes.plot(trace.t[early] / 1000, trace.values[early], color="silver", linewidth=0.8)
            axes.plot(trace.t[early] / 1000, trace.values[early, label], color="crimson")
            own = own[own <= SHOWN / ms]
            axes.plot(own, np.full(len(own), result.settings.recipe().rule.threshold), "v", color="crimson")
            axes.set_title(f"alpha {variant.values['alpha']}, digit {label}", fontsize=10)
    print(
        f"{variant.label}: {result.test.accuracy:.2%} right. The target fires for {len(latencies)} of {len(test)} "
        f"samples, first after {np.mean(latencies):.1f} ms on average"
    )
figure.supxlabel("time (ms). The target is red, with a triangle at each spike", fontsize=10)
figure.supylabel("potential, after any reset", fontsize=10)
figure.savefig("figure8.png", dpi=100)
