"""The running state of one population, built from its description."""

import hashlib
from typing import Any

import numpy as np

from spikesim import checks
from spikesim.checks import Array
from spikesim.drives import StepCurrent
from spikesim.engine.agenda import Agenda
from spikesim.engine.inbox import LANES, Inbox, Meter
from spikesim.engine.log import Log
from spikesim.engine.queue import NEVER, Queue
from spikesim.native import Struct, aligned_zeros
from spikesim.network import Network
from spikesim.population import Population


def stream_key(seed: int, *names: object) -> int:
    """The key of a random stream that depends on nothing else in the network."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:8], "little", signed=True)


class Cells(Struct):
    variables: Struct  # what a hook sees as `n`: a scalar or a column for each parameter and state variable
    state: Struct  # the columns among those that hooks change
    potentials: Array  # the column `v`
    inbox: Inbox
    log: Log
    flags: Array  # scratch: what the vectorised pass left for the scalar one
    candidates: Array  # the slots that are over threshold
    candidate_count: int
    clocks: Array  # a block's state is as of max(clocks[block], swept_at)
    swept_at: int
    in_step: int  # whether no block has moved on since `swept_at`
    wakes: Queue  # when each block could next fire unaided
    poked_at: int  # when every block must be looked at, because it was changed from outside
    latest: int  # the last microsecond that was simulated here
    start: int
    grid: int
    ports: Agenda  # add to the inbox
    learners: Agenda  # see each microsecond's spikes
    probes: Agenda  # sample the state
    kappa: float
    temperature: float
    key: int

    def __init__(self, population: Population, net: Network, channels: int, meter: Meter) -> None:
        dtype, seed = net.dtype, net.seed
        size, contest = population.size, population.winner_take_all
        if contest is None:
            block_size = channels * -(-LANES // channels)
        else:  # a block is a group of competitors
            block_size = channels if contest.over == "channels" else size
        inbox = Inbox(size, channels, block_size, dtype, meter)
        super().__init__(
            variables=Struct(),
            state=Struct(),
            potentials=np.empty(0),
            inbox=inbox,
            log=Log(population.name, dtype, potentials=True),
            flags=aligned_zeros(size + 64, np.uint8),
            candidates=np.empty(size + 1, np.int32),
            candidate_count=0,
            clocks=np.empty(len(inbox.marked), np.int64),
            swept_at=0,
            in_step=0,
            wakes=Queue(len(inbox.marked)),
            poked_at=NEVER,
            latest=-NEVER,
            start=0,
            grid=population.grid_us,
            ports=Agenda([]),
            learners=Agenda([]),
            probes=Agenda([]),
            kappa=dtype.type(contest.kappa or 0 if contest else 0),
            temperature=float(contest.temperature if contest else 0),
            key=stream_key(seed, population.name, "winner"),
        )
        self.dtype = dtype
        self._has_step_current = any(t is population and isinstance(drive, StepCurrent) for t, drive in net.drives)
        self.configure(population)

    def configure(self, population: Population) -> None:
        """Take the parameters of `population`, keeping the state."""
        self.population, model = population, population.model
        self._predicts = bool(model.fires_unaided or self._has_step_current)
        # A slow rise to threshold, taken in microsecond steps, is lost to rounding in float32.
        self._real: Any = np.float64 if self._predicts else self.dtype.type
        constants = model.constants()
        variables = {name: self.parameter(value, name) for name, value in constants.items()}
        variables["subtracts"] = np.int8(model.subtracts)
        variables["learning"] = getattr(self.variables, "learning", np.int8(1))
        variables["refractory_us"] = self.values(np.rint(constants["refractory"] * 1000), "refractory", np.int32)
        variables["refractory_left_us"] = np.int32(0)
        self._initial = {}
        for name, variable in model.state.items():
            default = constants[variable.initial] if isinstance(variable.initial, str) else variable.initial
            values = population.initial.get(name, default)
            self._initial[name] = self.values(values, name, float) if variable.learned else self.parameter(values, name)
        if np.any(variables["refractory_us"]):
            self._initial["refractory_left_us"] = np.int32(0)
        state = {name: aligned_zeros(population.size, values.dtype) for name, values in self._initial.items()}
        for name, column in state.items():
            column[:] = getattr(self.state, name, self._initial[name])
        self.state, self.variables = Struct(**state), Struct(**(variables | state))
        self.potentials = state["v"]
        if not self.hooks()["WAKES"]:
            self.wakes.due.fill(NEVER)
        self.learns = any(variable.learned for variable in model.state.values())
        self._may_fire_at_start = (
            model.fires_unaided
            or self.learns
            or np.any(self._initial["v"] >= self._initial.get("threshold", variables["threshold"]))
        )

    def values(self, values: Any, name: str, dtype: Any) -> Any:
        """A user's values as a kernel takes them: one scalar, or a column by slot."""
        flat = checks.within(self.population.per_neuron(values, name), dtype, f"{self.population.name!r}: {name}")
        flat = flat.astype(dtype)
        return np.ascontiguousarray(self.inbox.to_slots(flat)) if flat.ndim else flat[()]

    def parameter(self, values: Any, name: str) -> Any:
        """Rounded as weights are, so that a weight equal to a threshold still reaches it."""
        return self.values(values, name, self.dtype).astype(self._real, copy=False)

    def column(self, name: str) -> Array:
        return getattr(self.state, name)

    def hooks(self) -> dict[str, Any]:
        """The model's hooks, and the features that its kernels are compiled with."""
        model, contest = self.population.model, self.population.winner_take_all
        # Whether a neuron can be over threshold when it is next free to fire, with no new input.
        lingers = model.subtracts or not model.holds_potential or bool(contest and contest.kappa is not None)
        return {
            **{name: getattr(type(model), name) for name in ("advance", "receive", "fire", "crossing")},
            "REAL": self._real,
            "HOLDS": model.holds_potential,
            "REFRACTORY": hasattr(self.state, "refractory_left_us"),
            "PREDICTS": self._predicts,
            "UNAIDED": self._predicts or lingers,
            "WAKES": bool(self._predicts or lingers or self.grid),
            "COMPETES": contest is not None,
            "RESETS_OTHERS": contest is None or contest.kappa is None,
            "RESTS_OTHERS": contest is not None and contest.refractory,
        }

    def set_learning(self, learning: bool) -> None:
        setattr(self.variables, "learning", np.int8(learning))  # noqa: B010

    def wake_at_start(self) -> None:
        if self.poked_at != NEVER or self._may_fire_at_start:
            self.poked_at = self.start

    def reset(self) -> None:
        """Back to rest, keeping what was learned."""
        state = self.population.model.state
        for name, values in self._initial.items():
            if name not in state or not state[name].learned:
                self.column(name)[:] = values
        self.clocks.fill(-NEVER)
        if self.wakes.due[1] != NEVER:
            self.wakes.due.fill(NEVER)
        self.in_step, self.poked_at, self.latest = 1, NEVER, -NEVER
