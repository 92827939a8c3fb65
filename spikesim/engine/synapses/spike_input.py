"""What reads a group's spikes after a delay, on behalf of a population: a connection, or a modulator of one."""

from collections.abc import Sequence
from typing import Any, Self

from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER
from spikesim.engine.saved_state import SavedState
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.input_source import InputSource


class SpikeInput(InputSource):
    source: SpikeBuffer
    cursor: int
    delay: int
    fired: SpikeBuffer  # the target's spikes

    def __init__(self, source: SpikeBuffer, delay: int, target: NeuronState, **fields: Any) -> None:
        super().__init__(
            source=source, cursor=0, delay=delay, buffer=target.buffer, fired=target.spikes, operations=0, **fields
        )
        source.readers.append(self)

    def capture(self, now: int) -> dict[str, Any]:
        """What a checkpoint must hold of it, beside weights and the state of rules."""
        return {"operations": self.operations, "waiting": self.source.count_before(now - self.delay) - self.cursor}

    def restore(self, saved: SavedState, earliest: int, now: int) -> None:
        """No spike that is still to be delivered has arrived before `earliest`."""
        self.operations, self.cursor = saved.number("operations", 0, NEVER), self.source.count_before(now - self.delay)
        if earliest < now and "waiting" in saved:
            self.cursor -= saved.number("waiting", 0, self.cursor)

    def partition(self, neurons: NeuronState) -> Self:
        return self.sibling(buffer=neurons.buffer, fired=neurons.spikes)

    def take_counts(self, copies: Sequence[Self]) -> None:
        super().take_counts(copies)
        self.cursor = min(copy.cursor for copy in copies)


def next_arrival(reader: SpikeInput) -> int:
    return reader.source.t[reader.cursor] + reader.delay if reader.cursor < reader.source.size else NEVER
