"""Prophesee RAW files in EVT 2.0 and 3.0.

faery decodes the pixels. It hides steps back in time, taking each for a wrap in EVT 2 and stopping the clock
in EVT 3, so the camera's own times are recovered here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spikesim.checks import Array
from spikesim.errors import FormatError
from spikesim.io.recordings.options import Options
from spikesim.io.recordings.prophesee import read_header, stated_sensor
from spikesim.io.recordings.source import BLOCK_SIZE, Block, Decoded, Source, count_records
from spikesim.io.recordings.through_faery import PACKET_BYTES, as_block, using_faery

_ADDRESSABLE = (2048, 2048)  # coordinates have 11 bits
_EVT2_CLOCK_BITS = 34

# An EVT 3 word is a 4-bit type and 12 bits of data. Time is 24 bits, sent as a high and a low half.
_ONE_PIXEL, _TWELVE_PIXELS, _EIGHT_PIXELS, _TIME_LOW, _TIME_HIGH = 2, 4, 5, 6, 8
_HIGH_PERIOD = 2**12
_MAX_HIGH_PAUSE = 2**8  # about a second; a camera sends every value of the high half, even in the dark


def open_evt(path: Path, options: Options) -> Source:
    header = read_header(path)
    stated = re.search(r"^% (?:evt |format evt)([23])(?:\.?0)?(?![\d.])", header, re.MULTILINE)
    if stated is None:
        raise FormatError("its header names neither of the encodings we read, EVT 2.0 and EVT 3.0")
    word_bytes = 4 if stated[1] == "2" else 2
    size = count_records(path, len(header), word_bytes) * word_bytes

    def decode_evt2() -> Iterator[Decoded]:
        for decoded in _packets(path, size):
            decoded.events.t[:] &= (1 << _EVT2_CLOCK_BITS) - 1
            yield decoded

    def decode_evt3() -> Iterator[Decoded]:
        times = _evt3_times(path, len(header), options.clock_reset == "wrap")
        waiting = np.empty(0, np.int64)
        for events, skipped, progress, _ in _packets(path, size):
            count, wraps = len(events.t), 0
            while len(waiting) < count and (more := next(times, None)):
                waiting, wraps = np.concatenate([waiting, more[0]]), wraps + more[1]
            if len(waiting) < count:
                raise FormatError("damaged: its pixels and its times do not match")
            yield Decoded(events._replace(t=waiting[:count]), skipped, progress, wraps)
            waiting = waiting[count:]
        if len(waiting) or any(len(t) for t, _ in times):
            raise FormatError("damaged: some of its events are outside the sensor")

    if stated[1] == "2":
        return Source("EVT 2.0", stated_sensor(header), decode_evt2, _EVT2_CLOCK_BITS)
    return Source("EVT 3.0", stated_sensor(header), decode_evt3)


def _packets(path: Path, size: int) -> Iterator[Decoded]:
    with using_faery() as faery, faery.evt.Decoder(path, _ADDRESSABLE, None) as decoder:
        for number, packet in enumerate(decoder, 1):
            events = as_block(packet["events"]) if "events" in packet else Block.join([])
            yield Decoded(events, len(packet.get("triggers", ())), min(1.0, number * PACKET_BYTES / max(size, 1)))


def _events_per_word() -> Array:
    """How many events each of the 2^16 words stands for: a vector word has one for each set bit."""
    set_bits = np.unpackbits(np.arange(2**12, dtype=np.uint16).view(np.uint8)).reshape(-1, 16).sum(axis=1)
    table = np.zeros((16, 2**12), np.uint8)
    table[_ONE_PIXEL], table[_TWELVE_PIXELS], table[_EIGHT_PIXELS] = 1, set_bits, np.tile(set_bits[:256], 16)
    return table.ravel()


def _evt3_times(path: Path, offset: int, long_pauses: bool) -> Iterator[tuple[Array, int]]:
    """For each stretch of the file, the time of every event and the number of wraps undone."""
    events_per_word = _events_per_word()
    longest_pause = _HIGH_PERIOD // 2 if long_pauses else _MAX_HIGH_PAUSE
    now = 0
    with path.open("rb") as file:
        file.seek(offset)
        while data := file.read(2 * BLOCK_SIZE):
            words = np.frombuffer(data, "<u2", len(data) // 2)
            kinds = words >> 12
            at = np.flatnonzero((kinds == _TIME_LOW) | (kinds == _TIME_HIGH))
            values, is_high = (words[at] & 0xFFF).astype(np.int64), kinds[at] == _TIME_HIGH
            steps = np.zeros_like(values)
            steps[is_high] = np.diff(values[is_high], prepend=(now >> 12) % _HIGH_PERIOD)
            wrapped = steps <= longest_pause - _HIGH_PERIOD
            highs = (now >> 12) + np.cumsum(steps + wrapped * _HIGH_PERIOD)
            # The low half starts from 0 at each new high half and, as in faery, never falls until the next.
            ticks = np.cumsum(steps != 0) << 12
            lows = np.maximum.accumulate(np.maximum(ticks | values * ~is_high, now & 0xFFF)) & 0xFFF
            times = np.append(now, highs << 12 | lows)
            events_so_far = np.cumsum(events_per_word.take(words), dtype=np.int32)
            counts = np.diff(events_so_far[at], prepend=0, append=events_so_far[-1:])
            now = int(times[-1])
            yield np.repeat(times, counts), int(wrapped.sum())
