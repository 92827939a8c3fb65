"""The event loop of one population: collect a microsecond's input, integrate, fire, learn, sample."""

from spikesim.engine.neurons.decay import ahead_of_clock, shared_gain
from spikesim.engine.neurons.firing import fire_candidates
from spikesim.engine.neurons.input_buffer import WORK_LIMIT, block_of, count_touched, touch, touched_block
from spikesim.engine.neurons.integration import clock_of, integrate
from spikesim.engine.neurons.prediction import predict_touched
from spikesim.engine.neurons.scattered_input import take_listed
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER, first_entry, first_time, schedule, schedule_by
from spikesim.engine.tasks import POLL, count_due, run_due, run_task
from spikesim.jit import hook
from spikesim.jit.intrinsics import prefetch

PREDICTS, STEPPED = hook("PREDICTS"), hook("STEPPED")

_BLOCK_WORK = 200
_BLOCKS_AHEAD = 6


def run_population(neurons: NeuronState, until: int) -> int:
    """Simulate each busy microsecond before `until`, or stop early for Python. Returns the next one."""
    buffer, counter, spikes = neurons.buffer, neurons.buffer.counter, neurons.spikes
    buffer.visit += 1
    next_input, next_sample = run_due(neurons.projections, POLL), run_due(neurons.samplers, POLL)
    while True:
        t = min(NEVER if STEPPED else next_input, next_sample, first_time(neurons.wakes), neurons.update_all_at)
        if t >= until or counter.work >= WORK_LIMIT:
            return t
        if spikes.size + buffer.size > len(spikes.t):
            counter.work = WORK_LIMIT
            return t
        neurons.latest = t
        if next_input <= t and (not STEPPED or neurons.update_all_at == t):  # a stepped neuron's input waits for a tick
            buffer.alone = len(neurons.projections.due) == 1 or count_due(neurons.projections, t) == 1
            next_input, neurons.last_input = run_due(neurons.projections, t), t
        busy = buffer.all_touched
        if neurons.update_all_at == t:
            neurons.update_all_at, buffer.all_touched = t + neurons.grid if STEPPED else NEVER, 1
        while first_time(neurons.wakes) == t:
            block = first_entry(neurons.wakes)
            schedule(neurons.wakes, block, NEVER)
            touch(buffer, block)
        if buffer.all_touched or buffer.touched_count or buffer.listed_count:
            _update(neurons, t, busy)
        buffer.expected = 0
        if next_sample == t:
            next_sample = run_due(neurons.samplers, t)


def _integrate_touched(neurons: NeuronState, t: int, ahead: int, gain: float) -> None:
    buffer, all_touched, blocks = neurons.buffer, neurons.buffer.all_touched, count_touched(neurons.buffer)
    number, synchronous = 0, all_touched or neurons.synchronous
    while number < blocks:
        block, run = touched_block(buffer, number), 1
        clock = clock_of(neurons, block)
        if all_touched:  # neighbours that share a clock are swept as one
            run = blocks if neurons.synchronous else 1
            while number + run < blocks and clock_of(neurons, block + run) == clock:
                run += 1
        else:
            synchronous &= clock == t - ahead
            neurons.clocks[block], coming = t - ahead, buffer.touched[min(number + _BLOCKS_AHEAD, blocks - 1)]
            prefetch(neurons.clocks, coming)
            prefetch(neurons.potentials, coming * buffer.block_size)
        last = min((block + run) * buffer.block_size, buffer.last)
        integrate(neurons, block * buffer.block_size, last, t, t - clock, ahead, gain)
        buffer.counter.work += _BLOCK_WORK + run * buffer.block_size
        number += run
    neurons.synchronous = synchronous
    if all_touched:
        neurons.swept_at = t - ahead


def _update(neurons: NeuronState, t: int, busy: int) -> None:
    """`busy` says that the input is enough for a sweep over all blocks."""
    buffer, ahead = neurons.buffer, ahead_of_clock(neurons, t)
    gain = shared_gain(neurons, ahead)
    if len(neurons.tape.due):
        run_task(neurons.tape, 0, t)
    if not buffer.all_touched:
        take_listed(neurons, t, ahead, gain)
    _integrate_touched(neurons, t, ahead, gain)
    if len(neurons.tape.due):
        run_task(neurons.tape, 1, t)
    wait = (neurons.start - t) % neurons.grid if neurons.grid else 0
    if wait:
        for position in range(neurons.candidate_count):
            schedule_by(neurons.wakes, block_of(buffer, neurons.candidates[position]), t + wait)
    elif neurons.candidate_count:
        fire_candidates(neurons, t, ahead, gain)
        buffer.counter.fired = 1
        buffer.counter.work += _BLOCK_WORK * neurons.candidate_count
        for learning_kernel in range(len(neurons.rules.due)):
            run_task(neurons.rules, learning_kernel, t)
    if PREDICTS and busy and neurons.grid:  # more input is likely, and a sweep costs less than a prediction
        neurons.update_all_at = t + (wait or neurons.grid)
    elif PREDICTS or (neurons.overdue and not STEPPED):
        predict_touched(neurons, t, ahead, gain)
        buffer.counter.work += _BLOCK_WORK * count_touched(buffer)
    for number in range(buffer.touched_count):
        buffer.marked[buffer.touched[number]] = 0
    buffer.all_touched = buffer.direct_row = buffer.touched_count = buffer.listed_count = 0
    neurons.candidate_count = neurons.overdue = 0
