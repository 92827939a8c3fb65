"""Kernels that draw at random: the spikes of the rate code, and the synapses of a fixed in-degree."""

import math

import numpy as np
from numpy.typing import NDArray

from spikesim.checks import Array
from spikesim.compiled import compiled

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW = np.uint64(2**32 - 1)
_SKIP_BELOW = 0.07  # under this probability, drawing the gaps between spikes beats trying every step


@compiled
def _random(seed: int, counter: int) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014). Each number depends on its counter alone, so loops vectorise."""
    z = np.uint64(seed) + np.uint64(counter) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def _try_every_step(lit: Array, limits: Array, steps: int, step_us: int, seed: int, t: Array, index: Array) -> int:
    words = np.empty((len(lit) + 1) // 2, np.uint64)
    draws = words.view(np.uint32)
    count = np.uint64(0)  # unsigned, which spares each store a test for a negative index
    for step in range(steps):
        if count + np.uint64(len(lit)) > np.uint64(len(t)):
            break
        for k in range(len(words)):
            words[k] = _random(seed, step * len(words) + k)
        first = count
        for k in range(len(lit)):  # no branch: a miss is overwritten
            index[count] = lit[k]
            count += np.uint64(draws[k] <= limits[k])
        t[first:count] = step * step_us
    return int(count)


@compiled
def _skip_ahead(
    lit: Array, limits: Array, peak: float, steps: int, step_us: int, seed: int, t: Array, index: Array
) -> int:
    """Candidates come at the peak probability, by geometric gaps, and are thinned to each input's own."""
    scale, trials, per_input = 1 / math.log1p(-peak), float(steps) * len(lit), 1 / len(lit)
    trial, count, counter = -1.0, 0, 0
    while count < len(t):
        bits = _random(seed, counter)
        counter += 1
        trial += 1 + np.floor(math.log((np.int64(bits >> _HALF) + 0.5) * 2.0**-32) * scale)
        if trial >= trials:
            break
        step = int((trial + 0.5) * per_input)
        k = min(max(int(trial) - step * len(lit), 0), len(lit) - 1)
        t[count], index[count] = step * step_us, lit[k]
        count += 1 if (bits & _LOW) <= limits[k] else 0
    return count


@compiled
def bernoulli_spikes(
    levels: Array, peak: float, steps: int, step_us: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Times and indices. Input k spikes at each step with probability `peak * levels[k]`."""
    lit, size, total, highest = np.empty(len(levels), np.int32), 0, 0.0, 0.0
    for k in range(len(levels)):
        if levels[k] > 0:
            lit[size] = k
            size, total, highest = size + 1, total + levels[k], max(highest, levels[k])
    skips = peak * highest < _SKIP_BELOW
    lit, limits = lit[:size], np.empty(size, np.uint32)
    for k in range(size):
        limits[k] = min(levels[lit[k]] * (1 / highest if skips else peak) * 2.0**32, 2.0**32 - 1)
    expected = total * peak * steps
    room = int(expected + 10 * math.sqrt(expected)) + 64 + size  # passed less than once in 1e20 samples
    t, index = np.empty(room, np.int64), np.empty(room, np.int32)
    if not size:
        count = 0
    elif skips:
        count = _skip_ahead(lit, limits, peak * highest, steps, step_us, seed, t, index)
    else:
        count = _try_every_step(lit, limits, steps, step_us, seed, t, index)
    return t[:count], index[:count]


@compiled
def fixed_in_degree_pairs(sources: int, targets: int, degree: int, no_self: bool, seed: int, post: Array) -> Array:
    """Fills `post`, sorted by source, and returns how many synapses each source has.

    The same draws are made twice, to count and then to place, so nothing needs sorting or a second array.
    """
    choices = sources - 1 if no_self else sources
    counts, cursor = np.zeros(sources, np.int64), np.zeros(sources, np.int64)
    for placing in (False, True):
        taken_by = np.full(choices, -1, np.int32)
        for target in range(targets):
            for k in range(degree):  # Floyd's sample without replacement
                last = choices - degree + k
                bits = np.int64(_random(seed, target * degree + k) >> np.uint64(11))
                source = min(int(bits * 2.0**-53 * (last + 1)), last)
                source = last if taken_by[source] == target else source
                taken_by[source] = target
                source += 1 if no_self and source >= target else 0
                if placing:
                    post[cursor[source]] = target
                    cursor[source] += 1
                else:
                    counts[source] += 1
        cursor = np.cumsum(counts) - counts
    return counts
