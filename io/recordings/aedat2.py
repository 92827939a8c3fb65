"""AEDAT 1.0 and 2.0, as jAER writes them: `#` lines, then big-endian records of address and 32-bit time."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from spikesim.checks import Array
from spikesim.errors import FormatError
from spikesim.io.recordings.options import GIVE_SHAPE, Options, Sensor
from spikesim.io.recordings.sensors import DVS128, sensor_named
from spikesim.io.recordings.source import Block, Source, bits, header_lines, keep, record_decoder

_RECORD_1 = np.dtype([("address", ">u2"), ("time", ">u4")])
_RECORD_2 = np.dtype([("address", ">u4"), ("time", ">u4")])


def open_version_1(path: Path, options: Options) -> Source:
    header = _header(path, _RECORD_1.itemsize)
    return Source("AEDAT 1.0 (DVS128)", DVS128, record_decoder(path, len(header), _RECORD_1, _dvs128), 32)


def open_version_2(path: Path, options: Options) -> Source:
    header = _header(path, _RECORD_2.itemsize)
    named = re.search(r"^#\s*AEChip:\s*(?:\S*\.)?(\S+)", header.decode("ascii", "replace"), re.MULTILINE)
    chip = named[1] if named else ""
    sensor = sensor_named(chip)
    if "davis" not in chip.lower() and (sensor == DVS128 or (not chip and _fits_dvs128(path, len(header)))):
        camera, sensor, decode = "DVS128", DVS128, _dvs128
    elif sensor := options.sensor or sensor:
        camera, decode = "DAVIS", partial(_davis, sensor)
    else:
        doubt = f"its sensor, {chip!r}, is not one we know" if chip else "it names no sensor and is no DVS128's"
        raise FormatError(f"{doubt}; if it is from a DAVIS, {GIVE_SHAPE}")
    return Source(f"AEDAT 2.0 ({camera})", sensor, record_decoder(path, len(header), _RECORD_2, decode), 32)


def _header(path: Path, record_bytes: int) -> bytes:
    """The text before the records.

    A record can start with `#` and hold a line feed. So a last line that is no longer than a record and not
    ASCII is data, and one that is either of these is data if only that leaves whole records.
    """
    lines = header_lines(path, b"#", last=b"#end of ascii header")
    header = b"".join(lines)
    size, end = path.stat().st_size, len(header)
    for line in reversed(lines):
        signs_of_data = (len(line) <= record_bytes) + (not line.isascii())
        if signs_of_data < (1 if (size - end) % record_bytes else 2):
            break
        end -= len(line)
    return header if (size - end) % record_bytes else header[:end]


def _dvs128(records: Array) -> Block:
    address = records["address"].astype(np.uint32)
    address, time = keep(address & 0x8000_8000 == 0, address, records["time"])
    # Both axes are mirrored and 0 means ON, so every field is the complement of its bits.
    word = ~address.astype(np.uint16)
    return Block(time.astype(np.int64), bits(word, 1, 7), bits(word, 8, 7), bits(word, 0, 1, np.int8))


def _fits_dvs128(path: Path, offset: int) -> bool:
    """A DVS128 leaves bits 16 to 30 of an address clear, and a DAVIS hardly ever does."""
    addresses = np.fromfile(path, _RECORD_2, count=1000, offset=offset)["address"]
    return bool(2 * np.count_nonzero(addresses & 0x7FFF_0000) <= len(addresses))


def _davis(sensor: Sensor, records: Array) -> Block:
    height, width = sensor
    address = records["address"].astype(np.uint32)
    # Bit 31 marks frame and IMU words, bit 10 external inputs.
    address, time = keep(address & 0x8000_0400 == 0, address, records["time"])
    x, y = width - 1 - bits(address, 12, 10), height - 1 - bits(address, 22, 9)
    return Block(time.astype(np.int64), x, y, bits(address, 11, 1, np.int8))
