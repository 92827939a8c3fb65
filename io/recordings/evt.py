"""Prophesee RAW files in EVT 2.0, 2.1 and 3.0, decoded by faery."""

import re
from collections.abc import Iterator
from pathlib import Path

from spikesim.errors import FormatError
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.prophesee import read_header, stated_sensor
from spikesim.io.recordings.source import Block, Decoded, Source, count_records
from spikesim.io.recordings.through_faery import as_block, faery_errors

_VERSIONS = {"2": "2.0", "20": "2.0", "21": "2.1", "3": "3.0", "30": "3.0"}
_WORD_BYTES = {"2.0": 4, "2.1": 8, "3.0": 2}
_ADDRESSABLE = (2048, 2048)  # coordinates have 11 bits
_PACKET_BYTES = 2**16  # faery reads this much for each packet it yields


def open_evt(path: Path, options: Options) -> Source:
    import faery

    header = read_header(path)
    stated = re.search(r"^% (?:evt |format evt)([\d.]+)", header, re.MULTILINE)
    version = _VERSIONS.get(stated[1].replace(".", "")) if stated else None
    if version is None:
        raise FormatError("its header names none of the encodings we read: EVT 2.0, 2.1 and 3.0")
    size = count_records(path, len(header), _WORD_BYTES[version]) * _WORD_BYTES[version]

    def decode() -> Iterator[Decoded]:
        with faery_errors(), faery.evt.Decoder(path, _ADDRESSABLE, None) as decoder:
            for number, packet in enumerate(decoder, 1):
                events = as_block(packet["events"]) if "events" in packet else Block.join([])
                progress = min(1.0, number * _PACKET_BYTES / max(size, 1))
                yield Decoded(events, len(packet.get("triggers", ())), progress)

    return Source(f"EVT {version}", stated_sensor(header), decode)
