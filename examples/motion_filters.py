"""STDP learns motion-selective convolution filters from DVS128 Gesture clips, without labels.

Each pixel reaches the maps through four delays, so a filter is a short film. Polarities are merged: only
timing can tell one direction from its opposite. The filters are then probed with synthetic moving bars.

    python motion_filters.py data/dvs-gesture
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import spikesim as ss
from spikesim import ms
from spikesim.io import load_dataset
from spikesim.learning import STDP
from spikesim.models import LIF, AdaptiveLIF
from spikesim.transforms import Downsample, MergePolarities

FILTERS, SIDE, STRIDE = 8, 9, 2
DELAYS = [0 * ms, 20 * ms, 40 * ms, 60 * ms]
TAU = 10 * ms
STRETCH = 100 * ms  # kernels are normalised this often
ANGLES = np.arange(16) * np.pi / 8  # 0 is rightwards, and a quarter turn is up
SPEED = 80  # of the probe, in pixels a second


def build(kernels, shape, model, rule=None, winner_take_all=None):
    """`kernels` are [filter, delay, y, x]."""
    net = ss.Network()
    retina = net.input("retina", shape)
    steps = [ss.Conv2d(kernels[:, [k]], STRIDE) for k in range(len(DELAYS))]
    maps = net.population("maps", steps[0].output_shape(shape), model, winner_take_all=winner_take_all)
    links = [net.connect(retina, maps, step, delay, rule) for step, delay in zip(steps, DELAYS, strict=True)]
    return ss.Simulator(net), links


def normalised(kernels):
    """Unit length, and zero mean over delays and over space: a filter ignores what stays put or only flickers."""
    kernels = kernels - kernels.mean(axis=1, keepdims=True)
    kernels = kernels - kernels.mean(axis=(2, 3), keepdims=True)
    return kernels / np.sqrt((kernels**2).sum(axis=(1, 2, 3), keepdims=True))


def learn(kernels, clips):
    model = AdaptiveLIF(TAU, threshold=5, refractory=10 * ms, increment=0.5, tau_threshold=2 * ss.second)
    rule = STDP(a_plus=2e-4, a_minus=0, tau_plus=TAU, w_min=-1, w_max=1)
    sim, links = build(kernels, clips.shape, model, rule, ss.WinnerTakeAll("channels", refractory=True))
    for events, _ in clips:
        sim.reset()
        sim.run(events, duration=0 * ms)  # the clip waits in the queue
        while sim.now <= events.t[-1]:
            sim.run(duration=STRETCH)
            kernels = normalised(np.concatenate([sim.weights(link) for link in links], axis=1))
            for k, link in enumerate(links):
                sim.set_weights(link, kernels[:, [k]])
    return kernels


def moving_bar(angle):
    """Synthetic: each pixel gives a few events as a bar passes it at SPEED pixels a second."""
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2
    passing = (x * np.cos(angle) - y * np.sin(angle) + SIDE) / SPEED
    t = np.rint((passing[:, None] + np.linspace(0, 2 / SPEED, 8)) * 1e6)
    return ss.Spikes(t.ravel(), np.repeat(np.arange(SIDE**2), 8))


def tuning(kernels):
    """Each filter's peak potential for each direction, with neither spikes nor competition: [filter, angle]."""
    sim, _ = build(kernels, (1, SIDE, SIDE), LIF(TAU, threshold=1e9))
    trace = sim.monitor("maps", ss.Trace("v", every=1 * ms))
    peaks = []
    for angle in ANGLES:
        sim.reset()
        sim.run(moving_bar(angle))
        peaks.append(trace.values.max(axis=0))
    return np.transpose(peaks)


def preferred_and_opposite(curves):
    rows, best = np.arange(len(curves)), curves.argmax(axis=1)
    return curves[rows, best], curves[rows, (best + len(ANGLES) // 2) % len(ANGLES)]


def draw(kernels, curves, before, path):
    figure = Figure((1.25 * FILTERS + 0.6, 7.4), dpi=100, layout="constrained")
    grid = figure.add_gridspec(len(DELAYS) + 1, FILTERS)
    preferred, opposite = preferred_and_opposite(curves)
    limit, closed = abs(kernels).max(), np.arange(len(ANGLES) + 1) % len(ANGLES)
    for column, number in enumerate(np.argsort(curves.argmax(axis=1), kind="stable")):
        for row, k in enumerate(reversed(range(len(DELAYS)))):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            axes.imshow(kernels[number, k], cmap="RdBu_r", vmin=-limit, vmax=limit)
            axes.set_ylabel("" if column else f"{DELAYS[k] // ms} ms ago")
        axes = figure.add_subplot(grid[-1, column], polar=True)
        axes.fill(ANGLES[closed], curves[number, closed], color="#e8590c", alpha=0.8)
        axes.fill(ANGLES[closed], before[number, closed], color="#475467")
        axes.set(
            xticks=[],
            yticks=[],
            ylim=(0, curves.max()),
            xlabel=f"{preferred[number]:.1f} against {opposite[number]:.1f}",
        )
    figure.suptitle(
        "Filters learned by STDP from Gesture clips: one a column, red excites and blue inhibits.\n"
        "Below: peak response to a synthetic bar by its direction, before (grey) and after learning (orange),\n"
        "and the response to the preferred direction against that to its opposite."
    )
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the DVS128 Gesture folder")
    parser.add_argument("--clips", type=int, default=28, help="how many training clips to watch")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    clips = load_dataset("dvs-gesture", arguments.data, transform=[Downsample(2), MergePolarities()])
    clips = clips.subset(rng.permutation(len(clips))[: arguments.clips])
    start = normalised(rng.normal(size=(FILTERS, len(DELAYS), SIDE, SIDE)))
    learned = learn(start, clips)
    before, after = tuning(start), tuning(learned)
    print("mean peak potential  preferred  opposite  difference")
    for name, curves in [("before learning", before), ("after learning", after)]:
        preferred, opposite = np.mean(preferred_and_opposite(curves), axis=1)
        print(f"{name:19} {preferred:10.2f} {opposite:9.2f} {preferred - opposite:11.2f}")
    print(f"preferred directions, in degrees: {np.sort(np.degrees(ANGLES[after.argmax(axis=1)]))}")
    draw(learned, after, before, "motion_filters.png")
    print("wrote motion_filters.png")


if __name__ == "__main__":
    main()
