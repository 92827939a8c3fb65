"""Turns the candidates of a microsecond into spikes."""

import math

from spikesim.data.sorting import sort_ties
from spikesim.engine.neurons.decay import to_clock, to_present
from spikesim.engine.neurons.input_buffer import block_of, index_of
from spikesim.engine.neurons.integration import FIRING, require_numbers, set_time
from spikesim.engine.neurons.state import NeuronState, is_kept
from spikesim.jit import hook
from spikesim.jit.intrinsics import load, simd, store
from spikesim.support.randomness import random_bits, random_fraction

fire, spike_condition = hook("fire"), hook("spike_condition")
COMPETES, RESETS_OTHERS, RESTS_OTHERS = hook("COMPETES"), hook("RESETS_OTHERS"), hook("RESTS_OTHERS")


def fire_candidates(neurons: NeuronState, t: int, ahead: int, gain: float) -> None:
    spikes = neurons.spikes
    spikes.newest, position = spikes.size, 0
    while position < neurons.candidate_count:
        slot = neurons.candidates[position]
        position += 1
        if COMPETES:  # the candidates of one group are listed together
            first = block_of(neurons.buffer, slot) * neurons.buffer.block_size
            last, earliest = first + neurons.buffer.block_size, position - 1
            while position < neurons.candidate_count and first <= neurons.candidates[position] < last:
                position += 1
            slot = _draw(neurons, first, last, t) if neurons.temperature else _leader(neurons, earliest, position)
            simd(_inhibit, first, last, (neurons, slot))
        n = load(neurons.variables, slot)
        to_present(n, neurons, slot, ahead, gain)
        spikes.t[spikes.size], spikes.index[spikes.size], spikes.v[spikes.size] = t, index_of(neurons.buffer, slot), n.v
        spikes.size += is_kept(neurons, slot)
        set_time(n, neurons, slot, t, FIRING)
        fire(n)
        n.refractory_left_us = n.refractory_us
        neurons.overdue |= bool(spike_condition(n)) | (COMPETES and not RESETS_OTHERS)
        to_clock(n, neurons, slot, ahead, gain)
        store(neurons.state, slot, n)
        require_numbers(n, neurons, slot)
    sort_ties(spikes.index, spikes.v, spikes.newest, spikes.size)


def _leader(neurons: NeuronState, first: int, last: int) -> int:
    """Of the candidates [first, last), the one furthest over its threshold, then the lowest index."""
    winner, best = neurons.candidates[first], -math.inf
    for position in range(first, last):
        slot = neurons.candidates[position]
        n = load(neurons.variables, slot)
        score = float(n.v - n.threshold)
        if score > best or (score == best and index_of(neurons.buffer, slot) < index_of(neurons.buffer, winner)):
            winner, best = slot, score
    return int(winner)


def _draw(neurons: NeuronState, first: int, last: int, t: int) -> int:
    """One of the slots [first, last). The largest score plus Gumbel noise is a draw from the softmax."""
    winner, best = first, -math.inf
    for slot in range(first, last):
        n = load(neurons.variables, slot)
        chance = random_fraction(random_bits(neurons.key, t - neurons.start), index_of(neurons.buffer, slot))
        score = float(n.v - n.threshold) - neurons.temperature * math.log(-math.log(chance))
        if score > best and n.refractory_left_us == 0:
            winner, best = slot, score
    return winner


def _inhibit(slot: int, neurons: NeuronState, winner: int) -> None:
    n = load(neurons.variables, slot)
    if slot != winner:
        n.v = n.reset if RESETS_OTHERS else n.v - neurons.kappa * n.threshold
        if RESTS_OTHERS:
            n.refractory_left_us = n.refractory_us
    store(neurons.state, slot, n)
