"""Poisson background input, at a cost that follows its spikes.

Independent Poisson neurons are one Poisson process whose spikes go to random neurons, each with odds as its rate. So
we draw the next step that holds a spike, how many it holds, and a neuron for each. A large count is first dealt among
*segments*, runs of slots with equal shares of the rate, so that threads can each draw their own.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from spikesim.engine.neurons.input_buffer import LANES, expect
from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.queue import NEVER
from spikesim.engine.synapses.input_source import InputSource
from spikesim.errors import InputError
from spikesim.jit import aligned_zeros, compile_kernel, hook
from spikesim.jit.intrinsics import at, bit_count, multiply_add, scramble, simd, where
from spikesim.network.drives import Poisson
from spikesim.support import limits
from spikesim.support.checks import Array
from spikesim.support.randomness import random_bits, random_fraction
from spikesim.units import MAX_TIME

EVEN = hook("EVEN")  # whether a run of slots has one rate, and the others none

MAX_SPIKES_PER_STEP = 10**9
_BATCH = 1024
_SPIKES_PER_SEGMENT = 64
_SPIKE_WORK = 15
_STEP_WORK = 300
_UNDRAWN = -1
_ALMOST_ONE = 1 - 2.0**-53


class PoissonSource(InputSource):
    weights: Array
    changes: Array  # the step from which each rate holds, and then the end of time
    means: Array  # for each rate, the spikes in a step over all slots
    lowest: int  # it drives the slots [lowest, lowest + size)
    size: int
    segment_size: int  # if EVEN. The last segments may be too long, and spikes that land past the end are dropped
    shares: Array  # if not: the running sum of the slots' shares of the rate; one row, or one for each rate
    guide: Array  # for each row, the first slots whose running sums reach 0, 1 / cells, 2 / cells and so on
    cells: int
    has_rows: int
    rate: int  # which rate holds at `step`
    tabulated: int  # the rate that the next three are for
    cumulative: Array  # the running sum of the odds of each count of a step, from `fewest` to `most`
    fewest: int
    most: int
    counts: Array  # of this step, by segment
    step_us: int
    start: int
    step: int  # the next that holds a spike
    key: int
    slots: Array

    def __init__(self, drive: Poisson, target: NeuronState, key: int) -> None:
        buffer, population, (times_us, rates) = target.buffer, target.population, drive.schedule()
        neurons = drive.neurons or range(buffer.size)
        whole = len(neurons) == buffer.size
        even = rates.ndim == 1 and (whole or neurons.step == buffer.channels == 1)
        shares = np.empty((0, 0)) if even else _running_rates(drive, target)
        totals = len(neurons) * rates.astype(np.float64) if rates.ndim == 1 else shares[:, -1].copy()
        shares /= np.maximum(shares[:, -1:], np.finfo(float).tiny)
        cells = 1 if even else 1 << buffer.size.bit_length() - 1
        means, segments = totals * drive.step_us / 1e6, 1
        while segments < buffer.max_partitions and means.max() >= 2 * segments * _SPIKES_PER_SEGMENT:
            segments *= 2
        # A whole population's segments end where threads' partitions do.
        segment_size = -(-(buffer.span if whole and segments > 1 else len(neurons)) // segments)
        means *= segment_size * segments / len(neurons) if even else 1
        if means.max() > MAX_SPIKES_PER_STEP:
            raise InputError(
                f"{population.name!r}: its Poisson drive would bring {means.max():.3g} spikes a step, "
                f"and the limit is {MAX_SPIKES_PER_STEP:,}; is rate_hz in hertz?"
            )
        weights = drive.per_neuron(population, drive.weight, "weight") if drive.weight.ndim else drive.weight
        super().__init__(
            buffer=buffer,
            sums=buffer.sums_of(population.receptor_number(drive.receptor)),
            weights=target.values(weights, "weight", target.dtype),
            changes=np.append(times_us // drive.step_us, MAX_TIME // drive.step_us + 1),
            means=means,
            lowest=neurons.start if even else 0,
            size=len(neurons) if even else buffer.size,
            segment_size=segment_size,
            shares=shares,
            guide=_guide(shares, cells),
            cells=cells,
            has_rows=int(rates.ndim > 1),
            rate=0,
            tabulated=-1,
            cumulative=np.empty(2 * _spread(means.max()) + 1),
            fewest=0,
            most=0,
            counts=np.empty(segments, np.int64),
            step_us=drive.step_us,
            start=0,
            step=_UNDRAWN,
            key=key,
            slots=np.empty(_BATCH, np.int32),
            operations=0,
        )
        self.kernel = compile_kernel(_drive, self, {"EVEN": even})

    def partition(self, neurons: NeuronState) -> Self:
        scratch = {"slots": self.slots.copy(), "cumulative": self.cumulative.copy()}
        return self.sibling(buffer=neurons.buffer, counts=aligned_zeros(len(self.counts), np.int64), **scratch)

    def take_over(self, copies: Sequence[Self]) -> None:
        self.step, self.rate = copies[0].step, copies[0].rate

    def restart(self, start: int) -> None:
        self.start, self.step, self.rate = start, _UNDRAWN, 0


def _running_rates(drive: Poisson, target: NeuronState) -> Array:
    """By slot, with a row for each time. Rates that are one number for the whole slice share a row."""
    population, rates = target.population, drive.schedule()[1]
    rows = rates if rates.ndim > 1 else np.ones(1)
    limits.require_memory(
        20 * len(rows) * population.size, f"the Poisson rates of {population.name!r}", "use fewer times"
    )
    table = np.empty((len(rows), population.size))
    for row, values in zip(table, rows, strict=True):
        row[:] = target.values(drive.per_neuron(population, values, "rate_hz"), "rate_hz", np.float64)
    return np.cumsum(table, axis=1, out=table)


def _guide(shares: Array, cells: int) -> Array:
    """Chen and Asau's (1974) table, which leaves a search about one slot to choose from."""
    guide, levels = np.empty((len(shares), cells + 2), np.int32), np.arange(cells + 2) / cells
    for row, rising in zip(guide, shares, strict=True):
        row[:] = rising[:-1].searchsorted(levels)
    return guide


