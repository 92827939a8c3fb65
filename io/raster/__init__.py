"""Rasters as HDF5 files in SONATA's spike layout."""

from spikesim.io.raster.reader import describe_readings, open_readings, read_raster, read_readings
from spikesim.io.raster.writer import RasterWriter, write_raster

__all__ = ["RasterWriter", "describe_readings", "open_readings", "read_raster", "read_readings", "write_raster"]
