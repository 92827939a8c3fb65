"""Tells what a file given to a command holds."""

from collections.abc import Collection
from pathlib import Path

from spikesim.errors import FormatError

_HDF5_MARK = b"\x89HDF\r\n\x1a\n"


def kind_of(path: Path, known: Collection[str]) -> str:
    """One of `known`: the kind stamped on a file of ours, "raster" for SONATA, "NIR graph", or else "recording"."""
    with path.open("rb") as file:
        if file.read(len(_HDF5_MARK)) != _HDF5_MARK:
            return "recording"
    from spikesim.io import hdf5
    from spikesim.io.nir.files import is_nir

    kind = hdf5.kind_of(path) or ("NIR graph" if is_nir(path) else "recording")
    if kind not in known:
        found = kind if kind == "NIR graph" else f"spikesim {kind} file"
        raise FormatError(f"{path} is a {found}; here it must be a {' or a '.join(known)}")
    return kind
