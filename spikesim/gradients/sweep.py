"""One sweep back in time over a recorded run. It serves every gradient rule."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import prod
from typing import Any, NamedTuple

import numpy as np

from spikesim.engine.copies import Assignment, Copies, make_copies
from spikesim.engine.neurons.input_buffer import padded
from spikesim.engine.queue import NEVER
from spikesim.engine.sample_kernel import MOST_SAMPLES
from spikesim.engine.tasks import TaskList, run_task
from spikesim.gradients.equations import Equations, adjoint, gradient
from spikesim.gradients.neurons import BackwardPopulation
from spikesim.gradients.synapses import BackwardProjection
from spikesim.gradients.tape import SpikeLog
from spikesim.jit import Struct, aligned_zeros, compile_kernel
from spikesim.jit.intrinsics import simd
from spikesim.network import Connection
from spikesim.simulator import Simulator
from spikesim.support.checks import Array, Shape
from spikesim.units import us

# What can be learnt: ("weights" or "delays", a connection's number), or (a constant's name, a population's name).
Key = tuple[str, int | str]


@dataclass(frozen=True)
class Plan:
    """Which derivatives are wanted. Connections go by their numbers."""

    equations: Mapping[str, Equations]  # by population
    weights: Collection[int]
    delays: Collection[int]
    passes: Collection[int]  # the connections that errors go back through


class Record(NamedTuple):
    """One of the samples on record."""

    start: int
    bounds: list[int]  # the values of `Sweep.bounds` after it
    errors: int  # its rows of the readout's errors


class Sweep:
    """Records the runs of `sim`. `run` then adds to `gradients`, which are laid out as the engine's own arrays."""

    def __init__(self, sim: Simulator, plan: Plan, constants: Mapping[str, dict[str, Any]]) -> None:
        self.sim, circuit = sim, sim.circuit
        upstream_first = {each.population.name: each for stage in circuit.stages for each in stage.populations}
        self.populations = {
            name: BackwardPopulation(neurons, plan.equations[name], constants[name])
            for name, neurons in upstream_first.items()
        }
        self.logs = {name: SpikeLog(sim.net.dtype) for name in sim.net.inputs}
        self.logs |= {name: population.tape.log for name, population in self.populations.items()}
        self.projections: dict[Connection, BackwardProjection] = {}
        for number, link in enumerate(sim.net.connections):
            if any(wanted := (number in plan.weights, number in plan.delays, number in plan.passes)):
                target = self.populations[link.post.name].arrivals_of(link.post.receptor_number(link.receptor))
                self.projections[link] = BackwardProjection(
                    sim.projection(link), self.logs[link.pre.name], target, *wanted
                )
        self._lay_out(plan)
        self._starts: list[tuple[Array, Array]] = []  # of the parameters that the state starts at
        for name, population in self.populations.items():
            incoming = [back for link, back in self.projections.items() if link.post.name == name]
            population.projections = TaskList([(back.kernel, back) for back in incoming])
            columns, group = population.by_slot, sim.net.populations[name]
            self._starts += [
                (columns[gradient(about.initial)], columns[adjoint(variable)])
                for variable, about in group.model.state.items()
                if isinstance(about.initial, str) and about.initial in population.equations.learned
                if variable not in group.initial
            ]
        self._link()
        self.clear()

    def _lay_out(self, plan: Plan) -> None:
        """All gradients lie in the one array `flat`, so that one call can move them."""
        links, self._shapes, self.spans, size = self.sim.net.connections, dict[Key, Shape](), dict[Key, slice](), 0
        for kind, numbers in (("weights", plan.weights), ("delays", plan.delays)):
            self._shapes |= {(kind, k): self.projections[links[k]].projection.weights.shape for k in sorted(numbers)}
        for name, population in self.populations.items():
            self._shapes |= {(each, name): population.potentials.shape for each in population.equations.learned}
        for key, shape in self._shapes.items():
            self.spans[key], size = slice(size, size + prod(shape)), size + padded(prod(shape))
        self.flat = aligned_zeros(size, self.sim.net.dtype)
        self.gradients = self.views_of(self.flat)
        for (kind, owner), values in self.gradients.items():
            if isinstance(owner, str):
                self.populations[owner].replace_column(gradient(kind), values)
            elif kind == "weights":
                self.projections[links[owner]].weight_gradient.values = values
            else:
                self.projections[links[owner]].delay_gradient = values

    def views_of(self, flat: Array) -> dict[Key, Array]:
        """Of an array that is laid out like `flat`."""
        return {key: flat[span].reshape(self._shapes[key]) for key, span in self.spans.items()}

    def _link(self) -> None:
        """A row of `_table` has all that the sweep of one sample begins with."""
        tapes = [each.tape for each in self.populations.values()]
        self.bounds = [each.word("updates") for each in tapes] + [each.word("size") for each in self.logs.values()]
        firsts = [each.word("first") for each in (*tapes, *self.logs.values())]
        self._table = table = np.zeros((MOST_SAMPLES, 2 * len(firsts) + 3 + len(tapes)), np.int64)
        columns = [table[:, k : k + 1] for k in range(table.shape[1])]
        lasts = dict(zip([*tapes, *self.logs.values()], columns[len(firsts) :], strict=False))
        start, first_error, last_error, *origins = columns[2 * len(firsts) :]
        copies: list[Assignment] = list(zip(firsts, columns, strict=False))
        for each, origin in zip(self.populations.values(), origins, strict=True):
            own = {"update": lasts[each.tape], "spike": lasts[each.tape.log]}
            own |= {"first_error": first_error, "last_error": last_error}
            copies += [(each.word(name), column) for name, column in own.items()]
            copies += [(each.tape.word("start"), start), (each.tape.word("origin"), origin)]
        copies += [(back.word("cursor"), lasts[back.log]) for back in self.projections.values() if not back.is_delayed]
        starts = [Struct(total=total, at_start=at_start) for total, at_start in self._starts]
        self._job: Any = Struct(
            members=TaskList([(each.kernel, each) for each in reversed(self.populations.values())]),
            begin=Copies(copies),
            clear=Copies((column, 0) for each in self.populations.values() for column in each.adjoints),
            starts=TaskList([(compile_kernel(_add_start, each, {}), each) for each in starts]),
            from_rest=1,
            clears=1,
        )
        self._kernel = compile_kernel(_sweep, self._job, {})
        self._delayed = [back for back in self.projections.values() if back.is_delayed]
        self.most_samples = 1 if self._delayed else MOST_SAMPLES  # on record at once

    def sample_potentials(self, name: str, every: timedelta) -> None:
        """Errors will be given for the potentials of this population, at these times."""
        self.populations[name].tape.every = every // us

    def clear(self) -> None:
        """Drop the record."""
        self._origins: list[int] = []  # of each population, if the record does not begin at rest
        for word in self.bounds:
            word[0] = 0

    def reset(self) -> None:
        """Begin a sample that is run on `sim` itself."""
        self.sim.reset()
        self.clear()
        for population in self.populations.values():
            if population.tape.every:
                population.tape.neurons.update_all_at = 0

    def rewind(self) -> None:
        """Clear the adjoints of the state. Then give the errors, and `run`."""
        self._job.clear.make()

    def run(self, errors: int = 0) -> None:
        """Sweep the run of `sim` itself, for which this many rows of errors were given."""
        self._run([Record(self.sim.circuit.start, [int(word[0]) for word in self.bounds], errors)], clears=False)

    def run_samples(self, samples: Sequence[Record]) -> None:
        """Sweep each of the samples on record, from adjoints of 0."""
        self._run(samples, clears=True)

    def _run(self, samples: Sequence[Record], clears: bool) -> None:
        firsts, first_error, count, rows = [0] * len(self.bounds), 0, len(self.populations), []
        for start, lasts, errors in samples:
            rows.append(
                [*firsts, *lasts, start, first_error, first_error + errors, *(self._origins or [start - 1] * count)]
            )
            firsts, first_error = lasts, first_error + errors
        self._table[: len(rows)] = rows
        for back in self._delayed:
            back.sort_arrivals()
        self._job.from_rest, self._job.clears = not self._origins, clears
        self._kernel(self._job, len(samples))

    def forget(self) -> None:
        """Drop the record, but for spikes that have yet to arrive. The next sweep ends here."""
        earliest = dict.fromkeys(self.logs, NEVER)
        for population in self.populations.values():
            tape = population.tape
            tape.origin, tape.updates = int(tape.times[tape.updates - 1]) if tape.updates else tape.origin, 0
        self._origins = [each.tape.origin for each in self.populations.values()]
        for link in self.projections:
            since = self.populations[link.post.name].tape.origin - link.delay_range_us()[1]
            earliest[link.pre.name] = min(earliest[link.pre.name], since + 1)
        for name, log in self.logs.items():
            log.forget(earliest[name])


def _add_item(slot: int, total: Array, at_start: Array) -> None:
    total[slot] += at_start[slot]


def _add_start(pair: Any, _: int) -> int:
    return simd(_add_item, 0, len(pair.total), (pair.total, pair.at_start))


def _sweep(job: Any, samples: int) -> int:
    for sample in range(samples):
        if job.clears:
            make_copies(job.clear, 0)
        make_copies(job.begin, sample)
        _sweep_sample(job.members)
        for start in range(len(job.starts.due) * job.from_rest):
            run_task(job.starts, start, 0)
    return 0


def _sweep_sample(members: TaskList) -> None:
    """Always the latest update that is left. Of those in one microsecond, the one furthest downstream."""
    for member in range(len(members.due)):
        members.due[member] = run_task(members, member, 0)
    while True:
        latest = 0
        for member in range(1, len(members.due)):
            latest = member if members.due[member] > members.due[latest] else latest
        if members.due[latest] == -NEVER:
            return
        members.due[latest] = run_task(members, latest, 1)
