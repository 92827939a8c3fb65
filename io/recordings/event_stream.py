"""Event Stream (`.es`) files from DVS and ATIS cameras, decoded by faery."""

from collections.abc import Iterator
from pathlib import Path

from spikesim.errors import FormatError
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.source import Decoded, Source, header_sensor
from spikesim.io.recordings.through_faery import as_block, faery_errors

_PACKET_BYTES = 2**16  # faery reads this much for each packet it yields


def open_event_stream(path: Path, options: Options) -> Source:
    import faery

    with faery_errors(), faery.es.Decoder(path, 0) as decoder:
        kind, dimensions = decoder.event_type, decoder.dimensions
    if kind not in ("dvs", "atis") or dimensions is None:
        raise FormatError(f"this Event Stream holds {kind} events, not those of a DVS or ATIS camera")
    height, width = header_sensor(dimensions[1], dimensions[0])
    size = path.stat().st_size

    def decode() -> Iterator[Decoded]:
        with faery_errors(), faery.es.Decoder(path, 0) as decoder:
            for number, packet in enumerate(decoder, 1):
                # An ATIS also reports exposure measurements, which are no changes of brightness.
                events = as_block(packet) if kind == "dvs" else as_block(packet[~packet["exposure"]], "polarity")
                events = events._replace(y=height - 1 - events.y)  # the format counts rows from the bottom
                yield Decoded(events, len(packet) - len(events.t), min(1.0, number * _PACKET_BYTES / size))

    return Source(f"Event Stream ({kind.upper()})", (height, width), decode)
