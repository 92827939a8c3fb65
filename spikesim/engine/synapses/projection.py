"""A connection as its target sees it: a cursor into the source's spikes, and synapses to pass them through.

Each layout of weights supplies its loops over synapses: `fan_out`, `fan_in` and `each_run`. An *axon* is what has one
presynaptic trace: a source neuron (after pooling), or those of its synapses that share a delay.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, ClassVar, Self

import numpy as np

from spikesim.engine.neurons.input_buffer import slot_of
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.plasticity import Plasticity, catch_up, hooks_of, prepare, release_from
from spikesim.engine.synapses.spike_input import SpikeInput, next_arrival
from spikesim.engine.synapses.target_state import TargetState, look_at
from spikesim.jit import Struct, compile_kernel, hook
from spikesim.jit.compiler import Kernel
from spikesim.jit.intrinsics import at
from spikesim.network import Connection
from spikesim.network.connectivity import Wiring
from spikesim.plugins.spike_rule import SpikeRule
from spikesim.support import checks
from spikesim.support.checks import Array

fan_out, fan_in, PLASTIC = hook("fan_out"), hook("fan_in"), hook("PLASTIC")
scaled, on_arrival, on_post = hook("deliver"), hook("on_arrival"), hook("on_post")
note_arrival, note_spike = hook("note_arrival"), hook("note_spike")
ADVANCES, RELEASES, LOOKS = hook("ADVANCES"), hook("RELEASES"), hook("LOOKS")
ON_ARRIVAL, ON_POST = hook("ON_ARRIVAL"), hook("ON_POST")

_LEARNING_WORK = 8
_SYNAPSE_HOOKS = ("advance", "deliver", "on_arrival", "on_post")
_STATIC = hooks_of((), learning=False) | {"PLASTIC": False, "LOOKS": False}


class Projection(SpikeInput, ABC):
    receptor: int
    pooled: Array  # each source's number after pooling, or -1; empty without pooling
    weights: Array
    plasticity: Plasticity
    target_state: TargetState
    given_order: Array | None = None  # where each of a list of synapses stood before it was sorted
    shares_weights: ClassVar[bool] = False  # whether one weight may lead to several neurons

    # fan_out(projection, first, last, t) passes on the source's spikes [first, last), and returns the synapses crossed.
    # fan_in(projection, slot, t) applies the rule to the synapses of a neuron that fired, and returns their number.
    # each_run(projection, source, visit, arguments) sums visit(first weight, first slot, length, *arguments) over the
    # runs of a source's synapses in which both weights and slots are consecutive.
    loops: ClassVar[dict[str, Callable[..., int]]]

    def __init__(
        self, connection: Connection, wiring: Wiring, source: SpikeBuffer, target: NeuronState, **fields: Any
    ) -> None:
        """A layout gives its `weights` as a field, and may count its `axons` and `synapses`."""
        axons, synapses = fields.pop("axons", prod(wiring.pooled_shape)), fields.pop("synapses", None)
        sizes = np.size(fields["weights"]) if synapses is None else synapses, axons, target.buffer.size
        pooled, rules = wiring.pooled_sources(), connection.rules
        receptor = connection.post.receptor_number(connection.receptor)
        seen = TargetState(target, [name for rule in rules for name in rule.target_state]) if rules else None
        super().__init__(
            source,
            connection.delay_range_us()[0],
            target,
            pooled=np.empty(0, np.int32) if pooled is None else pooled,
            receptor=np.int64(receptor),
            sums=target.buffer.sums_of(receptor),
            plasticity=Plasticity(rules, sizes, target.dtype, seen.columns) if seen else Struct(),
            target_state=seen or Struct(),
            **fields,
        )
        self.connection, self.wiring, self.dtype = connection, wiring, target.dtype
        self.axons = axons
        self.weights_shape = wiring.weighted.weights_shape if wiring.weighted else (axons,)  # as given

    @classmethod
    def bytes_needed(cls, connection: Connection, wiring: Wiring, itemsize: int) -> int:
        """About how much memory building it takes."""
        return 0

    @abstractmethod
    def as_given(self, values: Array) -> Array:
        """An array that is laid out like `weights`, in the form that they were given in."""

    @abstractmethod
    def column_owners(self) -> Array:
        """For each index of the last axis of `weights`: the neuron or filter that it leads to, or -1 for padding."""

    @abstractmethod
    def ends(self) -> tuple[Array, Array]:
        """Each synapse's axon and slot, in the form that the weights were given in."""

    def positions(self) -> Array:
        """Each weight's place in `weights`, in the form that they were given in."""
        return self.as_given(np.arange(self.weights.size).reshape(self.weights.shape))

    def read_weights(self) -> Array:
        """As they are stored. If they drift, that is as of each synapse's last update."""
        return self.as_given(self.weights).copy()

    @abstractmethod
    def write_weights(self, weights: Array) -> None:
        """Take weights in the form they were given."""

    def own_weights(self) -> bool:
        """Make `weights` an array that may be written. True if that replaced it."""
        return False

    def checked(self, weights: Array) -> Array:
        return checks.within(weights, self.dtype, f"{self.connection}: weights")

    @property
    def rules(self) -> tuple[SpikeRule, ...]:
        """With their parameters as they stand."""
        return self.plasticity.rules if self.connection.rule else ()

    @property
    def drifts(self) -> bool:
        """Whether weights change between spikes."""
        return bool(self.connection.rule) and self.plasticity.advances and self.plasticity.learning

    @property
    def follows_target(self) -> bool:
        """Whether a rule has hooks for each synapse, and so must see each of the target's spikes."""
        return bool(self.connection.rule) and (self.plasticity.acts(*_SYNAPSE_HOOKS) or self.plasticity.modulated)

    def link(self, learning: bool) -> None:
        """Get ready to compile, as learning, the weights and the target's model now stand."""
        if self.connection.rule:
            self.plasticity.learning = learning
            self.target_state.link()
            if self.plasticity.advances:
                self.plasticity.weights = self.weights

    def delivery_kernel(self) -> Kernel:
        return self._compile(deliver)

    def learning_kernel(self) -> Kernel:
        return self._compile(learn)

    def _compile(self, kernel: Callable[[Any, int], int]) -> Kernel:
        if not (self.connection.rule and self.plasticity.acts("recover", "release", *_SYNAPSE_HOOKS)):
            return compile_kernel(kernel, self, self.loops | _STATIC)
        features = {"PLASTIC": True, "LOOKS": bool(self.target_state.columns) and self.follows_target}
        return compile_kernel(kernel, self, self.loops | self.plasticity.hooks() | features, self.plasticity.name)

    def failure(self) -> str:
        return f"{self.connection}: a hook of {self.plasticity.name} has used an index past the end of an array"

    def restart(self, start: int) -> None:
        if self.connection.rule:
            self.plasticity.restart(start)

    def partition(self, neurons: NeuronState) -> Self:
        copy, buffer = super().partition(neurons), neurons.buffer
        if self.connection.rule:
            copy.plasticity = self.plasticity.partition(buffer.first, buffer.last)
            copy.target_state = self.target_state.partition(neurons)
            if self.plasticity.advances and self.plasticity.modulated:
                copy.plasticity.runs = self._runs_into(buffer.first, buffer.last)
        return copy

    def _runs_into(self, first: int, last: int) -> Array:
        """Where each run of weights that lead to the slots [first, last) begins and ends. Padding is the last's."""
        owners, size = self.column_owners(), self.buffer.size
        slots = np.where(owners < 0, size - 1, self.buffer.from_slots(np.arange(size))[owners])
        edges = np.flatnonzero(np.diff((first <= slots) & (slots < last), prepend=False, append=False))
        return np.add.outer(np.arange(0, self.weights.size, max(len(owners), 1)), edges)

    def take_over(self, copies: Sequence[Self]) -> None:
        if self.connection.rule:
            self.plasticity.take_over([copy.plasticity for copy in copies])


