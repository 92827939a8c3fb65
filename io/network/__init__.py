"""Networks as HDF5 files."""

from spikesim.io.network.description import load_network, save_network

__all__ = ["load_network", "save_network"]
