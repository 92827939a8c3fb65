"""idx: two zero bytes, a type code, the number of dimensions, their big-endian sizes, then the values."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spikesim.errors import FormatError

MAX_BYTES = 2**31  # EMNIST, the largest of the family, has 547 MB

_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTE = 0x08


def read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    """A read-only array of bytes. Content tells compression: browsers unpack a .gz and keep its name."""
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        try:
            header = file.read(4 + 4 * dimensions)
            if len(header) < 4 + 4 * dimensions:
                raise FormatError(f"{path} is empty or cut short")
            if header[:4] != bytes([0, 0, _UNSIGNED_BYTE, dimensions]):
                raise FormatError(f"{path} is not an idx file of {dimensions}-dimensional unsigned bytes")
            shape = struct.unpack(f">{dimensions}I", header[4:])
            size = math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise FormatError(f"{path} claims the shape {shape}, but an idx file may hold 1 byte to 2 GiB")
            values = file.read(size + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(f"{path} is cut short or damaged ({error})") from error
    if len(values) != size:
        fault = "is cut short" if len(values) < size else "is too long"
        raise FormatError(f"{path} {fault} for the shape {shape} in its header")
    return np.frombuffer(values, np.uint8).reshape(shape)
