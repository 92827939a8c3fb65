"""Time and peak memory of writing, reading and plotting a large synthetic raster.

Usage: python benchmarks/rasters.py [SPIKES]. The default, 1e8, needs 2.4 GB in the temporary folder.
"""

import io
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from spikesim import Raster, Spikes, ms
from spikesim.io.raster import RasterWriter, read_raster
from spikesim.plots import plot_run

SHAPE = (2, 128, 128)


def write(path: Path, pieces: int, size: int, populations: int = 1) -> None:
    """A spike every microsecond in each population, in pieces of `size`."""
    index = np.random.default_rng(0).integers(0, np.prod(SHAPE), size, np.int32)
    shapes = {f"layer {number}": SHAPE for number in range(populations)}
    with RasterWriter(path, overwrite=True) as writer:
        for start in range(0, pieces * size, size):
            spikes = Spikes.presorted(np.arange(start, start + size), index)
            writer.write(Raster(dict.fromkeys(shapes, spikes), shapes, start, start + size))


def measure(name: str, job: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{name:44} {wall:7.3f} s {cpu:7.3f} s CPU {peak:6.0f} MB peak so far")


def main(spikes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.h5"
        measure("write 10,000 pieces of 10 spikes", lambda: write(path, 10_000, 10))
        measure("write 1,000 pieces of 50 populations", lambda: write(path, 1_000, 10, 50))
        measure(f"write {spikes:,} spikes", lambda: write(path, spikes // 100_000, 100_000))
        middle = spikes // 2000 * ms
        measure("open and count", lambda: read_raster(path).count("layer 0"))
        measure("read 100 ms", lambda: read_raster(path, start=middle, stop=middle + 100 * ms)["layer 0"])
        measure("read 10 neurons", lambda: read_raster(path, neurons=range(0, 10_000, 1_000))["layer 0"])
        measure("plot activity, raster and rate", lambda: plot_run(read_raster(path)).savefig(io.BytesIO()))
        measure("read all", lambda: read_raster(path)["layer 0"])


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 10**8)
