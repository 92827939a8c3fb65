"""Runs a network."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from spikesim.data.raster import Raster, Recorder
from spikesim.engine import checkpoint
from spikesim.engine.circuit import Circuit
from spikesim.engine.input import Chunk, InputQueue, Stream, by_name
from spikesim.engine.monitors.monitor import Monitor, SynapseMonitor, TraceMonitor, WindowMonitor
from spikesim.engine.output import Kept, RunOutput
from spikesim.engine.queue import NEVER
from spikesim.engine.run_loop import RunLoop
from spikesim.engine.run_loop import Stats as Stats
from spikesim.engine.sample_runner import SampleRunner
from spikesim.engine.saved_state import SavedState
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.variables import ConnectionVariables, NeuronVariables
from spikesim.errors import InputError
from spikesim.network import Connection, Network
from spikesim.network.monitors import Trace, Window
from spikesim.network.population import Group, Slice
from spikesim.support import checks, limits
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME, to_us


class Simulator:
    """The running state of a network. The network, and the arrays it was given, never change.

    Args:
        net: What to simulate. Parts that are added to it later are left out.
        threads: The most that heavy work is shared among, where that proves faster. By default all cores. No result
            depends on it.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> source, cell = net.input("source", 2), net.population("cell", 1, IF(threshold=1.0))
        >>> link = net.connect(source, cell, ss.Dense([[0.5], [0.5]]))
        >>> sim = ss.Simulator(net)
        >>> sim.run(ss.Spikes([0, 1000, 2000], [0, 1, 0]))["cell"].t
        array([1000])
        >>> sim.get(cell, "v").tolist()
        [0.5]
    """

    def __init__(self, net: Network, threads: int | None = None) -> None:
        if not isinstance(net, Network):
            raise InputError(f"a Simulator needs a Network, got {type(net).__name__}")
        self.net = copy.copy(net)  # what is added to `net` later is no part of this simulation
        vars(self.net).update({name: copy.copy(part) for name, part in vars(net).items()})
        self._circuit = Circuit(self.net, limits.thread_count(threads))
        self._input = InputQueue(self._circuit, self.net.inputs)
        self._loop = RunLoop(self._circuit)
        self._all = Kept(self.net.populations.values())
        self._neurons: dict[str, NeuronVariables] = {}
        self._links: dict[Connection, ConnectionVariables] = {}

    def run(
        self,
        inputs: Mapping[str, Stream] | Stream | None = None,
        *,
        duration: timedelta | None = None,
        until: timedelta | None = None,
        start: timedelta | None = None,
        record: Recorder | None = None,
        keep: Sequence[Group | str] | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Raster:
        """Simulate from now on, and return the spikes. Input that the run does not reach is kept for the next.

        Given no end, the run lasts until the last input has crossed the network.

        Args:
            inputs: `Events`, `Spikes` or an iterable of chunks; with several inputs, a mapping from their names to
                those.
            duration: How long to run.
            until: In place of that, when to stop, on the input's clock. That microsecond is not simulated.
            start: Where the clock of a first run begins, on the input's clock. By default at the first event of a
                recording, and otherwise at 0.
            record: A recorder such as a `RasterWriter`. The spikes go there, in place of the raster that is returned.
            keep: The groups or slices whose spikes are recorded. By default all populations.
            progress: Is called with the clock, in microseconds, about every 10 ms of work.
        """
        if isinstance(inputs, timedelta):
            raise InputError("run's first argument is the input: for a length of time, write run(duration=100 * ms)")
        if isinstance(inputs, np.ndarray) and inputs.dtype.names is None:
            raise InputError(
                "run takes spikes, not a plain array. For frames of 1 ms as [step, neuron], take step, index = "
                "np.nonzero(frames) and give Spikes(step * 1000, index); for an image, use spikesim.coding.Rate"
            )
        if duration is not None and until is not None:
            raise InputError("give a run either a duration or an until, not both")
        span = None if duration is None else to_us(duration, "duration")
        end, kept = _on_clock(until, "until"), self._kept(keep)
        if inputs is None and span is None and end is None and not self._input.last:
            raise InputError("a run without input needs an end, such as duration=100 * ms")
        if inputs is not None or start is not None:
            self._input.offer(by_name(inputs, self.net.inputs), _on_clock(start, "start"))
        if not self._circuit.started and (span is not None or end is not None):
            self._circuit.begin(0)
        end = self._checked_end(end if span is None else self.now + span)
        output = RunOutput(kept, self.now, record)
        while (horizon := self._input.horizon) < (NEVER if end is None else end):
            self._loop.advance(horizon, output, progress)
            self._input.pull()
        self._loop.finish(end, self._input.last, output, progress)
        return output.raster()

    def feed(
        self,
        chunks: Mapping[str, Chunk] | Chunk,
        *,
        start: timedelta | None = None,
        record: Recorder | None = None,
        keep: Sequence[Group | str] | None = None,
    ) -> Raster:
        """Simulate up to a chunk's last timestamp, and return the spikes.

        The events of that timestamp wait, as the next chunk may share it. However a stream is cut, its spikes are those
        of one whole run.

        Args:
            chunks: The next `Events` or `Spikes`; with several inputs, a mapping from their names to those.
            start: As in `run`.
            record: A recorder such as a `RasterWriter`. The spikes go there, in place of the raster that is returned.
            keep: The groups or slices whose spikes are recorded. By default all populations.
        """
        named, kept = by_name(chunks, self.net.inputs), self._kept(keep)
        self._input.add(named, _on_clock(start, "start"))
        output = RunOutput(kept, self.now, record)
        self._loop.advance(min((self._input.last.get(name, -NEVER) for name in named), default=-NEVER), output)
        return output.raster()

    def finish(self, *, record: Recorder | None = None, keep: Sequence[Group | str] | None = None) -> Raster:
        """End a stream that was fed, as `run` ends, and return the last spikes.

        Args:
            record: A recorder such as a `RasterWriter`. The spikes go there, in place of the raster that is returned.
            keep: The groups or slices whose spikes are recorded. By default all populations.
        """
        return self.run({}, record=record, keep=keep)

    def reset(self) -> None:
        """Clear the clock, state, queue, traces, counts and readings. What was learned stays."""
        self._circuit.reset()
        self._input.clear()
        self._loop.reset()

    @overload
    def monitor(self, group: Connection, what: Trace, name: str | None = None) -> SynapseMonitor: ...
    @overload
    def monitor(self, group: Group | str, what: Trace, name: str | None = None) -> TraceMonitor: ...
    @overload
    def monitor(self, group: Group | str, what: Window, name: str | None = None) -> WindowMonitor: ...
    def monitor(self, group: Group | Connection | str, what: Trace | Window, name: str | None = None) -> Monitor[Any]:
        """Measure something from now on. The monitor that is returned gathers the readings.

        Args:
            group: A population, an input, a slice, a name, or a connection.
            what: A `Trace` or a `Window`.
            name: Its key in `monitors` and in a recorder's file. By default one such as "hidden.v".
        """
        if not isinstance(what, Trace | Window):
            raise InputError(f"a monitor must be a Trace or a Window, got {what!r}")
        circuit, taken = self._circuit, self.monitors
        subject = group if isinstance(group, Connection) else self._group(group)
        if name is None:
            name = f"{subject.name}.{what.variable if isinstance(what, Trace) else 'window'}"
            name = f"{name}.{len(taken)}" if name in taken else name
        if name in taken:
            raise InputError(f"a monitor is already named {name!r}")
        monitor: Monitor[Any]
        if isinstance(subject, Connection):
            if isinstance(what, Window):
                raise InputError(f'a Window counts spikes; to monitor the connection {subject}, use Trace("w")')
            projection = self._projection(subject)
            circuit.at_now(subject.post.name)
            monitor = SynapseMonitor(name, what, projection, circuit.gather)
        elif isinstance(what, Trace):
            monitor = TraceMonitor(
                name, what, subject, circuit.at_now(self.net.neurons(self.net.part(subject)[0]).name)
            )
            circuit.samplers.append(monitor.sampler)
            circuit.link_kernels()
        else:
            monitor = WindowMonitor(name, what, subject, circuit.spike_buffers[self.net.part(subject)[0].name])
            circuit.add_reader()
        monitor.restart(circuit.start, self.now)
        self._loop.monitors.append(monitor)
        return monitor

    @property
    def monitors(self) -> dict[str, Any]:
        """The monitors, by name."""
        return {monitor.name: monitor for monitor in self._loop.monitors}

    @property
    def circuit(self) -> Circuit:
        """The engine's side of the network, for rules that record a run."""
        return self._circuit

    @property
    def now(self) -> int:
        """The clock, in microseconds. All that is earlier has been simulated."""
        return self._circuit.now

    @property
    def stats(self) -> Stats:
        """The input `events`, the `spikes` by population and the `synaptic_operations` since the start or a reset."""
        return self._loop.stats

    @property
    def learning(self) -> bool:
        """Whether weights and adaptive thresholds change. Spikes while it is off pair with nothing.

        Short-term plasticity acts either way.
        """
        return self._circuit.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        self._circuit.set_learning(bool(learning))

    def weights(self, connection: Connection) -> Array:
        """A copy of the weights as they stand, in the form they were given."""
        return self._link(connection).weights()

    def set_weights(self, connection: Connection, weights: ArrayLike) -> None:
        """Replace a connection's weights, for arrivals from now on.

        Args:
            connection: What `Network.connect` returned.
            weights: In the shape that `weights` gives.
        """
        projection, values = self._projection(connection), checks.finite(weights, f"{connection}: weights")
        if values.shape != projection.weights_shape:
            raise InputError(f"{connection}: weights must have shape {projection.weights_shape}, got {values.shape}")
        self._link(connection).set_weights(values)

    def projection(self, connection: Connection) -> Projection:
        """The engine's side of a connection, with its live weights."""
        projection = self._projection(connection)
        self._circuit.own_weights(projection)
        return projection

    def get(self, population: Group | Connection | str, variable: str) -> Any:
        """A state variable as it stands now, or a parameter. Reading never changes a result.

        Args:
            population: A population, a slice, a name, or a connection.
            variable: Of a connection, `"w"` is the weights, and `"reward"` the third factor.

        Returns:
            For state, a value for each neuron, or an array in the form of the weights. `"reward"` is one number.
        """
        return self._variables(population).get(variable)

    def set(self, population: Group | Connection | str, name: str, values: Any) -> None:
        """Change a state variable or a parameter, from now on.

        Args:
            population: A population, a slice, a name, or a connection.
            name: As in `get`.
            values: One for all, or one for each neuron or synapse.
        """
        self._variables(population).set(name, values)

    def network(self) -> Network:
        """A new network with the weights, parameters and learned variables as they stand."""
        populations = []
        for name, neurons in self._circuit.populations.items():
            learned = {v: self.get(name, v) for v, about in neurons.population.model.state.items() if about.learned}
            populations.append(replace(neurons.population, initial={**neurons.population.initial, **learned}))
        rules = {link: projection.rules for link, projection in self._circuit.projections.items()}
        return self.net.updated({link: self.weights(link) for link in rules}, populations, rules)

    def twin(self) -> Simulator:
        """A simulator at rest that does not learn and shares this one's live weights, for another thread."""
        twin = Simulator(self.net, threads=1)
        twin.learning = False
        for name, neurons in self._circuit.populations.items():
            twin._circuit.set_parameters(neurons.population)
            for variable, about in neurons.population.model.state.items():
                if about.learned:
                    twin.set(name, variable, self.get(name, variable))
        for link in self.net.connections:
            twin._projection(link).weights = self.projection(link).weights
            if rules := self._projection(link).rules:
                twin._circuit.set_rules(twin._projection(link), rules)
        twin._circuit.link_kernels()
        return twin

    def sample_runner(self, keep: Sequence[str] = (), final: str | None = None) -> SampleRunner:
        """The engine's way to run many samples from rest, for a network with one input and one thread.

        Args:
            keep: The inputs and populations whose spikes are wanted.
            final: The population whose potentials are wanted at the end of each sample.
        """
        runner = SampleRunner(self._circuit, self._input, self._loop, self.reset)
        runner.kept, runner.final = self._kept(keep), final
        return runner

    def capture(self) -> dict[str, Array]:
        """The running state as arrays. With `network()` and `monitors`, it is all that `save_checkpoint` stores."""
        if self._input.streaming:
            raise InputError(
                f"the iterator given for {self._input.streaming[0]!r} has more to give, and cannot be saved: "
                "to stop in the middle of a stream, pass its chunks to feed()"
            )
        last = np.array([self._input.last.get(name, -NEVER) for name in self.net.inputs], np.int64)
        return checkpoint.capture(self._circuit) | checkpoint.named("totals", last_input=last) | self._loop.capture()

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Take up a captured state. The network and the monitors must be those it was captured with."""
        self.reset()
        saved = SavedState(arrays)
        checkpoint.restore(self._circuit, saved, {name: self.net.group(name).size for name in self._loop.readers})
        last = saved.whole("totals/last_input", -NEVER, MAX_TIME, len(self.net.inputs)).tolist()
        self._input.last = {name: t for name, t in zip(self.net.inputs, last, strict=True) if t != -NEVER}
        self._loop.restore(saved)

    def _projection(self, connection: Connection) -> Projection:
        if connection not in self._circuit.projections:
            raise InputError(f"the connection {connection} is not in this simulator's network")
        return self._circuit.projections[connection]

    def _link(self, connection: Connection) -> ConnectionVariables:
        if connection not in self._links:
            self._links[connection] = ConnectionVariables(self._circuit, self._projection(connection))
        return self._links[connection]

    def _group(self, group: Group | str) -> Group:
        whole, _ = self.net.part(group)
        return group if isinstance(group, Slice) else whole

    def _variables(self, owner: Group | Connection | str) -> NeuronVariables | ConnectionVariables:
        if isinstance(owner, Connection):
            return self._link(owner)
        if isinstance(owner, Slice):
            self.net.neurons(owner.whole)
            return NeuronVariables(self._circuit, owner)
        population = self.net.neurons(owner)
        if population.name not in self._neurons:
            self._neurons[population.name] = NeuronVariables(self._circuit, population)
        return self._neurons[population.name]

    def _kept(self, keep: Sequence[Group | str] | None) -> Kept:
        return self._all if keep is None else Kept(map(self._group, [keep] if isinstance(keep, str | Group) else keep))

    def _checked_end(self, end: int | None) -> int | None:
        if end is not None and end < self.now:
            raise InputError(
                f"until is {end} us, earlier than the clock, at {self.now} us: "
                "until counts from the zero of the input's clock, and duration from now"
            )
        return end


def _on_clock(time: timedelta | None, name: str) -> int | None:
    return None if time is None else to_us(time, name, minimum=-MAX_TIME)
