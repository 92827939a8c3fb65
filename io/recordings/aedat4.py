"""AEDAT 4.0, as iniVation's DV writes it, decoded by faery.

faery trusts the sizes in a file and takes an early end for the end, so the framing is checked here first.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from spikesim.errors import FormatError
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.source import MAX_HEADER_BYTES, Block, Decoded, Source, header_sensor
from spikesim.io.recordings.through_faery import as_block, using_faery

_MARK_BYTES = len(b"#!AER-DAT4.0\r\n")
_PACKET = struct.Struct("<iI")  # stream, bytes that follow


def open_aedat4(path: Path, options: Options) -> Source:
    with path.open("rb") as file:
        packets = _count_packets(file, path.stat().st_size)
    with using_faery() as faery, faery.aedat.Decoder(path) as decoder:
        cameras = {str(track.id): track.dimensions for track in decoder.tracks() if track.data_type == "events"}
    if not cameras:
        raise FormatError("this AEDAT 4 file has no stream of events")
    stream = options.stream or (next(iter(cameras)) if len(cameras) == 1 else "")
    if (dimensions := cameras.get(stream)) is None:
        raise FormatError(f"its streams of events are {', '.join(cameras)}: give one as stream (--stream)")

    def decode() -> Iterator[Decoded]:
        with using_faery() as faery, faery.aedat.Decoder(path) as decoder:
            for number, (track, packet) in enumerate(decoder, 1):
                if not isinstance(packet, np.ndarray):  # a frame
                    yield Decoded(Block.join([]), 1, number / packets)
                elif str(track.id) == stream:
                    yield Decoded(as_block(packet), 0, number / packets)
                else:
                    yield Decoded(Block.join([]), len(packet), number / packets)

    return Source("AEDAT 4.0", header_sensor(dimensions[1], dimensions[0]), decode)


def _count_packets(file: BinaryIO, size: int) -> int:
    file.seek(_MARK_BYTES)
    header_bytes = int.from_bytes(file.read(4), "little")
    position = _MARK_BYTES + 4 + header_bytes
    if position > size or header_bytes > MAX_HEADER_BYTES:
        raise FormatError(f"truncated or damaged: its header claims {header_bytes:,} bytes, in a file of {size:,}")
    index_at = _index_position(file.read(header_bytes))
    end = size if index_at < 0 else index_at
    if end > size:
        raise FormatError(f"truncated: its packets should run to byte {end:,}, but it has {size:,}")
    packets = 0
    while position + _PACKET.size <= end:
        file.seek(position)
        position += _PACKET.size + _PACKET.unpack(file.read(_PACKET.size))[1]
        packets += 1
    if position != end:
        raise FormatError(f"truncated or damaged: its packets should end at byte {end:,}, not {position:,}")
    return packets


def _index_position(header: bytes) -> int:
    """Where the index that follows the packets starts, or -1.

    The header is a FlatBuffers table of compression, that position and an XML description. All three are read
    here, because faery aborts the process on a field out of bounds or a description that is not UTF-8.
    """

    def number(kind: str, at: int) -> int:
        if at < 0:
            raise ValueError("an offset before the header")
        return int(struct.unpack_from(f"<{kind}", header, at)[0])

    try:
        table = number("I", 0)
        layout = table - number("i", table)
        compression, index, description = (
            number("H", layout + entry) if entry < number("H", layout) else 0 for entry in (4, 6, 8)
        )
        number("i", table + compression)
        text = table + description + number("I", table + description)
        struct.unpack_from(f"{number('I', text)}s", header, text + 4)[0].decode()
        return number("q", table + index) if index else -1
    except (struct.error, ValueError) as error:
        raise FormatError("damaged: its header cannot be decoded") from error
