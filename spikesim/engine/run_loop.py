"""Advances a circuit, and between kernel calls hands its spikes and readings on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from spikesim.engine import checkpoint
from spikesim.engine.circuit import Circuit
from spikesim.engine.monitors.monitor import Monitor, TraceMonitor
from spikesim.engine.output import RunOutput
from spikesim.engine.queue import NEVER
from spikesim.engine.saved_state import SavedState
from spikesim.engine.spike_buffer import SpikeReader
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME

Progress = Callable[[int], object] | None


@dataclass(frozen=True)
class Stats:
    """Counts since the start, or the last reset."""

    events: int
    spikes: Mapping[str, int]
    synaptic_operations: int


class RunLoop:
    def __init__(self, circuit: Circuit) -> None:
        looped = {
            c.spikes: c.buffer.size for stage in circuit.stages if len(stage.link_delay) for c in stage.populations
        }
        self.readers = {
            name: SpikeReader(spikes, looped.get(spikes, 0)) for name, spikes in circuit.spike_buffers.items()
        }
        self.monitors: list[Monitor[Any]] = []
        self._circuit, self._monitoring = circuit, False

    def reset(self) -> None:
        self._monitoring = False
        for monitor in self.monitors:
            monitor.clear()
        for reader in self.readers.values():
            reader.cursor = 0
            reader.restart(0)

    @property
    def stats(self) -> Stats:
        spikes = {name: self.readers[name].count for name in self._circuit.populations}
        events = sum(reader.count for name, reader in self.readers.items() if name not in spikes)
        return Stats(events, spikes, self._circuit.synaptic_operations)

    def take_up(self) -> None:
        """A kernel has begun this run, and its traces with it."""
        self._monitoring = True
        for monitor in self.monitors:
            if not isinstance(monitor, TraceMonitor):
                monitor.restart(self._circuit.start, self._circuit.start)

    def finish(self, end: int | None, last: Mapping[str, int], output: RunOutput, progress: Progress = None) -> None:
        """Advance to `end` or, without one, until the `last` input has crossed the network."""
        if end is None:
            end = self._run_out(max(last.values(), default=-NEVER) + 1, output, progress)
        self.advance(min(end, MAX_TIME), output, progress)

    def advance(self, until: int, output: RunOutput, progress: Progress = None) -> None:
        circuit, monitors = self._circuit, self.monitors if self._circuit.started else []
        for monitor in monitors:
            if not self._monitoring:
                monitor.restart(circuit.start, circuit.start)
            if output.keeps_readings:
                monitor.require_room(until - circuit.now)
        self._monitoring = circuit.started
        circuit.resume()
        while True:
            if circuit.now < until:
                horizon = until
                for monitor in monitors:
                    horizon = min(horizon, monitor.horizon(circuit.now))
                circuit.advance(horizon)
            output.take(self.readers, monitors, circuit.now)
            if progress:
                progress(circuit.now)
            if circuit.now >= until:
                return

    def _run_out(self, end: int, output: RunOutput, progress: Progress) -> int:
        """Let each population in turn fire off what input before `end` leaves it with, and give the end of the run."""
        circuit = self._circuit
        for name in circuit.bursting if circuit.started else ():
            neurons, latency = circuit.populations[name], circuit.latencies[name]
            self.advance(min(end + latency, MAX_TIME), output, progress)
            began, before = circuit.now, inf
            while 0 < (excess := circuit.excess(name)) < before:  # a neuron that is driven for ever is not waited for
                step = max(neurons.longest_pause, (circuit.now - began) // 8)
                self.advance(min(circuit.now + step, MAX_TIME), output, progress)
                before, end = excess, circuit.now - latency
            if neurons.spikes.passed < neurons.spikes.size:
                end = max(end, int(neurons.spikes.t[neurons.spikes.size - 1]) + 1 - latency)
        return end + max(circuit.latencies.values(), default=0)

    def capture(self) -> dict[str, Array]:
        arrays = checkpoint.named("totals", spikes=np.array([each.count for each in self.readers.values()], np.int64))
        for number, monitor in enumerate(self.monitors if self._circuit.started else []):
            arrays |= checkpoint.named(f"monitors/{number}", **monitor.capture())
        return arrays

    def restore(self, saved: SavedState) -> None:
        """After the circuit has been restored."""
        circuit, counts = self._circuit, saved.whole("totals/spikes", 0, NEVER, len(self.readers))
        for reader, count in zip(self.readers.values(), counts, strict=True):
            reader.cursor = reader.spikes.count_before(circuit.now)
            reader.restart(int(count))
        self._monitoring = circuit.started
        for number, monitor in enumerate(self.monitors if circuit.started else []):
            monitor.restart(circuit.start, circuit.now)
            monitor.restore(saved.part(f"monitors/{number}"), circuit.now)
