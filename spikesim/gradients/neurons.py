"""The backward sweep through one population, an update at a time."""

from typing import Any

import numpy as np

from spikesim.engine.neurons.input_buffer import LANES, padded
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER
from spikesim.engine.tasks import TaskList, run_task
from spikesim.gradients.equations import PULL, Equations, Exact, adjoint, by_time, by_weight, gradient
from spikesim.gradients.tape import Tape, first_after
from spikesim.jit import Struct, aligned_zeros, compile_kernel, hook
from spikesim.jit.intrinsics import load, prefetch_to_l2, simd, store, values_of
from spikesim.support.checks import Array

step, jump = hook("step"), hook("jump")
STORES_STATE, STORES_AT_SPIKES = hook("STORES_STATE"), hook("STORES_AT_SPIKES")

_UPDATES_AHEAD, _ENTRIES_AHEAD, _MOST_FETCHED = 3, 128, 512


class BackwardPopulation(Struct):
    tape: Tape
    columns: Struct  # all that the formulas read by slot: constants, adjoints and gradients
    stepped: Struct  # those of them that a step assigns to
    jumped: Struct
    potentials: Array  # the adjoint of v
    update: int  # the updates and spikes from these on are done
    spike: int
    errors: Array  # the derivative of the loss by v at each time that it was sampled, as [time, slot]
    first_error: int  # the rows of the sample that is being swept
    last_error: int
    span: Array
    projections: TaskList

    def __init__(self, neurons: NeuronState, equations: Equations, constants: dict[str, Any]) -> None:
        size, dtype = neurons.buffer.size, neurons.dtype
        names = [*equations.assigns, *map(gradient, equations.learned), PULL]
        whole = {name: aligned_zeros(padded(size), dtype) for name in names}
        own = {name: column[:size] for name, column in whole.items()}
        fixed = Struct(
            **{
                name: aligned_zeros(size, dtype) if np.ndim(value) else dtype.type(0)
                for name, value in constants.items()
            }
        )
        assigned = {key: [name for name, _ in equations.formulas[key].assignments] for key in ("step", "jump")}
        super().__init__(
            tape=Tape(neurons, equations, fixed, dtype),
            columns=Struct(**fixed.fields(), **own),
            stepped=Struct(**{name: own[name] for name in assigned["step"]}),
            jumped=Struct(**{name: own[name] for name in assigned["jump"]}),
            potentials=own[adjoint("v")],
            update=0,
            spike=0,
            errors=np.empty(0, dtype),
            first_error=0,
            last_error=0,
            span=np.zeros(2, np.int64),
            projections=TaskList([]),
        )
        self.equations, self.by_slot, self._neurons, self._fixed = equations, own, neurons, fixed
        self._padded = whole
        self.set_constants(constants)
        self.adjoints = [column for name, column in own.items() if not name.startswith((gradient(""), PULL))]
        stores = {"STORES_STATE": bool(equations.stored_state), "STORES_AT_SPIKES": bool(equations.stored_at_spikes)}
        self.kernel = compile_kernel(_back_one_update, self, equations.formulas | stores)

    def set_constants(self, constants: dict[str, Any]) -> None:
        for name, value in constants.items():
            if (column := getattr(self._fixed, name)).ndim:
                column[:] = self._neurons.buffer.to_slots(value)
            elif value != column:
                for struct in (self._fixed, self.columns):
                    setattr(struct, name, self._neurons.dtype.type(value))

    def replace_column(self, name: str, column: Array) -> None:
        self.by_slot[name] = column
        for struct in (self.columns, self.stepped, self.jumped):
            if hasattr(struct, name):
                setattr(struct, name, column)

    def read(self, name: str) -> Array:
        """A column, by neuron."""
        return self._neurons.buffer.from_slots(self.by_slot[name])

    def write(self, name: str, values: Any) -> None:
        self.by_slot[name][:] = self._neurons.buffer.to_slots(np.asarray(values))

    def set_errors(self, errors: Array) -> None:
        self.errors = np.ascontiguousarray(self._neurons.buffer.to_slots(errors), self._neurons.dtype)

    def arrivals_of(self, receptor: int) -> dict[str, Array]:
        """What a connection to this receptor reads. Errors are padded with zeros, as dense rows are."""
        weight = self._padded[by_weight(receptor)]
        time = self._padded.get(by_time(receptor), weight[:0])
        spike = time if isinstance(self.equations.spike, Exact) else weight
        return {"span": self.span, "by_weight": weight, "by_time": time, "by_spike": spike}


def _add_error(slot: int, potentials: Array, errors: Array, first: int) -> None:
    potentials[slot] += errors[first + slot]


def _jump(spike: int, population: BackwardPopulation, t: float) -> None:
    tape = population.tape
    slot = tape.spikes.slot[spike]
    n = load(population.columns, slot)
    jump((n, load(tape.spike_states, spike), 0, t, tape.log.adjoint[spike], tape.log.fired[spike]))
    store(population.jumped, slot, n)


def _step(slot: int, population: BackwardPopulation, first: int, t: float, elapsed: float) -> None:
    n, tape = load(population.columns, slot), population.tape
    step((n, load(tape.states, first + slot), load(tape.inputs, first + slot), t, elapsed))
    store(population.stepped, slot, n)


def _fetch(columns: Any, first: int, last: int) -> None:
    for column in columns:
        for item in range(max(first, last - _MOST_FETCHED), last, LANES):
            prefetch_to_l2(column, item)


def _fetch_earlier(tape: Tape, update: int, first: int, last: int) -> None:
    """The record is read forwards within an update, and backwards between them, which hardware does not foresee."""
    size, log = tape.neurons.buffer.size, tape.log
    if STORES_STATE:
        _fetch(values_of(tape.states), (update - _UPDATES_AHEAD) * size, (update - _UPDATES_AHEAD + 1) * size)
    first, last = first - _ENTRIES_AHEAD, last - _ENTRIES_AHEAD
    if STORES_AT_SPIKES:
        _fetch(values_of(tape.spike_states), first, last)
    _fetch((log.index, tape.spikes.slot), first, last)
    _fetch((log.adjoint,), first, last)
    for entry in range(max(first, last - _MOST_FETCHED), last, LANES // 2):
        prefetch_to_l2(log.t, entry)
    prefetch_to_l2(log.fired, first)


def _back_one_update(population: BackwardPopulation, act: int) -> int:
    """Returns the time of the latest update that is left."""
    tape, size = population.tape, population.tape.neurons.buffer.size
    if act:
        population.update = update = population.update - 1
        t, start = tape.times[update], tape.start
        before = tape.times[update - 1] if update > tape.first else tape.origin
        if tape.every and (t - start) % tape.every == 0:
            row = population.first_error + (t - tape.origin - 1) // tape.every
            if row < population.last_error:
                simd(_add_error, 0, size, (population.potentials, population.errors, row * size))
        last = population.spike
        first = first_after(tape.log.t, tape.log.first, last, t - 1)
        _fetch_earlier(tape, update, first, last)
        simd(_jump, first, last, (population, (t - start) / 1000))
        population.spike = first
        elapsed = (t - max(before, start)) / 1000
        simd(_step, 0, size, (population, update * size, (t - start) / 1000, elapsed))
        population.span[0], population.span[1] = before, t
        for projection in range(len(population.projections.due)):
            run_task(population.projections, projection, int(update == tape.first))
    return tape.times[population.update - 1] if population.update > tape.first else -NEVER
