"""Records an hour of DVS128 stream through the built-in network, and reports the process's peak memory as it goes.

Usage: python benchmarks/hour.py RECORDING [MINUTES]. The recording is played over and over. An hour of a DVS128
Gesture clip needs about 1.5 GB in the temporary folder.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import spikesim as ss
from spikesim.cli import built_in
from spikesim.io import RasterWriter, read_events, read_raster

MINUTE_US = 60_000_000


def looped(clip: ss.Events, minutes: int) -> Iterator[ss.Events]:
    length, reported = int(clip.t[-1] - clip.t[0]) + 1, 0
    for shift in range(0, minutes * MINUTE_US, length):
        yield ss.Events(clip.t + shift, clip.x, clip.y, clip.p, clip.shape)
        if (minute := (shift + length) // MINUTE_US) > reported and (minute in (1, minutes) or minute % 10 == 0):
            peak, reported = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, minute
            print(f"{minute:4} min  peak memory {peak:.0f} MiB", flush=True)


if __name__ == "__main__":
    clip, minutes = read_events(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 60
    sim = ss.Simulator(built_in.build(clip.shape), threads=1)
    with tempfile.TemporaryDirectory() as folder:
        path, began = Path(folder, "hour.h5"), time.process_time()
        with RasterWriter(path) as writer:
            sim.run(looped(clip, minutes), record=writer)
        seconds, raster = time.process_time() - began, read_raster(path)
        spikes = sum(raster.count(name) for name in raster)
        size = path.stat().st_size / 1e9
        print(f"{sim.stats.events:,} events, {spikes:,} spikes, {size:.2f} GB, {seconds:.0f} s of CPU")
