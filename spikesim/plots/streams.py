"""Input events and spikes as streams of pixels, so that a picture of any number takes flat memory."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from spikesim.data.events import Events
from spikesim.data.raster import Raster
from spikesim.data.spikes import BLOCK_SPIKES
from spikesim.errors import InputError
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME, format_us, to_us

Input = Events | Iterable[Events]

_MAX_SIDE = 1280


class Stream(NamedTuple):
    """Blocks of (times, places), in order of time. A place is a flat index into `shape`."""

    shape: tuple[int, int, int]  # channels, rows, columns
    blocks: Iterator[tuple[Array, Array]]


def input_span(events: Input, start: timedelta | None, stop: timedelta | None) -> tuple[int, int]:
    """The part of [start, stop) that the input covers."""
    low = -MAX_TIME if start is None else to_us(start, "start", minimum=-MAX_TIME)
    high = MAX_TIME if stop is None else to_us(stop, "stop", minimum=-MAX_TIME)
    ends: list[int] = []
    given: Any = events
    # A `Recording`'s blocks need no first pass to find its sensor.
    for chunk in given.blocks() if hasattr(given, "stated_shape") else _chunks(events):
        if len(chunk.t):
            ends = [ends[0] if ends else int(chunk.t[0]), int(chunk.t[-1])]
            if max(low, ends[0]) < high <= ends[-1]:
                break
    if not ends:
        return 0, 1
    if max(low, ends[0]) >= min(high, ends[-1] + 1):
        raise InputError(
            f"nothing lies between start and stop: the input runs from {format_us(ends[0])} to {format_us(ends[-1])}"
        )
    return max(low, ends[0]), min(high, ends[-1] + 1)


def input_stream(events: Input, start: int, stop: int) -> Stream:
    """Events in [start, stop), in two channels: OFF and ON."""
    _, height, width = getattr(events, "shape", None) or next((c.shape for c in _chunks(events)), (2, 1, 1))
    factor, rows, columns = _reduced(height, width)

    def blocks() -> Iterator[tuple[Array, Array]]:
        for chunk in _chunks(events):
            if chunk.shape[1:] != (height, width):
                raise InputError(f"chunks must share one sensor, but {chunk.shape[1:]} follows {(height, width)}")
            low, high = np.searchsorted(chunk.t, [start, stop])
            for first in range(low, high, BLOCK_SPIKES):
                part = slice(first, min(first + BLOCK_SPIKES, high))
                p, y, x = chunk.p[part].astype(np.int32), chunk.y[part] // factor, chunk.x[part] // factor
                yield chunk.t[part], (p * rows + y) * columns + x
            if high < len(chunk):
                return

    return Stream((2, rows, columns), blocks())


def activity_stream(raster: Raster, name: str) -> Stream:
    """A population's spikes with its channels merged. A flat population is folded into a square."""
    size = raster.size(name)
    if is_camera_shaped(raster, name):
        height, width = raster.shapes[name][-2:]
    else:
        width = int(np.ceil(np.sqrt(size)))
        height = -(-size // width)
    factor, rows, columns = _reduced(height, width)

    def places(index: Array) -> Array:
        pixel: Array = index - index // (height * width) * (height * width)  # numpy divides faster than it takes %
        return pixel if factor == 1 else pixel // width // factor * columns + pixel % width // factor

    return Stream((1, rows, columns), ((block.t, places(block.index)) for block in raster.blocks(name)))


def is_camera_shaped(raster: Raster, name: str) -> bool:
    return len(raster.shapes[name]) > 1


def frames(stream: Stream, edges: Array) -> Iterator[Array]:
    """Counts by place between each edge and the next. The edges must cover the stream."""
    frame, done = np.zeros(stream.shape, np.int64), 0
    for t, places in stream.blocks:
        while len(t):
            end = np.searchsorted(t, edges[done + 1])
            np.add.at(frame.reshape(-1), places[:end], 1)
            t, places = t[end:], places[end:]
            if len(t):
                yield frame
                frame, done = np.zeros(stream.shape, np.int64), done + 1
    for _ in range(done, len(edges) - 1):
        yield frame
        frame = np.zeros(stream.shape, np.int64)


def by_polarity(counts: Array) -> Array:
    """Events at each pixel, negative where most were OFF. A difference would hide pixels that had both."""
    off, on = counts
    return np.asarray(np.where(off > on, -1, 1) * (off + on))


def _reduced(height: int, width: int) -> tuple[int, int, int]:
    """How many pixels a side to merge so that a picture stays of screen size, and its rows and columns."""
    factor = -(-max(height, width) // _MAX_SIDE)
    return factor, -(-height // factor), -(-width // factor)


def _chunks(events: Input) -> Iterator[Events]:
    if isinstance(events, Iterator):
        raise InputError("a plot reads its input more than once: give Events, a list of chunks or open_events(path)")
    for chunk in events if isinstance(events, Iterable) and not isinstance(events, np.ndarray) else [events]:
        if isinstance(chunk, np.ndarray):
            yield Events.from_array(chunk)
        elif isinstance(chunk, Events):
            yield chunk
        else:
            raise InputError(f"the input of a plot must be Events or chunks of Events, got {type(events).__name__}")
