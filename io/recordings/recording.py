"""A recording as a stream of checked, time-ordered events, whatever its format."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Unpack

from spikesim.data.events import Events
from spikesim.errors import FormatError, located
from spikesim.io.recordings.clock import Clock
from spikesim.io.recordings.formats import open_source
from spikesim.io.recordings.options import GIVE_SHAPE, Options, ReadOptions
from spikesim.io.recordings.source import Block, Decoded
from spikesim.io.recordings.strays import Strays
from spikesim.support import checks

CHUNK_SIZE = 2**16


def read_events(path: str | PathLike[str], **options: Unpack[ReadOptions]) -> Events:
    """Read all the events of a camera's recording into memory.

    The format is found from the file: AEDAT 1.0, 2.0, 3.1 or 4.0, EVT 2.0 or 3.0, Prophesee DAT, Event Stream,
    N-MNIST, NumPy, HDF5 or text.

    Args:
        path: The recording.
        **options: `shape`, `time_unit`, `columns`, `clock_reset` and `stream`, as in `ReadOptions`.

    Returns:
        The events in order of time, in microseconds on the file's own clock.

    Examples:
        >>> np.savetxt("events.csv", [[0, 1, 2, 1], [40, 3, 0, 0]], "%d", ",", header="t,x,y,p")
        >>> events = read_events("events.csv", shape=(4, 4))
        >>> events.t.tolist(), events.shape
        ([0, 40], (2, 4, 4))
    """
    return Recording(path, **options).read()


def open_events(path: str | PathLike[str], chunk_size: int = CHUNK_SIZE, **options: Unpack[ReadOptions]) -> Recording:
    """Open a recording to read it in chunks, so that its length does not matter to memory.

    `Simulator.run` takes the result as its input.

    Args:
        path: The recording, in any format that `read_events` takes.
        chunk_size: The number of events in each chunk but the last.
        **options: `shape`, `time_unit`, `columns`, `clock_reset` and `stream`, as in `ReadOptions`.

    Examples:
        >>> np.savetxt("events.csv", [[0, 1, 2, 1], [40, 3, 0, 0]], "%d", ",", header="t,x,y,p")
        >>> [chunk.t.tolist() for chunk in open_events("events.csv", chunk_size=1)]
        [[0], [40]]
    """
    return Recording(path, chunk_size, **options)


class Recording:
    """A file of camera events, as `open_events` returns it.

    Each iteration reads the file anew, as `Events` chunks that never step back in time. `progress`, `skipped`,
    `dropped`, `wraps`, `resets` and `reordered` describe the latest pass, as far as it has come.

    Args:
        path: The recording.
        chunk_size: The number of events in each chunk but the last.
        where_needed: Apply `time_unit`, `columns` and `stream` only if the file leaves them open. One set of options
            then suits files of several formats.
        **options: As in `ReadOptions`.

    Attributes:
        format: The format's name, such as "AEDAT 3.1".
        stated_shape: The sensor that the options or the file give, or None.
        progress: The share of the file that has been read, from 0 to 1.
        skipped: The words that were no pixel's event: frames, IMU samples and sync pulses.

    Examples:
        >>> np.savetxt("events.csv", [[0, 1, 2, 1], [40, 3, 0, 0]], "%d", ",", header="t,x,y,p")
        >>> recording = Recording("events.csv")
        >>> recording.format, recording.shape, len(recording.read())
        ('text', (2, 3, 4), 2)
    """

    def __init__(
        self,
        path: str | PathLike[str],
        chunk_size: int = CHUNK_SIZE,
        *,
        where_needed: bool = False,
        **options: Unpack[ReadOptions],
    ) -> None:
        self.path = Path(path)
        self.chunk_size = checks.count(chunk_size, "chunk_size")
        self._options = Options(options, where_needed)
        with located(self.path, FormatError):
            self._source = open_source(self.path, self._options)
        self.format = self._source.format
        self._sensor = self._options.sensor or self._source.sensor
        self.stated_shape = self._sensor and (2, *self._sensor)  # by the options or the file, if either does
        self._restart()

    @property
    def shape(self) -> tuple[int, int, int]:
        """(2, height, width). If the file names no sensor, a pass over it finds the smallest that fits."""
        if self._sensor is None:
            with located(self.path, FormatError):
                blocks = self._without_strays(self._source.decode(), Strays())
                heights, widths = zip((1, 1), *(block.extent() for block, _ in blocks), strict=True)
            self._sensor = max(heights), max(widths)
        return (2, *self._sensor)

    @property
    def dropped(self) -> int:
        """Stray events left out: outside the sensor, or with an impossible polarity or time."""
        return self._strays.dropped

    @property
    def wraps(self) -> int:
        """Times the file's counter ran out and began again."""
        return self._clock.wraps

    @property
    def resets(self) -> int:
        """Clock resets that `clock_reset="join"` has bridged."""
        return self._clock.resets

    @property
    def reordered(self) -> int:
        """Events that the file has after a later one."""
        return self._clock.reordered

    def read(self) -> Events:
        """The whole recording."""
        return Events.unchecked(*Block.join(list(self.blocks())), self.shape)

    def __iter__(self) -> Iterator[Events]:
        shape = self.shape
        parts: list[Block] = []
        room = self.chunk_size
        for block in self.blocks():
            while len(block.t) >= room:
                yield Events.unchecked(*Block.join([*parts, block.select(slice(room))]), shape)
                block, parts, room = block.select(slice(room, None)), [], self.chunk_size
            if len(block.t):
                parts.append(block)
                room -= len(block.t)
        if parts:
            yield Events.unchecked(*Block.join(parts), shape)

    def __repr__(self) -> str:
        return f"<Recording: {self.path}, {self.format}>"

    def _restart(self) -> None:
        self.progress = 0.0
        self.skipped = 0  # words that are no pixel's event: frames, IMU samples, sync pulses
        self._clock = Clock(self._source.clock_bits, self._options.clock_reset, self._source.time_offset)
        self._strays = Strays()

    def blocks(self) -> Iterator[Block]:
        """The events in order, as they are decoded. Unlike chunks, they find the sensor on the way."""
        self._restart()
        sensor = self._sensor or (1, 1)
        with located(self.path, FormatError):
            for block in self._clock.in_order(self._without_strays(self._counted(), self._strays)):
                if self._sensor is None:
                    height, width = block.extent()
                    sensor = max(sensor[0], height), max(sensor[1], width)
                yield block
        self._sensor = sensor

    def _counted(self) -> Iterator[Decoded]:
        for stretch in self._source.decode():
            self.skipped += stretch.skipped
            self._clock.wraps += stretch.wraps
            self.progress = stretch.progress
            yield stretch
        self.progress = 1.0

    def _without_strays(self, stretches: Iterable[Decoded], strays: Strays) -> Iterable[tuple[Block, bool]]:
        advice = f"; if the camera has another size, {GIVE_SHAPE}" if self._sensor else ""
        blocks = strays.inside(stretches, self._sensor, advice)
        if self._options.clock_reset == "sort":  # any time may come anywhere
            return [(Block.join(list(blocks)), False)]
        return strays.in_step(blocks, self._source.clock_bits)
