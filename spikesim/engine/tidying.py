"""Checks a chunk of input and puts it in the engine's order, by time and then index, in one pass."""

import numpy as np

from spikesim import checks
from spikesim.checks import Array
from spikesim.native import Struct, compile_kernel
from spikesim.native.intrinsics import simd
from spikesim.population import Input
from spikesim.spikes import Spikes

_IN_ORDER, _TIES_ASTRAY, _WORSE = 0, 1, 2
_MOVES_A_SPIKE = 4  # past this, a general sort is faster


class Tidier(Struct):
    """Even `Spikes` are looked at, as their arrays may have been changed since they were made."""

    t: Array
    index: Array

    def __init__(self) -> None:
        super().__init__(t=np.empty(0, np.int64), index=np.empty(0, np.int32))
        self._survey, self._sort_ties = compile_kernel(_survey, self, {}), compile_kernel(_sort_ties, self, {})

    def spikes(self, t: Array, index: Array, target: Input) -> Spikes:
        if t.dtype == np.int64 and index.dtype == np.int32 and t.shape == index.shape == (t.size,):
            self.t, self.index = np.ascontiguousarray(t), np.ascontiguousarray(index)
            found = self._survey(self, target.size)
            if found == _TIES_ASTRAY:  # as a camera's are
                self.index = index.copy()
                found = self._sort_ties(self, _MOVES_A_SPIKE * len(t))
            if found == _IN_ORDER:
                return Spikes.presorted(self.t, self.index)
        checks.same_length(f"the input {target.name!r}", t=t, index=index)
        return Spikes(t, checks.whole_numbers(index, f"the input {target.name!r}: index", 0, target.size))


def _judge(spike: int, chunk: Tidier, size: int) -> int:
    t, index, t_before, index_before = chunk.t[spike], chunk.index[spike], chunk.t[spike - 1], chunk.index[spike - 1]
    if (t < t_before) | (index < 0) | (index >= size):
        return _WORSE
    return _TIES_ASTRAY if (t == t_before) & (index < index_before) else _IN_ORDER


def _survey(chunk: Tidier, size: int) -> int:
    if len(chunk.t) and not 0 <= chunk.index[0] < size:
        return _WORSE
    return simd(_judge, 1, len(chunk.t), (chunk, size))


def _sort_ties(chunk: Tidier, moves: int) -> int:
    t, index = chunk.t, chunk.index
    for spike in range(1, len(t)):
        neuron, hole = index[spike], spike
        while hole and (t[hole - 1] == t[spike]) & (index[hole - 1] > neuron):
            index[hole], hole = index[hole - 1], hole - 1
        index[hole], moves = neuron, moves - (spike - hole)
        if moves < 0:
            return _WORSE
    return _IN_ORDER
