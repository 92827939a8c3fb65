"""Queues the earliest time at which a block could fire without input. A later input replaces that entry."""

from typing import Any

import numpy as np

from spikesim.engine.cells import Cells
from spikesim.engine.queue import NEVER, schedule
from spikesim.native import hook, load, simd

crossing, REAL, PREDICTS = hook("crossing"), hook("REAL"), hook("PREDICTS")

_FAR = 2**30  # a block that must wait more microseconds than this is looked at again then


def _urgency(slot: int, cells: Cells) -> int:
    """0 if the neuron never fires unaided; else larger the sooner it could."""
    n = load(cells.variables, slot)
    over = n.v >= n.threshold
    if not PREDICTS and not over:
        return 0
    wait = REAL(0)
    if PREDICTS and not over:
        # A hair early, so that rounding cannot skip the microsecond of the crossing.
        wait = REAL(crossing(n)) * REAL(999.999)
    if n.refractory_left_us > 0:
        return _FAR + 1 - n.refractory_left_us
    whole: Any = np.int32(np.ceil(max(min(wait, REAL(_FAR)), REAL(1))))
    return _FAR + 1 - whole if wait < np.inf else 0


def predict(cells: Cells, block: int, t: int) -> None:
    first = block * cells.inbox.block_size
    urgency = simd(_urgency, first, min(first + cells.inbox.block_size, cells.inbox.size), (cells,))
    wake = t + _FAR + 1 - urgency if urgency else NEVER
    if urgency and cells.grid:
        wake += (cells.start - wake) % cells.grid
    schedule(cells.wakes, block, wake)
