"""Dropout: in training, the spikes of a random share of a population go nowhere, for a whole sample.

The weights out of that population are 1 / (1 - share) times as large in training as in the network that it returns.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from spikesim.errors import InputError
from spikesim.network import Network
from spikesim.plugins.registry import choose
from spikesim.simulator import Simulator
from spikesim.support.checks import Array


def checked_dropout(net: Network, shares: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(shares, Mapping):
        raise InputError(f'dropout must name each population with its share, as in {{"hidden": 0.2}}; got {shares!r}')
    checked = {choose(name, net.populations, "population for dropout").name: share for name, share in shares.items()}
    for name, share in checked.items():
        outgoing = [link.wiring().weighted for link in net.connections if link.pre.name == name]
        if not 0 <= share < 1:
            raise InputError(f"the dropout of {name!r} must be at least 0 and below 1, got {share}")
        if not outgoing or None in outgoing:
            raise InputError(
                f"dropout needs weights after {name!r}: put it after any max pooling, and not on the output"
            )
    return {name: float(share) for name, share in checked.items() if share}


def rescaled(net: Network, shares: Mapping[str, float], for_training: bool) -> Network:
    weights = {}
    for link in net.connections:
        if link.pre.name in shares and (step := link.wiring().weighted):
            kept = 1 - shares[link.pre.name]
            weights[link] = step.weights / kept if for_training else step.weights * kept
    return net.updated(weights)


def masks_of(sim: Simulator, shares: Mapping[str, float]) -> list[Array]:
    """Give each population its mask of the neurons that are left out."""
    for name in shares:
        neurons = sim.circuit.populations[name]
        neurons.dropped = np.zeros(neurons.buffer.size, bool)
    return [sim.circuit.populations[name].dropped for name in shares]


def drawn_masks(masks: Sequence[Array], shares: Mapping[str, float], rng: Generator) -> list[Array]:
    """The values of those masks for one sample."""
    return [rng.random(len(mask), "f4") < share for mask, share in zip(masks, shares.values(), strict=True)]
