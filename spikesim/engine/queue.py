"""The priority queue: a fixed set of entries, each due at some time, in a tournament tree."""

import numpy as np

from spikesim.jit import Struct
from spikesim.jit.intrinsics import simd
from spikesim.support.checks import Array

NEVER = 3 * 2**61  # later than any time plus any delay, and still an int64


class Queue(Struct):
    """Node k holds the earlier of nodes 2k and 2k + 1; entry e is node `leaves` + e."""

    due: Array
    leaves: int

    def __init__(self, entries: int) -> None:
        leaves = 1 << (entries - 1).bit_length()
        super().__init__(due=np.full(2 * leaves, NEVER), leaves=leaves)

    @property
    def times(self) -> Array:
        return self.due[self.leaves :]

    def assign(self, entries: slice, times: Array) -> None:
        self.times[entries] = times
        for depth in reversed(range(self.leaves.bit_length() - 1)):
            first = 1 << depth
            self.due[first : 2 * first] = self.due[2 * first : 4 * first].reshape(-1, 2).min(1)


def first_time(queue: Queue) -> int:
    return queue.due[1]


def first_entry(queue: Queue) -> int:
    """The entry that is due first; of several, the lowest."""
    node, due = 1, queue.due
    while node < queue.leaves:
        node = 2 * node + (due[2 * node] != due[1])
    return node - queue.leaves


def schedule(queue: Queue, entry: int, time: int) -> None:
    """Make `entry` due at `time`, in place of when it was due before."""
    node, due = queue.leaves + entry, queue.due
    while node and due[node] != time:
        due[node] = time
        time = min(time, due[node ^ 1])
        node >>= 1


def _take_earlier(node: int, due: Array) -> None:
    due[node] = min(due[2 * node], due[2 * node + 1])


def reorder(queue: Queue) -> None:
    """After many entries were written directly."""
    nodes = queue.leaves >> 1
    while nodes:
        simd(_take_earlier, nodes, 2 * nodes, (queue.due,))
        nodes >>= 1


def schedule_by(queue: Queue, entry: int, time: int) -> None:
    """Make `entry` due no later than `time`."""
    schedule(queue, entry, min(time, queue.due[queue.leaves + entry]))