def _spread(mean: float) -> int:
    """A count is this close to its mean, but for a chance below 1e-20."""
    return int(10 * math.sqrt(mean)) + 20


def _first_to_reach(rising: Array, first: int, size: int, level: float) -> int:
    """A binary search of `size` items, without a branch to guess."""
    position = 0
    while size > 1:
        half = size >> 1
        position = where(rising[first + position + half - 1] < level, position + half, position)
        size -= half
    return position


def _count(source: PoissonSource, chance: float) -> int:
    """The spikes of a step, given that it has some."""
    if source.tabulated != source.rate:
        source.tabulated, mean = source.rate, source.means[source.rate]
        source.fewest, source.most = max(1, int(mean) - _spread(mean)), int(mean) + _spread(mean)
        odds, total = 1.0, 0.0
        for count in range(source.fewest, source.most + 1):
            source.cumulative[count - source.fewest] = total = total + odds
            odds *= mean / (count + 1)
    size = source.most + 1 - source.fewest
    return source.fewest + _first_to_reach(source.cumulative, 0, size, chance * source.cumulative[size - 1])


def _deal(counts: Array, total: int, key: int) -> None:
    """Halve again and again: of n spikes, as many go left as there are ones among n random bits."""
    counts[0], width, draw = total, len(counts), 0
    while width > 1:
        for number in range(len(counts) // width):
            segment = number * width
            words, rest = counts[segment] >> 6, counts[segment] & 63
            left = bit_count(random_bits(key, draw) & ~(-1 << rest))
            for word in range(words):
                left += bit_count(random_bits(key, draw + 1 + word))
            counts[segment], counts[segment + width // 2] = left, counts[segment] - left
            draw += words + 1
        width //= 2


def _slot_at(source: PoissonSource, segment: int, fraction: float) -> int:
    """The slot that lies a `fraction` of the way through a segment's share of the rate."""
    if EVEN:
        return source.lowest + segment * source.segment_size + int(np.int32(fraction * source.segment_size))
    level = (segment + fraction) / len(source.counts)
    row = source.rate * source.has_rows
    cell = row * (source.cells + 2) + int(level * source.cells)
    first = source.guide[cell]
    return first + _first_to_reach(source.shares, row * source.size + first, source.guide[cell + 1] + 1 - first, level)


def _draw(position: int, slots: Array, key: int) -> None:
    slots[position] = scramble(key, position)


def _place(position: int, source: PoissonSource, segment: int, middle: float) -> None:
    source.slots[position] = _slot_at(source, segment, multiply_add(source.slots[position], 2.0**-32, middle))


def _pick(source: PoissonSource, segment: int, key: int, first: int, count: int) -> None:
    """Fill `slots` for a segment's spikes from `first` on."""
    if count < LANES:
        for position in range(count):
            source.slots[position] = _slot_at(source, segment, random_fraction(key, first + position))
    else:  # vectors are quicker at 32 bits a spike. A batch shares 20 more below those, so that no slot is favoured
        bits = random_bits(key, first)
        simd(_draw, 0, count, (source.slots, bits))
        simd(_place, 0, count, (source, segment, 0.5 + ((bits & (2**20 - 1)) + 0.5) * 2.0**-52))


def _keep_within(slots: Array, count: int, left: int, right: int) -> int:
    kept = 0
    for position in range(count):
        slots[kept] = slot = slots[position]
        kept += (left <= slot) & (slot < right)
    return kept


def _scatter(source: PoissonSource, segment: int, key: int, one_by_one: bool) -> None:
    buffer, count, delivered = source.buffer, source.counts[segment], 0
    slots, sums, weights = source.slots, source.sums, source.weights
    left, right = buffer.first, min(buffer.last, source.lowest + source.size)
    are_all_held = False
    if count >= LANES or buffer.last - buffer.first < buffer.size:
        lowest, highest = _slot_at(source, segment, 0.0), _slot_at(source, segment, _ALMOST_ONE)
        are_all_held = left <= lowest and highest < right
        count *= left <= highest and lowest < right  # or they are all another thread's
    for first in range(0, count, _BATCH):
        batch = min(_BATCH, count - first)
        _pick(source, segment, key, first, batch)
        if not are_all_held:
            batch = _keep_within(slots, batch, left, right)
        for position in range(batch):
            sums[slots[position]] += at(weights, slots[position])
        listed, size = buffer.listed, buffer.listed_count
        for position in range(batch if one_by_one else 0):
            listed[size + position] = slots[position]
        buffer.listed_count += batch * one_by_one
        delivered += batch
    source.operations += delivered
    buffer.counter.work += _STEP_WORK + _SPIKE_WORK * count


def _next_step(source: PoissonSource, chance: float) -> int:
    """The first later step with a spike: where the spikes expected since add up to an exponential draw."""
    step, wanted = source.step + 1, -math.log(chance)
    for rate in range(source.rate, len(source.means)):
        step, end = max(step, source.changes[rate]), source.changes[rate + 1]
        expected = (end - step) * source.means[rate]
        if wanted < expected:
            return min(step + int(wanted / source.means[rate]), end - 1)
        wanted -= expected
    return source.changes[len(source.means)]


def _next_time(source: PoissonSource) -> int:
    return source.start + source.step * source.step_us if source.step * source.step_us < MAX_TIME else NEVER


def _drive(source: PoissonSource, t: int) -> int:
    while source.step == _UNDRAWN or _next_time(source) <= t:
        key = random_bits(source.key, source.step)
        if source.step != _UNDRAWN:
            while source.changes[source.rate + 1] <= source.step:
                source.rate += 1
            count = _count(source, random_fraction(key, -1))
            one_by_one = expect(source.buffer, count)
            _deal(source.counts, count, random_bits(key, -2))
            for segment in range(len(source.counts)):
                if source.counts[segment]:
                    _scatter(source, segment, random_bits(key, segment), one_by_one)
        source.step = _next_step(source, random_fraction(key, -3))
    return _next_time(source)
