"""Builds the running parts of a network from its description."""

from math import inf, prod

import numpy as np

from spikesim.engine.neurons.input_buffer import LANES
from spikesim.engine.synapses.convolution import ConvProjection
from spikesim.engine.synapses.delayed import DelayedProjection
from spikesim.engine.synapses.dense import DenseProjection
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.synapses.sparse import SparseProjection
from spikesim.errors import InputError
from spikesim.network import Connection, Network
from spikesim.network.connectivity import Conv2d, Dense, Sparse, Wiring
from spikesim.network.drives import Poisson, StepCurrent
from spikesim.network.population import Population
from spikesim.support import limits

_OWN_LOOPS: dict[type, type[Projection]] = {Dense: DenseProjection, Conv2d: ConvProjection}
_SCATTERED = 1 / 64  # of a population: the most that one arrival may reach, for its neurons to be updated singly
_DELAYS_SAMPLED = 4096


def layout_of(population: Population, net: Network, wirings: dict[Connection, Wiring]) -> tuple[int, int]:
    """The number of channels, and the size of a block. They depend on no parameter, since a checkpoint must fit."""
    channels = _channels_of(population, wirings)
    if competition := population.winner_take_all:  # a block is a group of competitors
        return channels, channels if competition.over == "channels" else population.size
    # A closed form of several variables costs too much to be worked out for neighbours that had no input.
    if len(population.model.state) > 1 and not population.grid_us:
        reached = [_reach(wiring) for connection, wiring in wirings.items() if connection.post is population]
        reached += (_reach_of_drive(drive, population) for target, drive in net.drives if target is population)
        if max(reached, default=0) <= _SCATTERED * population.size:
            return channels, 1
    return channels, channels * -(-LANES // channels)


def _reach(wiring: Wiring) -> float:
    """About how many neurons one spike reaches in one microsecond."""
    if not isinstance(sparse := wiring.weighted, Sparse):
        return inf
    delays = 1 if sparse.delays_us is None else len(np.unique(sparse.delays_us[:_DELAYS_SAMPLED]))
    return len(sparse.pre) / len(wiring.sources or range(prod(wiring.pooled_shape))) / max(delays, 1)


def _reach_of_drive(drive: Poisson | StepCurrent, population: Population) -> float:
    return drive.rate_hz.max() * drive.step_us / 1e6 * population.size if isinstance(drive, Poisson) else inf


def _channels_of(population: Population, wirings: dict[Connection, Wiring]) -> int:
    """How many neurons share a place: those that a convolution feeds together, or that compete there."""
    counts = {
        wiring.weighted.filters
        for connection, wiring in wirings.items()
        if connection.post is population and wiring.weighted and wiring.weighted.filters
    }
    if population.winner_take_all and population.winner_take_all.over == "channels":
        counts.add(population.shape[0])
    if len(counts) > 1:
        raise InputError(f"{population.name!r}: its convolutions disagree on its channels, {sorted(counts)}")
    return counts.pop() if counts else 1


def projection_type(connection: Connection, wiring: Wiring) -> type[Projection]:
    """Dense matrices and convolutions have loops of their own. Others, and any that lead to a slice, run as lists."""
    shortest, longest = connection.delay_range_us()
    own = (projection for kind, projection in _OWN_LOOPS.items() if isinstance(wiring.weighted, kind))
    listed = SparseProjection if shortest == longest else DelayedProjection
    return listed if wiring.targets else next(own, listed)


def require_room(net: Network, wirings: dict[Connection, Wiring]) -> None:
    """Refuse a network that cannot fit, before anything is allocated for it."""
    real, sizes = net.dtype.itemsize, {}
    for name, population in net.populations.items():
        per_neuron = (len(population.model.state) + 1) * real + 12 + 2 * (12 + real)  # state, scratch, spikes
        sizes[f"the {population.size:,} neurons of {name!r}"] = population.size * per_neuron
    for connection, wiring in wirings.items():
        sources = prod(wiring.pooled_shape)
        size = 8 * connection.pre.size if wiring.pool_before != (1, 1) else 0
        size += projection_type(connection, wiring).bytes_needed(connection, wiring, real)
        for rule in connection.rules:
            size += (sources + connection.post.size) * (8 + real)
            each = 8 * len(rule.state) + 9 * rule.defines("advance")
            size += each * prod(wiring.weighted.weights_shape if wiring.weighted else ())
        sizes[f"the synapses of {connection}"] = size
    largest = max(sizes, key=sizes.__getitem__, default="")
    limits.require_memory(sum(sizes.values()), "this network", f"most of it is for {largest}")
