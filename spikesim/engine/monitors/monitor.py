"""Monitors attached to a running simulation, and the readings they have gathered."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spikesim.data.readings import SynapseReadings, TraceReadings, WindowReadings
from spikesim.engine.monitors.trace import Sampler
from spikesim.engine.monitors.window import SlidingWindow
from spikesim.engine.neurons.input_buffer import slot_of
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER
from spikesim.engine.saved_state import SavedState
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.synapses.variables import SynapseVariable
from spikesim.errors import InputError
from spikesim.network.monitors import Trace, Window
from spikesim.network.population import Group, Slice
from spikesim.support import checks, limits
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME, to_us

_VALUES_PER_CALL = 2**20
# Readings that a recorder has taken are dropped past this size, so that memory stays flat.
_KEPT_BYTES = 2**24


def _chosen(numbers: Any, size: int, label: str) -> Array:
    """The neurons or synapses that a user has listed; by default, all."""
    if numbers is None:
        return np.arange(size)
    chosen = checks.whole_numbers(np.atleast_1d(np.asarray(numbers)), label, 0, size).astype(np.int64)
    if not 0 < len(chosen) == len(np.unique(chosen)):
        raise InputError(f"{label} must be one or more, without repeats")
    return chosen


class Monitor[R: (TraceReadings, WindowReadings, SynapseReadings)](ABC):
    """Holds the readings since the start, or the last reset."""

    _arrays: ClassVar[tuple[str, ...]]
    _empty: R

    def __init__(self, name: str, what: Trace | Window, period: int, columns: int, value_bytes: int) -> None:
        self.name, self.what, self._period, self._columns = name, what, period, columns
        self._row_bytes = value_bytes * columns + 8
        self.rows_per_call = max(1, _VALUES_PER_CALL // max(columns, 1))
        self.clear()

    def clear(self) -> None:
        self._pieces: list[R] | None = []
        self._rows = 0

    @abstractmethod
    def restart(self, start: int, now: int) -> None:
        """Begin on the grid that counts from `start`, with the first reading that needs nothing before `now`."""

    @abstractmethod
    def _read(self, now: int) -> R | None:
        """The readings that have come due."""

    def capture(self) -> dict[str, Any]:
        """What `restore` needs. Readings that a recorder alone holds stay there."""
        readings = self._empty if self._pieces is None else self.readings
        return {"dropped": int(self._pieces is None)} | {name: getattr(readings, name) for name in self._arrays}

    def restore(self, saved: SavedState, now: int) -> None:
        t = saved.whole("t", -MAX_TIME, now)
        arrays: dict[str, Any] = {name: saved.array(name, len(t), self._columns) for name in self._arrays[1:]}
        self._pieces = None if saved.number("dropped", 0, 1) else [replace(self._empty, t=t, **arrays)]
        self._rows = len(t)

    def horizon(self, now: int) -> int:
        """How far the simulation may go before `collect` is called."""
        return now + self.rows_per_call * self._period

    def require_room(self, span_us: int) -> None:
        limits.require_memory(
            span_us // self._period * self._row_bytes,
            f"the readings of {self.name!r}",
            "monitor fewer neurons or synapses or less often, or stream them to a RasterWriter",
        )

    def collect(self, now: int, recorded: bool) -> R | None:
        piece = self._read(now)
        if piece is not None and self._pieces is not None:
            self._pieces.append(piece)
            self._rows += len(piece.t)
            if recorded and self._rows * self._row_bytes > _KEPT_BYTES:
                self._pieces = None
        return piece

    @property
    def readings(self) -> R:
        if self._pieces is None:
            raise InputError(
                f"the readings of {self.name!r} outgrew memory and are in the recorded file alone: "
                f"use read_readings(path)[{self.name!r}]"
            )
        if len(self._pieces) > 1:
            joined: dict[str, Any] = {
                name: np.concatenate([getattr(piece, name) for piece in self._pieces]) for name in self._arrays
            }
            self._pieces = [replace(self._empty, **joined)]
        return self._pieces[0] if self._pieces else self._empty

    @property
    def arrays(self) -> list[Array]:
        """Those of the readings, but for their times."""
        return [getattr(self.readings, name) for name in self._arrays[1:]]

    @property
    def t(self) -> NDArray[np.int64]:
        return self.readings.t


class GroupMonitor[R: (TraceReadings, WindowReadings, SynapseReadings)](Monitor[R]):
    """Measures `neurons` of `group`. Those of a slice are numbered from 0."""

    def __init__(self, name: str, what: Trace | Window, period: int, group: Group, value_bytes: int) -> None:
        self.group, label = group, f"the neurons to monitor in {group.name!r}"
        self.neurons = _chosen(what.neurons, group.size, label).astype(np.int32)
        part = group.neurons if isinstance(group, Slice) else range(group.size)
        self._in_whole: Any = part.start + part.step * self.neurons
        super().__init__(name, what, period, len(self.neurons), value_bytes)


class TraceMonitor(GroupMonitor[TraceReadings]):
    """`values[sample, neuron]` at the times `t`."""

    _arrays = ("t", "values")

    def __init__(self, name: str, trace: Trace, group: Group, neurons: NeuronState) -> None:
        variable, model = trace.variable, neurons.population.model
        neurons.population.require_variable(variable)
        if trace.synapses is not None:
            raise InputError(f"{group.name!r} is no connection: choose what to trace with neurons=, not synapses=")
        dtype = neurons.column(variable).dtype if model.state[variable].learned else neurons.dtype
        super().__init__(name, trace, to_us(trace.every, "every"), group, dtype.itemsize)
        slots = np.asarray(slot_of(neurons.buffer, self._in_whole))
        self.sampler = Sampler(neurons, {variable: dtype}, slots, self._period, self.rows_per_call)
        self._samples = getattr(self.sampler.samples, variable)
        self._empty = TraceReadings(group.name, variable, self.neurons, np.empty(0, np.int64), self._samples[:0])

    def restart(self, start: int, now: int) -> None:
        self.sampler.rows, self.sampler.due = 0, now + (start - now) % self._period

    def _read(self, now: int) -> TraceReadings | None:
        """The population may be ahead of `now`; its later samples wait for the others to catch up."""
        sampler, taken = self.sampler, self.sampler.rows
        first = sampler.due - taken * self._period
        t = np.arange(first, min(now, sampler.due), self._period, dtype=np.int64)
        if not len(t):
            return None
        values = self._samples[: len(t)].copy()
        sampler.rows = taken - len(t)
        self._samples[: sampler.rows] = self._samples[len(t) : taken]
        return TraceReadings(self.group.name, self._empty.variable, self.neurons, t, values)

    @property
    def values(self) -> Array:
        return self.readings.values


class SynapseMonitor(Monitor[SynapseReadings]):
    """`values[sample, synapse]` at the times `t`. The run pauses for each sample, just after its microsecond."""

    _arrays = ("t", "values")

    def __init__(self, name: str, trace: Trace, projection: Projection, gather: Callable[[], None]) -> None:
        """`gather` takes back what threads hold of the state."""
        self.connection = link = projection.connection
        self._variable, self._gather, self._due = SynapseVariable(projection, trace.variable), gather, 0
        if trace.neurons is not None:
            raise InputError(f"{link} is a connection: choose what to trace with synapses=, not neurons=")
        self.synapses = _chosen(trace.synapses, self._variable.members.size, f"the synapses to monitor in {link}")
        self._variable.choose(self.synapses)
        nothing = np.empty((0, len(self.synapses)), self._variable.dtype)
        super().__init__(name, trace, to_us(trace.every, "every"), len(self.synapses), nothing.itemsize)
        self._empty = SynapseReadings(link.name, trace.variable, self.synapses, np.empty(0, np.int64), nothing)

    def restart(self, start: int, now: int) -> None:
        self._due = now + (start - now) % self._period

    def horizon(self, now: int) -> int:
        return self._due + 1

    def _read(self, now: int) -> SynapseReadings | None:
        if (t := self._due) >= now:
            return None
        self._gather()
        self._due += self._period
        values, empty = self._variable.read(t)[None], self._empty
        return SynapseReadings(empty.connection, empty.variable, self.synapses, np.array([t], np.int64), values)

    @property
    def values(self) -> Array:
        return self.readings.values


class WindowMonitor(GroupMonitor[WindowReadings]):
    """`s_hat[window, neuron]` and `u_hat[window, neuron]` at the times `t`."""

    _arrays = ("t", "s_hat", "u_hat")

    def __init__(self, name: str, window: Window, group: Group, spikes: SpikeBuffer) -> None:
        width, hop = to_us(window.width, "width"), to_us(window.hop or window.width, "hop")
        super().__init__(name, window, hop, group, 2 * spikes.v.itemsize)
        size = group.whole.size if isinstance(group, Slice) else group.size
        self.window = SlidingWindow(spikes, size, self._in_whole, width, hop)
        self._empty = WindowReadings(group.name, width, self.neurons, np.empty(0, np.int64), *self.window.report(0))

    def restart(self, start: int, now: int) -> None:
        first = start + self._period if now == start else now + self.window.width
        self.window.restart(first + (start - first) % self._period)

    def capture(self) -> dict[str, Any]:
        window = self.window
        sums = {"due": window.due, "counts": window.counts, "potentials": window.potentials}
        return super().capture() | sums | {"oldest": window.cursor - window.source.passed, "inside": window.inside}

    def restore(self, saved: SavedState, now: int) -> None:
        super().restore(saved, now)
        window = self.window
        window.last = saved.number("due", now + 1, NEVER) - window.hop
        window.counts[:] = saved.array("counts", len(self.neurons))
        window.potentials[:] = saved.array("potentials", len(self.neurons))
        window.cursor = saved.number("oldest", 0, window.source.size)
        window.inside = saved.number("inside", 0, window.source.size - window.cursor)

    def _read(self, now: int) -> WindowReadings | None:
        if self.window.due > now:
            return None
        t = np.arange(self.window.due, now + 1, self._period, dtype=np.int64)
        return WindowReadings(self.group.name, self.window.width, self.neurons, t, *self.window.report(len(t)))

    @property
    def s_hat(self) -> Array:
        return self.readings.s_hat

    @property
    def u_hat(self) -> Array:
        return self.readings.u_hat
