"""Builds the running parts of a network from its description."""

from math import prod

import numpy as np

from spikesim import limits
from spikesim.connectivity import Conv2d, Dense, Sparse, Wiring
from spikesim.engine.cells import Cells
from spikesim.engine.convolution import ConvPort
from spikesim.engine.delayed import DelayedPort
from spikesim.engine.dense import DensePort, row_length
from spikesim.engine.log import Log
from spikesim.engine.port import Port
from spikesim.engine.sparse import SparsePort
from spikesim.errors import InputError
from spikesim.network import Connection, Network
from spikesim.population import Population


def channels_of(population: Population, wirings: dict[Connection, Wiring]) -> int:
    """How many neurons share a place: those that a convolution feeds together, or that compete there."""
    counts = {
        wiring.output_shape[0]
        for connection, wiring in wirings.items()
        if connection.post is population and isinstance(wiring.weighted, Conv2d)
    }
    if population.winner_take_all and population.winner_take_all.over == "channels":
        counts.add(population.shape[0])
    if len(counts) > 1:
        raise InputError(f"{population.name!r}: its convolutions disagree on its channels, {sorted(counts)}")
    return counts.pop() if counts else 1


def build_port(connection: Connection, wiring: Wiring, source: Log, target: Cells) -> Port:
    weighted, ends = wiring.weighted, (connection, wiring, source, target)
    if isinstance(weighted, Dense):
        return DensePort(weighted, *ends)
    if isinstance(weighted, Conv2d):
        return ConvPort(weighted, *ends)
    if weighted is None:  # pooling alone passes each spike on with a weight of 1
        tiles = np.arange(prod(wiring.pooled_shape), dtype=np.int32)
        weighted = Sparse(tiles, tiles, 1.0)
    shortest, longest = connection.delay_range_us()
    return SparsePort(weighted, *ends) if shortest == longest else DelayedPort(weighted, *ends)


def require_room(net: Network, wirings: dict[Connection, Wiring]) -> None:
    """Refuse a network that cannot fit, before anything is allocated for it."""
    real, sizes = net.dtype.itemsize, {}
    for name, population in net.populations.items():
        per_neuron = (len(population.model.state) + 1) * real + 12 + 2 * (12 + real)  # state, scratch, spikes
        sizes[f"the {population.size:,} neurons of {name!r}"] = population.size * per_neuron
    for connection, wiring in wirings.items():
        sources, weighted = prod(wiring.pooled_shape), wiring.weighted
        size = 8 * connection.pre.size if wiring.pool_before != (1, 1) else 0
        if isinstance(weighted, Dense):
            size += sources * row_length(connection.post.size) * real
        elif isinstance(weighted, Sparse):  # sorting them takes more than keeping them
            per_synapse = 16 + real + 24 * (weighted.delays_us is not None) + 24 * (connection.rule is not None)
            size += len(weighted.pre) * per_synapse + 16 * sources
        if connection.rule:
            size += (sources + connection.post.size) * (8 + real)
        sizes[f"the synapses of {connection}"] = size
    largest = max(sizes, key=sizes.__getitem__, default="")
    limits.require_memory(sum(sizes.values()), "this network", f"most of it is for {largest}")
