"""Networks to and from the Neuromorphic Intermediate Representation (the `nir` extra)."""

from spikesim.io.nir.files import is_nir
from spikesim.io.nir.reader import read_nir
from spikesim.io.nir.writer import to_nir, write_nir

__all__ = ["is_nir", "read_nir", "to_nir", "write_nir"]
