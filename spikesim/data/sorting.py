"""Sorting by two whole-number keys. Packed into one int64, they sort ten times faster than by `np.lexsort`."""

from typing import Any

import numpy as np

from spikesim.jit import compiled
from spikesim.support.checks import Array


def stable_order(major: Array, minor: Array | None = None) -> Array | None:
    """The permutation that sorts by `major`, then by non-negative `minor`; None if that is their order already."""
    descending = major[1:] < major[:-1]
    if minor is not None:
        descending |= (major[1:] == major[:-1]) & (minor[1:] < minor[:-1])
    if not descending.any():
        return None
    lowest = int(major.min())
    position_bits = len(major).bit_length()
    minor_bits = 0 if minor is None else int(minor.max()).bit_length()
    if (int(major.max()) - lowest).bit_length() + minor_bits + position_bits > 63:
        return np.lexsort((major,) if minor is None else (minor, major))
    keys: Array = np.subtract(major, lowest, dtype=np.int64)
    if minor is not None:
        keys <<= minor_bits
        keys |= minor
    keys <<= position_bits
    keys |= np.arange(len(keys), dtype=np.min_scalar_type(-len(keys)))
    keys.sort()
    keys &= (1 << position_bits) - 1
    return keys


def first_positions(keys: Array, size: int) -> Array:
    """For sorted `keys` below `size`: key k fills the positions from result[k] to result[k + 1]."""
    first = np.zeros(size + 1, np.int64)
    if len(keys):
        ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]), len(keys) - 1)
        first[1:][keys[ends]] = ends + 1
    return np.maximum.accumulate(first, out=first)


def sort_spikes(t: Array, index: Array) -> tuple[Array, Array]:
    """By time, then index. A camera's events are in time order already, so only those that share a time move."""
    if np.count_nonzero(t[1:] < t[:-1]):  # of a few spikes, far quicker than `any`
        order: Any = stable_order(t, index)
        return t[order], index[order]
    if np.count_nonzero((t[1:] == t[:-1]) & (index[1:] < index[:-1])):
        index = index.copy()
        _sort_all_ties(t, index, np.empty(0))
    return t, index


@compiled
def _sort_all_ties(t: Array, index: Array, nothing: Array) -> int:
    first = 0
    for last in range(1, len(t) + 1):
        if last == len(t) or t[last] != t[first]:
            sort_ties(index, nothing, first, last)
            first = last
    return 0


def sort_ties(index: Array, v: Array, first: int, last: int) -> None:
    """In a kernel: sorts the spikes [first, last) of one microsecond by `index`, and with them `v` unless it is empty.

    It is a Shell sort, which needs no memory, and most microseconds hold a spike or two.
    """
    ordered = first + 1
    while ordered < last and index[ordered - 1] <= index[ordered]:
        ordered += 1
    gap = last - first if ordered < last else 1
    while gap > 1:
        gap = gap * 4 // 9 | 1
        for position in range(first + gap, last):
            while position - gap >= first and index[position - gap] > index[position]:
                other = position - gap
                index[position], index[other] = index[other], index[position]
                if len(v):
                    v[position], v[other] = v[other], v[position]
                position = other
