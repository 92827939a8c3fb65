"""Classifies a stream while it comes in."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from spikesim.checks import Array
from spikesim.coding import NO_ANSWER
from spikesim.engine.intake import Chunk
from spikesim.errors import InputError
from spikesim.events import Events
from spikesim.experiments.kinds import load_classifier
from spikesim.network import Network
from spikesim.simulator import Simulator
from spikesim.spikes import Raster, Spikes
from spikesim.units import ms, second, to_us


@dataclass(frozen=True, eq=False)
class Update:
    """What one chunk brought."""

    raster: Raster  # the spikes of every population since the last update
    counts: Array  # each class's output spikes within the classifier's memory
    latency: timedelta  # on the wall clock, from getting the chunk to having this

    @property
    def prediction(self) -> int:
        """The class with the most spikes, or -1 while there are none."""
        return int(self.counts.argmax()) if self.counts.any() else NO_ANSWER


class LiveClassifier:
    """Names the class with the most output spikes in the last `memory` of the stream; with None, in all of it."""

    def __init__(self, network: Network, memory: timedelta | None = second) -> None:
        classifier = load_classifier(network, threads=1)
        self._votes, self._output = classifier.votes, classifier.output.name
        self._memory_us = None if memory is None else to_us(memory, "memory", minimum=1)
        self._counts = np.zeros(classifier.classes, np.int64)
        self._remembered: deque[Spikes] = deque()
        self.sim = Simulator(network)
        self.sim.learning = False

    def feed(self, chunk: Chunk) -> Update:
        began = time.perf_counter()
        return self._update(self.sim.feed(chunk), began)

    def finish(self) -> Update:
        began = time.perf_counter()
        return self._update(self.sim.finish(), began)

    def stream(self, chunks: Iterable[Chunk]) -> Iterator[Update]:
        """An update after each chunk, and a last one when they end."""
        yield from map(self.feed, chunks)
        yield self.finish()

    def _update(self, raster: Raster, began: float) -> Update:
        spikes = raster[self._output]
        self._count(spikes.index, +1)
        if self._memory_us is not None:
            self._remembered.extend([spikes] if len(spikes) else [])
            self._forget(raster.stop - self._memory_us)
        return Update(raster, self._counts.copy(), (time.perf_counter() - began) * second)

    def _forget(self, before: int) -> None:
        while self._remembered and self._remembered[0].t[0] < before:
            oldest = self._remembered.popleft()
            gone = oldest.t.searchsorted(before)
            self._count(oldest.index[:gone], -1)
            if gone < len(oldest):
                self._remembered.appendleft(Spikes.presorted(oldest.t[gone:], oldest.index[gone:]))

    def _count(self, neurons: Array, sign: int) -> None:
        votes = self._votes[neurons]
        self._counts += sign * np.bincount(votes[votes >= 0], minlength=len(self._counts))


def replay(recording: Events | Iterable[Events], every: timedelta = 10 * ms, speed: float = 1.0) -> Iterator[Events]:
    """The recording as a camera would deliver it: each stretch of `every` when the wall clock reaches its end."""
    if not speed > 0:
        raise InputError(f"speed must be above 0, got {speed}")
    step, origin = to_us(every, "every", minimum=1), None
    for events in [recording] if isinstance(recording, Events) else recording:
        first = 0
        while first < len(events):
            t_first, began = origin = origin or (int(events.t[0]), time.perf_counter())
            elapsed = ((int(events.t[first]) - t_first) // step + 1) * step
            last = int(events.t.searchsorted(t_first + elapsed))
            time.sleep(max(0.0, began + elapsed / 1e6 / speed - time.perf_counter()))
            yield events[first:last]
            first = last
