"""Recordings, data sets, rasters, saved networks and checkpoints."""

from spikesim.io.datasets import load_dataset
from spikesim.io.network import load_network, save_network
from spikesim.io.nir import read_nir, to_nir, write_nir
from spikesim.io.nwb import to_neo, write_nwb
from spikesim.io.raster import RasterWriter, read_raster, read_readings, write_raster
from spikesim.io.recordings import ReadOptions, Recording, open_events, read_events
from spikesim.io.simulation import load_checkpoint, save_checkpoint

__all__ = [
    "RasterWriter",
    "ReadOptions",
    "Recording",
    "load_checkpoint",
    "load_dataset",
    "load_network",
    "open_events",
    "read_events",
    "read_nir",
    "read_raster",
    "read_readings",
    "save_checkpoint",
    "save_network",
    "to_neo",
    "to_nir",
    "write_nir",
    "write_nwb",
    "write_raster",
]
