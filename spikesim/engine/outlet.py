"""Where the spikes and readings of one run go: into memory, or to a recorder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spikesim import limits
from spikesim.checks import Shape
from spikesim.engine.watchers import Watcher
from spikesim.errors import RunError
from spikesim.spikes import Raster, Recorder, Spikes

_SPIKE_BYTES = 12
_FIRST_MEMORY_CHECK = 2**22  # spikes


class Outlet:
    def __init__(self, shapes: Mapping[str, Shape], start: int, recorder: Recorder | None) -> None:
        self.shapes, self._start, self._stop, self._recorder = shapes, start, start, recorder
        self._pieces: dict[str, list[Spikes]] = {name: [] for name in shapes}
        self._kept, self._next_check = 0, _FIRST_MEMORY_CHECK
        self.keeps_readings = not hasattr(recorder, "write_readings")

    def take(self, spikes: Mapping[str, Spikes], watchers: Sequence[Watcher[Any]], now: int) -> None:
        """`spikes` are views into the logs, and are copied here."""
        copies = {name: Spikes.presorted(spikes[name].t.copy(), spikes[name].index.copy()) for name in self.shapes}
        if self._recorder is None:
            self._keep(copies)
        else:
            self._recorder.write(Raster(copies, self.shapes, self._stop, now))
        self._stop = now
        recorder: Any = self._recorder
        for watcher in watchers:
            readings = watcher.collect(now, recorded=not self.keeps_readings)
            if readings is not None and not self.keeps_readings:
                recorder.write_readings(watcher.name, readings)

    def _keep(self, spikes: Mapping[str, Spikes]) -> None:
        for name, piece in spikes.items():
            if len(piece):
                self._pieces[name].append(piece)
                self._kept += len(piece)
        if self._kept > self._next_check:
            self._next_check = self._kept * 5 // 4
            # Joining the pieces takes as much again, and they may grow by a quarter before the next look.
            if 2 * _SPIKE_BYTES * self._kept > limits.available_memory():
                counts = {name: sum(map(len, pieces)) for name, pieces in self._pieces.items()}
                busiest = max(counts, key=counts.__getitem__)
                raise RunError(
                    f"{busiest!r} has fired {counts[busiest]:,} spikes, more than memory can hold: if that is "
                    "runaway activity, lower its weights; if not, stream the run with record=RasterWriter(path)"
                )

    def raster(self) -> Raster:
        """What was kept: no populations, if a recorder took them."""
        kept = {} if self._recorder else {name: _join(pieces) for name, pieces in self._pieces.items()}
        return Raster(kept, {name: self.shapes[name] for name in kept}, self._start, self._stop)


def _join(pieces: list[Spikes]) -> Spikes:
    if len(pieces) == 1:
        return pieces[0]
    t = np.concatenate([np.empty(0, np.int64), *(piece.t for piece in pieces)])
    return Spikes.presorted(t, np.concatenate([np.empty(0, np.int32), *(piece.index for piece in pieces)]))
