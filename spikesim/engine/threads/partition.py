"""Runs one stage on several threads, with the same bits as on one.

Each population is cut into *partitions* of its slots. No spike can affect the stage sooner than its shortest delay, so
all partitions cross a window of that length independently, and their spikes are then merged in order.
"""

from concurrent.futures import wait
from typing import Any

import numpy as np

from spikesim.engine.neurons.input_buffer import WORK_LIMIT, WorkCounter
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER, Queue
from spikesim.engine.scheduler import SPIKES_PER_CALL, Stage
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.modulation import Modulation
from spikesim.engine.synapses.spike_input import SpikeInput
from spikesim.engine.tasks import TaskList, run_task, try_task
from spikesim.jit import Struct, aligned_zeros, compile_kernel
from spikesim.jit.intrinsics import FAILED, atomic_raise, atomic_read, fail, yield_core
from spikesim.support.checks import Array
from spikesim.support.threads import thread_pool

_LINE = 8  # int64s in a cache line: what threads write is kept this far apart
_CLAIMED, _DONE, _DUE = 0, 1, 2  # a partition's line on the board; the first two are window numbers
_DISMISSED = 2**62


def count_partitions(neurons: NeuronState, threads: int) -> int:
    return min(neurons.buffer.max_partitions, 1 << threads.bit_length() - 1)


