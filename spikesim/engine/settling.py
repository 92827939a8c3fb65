"""The event loop of one population: collect a microsecond's input, integrate, fire, learn, sample."""

from spikesim.engine.agenda import POLL, run_due, run_task
from spikesim.engine.cells import Cells
from spikesim.engine.firing import fire_candidates
from spikesim.engine.inbox import WORK_LIMIT, block_of, touch
from spikesim.engine.integration import clock_of, integrate
from spikesim.engine.prediction import predict
from spikesim.engine.queue import NEVER, first_entry, first_time, schedule
from spikesim.native import hook

WAKES = hook("WAKES")

_BLOCK_WORK = 200


def run_population(cells: Cells, until: int) -> int:
    """Simulate each busy microsecond before `until`, or stop early for Python. Returns the next one."""
    inbox, meter, log = cells.inbox, cells.inbox.meter, cells.log
    next_input, next_sample = run_due(cells.ports, POLL), run_due(cells.probes, POLL)
    while True:
        t = min(next_input, next_sample, first_time(cells.wakes), cells.poked_at)
        if t >= until or meter.work >= WORK_LIMIT:
            return t
        if log.size + inbox.size > len(log.t):
            meter.work = WORK_LIMIT
            return t
        cells.latest = t
        if next_input == t:
            next_input = run_due(cells.ports, t)
        if cells.poked_at == t:
            cells.poked_at, inbox.everywhere = NEVER, 1
        while WAKES and first_time(cells.wakes) == t:
            block = first_entry(cells.wakes)
            schedule(cells.wakes, block, NEVER)
            touch(inbox, block)
        if inbox.everywhere or inbox.touched_count:
            _settle(cells, t)
        inbox.expected = 0
        if next_sample == t:
            next_sample = run_due(cells.probes, t)


def _settle(cells: Cells, t: int) -> None:
    inbox = cells.inbox
    everywhere = inbox.everywhere
    first_block = block_of(inbox, inbox.first)
    blocks = block_of(inbox, inbox.last - 1) + 1 - first_block if everywhere else inbox.touched_count
    # Blocks that share a clock are swept as one.
    stretches, length = (1, inbox.last - inbox.first) if everywhere and cells.in_step else (blocks, inbox.block_size)
    for number in range(stretches):
        block = first_block + number if everywhere else inbox.touched[number]
        first = block * inbox.block_size
        integrate(cells, first, min(first + length, inbox.last), t - clock_of(cells, block))
        if not everywhere:
            cells.clocks[block] = t
    inbox.meter.work += stretches * (_BLOCK_WORK + length)
    cells.in_step = everywhere
    if everywhere:
        cells.swept_at = t
    if cells.candidate_count and not (cells.grid and (t - cells.start) % cells.grid):
        fire_candidates(cells, t)
        inbox.meter.fired = 1
        inbox.meter.work += _BLOCK_WORK * cells.candidate_count
        for learner in range(len(cells.learners.due)):
            run_task(cells.learners, learner, t)
    if WAKES:
        for number in range(blocks):
            predict(cells, first_block + number if everywhere else inbox.touched[number], t)
        inbox.meter.work += blocks * _BLOCK_WORK
    for number in range(inbox.touched_count):
        inbox.marked[inbox.touched[number]] = 0
    inbox.everywhere = inbox.touched_count = cells.candidate_count = 0