def pooled_source(projection: Projection, spike: int) -> int:
    index: int = projection.source.index[spike]
    return int(projection.pooled[index]) if len(projection.pooled) else index


def show_targets(projection: Projection, first: int, last: int, t: int) -> None:
    """Hooks are about to be called for synapses that lead to the slots [first, last)."""
    if LOOKS:
        look_at(projection.target_state, first, last, t)


def arriving(projection: Projection, axon: int, t: int) -> None:
    """A spike is about to cross the synapses of `axon`."""
    if RELEASES:
        release_from(projection.plasticity, axon, t)


def transmit(projection: Projection, synapse: int, axon: int, slot: int, t: int) -> None:
    """Deliver one weight as it stands, scaled by any short-term plasticity. Then let the rules change it."""
    if ADVANCES:
        catch_up(projection.plasticity, synapse, t)
    weight = at(projection.weights, synapse)
    if PLASTIC:
        plasticity = projection.plasticity
        arguments = synapse, axon, slot, t, plasticity.reward[1]
        amount = scaled(plasticity.states, weight, arguments)
        projection.sums[slot] += amount * plasticity.released[0] if RELEASES else amount
        if ON_ARRIVAL:
            projection.weights[synapse] = on_arrival(plasticity.states, weight, arguments)
    else:
        projection.sums[slot] += weight


def arrived(projection: Projection, axon: int, t: int) -> None:
    """A spike has crossed every synapse of `axon`."""
    if PLASTIC:
        note_arrival(projection.plasticity.states, t, (axon,))


def reinforce(projection: Projection, synapse: int, axon: int, slot: int, t: int) -> None:
    plasticity = projection.plasticity
    if ADVANCES:
        catch_up(plasticity, synapse, t)
    arguments = synapse, axon, slot, t, plasticity.reward[1]
    projection.weights[synapse] = on_post(plasticity.states, projection.weights[synapse], arguments)


def deliver(projection: Projection, t: int) -> int:
    """Pass on the spikes that have arrived by `t`, in the order of their times and source numbers."""
    first = projection.cursor
    while next_arrival(projection) <= t:
        projection.cursor += 1
    if projection.cursor > first:
        if PLASTIC:
            prepare(projection.plasticity, t)
        projection.operations += fan_out(projection, first, projection.cursor, t)
    return next_arrival(projection)


def learn(projection: Projection, t: int) -> int:
    """Let the rules answer the target's spikes at `t`."""
    if PLASTIC:
        prepare(projection.plasticity, t)
        for spike in range(projection.fired.newest, projection.fired.size):
            slot = slot_of(projection.buffer, projection.fired.index[spike])
            if ON_POST:
                show_targets(projection, slot, slot + 1, t)
                projection.buffer.counter.work += _LEARNING_WORK * fan_in(projection, slot, t)
            note_spike(projection.plasticity.states, t, (slot,))
    return NEVER