class Partition(Struct):
    """A stand-in for a population that looks after some of its slots. The neurons' arrays are the same."""

    own: SpikeBuffer
    whole: SpikeBuffer
    counter: WorkCounter
    headroom: int  # what the population's buffer must have free before a window

    def __init__(self, neurons: NeuronState, first: int, last: int) -> None:
        super().__init__(
            own=SpikeBuffer(neurons.spikes.name, neurons.dtype, potentials=True),
            whole=neurons.spikes,
            counter=WorkCounter(),
            headroom=0,
        )
        self.own.reserve(neurons.buffer.size + SPIKES_PER_CALL)
        buffer = neurons.buffer.sibling(
            first=first,
            last=last,
            touched=neurons.buffer.touched.copy(),
            listed=neurons.buffer.listed.copy(),
            counter=self.counter,
        )
        self.blocks = slice(first // buffer.block_size, -(-last // buffer.block_size))
        wakes = Queue(len(buffer.marked))
        wakes.assign(self.blocks, neurons.wakes.times[self.blocks])
        part = neurons.sibling(buffer=buffer, spikes=self.own, wakes=wakes, candidates=neurons.candidates.copy())
        copies = {source: source.partition(part) for _, source in neurons.projections.tasks}
        part.projections, part.rules = (
            TaskList([(kernel, copies[source]) for kernel, source in each.tasks])
            for each in (neurons.projections, neurons.rules)
        )
        part.samplers = TaskList([(kernel, each.sibling(neurons=part)) for kernel, each in neurons.samplers.tasks])
        self.neurons, self.projections = part, list(copies.values())
        for copy in self.projections:
            copy.operations = 0
            if isinstance(copy, SpikeInput):
                copy.source.readers.append(copy)
            if isinstance(copy, Modulation):
                copy.plasticity = copies[copy.projection].plasticity


class ThreadedStage(Struct):
    runs: TaskList  # each partition's event loop
    merges: TaskList
    board: Array
    window: Array  # its number, which counts up; and whether the call is over
    horizon: int  # where it ends
    reached: int
    lookahead: int
    threads: int

    def __init__(self, stage: Stage, threads: int) -> None:
        groups = {neurons: _cut(neurons, count_partitions(neurons, threads)) for neurons in stage.populations}
        partitions = [partition for group in groups.values() for partition in group]
        loops = {neurons: kernel for kernel, neurons in stage.members.tasks}
        super().__init__(
            runs=TaskList(
                [(loops[neurons], partition.neurons) for neurons, group in groups.items() for partition in group]
            ),
            merges=TaskList([(compile_kernel(_merge, partitions[0], {}), partition) for partition in partitions]),
            board=aligned_zeros(_LINE * len(partitions), np.int64),
            window=aligned_zeros(2, np.int64),
            horizon=0,
            reached=0,
            lookahead=int(stage.lookahead.min()),
            threads=min(threads, len(partitions)),
        )
        self.stage, self._groups, self._partitions = stage, groups, partitions
        self._projections, self._samplers = _with_copies(groups, "projections"), _with_copies(groups, "samplers")
        self._lead, self._follow = compile_kernel(_lead, self, {}), compile_kernel(_follow, self, {})

    def advance(self, until: int) -> None:
        """As `Stage.advance`."""
        for neurons, group in self._groups.items():
            headroom = sum(len(partition.own.t) for partition in group)
            neurons.spikes.reserve(headroom + SPIKES_PER_CALL)
            for partition in group:
                partition.headroom, partition.counter.work = headroom, 0
        for partition in self._partitions:
            for projection in partition.projections:
                projection.reserve()
        for sampler, copies in self._samplers:
            for copy in copies:
                copy.follow(sampler)
        self.reached, self.window[1] = self.stage.reached, 0
        followers: list[Any] = []
        try:
            followers += (thread_pool().submit(self._follow, self, number) for number in range(1, self.threads))
            self.stage.reached = self._lead(self, until)
        finally:
            self.window[1] = _DISMISSED
            wait(followers)
        for neurons, group in self._groups.items():
            neurons.latest = max(partition.neurons.latest for partition in group)
        for projection, copies in self._projections:
            projection.take_counts(copies)
        for sampler, copies in self._samplers:
            sampler.take_rows(copies)

    def merge(self) -> None:
        """Hand the state back to the populations, once all partitions have come equally far."""
        furthest = max(neurons.latest for neurons in self._groups) + 1
        while self.stage.reached < furthest:
            self.advance(furthest)
        for neurons, group in self._groups.items():
            neurons.swept_at, neurons.update_all_at = group[0].neurons.swept_at, group[0].neurons.update_all_at
            neurons.synchronous = min(partition.neurons.synchronous for partition in group)
            neurons.wakes.assign(
                slice(len(neurons.clocks)), np.concatenate([s.neurons.wakes.times[s.blocks] for s in group])
            )
        for projection, copies in self._projections:
            projection.take_over(copies)
        self.release_sources()

    def release_sources(self) -> None:
        for partition in self._partitions:
            for copy in partition.projections:
                if isinstance(copy, SpikeInput):
                    copy.source.readers.remove(copy)


def _with_copies(groups: dict[NeuronState, list[Partition]], tasks: str) -> list[tuple[Any, list[Any]]]:
    """The struct of each of the populations' `tasks`, and the partitions' copies of it."""
    return [
        (struct, [getattr(partition.neurons, tasks).tasks[number][1] for partition in group])
        for neurons, group in groups.items()
        for number, (_, struct) in enumerate(getattr(neurons, tasks).tasks)
    ]


def _cut(neurons: NeuronState, partitions: int) -> list[Partition]:
    size, step = neurons.buffer.size, neurons.buffer.span // partitions
    return [Partition(neurons, first, min(first + step, size)) for first in range(0, size, step)]


def _merge(partition: Partition, until: int) -> int:
    """Move the spikes before `until` to the population's buffer. Returns -1 if Python is needed, else their count."""
    own, whole, count = partition.own, partition.whole, 0
    while count < own.size and own.t[count] < until:
        count += 1
    old = whole.size
    for spike in range(count - 1, -1, -1):  # from the back, so that it can be done in place
        t, index = own.t[spike], own.index[spike]
        while old and (whole.t[old - 1] > t or (whole.t[old - 1] == t and whole.index[old - 1] > index)):
            old -= 1
            _copy_spike(whole, old, whole, old + spike + 1)
        _copy_spike(own, spike, whole, old + spike)
    had = own.size
    for spike in range(count, had):
        _copy_spike(own, spike, own, spike - count)
    whole.size, own.size = whole.size + count, had - count
    return -1 if partition.counter.work >= WORK_LIMIT or whole.size + partition.headroom > len(whole.t) else had


def _copy_spike(source: SpikeBuffer, position: int, target: SpikeBuffer, to: int) -> None:
    target.t[to], target.index[to], target.v[to] = source.t[position], source.index[position], source.v[position]


def _work(stage: ThreadedStage, thread: int, window: int) -> None:
    """Take this thread's own partitions, which are in its cache, and then any that no one has begun."""
    partitions = len(stage.runs.due)
    for attempt in range(2 * partitions):
        partition = attempt % partitions
        wanted = attempt >= partitions or partition % stage.threads == thread
        if wanted and atomic_raise(stage.board, _LINE * partition + _CLAIMED, window) < window:
            stage.board[_LINE * partition + _DUE] = try_task(stage.runs, partition, stage.horizon)
            atomic_raise(stage.board, _LINE * partition + _DONE, window)


def _follow(stage: ThreadedStage, thread: int) -> int:
    done = 0
    while atomic_read(stage.window, 1) != _DISMISSED:
        window = atomic_read(stage.window, 0)
        if window == done:
            yield_core()
        else:
            _work(stage, thread, window)
            done = window
    return 0


def _lead(stage: ThreadedStage, until: int) -> int:
    reached, interrupted = stage.reached, False
    while reached < until and not interrupted:
        stage.horizon, window, due = min(reached + stage.lookahead, until), stage.window[0] + 1, NEVER
        atomic_raise(stage.window, 0, window)
        _work(stage, 0, window)
        for partition in range(len(stage.runs.due)):
            while atomic_read(stage.board, _LINE * partition + _DONE) < window:
                yield_core()
            due = min(due, stage.board[_LINE * partition + _DUE])
        if due == FAILED:
            fail()
        complete, reached = min(due, stage.horizon), due  # with no spikes, skip to whatever is due next
        for partition in range(len(stage.runs.due)):
            spikes = run_task(stage.merges, partition, complete)
            interrupted |= spikes < 0
            reached = complete if spikes else reached
    return min(reached, until)
