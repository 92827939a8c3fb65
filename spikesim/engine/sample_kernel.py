"""Runs samples one after another in a single kernel call: reset, input, every stage, and the output."""

import numpy as np

from spikesim.engine.copies import MEMORY, Copies, Memory, copy_bytes, make_copies
from spikesim.engine.input import any_astray
from spikesim.engine.neurons.input_buffer import WORK_LIMIT
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.tasks import TaskList, run_task
from spikesim.jit import Struct
from spikesim.jit.intrinsics import address_of, buffer_at
from spikesim.support.checks import Array

MOST_SAMPLES = 16  # in a call
PLAN = T, INDEX, SPIKES, START, STOP = range(5)  # T and INDEX are the addresses of the input's arrays
OUTPUT = SOURCE, ROWS, ROW_BYTES, VALUES, CAPACITY = range(5)
_PLAN_WIDTH, _OUTPUT_WIDTH = len(PLAN), len(OUTPUT)


class SampleJob(Struct):
    """An *output* is an array of the engine's that fills during a run, such as the times of a population's spikes."""

    plan: Array  # [sample, PLAN]
    count: int
    begun: int  # whether the sample that the kernel stopped at is under way
    input: SpikeBuffer
    input_size: int
    at_rest: Copies
    before: Copies  # by sample
    stages: TaskList
    work: Array  # the address of each stage's count of it
    readers: TaskList  # are given the time at the end
    after: Copies
    outputs: Array  # [output, OUTPUT]. SOURCE and ROWS are the addresses of the fields that hold those
    ends: Array  # [sample + 1, output]: the rows that have been gathered into VALUES
    faults: Array  # the addresses of flags that Python must see to
    memory: Memory

    def __init__(self, spikes: SpikeBuffer, size: int) -> None:
        nothing, no_copies = np.empty(0, np.int64), Copies([])
        super().__init__(
            plan=np.zeros((MOST_SAMPLES, _PLAN_WIDTH), np.int64),
            count=0,
            begun=0,
            input=spikes,
            input_size=size,
            at_rest=no_copies,
            before=no_copies,
            stages=TaskList([]),
            work=nothing,
            readers=TaskList([]),
            after=no_copies,
            outputs=nothing,
            ends=nothing,
            faults=nothing,
            memory=MEMORY,
        )


def _word(job: SampleJob, address: int) -> int:
    return buffer_at(address, job.memory.int64)[0]


def _take_input(job: SampleJob, row: int) -> bool:
    """False if it is out of order, or needs more room."""
    plan, spikes, count = job.plan, job.input, job.plan[row + SPIKES]
    t, index = buffer_at(plan[row + T], job.memory.int64), buffer_at(plan[row + INDEX], job.memory.int32)
    if count > len(spikes.t) or (count and t[0] < plan[row + START]) or any_astray(t, index, count, job.input_size):
        return False
    while count and t[count - 1] >= plan[row + STOP]:
        count -= 1
    copy_bytes(job.memory, address_of(spikes.t, 0), plan[row + T], 8 * count)
    copy_bytes(job.memory, address_of(spikes.index, 0), plan[row + INDEX], 4 * count)
    spikes.size = count
    return True


def _gather(job: SampleJob, sample: int) -> bool:
    """False if an output needs more room."""
    outputs, count = job.outputs, len(job.outputs) // _OUTPUT_WIDTH
    for output in range(count):
        row, first = output * _OUTPUT_WIDTH, job.ends[sample * count + output]
        rows, size = _word(job, outputs[row + ROWS]), outputs[row + ROW_BYTES]
        if first + rows > outputs[row + CAPACITY]:
            return False
        copy_bytes(job.memory, outputs[row + VALUES] + first * size, _word(job, outputs[row + SOURCE]), rows * size)
        job.ends[(sample + 1) * count + output] = first + rows
    return True


def run_samples(job: SampleJob, _: int) -> int:
    """Returns how many are done. It stops early after about 10 ms, and at a sample that needs Python."""
    total = 0
    for sample in range(job.count):
        make_copies(job.at_rest, 0)
        job.begun = 0
        if total >= WORK_LIMIT or not _take_input(job, sample * _PLAN_WIDTH):
            return sample
        job.begun, stop = 1, job.plan[sample * _PLAN_WIDTH + STOP]
        make_copies(job.before, sample)
        for stage in range(len(job.work)):
            if run_task(job.stages, stage, stop) < stop or _word(job, job.work[stage]) >= WORK_LIMIT:
                return sample
            total += _word(job, job.work[stage])
        for reader in range(len(job.readers.due)):
            run_task(job.readers, reader, stop)
        for fault in range(len(job.faults)):
            if _word(job, job.faults[fault]):
                return sample
        if not _gather(job, sample):
            return sample
        make_copies(job.after, sample)
    make_copies(job.at_rest, 0)
    job.begun = 0
    return job.count
