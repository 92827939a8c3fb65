"""Decides which population runs next, and how far.

A *stage* is a loop of populations, or one population that is in no loop. Spikes only flow from earlier stages to
later ones, so each stage can cross a long stretch of time before the next begins, with its weights in cache.
"""

from collections.abc import Sequence

import numpy as np

from spikesim.engine.event_loop import run_population
from spikesim.engine.neurons.input_buffer import WORK_LIMIT, WorkCounter
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import Queue, first_entry, first_time, schedule, schedule_by
from spikesim.engine.synapses.spike_input import SpikeInput
from spikesim.engine.tasks import POLL, TaskList, run_task
from spikesim.jit import Struct, compile_kernel
from spikesim.support.checks import Array
from spikesim.units import MAX_TIME

_TASK_WORK = 300
SPIKES_PER_CALL = 2**15


class Stage(Struct):
    members: TaskList  # in the order of their zero-delay connections
    queue: Queue  # when each member is next due; ties go by that order
    lookahead: Array  # how far past its due time each member can run before the others can reach it
    first_link: Array  # member m's connections within the stage are first_link[m] to first_link[m + 1]
    link_target: Array
    link_delay: Array
    counter: WorkCounter

    def __init__(self, populations: Sequence[NeuronState], projections: Sequence[SpikeInput]) -> None:
        """`projections` are all those that lead to `populations`, and their modulators."""
        places = {member.spikes: place for place, member in enumerate(populations)}
        links = [
            (places[projection.source], places[projection.fired], projection.delay)
            for projection in projections
            if projection.source in places
        ]
        source, target, delay = np.array(sorted(links), np.int64).reshape(-1, 3).T.copy()
        lookahead = np.full(len(populations), 2 * MAX_TIME)
        np.minimum.at(lookahead, target, np.maximum(delay, 1))
        super().__init__(
            members=TaskList([]),
            queue=Queue(len(populations)),
            lookahead=lookahead,
            first_link=source.searchsorted(np.arange(len(populations) + 1)).astype(np.int64),
            link_target=target,
            link_delay=delay,
            counter=populations[0].buffer.counter,
        )
        self.populations, self.projections = populations, projections
        self.reached = 0  # every microsecond before this is done
        self.kernel = compile_kernel(run_stage, self, {})
        self.link()

    def link(self) -> None:
        """Compile each member's event loop, for its model and features as they stand."""
        names = (type(neurons.population.model).__name__ for neurons in self.populations)
        kernels = (
            compile_kernel(run_population, c, c.hooks(), n) for c, n in zip(self.populations, names, strict=True)
        )
        self.members = TaskList(list(zip(kernels, self.populations, strict=True)))

    def operations(self) -> int:
        """The synapses that spikes have crossed to get here."""
        return sum(source.operations for neurons in self.populations for _, source in neurons.projections.tasks)

    def advance(self, until: int) -> None:
        """Simulate towards `until`, for a bounded amount of work."""
        self.reserve()
        self.reached = self.kernel(self, until)

    def reserve(self) -> None:
        """Make room for a call of the kernel."""
        for neurons in self.populations:
            neurons.spikes.reserve(neurons.buffer.size + SPIKES_PER_CALL)
            for _, tape in neurons.tape.tasks[:1]:
                tape.reserve()
        for projection in self.projections:
            projection.reserve()


def run_stage(stage: Stage, until: int) -> int:
    queue, stage.counter.work = stage.queue, 0
    for member in range(len(stage.lookahead)):
        schedule(queue, member, run_task(stage.members, member, POLL))
    while first_time(queue) < until and stage.counter.work < WORK_LIMIT:
        t, member = first_time(queue), first_entry(queue)
        schedule(queue, member, run_task(stage.members, member, min(t + stage.lookahead[member], until)))
        stage.counter.work += _TASK_WORK
        if stage.counter.fired:
            stage.counter.fired = 0
            for link in range(stage.first_link[member], stage.first_link[member + 1]):
                schedule_by(queue, stage.link_target[link], t + stage.link_delay[link])
    return min(first_time(queue), until)
