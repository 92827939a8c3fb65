"""A network in motion: its populations, projections and clock. It knows nothing of runs or files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spikesim.engine import builder, graph
from spikesim.engine.copies import Copies
from spikesim.engine.monitors.trace import Sampler, Snapshot
from spikesim.engine.neurons.input_buffer import WorkCounter
from spikesim.engine.neurons.state import Motion, NeuronState, stream_key
from spikesim.engine.neurons.step_currents import StepCurrents
from spikesim.engine.queue import NEVER
from spikesim.engine.scheduler import Stage
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.input_source import InputSource
from spikesim.engine.synapses.modulation import Modulation
from spikesim.engine.synapses.poisson import PoissonSource
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.tasks import TaskList
from spikesim.engine.threads.stage_runner import StageRunner
from spikesim.errors import InputError, RunError
from spikesim.jit.compiler import KernelError
from spikesim.network import Network
from spikesim.network.closed_form import require_closed_form
from spikesim.network.drives import Poisson, StepCurrent
from spikesim.network.population import Population
from spikesim.plugins.spike_rule import SpikeRule
from spikesim.support.checks import Array


class Circuit:
    def __init__(self, net: Network, threads: int) -> None:
        wirings = {connection: connection.wiring() for connection in net.connections}
        loops = graph.stages(net)
        builder.require_room(net, wirings)
        self.latencies = graph.latencies(net, loops)
        counters = {name: counter for loop in loops for counter in [WorkCounter()] for name in loop}
        self.populations = {
            name: NeuronState(population, net, builder.layout_of(population, net, wirings), counters[name])
            for name, population in net.populations.items()
        }
        self.spike_buffers = {name: SpikeBuffer(name, net.dtype, potentials=False) for name in net.inputs}
        self.spike_buffers |= {name: neurons.spikes for name, neurons in self.populations.items()}
        self.projections = {
            link: builder.projection_type(link, wiring)(
                link, wiring, self.spike_buffers[link.pre.name], self.populations[link.post.name]
            )
            for link, wiring in wirings.items()
        }
        self.modulations = [
            Modulation(
                modulator, self.spike_buffers[modulator.group.name], projection, self.populations[link.post.name]
            )
            for link, projection in self.projections.items()
            for modulator in link.modulators
        ]
        self.drives: list[tuple[str, PoissonSource]] = []
        self.currents: list[StepCurrents] = []
        self._build_drives(net)
        self.samplers: list[Sampler] = []
        self.stages = [
            Stage([self.populations[name] for name in loop], [each for name in loop for each in self._inputs_of(name)])
            for loop in loops
        ]
        for neurons in self.populations.values():
            neurons.suspect = not (neurons.stepped or require_closed_form(neurons.population))
        self._failure: str | None = None
        self._runners = [StageRunner(stage, threads) for stage in self.stages]
        self._snapshots: dict[str, Snapshot] = {}
        self.learning = True
        self.started, self.start, self.now = False, 0, 0
        self.link_kernels()
        self.reset()

    def _build_drives(self, net: Network) -> None:
        numbers: Counter[str] = Counter()
        steps: dict[str, list[StepCurrent]] = {}
        for population, drive in net.drives:
            name = population.name
            if isinstance(drive, Poisson):
                numbers[name] += 1
                key = stream_key(net.seed, name, numbers[name])
                self.drives.append((name, PoissonSource(drive, self.populations[name], key)))
            else:
                steps.setdefault(name, []).append(drive)
        self.currents = [StepCurrents(self.populations[name], steps[name]) for name in steps]

    def _inputs_of(self, name: str) -> list[Modulation | Projection]:
        """In the order in which they act: a third factor jumps before the arrivals of its microsecond."""
        buffer = self.populations[name].buffer
        inputs: list[Modulation | Projection] = [*self.modulations, *self.projections.values()]
        return [each for each in inputs if each.buffer is buffer]

    def gather(self) -> None:
        """Take back what threads hold of the state. Whatever reads or changes it calls this first."""
        for runner in self._runners:
            runner.merge()

    def link_kernels(self) -> None:
        """Give each population its kernels for input, learning and sampling, as things now stand."""
        self.gather()
        self._at_rest: Copies | None = None
        for projection in self.projections.values():
            projection.link(self.learning)
        for name, neurons in self.populations.items():
            inputs = self._inputs_of(name)
            drives = [(drive.kernel, drive) for target, drive in self.drives if target == name]
            neurons.projections = TaskList([*((each.delivery_kernel(), each) for each in inputs), *drives])
            neurons.rules = TaskList(
                [(p.learning_kernel(), p) for p in inputs if isinstance(p, Projection) and p.follows_target]
            )
            neurons.samplers = TaskList(
                [(sampler.kernel(), sampler) for sampler in self.samplers if sampler.neurons is neurons]
            )
            neurons.set_learning(self.learning)

    def set_learning(self, learning: bool) -> None:
        if learning != self.learning:
            for name, neurons in self.populations.items():
                if neurons.learns:
                    self.catch_up(name)
            for projection in self.projections.values():
                self.settle(projection)
            self.learning = learning
            self.link_kernels()

    def set_state(self, name: str, variable: str, values: Array, slots: Array | slice) -> None:
        neurons = self.populations[name]
        self.catch_up(name)
        neurons.column(variable)[slots] = values
        neurons.update_all(self.now)

    def set_parameter(self, name: str, parameter: str, values: Any) -> None:
        """Where the kernels can stay as they are, this takes microseconds."""
        neurons = self.populations[name]
        population = neurons.population.with_parameter(parameter, values)
        neurons.population.require_same_variables(population.model)
        # Whether neurons only decay is not worked out anew at each step of a closed loop.
        neurons.least_motion = Motion.MOVES if neurons.motion == Motion.DECAYS else neurons.motion
        constants = population.model.constants()
        if (changes := neurons.quick_changes(population, constants)) is None:
            for each, value in constants.items():  # what is refused must change nothing
                population.per_neuron(value, each, neurons.dtype)
            self.set_parameters(replace(population))  # with all of a population's checks
            return
        self.catch_up(name)
        neurons.change(population, constants, changes)
        neurons.update_all(self.now)

    def set_parameters(self, population: Population) -> None:
        neurons = self.populations[population.name]
        self.catch_up(population.name)
        self.configure(population)
        neurons.update_all(self.now)

    def configure_twins(self, twins: Sequence[Circuit], population: Population) -> None:
        """`configure`, here and in circuits that have the same parameters. The changes are worked out once."""
        constants = population.model.constants()
        changes = self.populations[population.name].quick_changes(population, constants)
        for circuit in (self, *twins):
            if changes is None:
                circuit.configure(population)
            else:
                circuit.populations[population.name].change(population, constants, changes)

    def configure(self, population: Population) -> None:
        """Give a population its parameters, and the kernels that they need."""
        neurons, constants = self.populations[population.name], population.model.constants()
        if (changes := neurons.quick_changes(population, constants)) is not None:
            neurons.change(population, constants, changes)
            return
        before = neurons.variables.layout(), neurons.hooks()
        neurons.configure(population)
        self._at_rest = None
        for currents in self.currents:
            currents.apply()
        if (neurons.variables.layout(), neurons.hooks()) != before:
            self._snapshots.pop(population.name, None)
            for stage in self.stages:
                stage.link()
            self.link_kernels()

    def settle(self, projection: Projection) -> None:
        """Bring every synapse to the present, so that its weight is right as stored."""
        self.gather()
        if projection.connection.rule:
            projection.plasticity.settle(self.time_of(projection))

    def own_weights(self, projection: Projection) -> None:
        """Make a projection's `weights` an array that is up to date, and may be written."""
        self.gather()
        if projection.drifts:
            self.settle(projection)
        if projection.own_weights():
            self.link_kernels()

    def time_of(self, projection: Projection) -> int:
        """How far a connection has come: to `now`, or further if a run was interrupted."""
        return max(self.now, self.populations[projection.connection.post.name].latest)

    def set_rules(self, projection: Projection, rules: Sequence[SpikeRule]) -> None:
        """Change the parameters of a connection's rules, from now on."""
        self.at_now(projection.connection.post.name)
        if projection.plasticity.change_rules(rules, self.now):
            self.link_kernels()

    def reset(self) -> None:
        self.gather()
        failed, self._failure = self._failure, None
        if failed:
            self.link_kernels()
        for projection in self.projections.values():
            if projection.drifts and not failed:
                self.settle(projection)
        for name, neurons in self.populations.items():
            if failed:
                neurons.clear_scratch()
            elif neurons.learns and neurons.latest < self.now:
                self.catch_up(name)
            if neurons.least_motion:
                neurons.least_motion = Motion.STILL
                if neurons.motion_of(neurons.population) != neurons.motion:
                    self.configure(neurons.population)
        self.at_rest.make()
        for projection in self.projections.values():
            if projection.connection.rule:
                projection.plasticity.reset()
        self.started, self.start, self.now = False, 0, 0
        self.resume()

    @property
    def at_rest(self) -> Copies:
        """The assignments of a reset. They are listed anew whenever arrays or kernels have been replaced."""
        if self._at_rest is None:
            parts: list[Any] = [*self.populations.values(), *self.spike_buffers.values()]
            counts = [(source.word("operations"), 0) for source in self.sources]
            self._at_rest = Copies([*(each for part in parts for each in part.at_rest()), *counts])
        return self._at_rest

    @property
    def sources(self) -> list[InputSource]:
        return [*self.projections.values(), *(drive for _, drive in self.drives)]

    @property
    def needs_python(self) -> bool:
        """Whether `reset` and `begin` do more than assign values, as they do for rules, drives and unequal delays."""
        restarts = (
            link.rule or type(each).restart is not Projection.restart for link, each in self.projections.items()
        )
        return bool(self.drives or self.currents or any(restarts) or any(n.learns for n in self.populations.values()))

    @property
    def is_plain(self) -> bool:
        """Whether nothing has happened that only `reset` can undo."""
        return not (self._failure or any(neurons.least_motion for neurons in self.populations.values()))

    def add_reader(self) -> None:
        """Call it when a spike buffer has gained one."""
        self._at_rest = None

    def resume(self) -> None:
        """New input may lie in a stretch that a stage found empty before a run was interrupted."""
        for stage in self.stages:
            stage.reached = self.now

    def begin(self, start: int) -> None:
        self.started, self.start, self.now = True, start, start
        self.resume()
        for neurons in self.populations.values():
            neurons.start = neurons.swept_at = start
            if neurons.update_all_at != NEVER or neurons.wakes_at_start:
                neurons.update_all_at = start
        for projection in self.projections.values():
            projection.restart(start)
        for _, drive in self.drives:
            drive.restart(start)
        for currents in self.currents:
            currents.position = 0

    def advance(self, until: int) -> None:
        """Move `now` towards `until`, by a bounded amount of work."""
        self._require_sound()
        for currents in self.currents:
            if currents.due == self.now:
                self.catch_up(currents.neurons.population.name)
                currents.position += 1
                currents.apply()
                currents.neurons.update_all(self.now)
            until = min(until, currents.due)
        for runner in self._runners:
            if runner.stage.reached == self.now:  # one that is ahead waits, so that its spikes do not pile up
                try:
                    runner.advance(until)
                except KernelError:
                    raise self.failure_of(self._runners.index(runner)) from None
            until = min(until, runner.stage.reached)
        self.now = until

    def failure_of(self, stage: int) -> RunError:
        """After this stage's kernel has failed. Nothing can run again before a reset."""
        self._failure = self._runners[stage].abandon().failure()
        return RunError(self._failure)

    def _require_sound(self) -> None:
        if self._failure:
            raise RunError(f"this simulation has failed, and must be reset. {self._failure}")

    @property
    def frontier(self) -> int:
        """The earliest time that input may have. It is later than `now` only after an interrupted run."""
        return max([self.now, *(neurons.latest + 1 for neurons in self.populations.values())])

    def at_now(self, name: str) -> NeuronState:
        self._require_sound()
        self.gather()
        if self.populations[name].latest >= self.now:
            raise InputError(f"{name!r} was interrupted ahead of the clock: run on, or reset, before looking at it")
        return self.populations[name]

    def snapshot(self, name: str) -> dict[str, Array]:
        """The state of a population at `now`, before that microsecond's input, by slot."""
        neurons = self.at_now(name)
        if not self.started:
            return neurons.state.fields()
        if name not in self._snapshots:
            self._snapshots[name] = Snapshot(neurons)
        return self._snapshots[name].take(self.now)

    @property
    def bursting(self) -> list[str]:
        """The populations, upstream first, in which a neuron may stay over threshold, and so fire again later."""
        return [name for name in self.latencies if self.populations[name].may_burst]

    def excess(self, name: str) -> float:
        """How much a population has yet to fire off: the sum, over neurons at or over threshold, of 1 + the excess."""
        neurons = self.at_now(name)
        if min(neurons.wakes.due[1], neurons.update_all_at) == NEVER and not neurons.stepped:
            return 0.0
        state = self.snapshot(name)
        over = state["v"] - state.get("threshold", getattr(neurons.variables, "threshold"))  # noqa: B009
        return float((over[over >= 0] + 1).sum())

    def catch_up(self, name: str) -> None:
        """Bring every neuron of a population to `now`, so that its parameters or state can be changed."""
        neurons = self.populations[name]
        for variable, values in self.snapshot(name).items():
            neurons.column(variable)[:] = values
        neurons.swept_at = neurons.last_update(self.now)

    @property
    def synaptic_operations(self) -> int:
        return sum(stage.operations() for stage in self.stages)
