"""Decides which population runs next, and how far.

A *stage* is a loop of populations, or one population that is in no loop. Spikes only flow from earlier stages to
later ones, so each stage can cross a long stretch of time before the next begins, with its weights in cache.
"""

from collections.abc import Sequence

import numpy as np

from spikesim.checks import Array
from spikesim.engine.agenda import POLL, Agenda, run_task
from spikesim.engine.cells import Cells
from spikesim.engine.inbox import WORK_LIMIT, Meter
from spikesim.engine.port import Port
from spikesim.engine.queue import Queue, first_entry, first_time, schedule, schedule_by
from spikesim.engine.settling import run_population
from spikesim.native import Struct, compile_kernel
from spikesim.units import MAX_TIME

_TURN_WORK = 300
SPIKES_PER_TURN = 2**15


class Stage(Struct):
    members: Agenda  # in the order of their zero-delay connections
    queue: Queue  # when each member is next due; ties go by that order
    lookahead: Array  # how far past its due time each member can run before the others can reach it
    first_link: Array  # member m's connections within the stage are first_link[m] to first_link[m + 1]
    link_target: Array
    link_delay: Array
    meter: Meter

    def __init__(self, cells: Sequence[Cells], ports: Sequence[Port]) -> None:
        """`ports` are all those that lead to `cells`."""
        places = {member.log: place for place, member in enumerate(cells)}
        links = [(places[port.source], places[port.fired], port.delay) for port in ports if port.source in places]
        source, target, delay = np.array(sorted(links), np.int64).reshape(-1, 3).T.copy()
        lookahead = np.full(len(cells), 2 * MAX_TIME)
        np.minimum.at(lookahead, target, np.maximum(delay, 1))
        super().__init__(
            members=Agenda([]),
            queue=Queue(len(cells)),
            lookahead=lookahead,
            first_link=source.searchsorted(np.arange(len(cells) + 1)).astype(np.int64),
            link_target=target,
            link_delay=delay,
            meter=cells[0].inbox.meter,
        )
        self.cells, self._ports = cells, ports
        self.reached = 0  # every microsecond before this is done
        self._kernel = compile_kernel(run_stage, self, {})
        self.link()

    def link(self) -> None:
        """Compile each member's event loop, for its model and features as they stand."""
        names = (type(cells.population.model).__name__ for cells in self.cells)
        kernels = (compile_kernel(run_population, c, c.hooks(), n) for c, n in zip(self.cells, names, strict=True))
        self.members = Agenda(list(zip(kernels, self.cells, strict=True)))

    def operations(self) -> int:
        """The synapses that spikes have crossed to get here."""
        return sum(feeder.operations for cells in self.cells for _, feeder in cells.ports.tasks)

    def advance(self, until: int) -> None:
        """Take a turn: simulate towards `until`, for a bounded amount of work."""
        for cells in self.cells:
            cells.log.reserve(cells.inbox.size + SPIKES_PER_TURN)
        for port in self._ports:
            port.reserve()
        self.reached = self._kernel(self, until)


def run_stage(stage: Stage, until: int) -> int:
    queue, stage.meter.work = stage.queue, 0
    for member in range(len(stage.lookahead)):
        schedule(queue, member, run_task(stage.members, member, POLL))
    while first_time(queue) < until and stage.meter.work < WORK_LIMIT:
        t, member = first_time(queue), first_entry(queue)
        schedule(queue, member, run_task(stage.members, member, min(t + stage.lookahead[member], until)))
        stage.meter.work += _TURN_WORK
        if stage.meter.fired:
            stage.meter.fired = 0
            for link in range(stage.first_link[member], stage.first_link[member + 1]):
                schedule_by(queue, stage.link_target[link], t + stage.link_delay[link])
    return min(first_time(queue), until)
