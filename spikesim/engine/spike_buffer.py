"""The spikes of one population, in order. They are stored once: each reader keeps a cursor into them."""

from typing import Protocol

import numpy as np

from spikesim.data.spikes import Spikes
from spikesim.engine.copies import Assignment
from spikesim.errors import RunError
from spikesim.jit import Struct
from spikesim.support.checks import Array

_ROOM, _MOST_ROOM = 2**16, 2**18
# Spikes are held until their longest delay or window has passed. This many take 1 GB.
MAX_HELD_SPIKES = 2**26
# A population in a loop has run away once its neurons keep up this mean rate for this many spikes.
RUNAWAY_HZ, _RUNAWAY_SPIKES = 10_000, 2**24
_ADVICE = "lower its weights, or raise its threshold or refractory period"


class Reader(Protocol):
    cursor: int


class SpikeBuffer(Struct):
    t: Array
    index: Array
    v: Array  # the potential at each spike, before reset; empty for an input
    size: int
    newest: int  # where the spikes of the latest microsecond begin

    def __init__(self, name: str, dtype: np.dtype, *, potentials: bool) -> None:
        super().__init__(t=np.empty(0, np.int64), index=np.empty(0, np.int32), v=np.empty(0, dtype), size=0, newest=0)
        self.name = name
        self.readers: list[Reader] = []
        self._columns = ("t", "index", "v") if potentials else ("t", "index")

    def at_rest(self) -> list[Assignment]:
        """What empties it, for the readers that are structs. The others go back by themselves."""
        cursors = (reader.word("cursor") for reader in self.readers if isinstance(reader, Struct))
        return [(word, 0) for word in (self.word("size"), *cursors)]

    @property
    def passed(self) -> int:
        """How many spikes no reader needs any more."""
        return min((reader.cursor for reader in self.readers), default=self.size)

    def count_before(self, t: int) -> int:
        size = self.size
        return int(self.t[:size].searchsorted(t)) if size and self.t[size - 1] >= t else size

    def reserve(self, spikes: int) -> None:
        """Make room for `spikes` more, dropping those that every reader has passed."""
        if self.size + spikes <= len(self.t):
            return
        passed = self.passed
        held = self.size - passed
        self.check_in_flight(held)
        # A busy buffer grows, so that Python is needed less often.
        capacity = max(len(self.t), 2 * held + spikes + min(_ROOM + 2 * passed, _MOST_ROOM))
        for name in self._columns:
            old = getattr(self, name)
            new = old if capacity == len(old) else np.empty(capacity, old.dtype)
            new[:held] = old[passed : self.size]
            setattr(self, name, new)
        self.size = held
        for reader in self.readers:
            reader.cursor -= passed

    def check_in_flight(self, spikes: int) -> None:
        if spikes > MAX_HELD_SPIKES and "v" in self._columns:
            raise RunError(
                f"runaway activity in {self.name!r}: over {MAX_HELD_SPIKES:,} of its spikes are in flight; {_ADVICE}"
            )

    def insert(self, spikes: Spikes) -> None:
        """Merge in spikes that are no earlier than any a reader has passed."""
        self.reserve(len(spikes))
        end, first = self.size + len(spikes), self.size
        if first and len(spikes) and self.t[first - 1] >= spikes.t[0]:
            first = self.count_before(spikes.t[0])
            held = slice(first, self.size)
            spikes = Spikes(np.append(self.t[held], spikes.t), np.append(self.index[held], spikes.index))
        self.t[first:end], self.index[first:end] = spikes.t, spikes.index
        self.size = end


class SpikeReader:
    """Hands each spike of a buffer over once. Given the size of a population in a loop, it watches for runaway."""

    def __init__(self, spikes: SpikeBuffer, looped_neurons: int = 0) -> None:
        self.spikes, self.cursor, self._looped_neurons = spikes, 0, looped_neurons
        self.restart(0)
        spikes.readers.append(self)

    def restart(self, count: int) -> None:
        self.count = self._watched_from = count
        self._watched_since = 0

    def _watch(self, first: int, until: int) -> None:
        if self.count == self._watched_from and first < self.cursor:
            self._watched_since = int(self.spikes.t[first])
        spikes = self.count + self.cursor - first - self._watched_from
        if spikes >= _RUNAWAY_SPIKES:
            self._watched_from += spikes
            rate_hz = 1e6 * spikes / self._looped_neurons / (until - self._watched_since)
            if rate_hz >= RUNAWAY_HZ:
                raise RunError(
                    f"runaway activity in {self.spikes.name!r}: its neurons fire at {rate_hz:,.0f} Hz; {_ADVICE}"
                )

    def move_to(self, until: int) -> int:
        """Pass the spikes before `until`, and return where the first of them is."""
        first = self.cursor
        self.cursor = self.spikes.count_before(until)
        if self._looped_neurons:
            self._watch(first, until)
        self.count += self.cursor - first
        return first

    def since(self, first: int) -> Spikes:
        """Views of the spikes that it has just passed, good until the buffer next makes room."""
        return Spikes.presorted(self.spikes.t[first : self.cursor], self.spikes.index[first : self.cursor])
