"""What the backward sweep needs of a run, recorded as the engine goes.

That is the time of each update and the state at each spike. Only where the derivative of a step depends on the state,
or on the input, are those stored for every update too.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spikesim.data.spikes import Spikes
from spikesim.engine.neurons.input_buffer import WORK_LIMIT, index_of
from spikesim.engine.neurons.state import NeuronState, is_kept
from spikesim.engine.tasks import TaskList
from spikesim.gradients.equations import Equations, Surrogate
from spikesim.jit import Struct, aligned_zeros, compile_kernel, hook
from spikesim.jit.intrinsics import buffer_at, load, simd, simd_filter, store
from spikesim.support import limits
from spikesim.support.checks import Array

near, SURROGATE, STORES_UPDATES, STEPPED = hook("near"), hook("SURROGATE"), hook("STORES_UPDATES"), hook("STEPPED")

_ROOM = 4096
_STRIDE = 16


class SpikeLog(Struct):
    """A population's spikes in order of time, as `GradientRule.spike_errors` gets them.

    Under a surrogate it also has the neurons that came near to firing.

    Args:
        dtype: Of the adjoints.

    Attributes:
        size: How many entries of each array are in use.
        t: In microseconds.
        index: The neuron.
        fired: 1 for a spike, and 0 for a neuron that only came near.
        adjoint: The loss's derivative by each entry, for the rule to set.

    Examples:
        >>> log = SpikeLog(np.dtype(np.float32))
        >>> log.append(np.array([1000, 2000]), np.array([3, 0]))
        >>> log.index[: log.size].tolist()
        [3, 0]
    """

    t: Array
    index: Array
    fired: Array
    adjoint: Array
    size: int
    first: int  # where the sample that is being swept begins

    def __init__(self, dtype: np.dtype) -> None:
        kinds = {"t": np.int64, "index": np.int32, "fired": np.uint8, "adjoint": dtype}
        super().__init__(**{name: np.empty(0, kind) for name, kind in kinds.items()}, size=0, first=0)

    def reserve(self, count: int, *others: Struct) -> None:
        """`others` have more columns for the same spikes."""
        if self.size + count > len(self.t):
            _grow([self, *others], self.size, 2 * self.size + count + _ROOM)

    def _reserve_spikes(self, count: int) -> None:
        """In the log of an input, every entry has fired."""
        if self.size + count > len(self.t):
            self.reserve(count)
            self.fired.fill(1)

    def append(self, t: Array, index: Array) -> None:
        self._reserve_spikes(len(t))
        new = slice(self.size, self.size + len(t))
        self.t[new], self.index[new], self.size = t, index, new.stop

    def refill(self, samples: Sequence[Spikes]) -> None:
        """Hold these spikes of an input, one sample after another."""
        self.size, size = 0, sum([len(each.t) for each in samples])
        self._reserve_spikes(size)
        self.size = size
        np.concatenate([each.t for each in samples], out=self.t[:size])
        np.concatenate([each.index for each in samples], out=self.index[:size])

    def forget(self, before: int) -> None:
        first = int(self.t[: self.size].searchsorted(before))
        for column in (self.t, self.index, self.fired):
            column[: self.size - first] = column[first : self.size]
        self.size -= first


def first_after(t: Array, first: int, last: int, time: int) -> int:
    """The first place in [first, last) whose time is later, or `last`. It is sought from the end."""
    while last - first >= _STRIDE and t[last - _STRIDE] > time:
        last -= _STRIDE
    while last > first and t[last - 1] > time:
        last -= 1
    return last


def _grow(structs: list[Struct], used: int, capacity: int) -> None:
    columns = [(each, name, old) for each in structs for name, old in each.fields().items() if np.ndim(old)]
    size = capacity * sum(old.itemsize for _, _, old in columns)
    if size > 2**26:
        limits.require_memory(size, "the record of one sample", "take shorter samples, a longer step, or EProp")
    for struct, name, old in columns:
        new = aligned_zeros(capacity, old.dtype)
        new[:used] = old[:used]
        setattr(struct, name, new)


class Tape(Struct):
    neurons: NeuronState
    times: Array  # of each update
    updates: int
    first: int  # the first update of the sample that is being swept,
    start: int  # the start of that sample,
    origin: int  # and the time of the state before that update
    states: Struct  # before each update, as [update, slot]
    inputs: Struct
    log: SpikeLog
    spikes: Any  # for each in the log, its slot
    spike_states: Struct
    constants: Struct
    counts: Array  # each neuron's spikes, until someone clears them
    every: int  # if not 0, the time between samples of the potential: each must be an update

    def __init__(self, neurons: NeuronState, equations: Equations, constants: Struct, dtype: np.dtype) -> None:
        def columns(names: list[str]) -> Struct:
            return Struct(**{name: np.empty(0, dtype) for name in names})

        super().__init__(
            neurons=neurons,
            times=np.empty(0, np.int64),
            updates=0,
            first=0,
            start=0,
            origin=0,
            states=columns(equations.stored_state),
            inputs=columns(equations.stored_inputs),
            log=SpikeLog(dtype),
            spikes=Struct(slot=np.empty(0, np.int32)),
            spike_states=columns(equations.stored_at_spikes),
            constants=constants,
            counts=np.zeros(neurons.buffer.size, np.int64),
            every=0,
        )
        hooks = {
            "near": equations.formulas["near"],
            "SURROGATE": equations.fires and isinstance(equations.spike, Surrogate),
            "STORES_UPDATES": bool(equations.stored_state or equations.stored_inputs),
            "STEPPED": neurons.population.stepped,
        }
        neurons.tape = TaskList([(compile_kernel(kernel, self, hooks), self) for kernel in (_before, _after)])

    def reserve(self) -> None:
        size = self.neurons.buffer.size
        self.log.reserve(2 * size + 1, self.spikes, self.spike_states)
        if self.updates + 2 > len(self.times):
            self.times = np.resize(self.times, 2 * self.updates + 64)
            _grow([self.states, self.inputs], self.updates * size, len(self.times) * size)


def _store_update(slot: int, tape: Tape, inputs: Array, first: int) -> None:
    weights = load(tape.neurons.buffer.receptors, slot)
    weights.receptor0 = inputs[slot]
    store(tape.inputs, first + slot, weights)
    store(tape.states, first + slot, load(tape.neurons.variables, slot))


def _before(tape: Tape, t: int) -> int:
    neurons, buffer = tape.neurons, tape.neurons.buffer
    if not STEPPED and tape.every:
        neurons.update_all_at = t + tape.every - (t - neurons.start) % tape.every
    if STORES_UPDATES:
        buffer.all_touched = 1
        inputs = buffer_at(buffer.direct_row, buffer.sums) if buffer.direct_row else buffer.sums
        simd(_store_update, 0, buffer.size, (tape, inputs, tape.updates * buffer.size))
    return 0


def _is_near(slot: int, tape: Tape, t: float) -> bool:
    return bool(near((load(tape.constants, slot), load(tape.neurons.variables, slot), 0, t)))


def _stamp(place: int, log: SpikeLog, t: int, first_near: int) -> None:
    log.t[place], log.fired[place], log.adjoint[place] = t, place < first_near, 0


def _kept_only(tape: Tape, first: int, last: int) -> int:
    slots = tape.spikes.slot
    for place in range(first, last):
        slots[first] = slots[place]
        first += is_kept(tape.neurons, slots[place])
    return first


def _number(place: int, tape: Tape) -> None:
    tape.log.index[place] = index_of(tape.neurons.buffer, tape.spikes.slot[place])


def _after(tape: Tape, t: int) -> int:
    """The candidates are about to fire."""
    neurons, size, place = tape.neurons, tape.neurons.buffer.size, tape.log.size
    is_sampled = tape.every and (t - neurons.start) % tape.every == 0
    if not (STEPPED or STORES_UPDATES or neurons.candidate_count or neurons.last_input == t or is_sampled):
        return 0
    tape.times[tape.updates] = t
    tape.updates += 1
    first, slots = place, tape.spikes.slot
    for candidate in range(neurons.candidate_count):
        slot = slots[place] = neurons.candidates[candidate]
        if is_kept(neurons, slot):
            tape.counts[index_of(neurons.buffer, slot)] += 1
            place += 1
    first_near = place
    if SURROGATE:
        place = simd_filter(_is_near, 0, size, (tape, (t - neurons.start) / 1000), slots, place)
        if len(neurons.dropped):
            place = _kept_only(tape, first_near, place)
    if place > first:
        simd(_stamp, first, place, (tape.log, t, first_near))
        simd(_number, first, place, (tape,))
        for entry in range(first, place):
            store(tape.spike_states, entry, load(neurons.variables, slots[entry]))
    tape.log.size = place
    if tape.updates + 2 > len(tape.times) or place + 2 * size >= len(tape.log.t):
        neurons.buffer.counter.work = WORK_LIMIT  # Python must make room
    return 0
