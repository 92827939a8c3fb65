"""The input codes compared on MNIST, by accuracy, latency and spike count.

For each code, the same small network is trained by FO-STDGD for one epoch, on samples of 100 ms.

    python compare_codes.py data/mnist
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from spikesim import ms
from spikesim.coding import ENCODERS
from spikesim.experiments import Trainer, build_classifier
from spikesim.io import load_dataset
from spikesim.learning import FOSTDGD

COLUMNS = ["accuracy (%)", "time to decision (ms)", "input spikes", "network spikes"]


def rule_for(encoder, train):
    """An output can fire only when input arrives, so it is asked to fire at 40% of those times, in one window."""
    rng = np.random.default_rng(0)
    chances = np.mean([len(np.unique(encoder.encode(image, rng).t)) for image, _ in train[:50]])
    return FOSTDGD(window=encoder.duration, target_rate=0.4 * chances / (encoder.duration / ms))


def measure(encoder, train, test):
    """The time to decision is when the winning class takes the lead in spikes for good."""
    rule = rule_for(encoder, train)
    trainer = Trainer(build_classifier(rule, train, hidden=[200], encoder=encoder), rule)
    trainer.fit(train, epochs=1)
    result = trainer.evaluate(test)
    latency = np.nan if result.time_to_decision is None else result.time_to_decision / ms
    return [100 * result.accuracy, latency, result.input_events, sum(result.spikes.values())]


def draw(encoders, image, table, path):
    figure = Figure((11, 5), dpi=100, layout="constrained")
    top, bottom = figure.subfigures(2)
    for axes, (name, encoder) in zip(top.subplots(1, len(encoders)), encoders.items(), strict=True):
        spikes = encoder.encode(image, np.random.default_rng(0))
        axes.plot(spikes.t / 1000, spikes.index % image.size, ".", markersize=1, color="#1d2433")
        axes.set(title=name, xlabel="ms", xlim=(-2, 102), ylim=(image.size, 0), yticks=[])
    top.supylabel("pixel of one digit", fontsize=10)
    for axes, heading, values in zip(bottom.subplots(1, len(COLUMNS), sharey=True), COLUMNS, table.T, strict=True):
        axes.bar_label(axes.barh(list(encoders), values, color="#1c6fd1"), fmt="{:,.1f}", padding=3)
        axes.set(title=heading, xticks=[], ylim=(len(encoders) - 0.5, -0.5))
        axes.margins(x=0.35)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the MNIST folder")
    parser.add_argument("--samples", type=int, default=60_000, help="at most this many, to train on and to test on")
    arguments = parser.parse_args()
    train, test = (load_dataset("mnist", arguments.data, split)[: arguments.samples] for split in ("train", "test"))
    encoders, rows = {name: kind(100 * ms) for name, kind in ENCODERS.items()}, []
    print(f"{'code':12}" + "".join(f"{heading:>23}" for heading in COLUMNS))
    for name, encoder in encoders.items():
        rows.append(measure(encoder, train, test))
        print(f"{name:12}" + "".join(f"{value:23,.1f}" for value in rows[-1]), flush=True)
    draw(encoders, test[0][0], np.array(rows), "compare_codes.png")
    print("wrote compare_codes.png")


if __name__ == "__main__":
    main()
