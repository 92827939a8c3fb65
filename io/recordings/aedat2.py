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
    sensor = sensor_named(chip) or options.sensor or (None if chip else DVS128)
    if sensor is None:
        raise FormatError(f"its sensor, {chip!r}, is not one we know; if it is a DAVIS, {GIVE_SHAPE}")
    if sensor == DVS128 and "davis" not in chip.lower():
        camera, decode = "DVS128", _dvs128 if chip else _presumed_dvs128
    else:
        camera, decode = "DAVIS", partial(_davis, options.sensor or sensor)
    return Source(f"AEDAT 2.0 ({camera})", sensor, record_decoder(path, len(header), _RECORD_2, decode), 32)


def _header(path: Path, record_bytes: int) -> bytes:
    """The text before the records.

    A record can start with `#` and hold a line feed. So a last line that is very short or not ASCII is taken
    for data if only that leaves whole records.
    """
    lines = header_lines(path, b"#", last=b"#end of ascii header")
    header = b"".join(lines)
    size, end = path.stat().st_size, len(header)
    while (size - end) % record_bytes and lines and (len(lines[-1]) <= record_bytes or not lines[-1].isascii()):
        end -= len(lines.pop())
    return header if (size - end) % record_bytes else header[:end]


def _dvs128(records: Array) -> Block:
    address = records["address"].astype(np.uint32)
    address, time = keep(address & 0x8000_8000 == 0, address, records["time"])
    # Both axes are mirrored and 0 means ON, so every field is the complement of its bits.
    word = ~address.astype(np.uint16)
    return Block(time.astype(np.int64), bits(word, 1, 7), bits(word, 8, 7), bits(word, 0, 1, np.int8))


def _presumed_dvs128(records: Array) -> Block:
    if 2 * np.count_nonzero(records["address"] & 0x7FFF_0000) > len(records):
        raise FormatError(f"its header names no sensor and its events are no DVS128's; for a DAVIS, {GIVE_SHAPE}")
    return _dvs128(records)


def _davis(sensor: Sensor, records: Array) -> Block:
    height, width = sensor
    address = records["address"].astype(np.uint32)
    # Bit 31 marks frame and IMU words, bit 10 external inputs.
    address, time = keep(address & 0x8000_0400 == 0, address, records["time"])
    x, y = width - 1 - bits(address, 12, 10), height - 1 - bits(address, 22, 9)
    return Block(time.astype(np.int64), x, y, bits(address, 11, 1, np.int8))
