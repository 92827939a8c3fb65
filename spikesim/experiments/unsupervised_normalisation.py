"""Keeps each neuron's incoming weights at the length they began with, so that inputs compete."""

import math

import numpy as np

from spikesim.checks import Array
from spikesim.connectivity import Conv2d, Sparse
from spikesim.engine.dense import DensePort
from spikesim.network import Connection
from spikesim.simulator import Simulator


class Normaliser:
    """The length is Euclidean, for each neuron or each filter. The rule's `w_min` and `w_max`, if any, still hold."""

    def __init__(self, sim: Simulator, link: Connection) -> None:
        self._sim, self.link, self._port = sim, link, sim.port(link)
        self._bounds = getattr(link.rule, "w_min", -math.inf), getattr(link.rule, "w_max", math.inf)
        self._owners: Array = np.arange(link.post.size)  # of each weight, by broadcasting
        step = link.wiring().weighted
        if isinstance(step, Conv2d):
            self._owners = np.arange(len(step.kernel)).reshape(-1, 1, 1, 1)
        elif isinstance(step, Sparse):
            self._owners = step.post
        self._slots = self._port.inbox.from_slots(np.arange(link.post.size))
        self._lengths = self._measure(sim.weights(link))

    def apply(self, fired: Array) -> None:
        """After a sample in which these neurons fired. In a dense layer, only they are rescaled."""
        if isinstance(self._port, DensePort):
            matrix, slots = self._port.matrix, self._slots[fired]
            columns = matrix[:, slots]
            lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
            matrix[:, slots] = (columns * _ratio(self._lengths[fired], lengths)).clip(*self._bounds)
        else:
            weights = self._sim.weights(self.link)
            weights = weights * _ratio(self._lengths, self._measure(weights))[self._owners]
            self._sim.set_weights(self.link, weights.clip(*self._bounds))

    def _measure(self, weights: Array) -> Array:
        owners, weights = np.broadcast_arrays(self._owners, weights)
        return np.sqrt(np.bincount(owners.ravel(), np.square(weights, dtype=np.float64).ravel()))


def _ratio(wanted: Array, found: Array) -> Array:
    return wanted / np.where(found > 0, found, np.inf)
