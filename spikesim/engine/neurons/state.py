"""The running state of one population, built from its description."""

import hashlib
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from spikesim.engine.copies import Assignment
from spikesim.engine.neurons.input_buffer import InputBuffer, WorkCounter, index_of
from spikesim.engine.queue import NEVER, Queue
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.tasks import TaskList
from spikesim.jit import Struct, aligned_zeros
from spikesim.network import Network
from spikesim.network.drives import StepCurrent
from spikesim.network.linear_decay import adds_input, decay_of
from spikesim.network.population import Population
from spikesim.plugins.model import Model
from spikesim.support.checks import Array


class Motion(IntEnum):
    """What a population's state does between inputs, and so how much its kernels must do."""

    STILL = 0  # or stepped
    DECAYS = 1  # exponentially, towards a fixed level
    MOVES = 2
    FIRES = 3


def stream_key(seed: int, *names: object) -> int:
    """The key of a random stream that depends on nothing else in the network."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:8], "little", signed=True)


class NeuronState(Struct):
    variables: Struct  # what a hook sees as `n`: a scalar or a column for each parameter and state variable
    state: Struct  # the columns among those that hooks change
    potentials: Array  # the column `v`
    buffer: InputBuffer
    spikes: SpikeBuffer
    released: Array  # scratch, by slot: whether a refractory period has ended within the present update
    candidates: Array  # the slots that are over threshold
    candidate_count: int
    dropped: Array  # in training with dropout, by slot: whose spikes go nowhere. Otherwise empty
    clocks: Array  # a block's state is as of max(clocks[block], swept_at)
    swept_at: int
    synchronous: int  # whether no block has moved on since `swept_at`
    wakes: Queue  # when each block could next fire unaided
    update_all_at: int  # when every block must be looked at: for a change from outside, or a tick
    overdue: int  # whether a neuron is left over threshold in this microsecond, so that it must be woken
    nan_slot: Array  # the one slot that has turned NaN, or -1
    latest: int  # the last microsecond that was simulated here
    start: int
    grid: int
    half_life: int  # if the state only decays
    decay_rate: Any  # per microsecond. This and the next are one number, or a column
    decay_level: Any
    projections: TaskList  # add to the input buffer
    rules: TaskList  # see each microsecond's spikes
    samplers: TaskList  # sample the state
    tape: TaskList  # in training, two tasks that see each update: its input, and the state before any spike
    last_input: int
    kappa: float
    temperature: float
    key: int
    noise_key: int

    def __init__(self, population: Population, net: Network, layout: tuple[int, int], counter: WorkCounter) -> None:
        """`layout` is the number of channels, and the size of a block."""
        dtype, seed, size, competition = net.dtype, net.seed, population.size, population.winner_take_all
        buffer = InputBuffer(size, *layout, len(population.model.receptors), dtype, counter)
        super().__init__(
            variables=Struct(),
            state=Struct(),
            potentials=np.empty(0),
            buffer=buffer,
            spikes=SpikeBuffer(population.name, dtype, potentials=True),
            released=aligned_zeros(size, np.uint8),
            candidates=np.empty(size + 1, np.int32),
            candidate_count=0,
            dropped=np.empty(0, bool),
            clocks=np.empty(len(buffer.marked), np.int64),
            swept_at=0,
            synchronous=0,
            wakes=Queue(len(buffer.marked)),
            update_all_at=NEVER,
            overdue=0,
            nan_slot=np.full(1, -1),
            latest=-NEVER,
            start=0,
            grid=population.grid_us,
            half_life=0,
            decay_rate=dtype.type(0),
            decay_level=dtype.type(0),
            projections=TaskList([]),
            rules=TaskList([]),
            samplers=TaskList([]),
            tape=TaskList([]),
            last_input=-NEVER,
            kappa=dtype.type(competition.kappa or 0 if competition else 0),
            temperature=float(competition.temperature if competition else 0),
            key=stream_key(seed, population.name, "winner"),
            noise_key=stream_key(seed, population.name, "noise"),
        )
        self.dtype, self.suspect = dtype, False  # whether its state will turn NaN as soon as it is looked at
        self._has_step_current = any(t is population and isinstance(drive, StepCurrent) for t, drive in net.drives)
        # Once a parameter has been set, motion only rises until a reset: a closed loop must not swap kernels each step.
        self.least_motion = Motion.STILL
        self.configure(population)

    def motion_of(self, population: Population) -> Motion:
        if population.stepped:
            return Motion.STILL
        if self.least_motion == Motion.FIRES or self._has_step_current or population.model.fires_unaided:
            return Motion.FIRES
        if not (self.least_motion or population.model.moves_between_inputs):
            return Motion.STILL
        decays = self.least_motion <= Motion.DECAYS and decay_of(population, self.dtype) is not None
        return Motion.DECAYS if decays else Motion.MOVES

    def configure(self, population: Population) -> None:
        """Take the parameters of `population`, keeping the state."""
        self.population, model = population, population.model
        self.motion, self.stepped = self.motion_of(population), population.stepped
        self._set_decay()
        self._constants = constants = model.constants()
        variables = {name: self.parameter(value, name) for name, value in constants.items()}
        variables["subtracts"] = np.int8(model.subtracts)
        variables["learning"] = getattr(self.variables, "learning", np.int8(1))
        variables["refractory_us"] = self.values(np.rint(constants["refractory"] * 1000), "refractory", np.int32)
        variables |= {"refractory_left_us": np.int32(0), "noise_key": np.int64(0), "draws": np.int64(0)}
        self._timed = "t" not in variables and "t" not in model.state
        variables.setdefault("t", np.float64(0))
        self._initial = {}
        for name, values in population.initial_state().items():
            learned = model.state[name].learned
            self._initial[name] = self.values(values, name, float) if learned else self.parameter(values, name)
        if np.any(variables["refractory_us"]):
            self._initial["refractory_left_us"] = np.int32(0)
        state = {name: aligned_zeros(population.size, values.dtype) for name, values in self._initial.items()}
        for name, column in state.items():
            column[:] = getattr(self.state, name, self._initial[name])
        self.state, self.variables = Struct(**state), Struct(**(variables | state))
        self.potentials = state["v"]
        only_adds = self.motion == Motion.STILL and not self.stepped and list(state) == ["v"] and adds_input(population)
        self._linear = only_adds or self.motion == Motion.DECAYS
        self.buffer.set_sweep_from(singly=self._linear or self.buffer.block_size == 1)
        self.learns = any(variable.learned for variable in model.state.values())
        self._may_fire_at_start: bool | None = None
        starts = (variable.initial for variable in model.state.values())
        self._shaping = {"refractory", "subtracts", *model.state, *starts, *["bias"] * self._has_step_current}

    def _set_decay(self) -> None:
        decay = decay_of(self.population, self.dtype) if self.motion == Motion.DECAYS else None
        self._has_level, self.half_life = bool(decay and decay.level.any()), decay.half_life_us if decay else 0
        # Input may come every microsecond, and what a closed form changes in so short a time is lost in float32.
        # So is a small input, beside a level that is far from 0.
        self._real: Any = np.float64 if self.motion > Motion.DECAYS or self._has_level else self.dtype.type
        self.decay_rate, self.decay_level = (self.values(each, "decay", self._real) for each in decay or (0, 0))

    def quick_changes(self, population: Population, constants: Mapping[str, Any]) -> dict[str, Any] | None:
        """Those of the new `constants` that differ, as kernels take them; None if they need `configure`."""
        changes = {}
        if constants.keys() != self._constants.keys():
            return None
        if population.stepped != self.stepped or self.half_life or self.motion_of(population) != self.motion:
            return None
        for name, value in constants.items():
            if value is self._constants[name]:
                continue
            if name not in self._shaping:
                changes[name] = self.parameter(value, name)
                if changes[name].ndim > getattr(self.variables, name).ndim:
                    return None
            elif not np.array_equal(value, self._constants[name]):
                return None
        return changes

    def change(self, population: Population, constants: dict[str, Any], changes: Mapping[str, Any]) -> None:
        """Take what `quick_changes` gave. The same kernels serve."""
        self.population, self._constants, self._may_fire_at_start = population, constants, None
        for name, value in changes.items():
            if (column := getattr(self.variables, name)).ndim:
                column[:] = value
            else:
                setattr(self.variables, name, value)

    @property
    def may_burst(self) -> bool:
        model, competition = self.population.model, self.population.winner_take_all
        keeps_charge = model.subtracts or not model.holds_potential or type(model).fire is not Model.fire
        return not model.has_own_condition and (keeps_charge or bool(competition and competition.kappa is not None))

    @property
    def longest_pause(self) -> int:
        """Within this many microseconds, a neuron that stays over threshold fires."""
        return max(int(np.max(self.variables.fields()["refractory_us"])), 1) + self.grid

    def values(self, values: Any, name: str, dtype: Any) -> Any:
        """A user's values as a kernel takes them: one scalar, or a column by slot."""
        flat = self.population.per_neuron(values, name, dtype).astype(dtype)
        return np.ascontiguousarray(self.buffer.to_slots(flat)) if flat.ndim else flat[()]

    def parameter(self, values: Any, name: str) -> Any:
        """Rounded as weights are, so that a weight equal to a threshold still reaches it."""
        return self.values(values, name, self.dtype).astype(self._real, copy=False)

    def column(self, name: str) -> Array:
        return getattr(self.state, name)

    def hooks(self) -> dict[str, Any]:
        """The model's hooks, and the features that its kernels are compiled with."""
        model, competition = self.population.model, self.population.winner_take_all
        return {
            **{name: getattr(model, name) for name in ("advance", "receive", "spike_condition", "fire", "crossing")},
            "REAL": self._real,
            "HOLDS": model.holds_potential,
            "REFRACTORY": hasattr(self.state, "refractory_left_us"),
            "PREDICTS": self.motion == Motion.FIRES,
            "DECAYS": self.motion == Motion.DECAYS,
            "HAS_LEVEL": self._has_level,
            "LINEAR": self._linear,
            "ONE_RATE": not np.ndim(self.decay_rate),
            "SINGLY": self.motion == Motion.FIRES and self.buffer.block_size == 1 and not self.grid,
            "STEPPED": self.stepped,
            "ADDS": type(model).receive is Model.receive,
            "TIMED": self._timed,
            "COMPETES": competition is not None,
            "RESETS_OTHERS": competition is None or competition.kappa is None,
            "RESTS_OTHERS": competition is not None and competition.refractory,
        }

    def set_learning(self, learning: bool) -> None:
        setattr(self.variables, "learning", np.int8(learning))  # noqa: B010

    @property
    def wakes_at_start(self) -> bool:
        """Whether a run from rest must begin with a look at every neuron."""
        if self._may_fire_at_start is None:
            model, threshold = (
                self.population.model,
                self._initial.get("threshold", self.variables.fields()["threshold"]),
            )
            unaided = self.population.stepped or model.fires_unaided or self.learns or model.has_own_condition
            self._may_fire_at_start = bool(unaided or np.any(self._initial["v"] >= threshold))
        return self._may_fire_at_start or self.suspect

    def update_all(self, now: int) -> None:
        """Have every neuron looked at, as soon as it may be."""
        self.update_all_at = now + (self.start - now) % self.grid if self.stepped else now

    def last_update(self, now: int) -> int:
        """The time that a snapshot at `now` shows: for stepped neurons, the latest tick."""
        return max(now - (now - self.start) % self.grid, self.swept_at) if self.stepped else now

    def failure(self) -> str:
        """Why its event loop has failed."""
        name, model = self.population.name, type(self.population.model).__name__
        if (slot := int(self.nan_slot[0])) >= 0:
            return self.nan_message(self.state.fields(), slot, self.latest)
        tasks = self.projections if self.projections.failed >= 0 else self.rules
        if tasks.failed >= 0:
            return f"{tasks.tasks[tasks.failed][1].failure()}, at {self.latest} us"
        return f"{name!r}: a hook of {model} has used an index past the end of an array, at {self.latest} us"

    def nan_message(self, state: Mapping[str, Array], slot: int, t: int) -> str:
        variable = next(name for name, column in state.items() if np.isnan(column[slot]))
        advice = ", or use a finer grid" if self.stepped else ""
        return (
            f"{self.population.name!r}: {variable} of neuron {index_of(self.buffer, slot)} is NaN at {t} us. "
            f"Look for 0 / 0 or an overflow in the hooks of {type(self.population.model).__name__}, "
            f"or of a rule on its synapses{advice}"
        )

    def at_rest(self) -> list[Assignment]:
        """What a reset does. It keeps what was learned."""
        learned = [name for name, about in self.population.model.state.items() if about.learned]
        fields = {"synchronous": 1, "update_all_at": NEVER, "latest": -NEVER, "start": 0, "swept_at": 0}
        return [
            *((self.column(name), values) for name, values in self._initial.items() if name not in learned),
            (self.clocks, -NEVER),
            (self.wakes.due, NEVER),
            *((self.word(name), value) for name, value in fields.items()),
        ]

    def clear_scratch(self) -> None:
        """After a failure, which may have come in the middle of a microsecond."""
        buffer = self.buffer
        for sums in buffer.receptors.fields().values():
            sums[:] = 0
        buffer.marked[:], self.nan_slot[0] = 0, -1
        buffer.all_touched = buffer.direct_row = buffer.touched_count = buffer.listed_count = buffer.expected = 0
        self.candidate_count = self.overdue = 0


def is_kept(neurons: NeuronState, slot: int) -> bool:
    return not (len(neurons.dropped) and neurons.dropped[slot])
