"""Event Stream (`.es`) files from DVS and ATIS cameras, decoded by faery."""

import struct
from collections.abc import Iterator
from pathlib import Path

from spikesim.errors import FormatError
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.source import Decoded, Source, header_sensor
from spikesim.io.recordings.through_faery import PACKET_BYTES, as_block, using_faery

_HEADER_BYTES = 20
_TIMING_BYTES = {"dvs": b"\xfe\xff", "atis": b"\xfc\xfd\xfe\xff"}  # they pass time between events


def open_event_stream(path: Path, options: Options) -> Source:
    with using_faery() as faery, faery.es.Decoder(path, 0) as decoder:
        kind, dimensions = decoder.event_type, decoder.dimensions
    if kind not in ("dvs", "atis") or dimensions is None:
        raise FormatError(f"this Event Stream holds {kind} events, not those of a DVS or ATIS camera")
    height, width = header_sensor(dimensions[1], dimensions[0])
    size = path.stat().st_size

    def decode() -> Iterator[Decoded]:
        last_pixel = b""
        with using_faery() as faery, faery.es.Decoder(path, 0) as decoder:
            for number, packet in enumerate(decoder, 1):
                if len(packet):
                    last_pixel = struct.pack("<HH", packet["x"][-1], packet["y"][-1])
                # An ATIS also reports exposure measurements, which are no changes of brightness.
                events = as_block(packet) if kind == "dvs" else as_block(packet[~packet["exposure"]], "polarity")
                events = events._replace(y=height - 1 - events.y)  # the format counts rows from the bottom
                yield Decoded(events, len(packet) - len(events.t), min(1.0, number * PACKET_BYTES / size))
        _check_end(path, size, last_pixel, _TIMING_BYTES[kind])

    return Source(f"Event Stream ({kind.upper()})", (height, width), decode)


def _check_end(path: Path, size: int, last_pixel: bytes, timing_bytes: bytes) -> None:
    """faery drops a partial event in silence. A whole file ends with the x and y of its last event."""
    with path.open("rb") as file:
        file.seek(max(_HEADER_BYTES, size - 4096))
        tail = file.read().rstrip(timing_bytes)[-4:]
    if not last_pixel.endswith(tail):
        raise FormatError("truncated: it ends inside an event")
