"""Stream transforms beside tonic's, in millions of events a second of CPU time.

python benchmarks/transforms.py RECORDING
"""

import argparse
import time
import timeit

from tonic import transforms as tonic

from spikesim import ms, us
from spikesim import transforms as ours
from spikesim.io.recordings import read_events


def rate(transform, events):
    """The best of five runs, after one that compiles."""
    once = timeit.timeit(lambda: transform(events), timer=time.process_time, number=1)
    number = max(1, int(0.05 / max(once, 1e-4)))
    runs = timeit.repeat(lambda: transform(events), timer=time.process_time, number=number, repeat=5)
    return len(events) * number / min(runs) / 1e6


def pairs(events):
    _, height, width = events.shape
    size, half = events.shape[::-1], (width // 2, height // 2)
    middle = int(events.t[len(events) // 2])
    return {
        "crop": (ours.Crop(width=half[0], height=half[1]), tonic.CenterCrop(size, half)),
        "downsample": (ours.Downsample(2), tonic.Downsample(spatial_factor=0.5)),
        "merge polarities": (ours.MergePolarities(), tonic.MergePolarities()),
        "slice": (ours.Slice(until=middle * us), tonic.CropTime(max=middle - 1)),
        "hot pixels": (ours.DropHotPixels(50), tonic.DropPixel(hot_pixel_frequency=50)),
        "background filter": (ours.BackgroundFilter(10 * ms), tonic.Denoise(10_000)),
        "flip": (ours.Flip(), tonic.RandomFlipLR(size, p=1)),
        "time scale": (ours.TimeScale(0.8), tonic.TimeSkew(0.8)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    events = read_events(parser.parse_args().recording)
    array = events.to_array()  # tonic is timed on its own kind of array, with no conversion
    print(f"{events}\n\n| Million events/s | spikesim | tonic |\n|---|---|---|")
    for name, (our_step, their_step) in pairs(events).items():
        print(f"| {name} | {rate(our_step, events):,.0f} | {rate(their_step, array):,.1f} |")


if __name__ == "__main__":
    main()
