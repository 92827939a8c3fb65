"""Runs samples from rest, with as little Python between them as the network allows.

`sample_kernel` does as many as it can in a call. A sample that it cannot begin, or cannot finish, goes through the
ordinary `RunLoop`. Both call the same kernels, so they give the same bits.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spikesim.data.spikes import Spikes
from spikesim.engine.circuit import Circuit
from spikesim.engine.copies import Assignment, Copies
from spikesim.engine.input import Chunk, InputQueue, as_spikes, is_plain
from spikesim.engine.monitors.monitor import TraceMonitor, WindowMonitor
from spikesim.engine.monitors.trace import Snapshot
from spikesim.engine.output import Kept, RunOutput
from spikesim.engine.run_loop import RunLoop, Stats
from spikesim.engine.sample_kernel import MOST_SAMPLES, START, STOP, SampleJob, run_samples
from spikesim.engine.tasks import TaskList
from spikesim.jit import Struct, compile_kernel
from spikesim.jit.compiler import Kernel, KernelError
from spikesim.jit.structs import pointer
from spikesim.network.population import Input
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME

_FIRST_CAPACITY, _MOST_BYTES = 2**12, 2**24  # of an output, in bytes. It grows as samples need


class Request(NamedTuple):
    """Times are in microseconds, and None is as in `Simulator.run`."""

    input: Chunk
    start: int | None
    duration: int | None
    settings: Sequence[Array] = ()  # values for the runner's `settings`


class Response(NamedTuple):
    input: Spikes  # checked and sorted
    start: int
    stop: int
    spikes: dict[str, Spikes]  # of the groups that are kept
    readings: list[Array]  # a Trace's values, and a Window's s_hat and u_hat, in the order of the monitors
    potentials: Any  # of the `final` population, at the end
    stats: Stats
    watched: list[int]


class _Output(NamedTuple):
    """The first `rows` of the array `name` of `owner`, whose rows are like those of `like`."""

    owner: Struct
    name: str
    rows: Array
    like: Array


class SampleRunner:
    """Set its public attributes before the first `run`. Reset the simulator before any other use."""

    def __init__(self, circuit: Circuit, queue: InputQueue, loop: RunLoop, reset: Callable[[], None]) -> None:
        self.kept = Kept([])  # whole groups
        self.final: str | None = None  # the population whose last potentials are wanted
        self.at_start: list[Array] = []  # fields that take each sample's start
        self.settings: list[Array] = []  # arrays that take each sample's own values
        self.watched: list[Array] = []  # fields that are read after each sample
        self._circuit, self._queue, self._loop, self._reset = circuit, queue, loop, reset
        self._input: Input
        (self._input,) = queue.inputs.values()
        self._job = SampleJob(circuit.spike_buffers[self._input.name], self._input.size)
        self._kernel = compile_kernel(run_samples, self._job, {})
        self._linked_for: object = None

    def run(self, requests: Sequence[Request]) -> list[Response]:
        circuit, responses = self._circuit, list[Response]()
        inputs = [each.input if is_plain(each.input) else as_spikes(each.input, self._input) for each in requests]
        while len(responses) < len(requests):
            if circuit.started or not circuit.is_plain:
                self._reset()
                for stage in circuit.stages:
                    stage.reserve()
            if self._linked_for != (key := (circuit.at_rest, [n.wakes_at_start for n in circuit.populations.values()])):
                self._link()
                self._linked_for = key
            done = len(responses)
            responses += self._run_some(requests[done : done + MOST_SAMPLES], inputs[done : done + MOST_SAMPLES])
        return responses

    def _link(self) -> None:
        circuit, job, monitors = self._circuit, self._job, self._loop.monitors
        starts, populations = job.plan[:, START : START + 1], circuit.populations.values()
        self._tables = [np.empty((MOST_SAMPLES, len(each)), each.dtype) for each in self.settings]
        own: list[Assignment] = [*zip(self.settings, self._tables, strict=True), *((w, starts) for w in self.at_start)]
        self._own = Copies(own)
        own += [(neurons.word(name), starts) for neurons in populations for name in ("start", "swept_at")]
        own += [(neurons.word("update_all_at"), starts) for neurons in populations if neurons.wakes_at_start]
        self._outputs = [
            _Output(spikes, column, spikes.word("size"), getattr(spikes, column))
            for spikes in map(circuit.spike_buffers.__getitem__, self.kept.groups)
            for column in ("t", "index")
        ]
        readers, faults = list[tuple[Kernel, Struct]](), []
        for monitor in monitors:
            if isinstance(monitor, TraceMonitor):
                sampler, (name, samples) = monitor.sampler, *monitor.sampler.samples.fields().items()
                own += [(sampler.word("rows"), 0), (sampler.word("due"), starts)]
                self._outputs.append(_Output(sampler.samples, name, sampler.word("rows"), samples))
            elif isinstance(monitor, WindowMonitor):
                window = monitor.window.spare(monitor.rows_per_call)
                own += [*window.at_rest(), (window.word("last"), starts)]
                readers.append((window.kernel, window))
                self._outputs += [_Output(window, n, window.word("rows"), window.s_hat) for n in ("s_hat", "u_hat")]
        if self.final:
            snapshot = Snapshot(circuit.populations[self.final])
            own += [(snapshot.word("due"), job.plan[:, STOP : STOP + 1])]
            own += [(snapshot.word(name), 0) for name in ("rows", "saw_nan")]
            readers.append((snapshot.kernel(), snapshot))
            faults.append(snapshot.word("saw_nan"))
            self._outputs.append(_Output(snapshot.samples, "v", snapshot.word("rows"), snapshot.samples.fields()["v"]))
        self._names = [self._input.name, *circuit.populations]
        counters = [circuit.spike_buffers[name].word("size") for name in self._names]
        counters += [*(source.word("operations") for source in circuit.sources), *self.watched]
        self._counts = np.zeros((MOST_SAMPLES, len(counters)), np.int64)
        job.at_rest, job.before, job.readers = circuit.at_rest, Copies(own), TaskList(readers)
        job.after = Copies((self._counts[:, k : k + 1], word) for k, word in enumerate(counters))
        job.stages = TaskList([(stage.kernel, stage) for stage in circuit.stages])
        job.work = np.array([pointer(stage.counter.word("work")) for stage in circuit.stages], np.int64)
        job.faults = np.array([*map(pointer, faults)], np.int64)
        job.ends = np.zeros((MOST_SAMPLES + 1, len(self._outputs)), np.int64)
        self._make_room([_FIRST_CAPACITY // _row_bytes(each.like) for each in self._outputs])
        self._tail = None if circuit.bursting else max(circuit.latencies.values(), default=0)
        self._longest = min((monitor.horizon(0) for monitor in monitors), default=MAX_TIME)
        if circuit.needs_python or not all(isinstance(each, TraceMonitor | WindowMonitor) for each in monitors):
            self._longest = -1
        for stage in circuit.stages:
            stage.reserve()

    def _make_room(self, capacities: Sequence[int]) -> None:
        pairs = zip(self._outputs, capacities, strict=True)
        self._values = [np.empty((rows, *each.like.shape[1:]), each.like.dtype) for each, rows in pairs]
        table = [
            (pointer(each.owner.word(each.name)), pointer(each.rows), _row_bytes(values), pointer(values), len(values))
            for each, values in zip(self._outputs, self._values, strict=True)
        ]
        self._job.outputs = np.array(table, np.int64)

    def _run_some(self, requests: Sequence[Request], inputs: Sequence[Any]) -> list[Response]:
        """At least the first."""
        job, plan, starts = self._job, list[tuple[int, ...]](), list[int]()
        for row, (request, spikes) in enumerate(zip(requests, inputs, strict=True)):
            t, start, duration = spikes.t, request.start, request.duration
            if start is None:
                start = int(t[0]) if len(t) and not isinstance(request.input, Spikes) else 0
            if duration is None and self._tail is not None and len(t):
                duration = int(t[-1]) + 1 + self._tail - start
            starts.append(start)
            for table, values in zip(self._tables, request.settings, strict=True):
                table[row] = values
            if duration is None or not 0 < duration <= min(self._longest, MAX_TIME - start):
                break
            plan.append((pointer(t), pointer(spikes.index), len(t), start, start + duration))
        responses, job.count, job.begun = [], len(plan), 0
        if plan:
            job.plan[: len(plan)] = plan
            responses = self._responses(inputs, plan[: self._call_kernel()])
        if job.begun or not responses:
            row = len(responses)
            responses.append(self._go_on(requests[row], inputs[row], starts[row], row))
        return responses

    def _call_kernel(self) -> int:
        try:
            return self._kernel(self._job)
        except KernelError:
            raise self._circuit.failure_of(self._job.stages.failed) from None

    def _responses(self, inputs: Sequence[Spikes], plan: Sequence[tuple[int, ...]]) -> list[Response]:
        ends, counts = self._job.ends[: len(plan) + 1].tolist(), self._counts[: len(plan)].tolist()
        gathered = [values[:end].copy() for values, end in zip(self._values, ends[-1], strict=True)]
        kept, names, responses = self.kept.groups, self._names[1:], []
        first_watched, final = (
            self._counts.shape[1] - len(self.watched),
            self._circuit.populations.get(self.final or ""),
        )
        for spikes, row, count, (first, last) in zip(inputs, plan, counts, pairwise(ends), strict=False):
            own = [values[a:b] for values, a, b in zip(gathered, first, last, strict=True)]
            fired = {name: Spikes.presorted(own[2 * k], own[2 * k + 1]) for k, name in enumerate(kept)}
            potentials = final.buffer.from_slots(own.pop()[0]) if final else None
            operations = sum(count[len(names) + 1 : first_watched])
            stats = Stats(count[0], dict(zip(names, count[1:], strict=False)), operations)
            readings, watched = own[2 * len(kept) :], count[first_watched:]
            responses.append(Response(spikes, row[START], row[STOP], fired, readings, potentials, stats, watched))
        return responses

    def _go_on(self, request: Request, spikes: Spikes, start: int, row: int) -> Response:
        """One sample through the run loop, from its start or from where the kernel left it."""
        circuit, loop, name = self._circuit, self._loop, self._input.name
        if self._job.begun:
            self._queue.last = {name: int(spikes.t[-1])} if len(spikes) else {}
            circuit.started, circuit.start, circuit.now = True, start, start
            loop.take_up()
        else:
            self._job.plan[row, START], spikes = start, as_spikes(spikes, self._input)
            self._reset()
            self._queue.add({name: spikes}, start)
            self._own.make(row)
        output = RunOutput(self.kept, start, None)
        loop.finish(None if request.duration is None else start + request.duration, self._queue.last, output)
        fired = dict(output.raster().spikes)
        readings = [values for monitor in loop.monitors for values in monitor.arrays]
        potentials, finals = None, []
        if self.final:
            potentials = circuit.populations[self.final].buffer.from_slots(circuit.snapshot(self.final)["v"]).copy()
            finals = [potentials[None]]
        if self._job.begun:
            self._fit([*(column for each in fired.values() for column in (each.t, each.index)), *readings, *finals])
        watched = [int(word[0]) for word in self.watched]
        return Response(spikes, start, circuit.now, fired, readings, potentials, loop.stats, watched)

    def _fit(self, outputs: Sequence[Array]) -> None:
        """Make room for a call's worth of samples like this one."""
        wanted = [min(2 * MOST_SAMPLES * len(each), _MOST_BYTES // _row_bytes(each)) for each in outputs]
        self._make_room([max(rows, len(values)) for rows, values in zip(wanted, self._values, strict=True)])


def _row_bytes(array: Array) -> int:
    return array.itemsize * (array.shape[1] if array.ndim > 1 else 1)
