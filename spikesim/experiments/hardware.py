"""What a network would be on a chip: its weights in a few bits, and the energy of its operations."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from spikesim.errors import InputError
from spikesim.network import Network
from spikesim.network.population import Population
from spikesim.plugins.parameters import Parameters
from spikesim.support import checks
from spikesim.support.checks import Array
from spikesim.units import ms

MOST_BITS = 16
_CLIPS = 2 ** -np.linspace(0, 10, 161)  # those that are tried, as shares of the largest weight


def quantise(network: Network, bits: int) -> Network:
    """Copy a network, with weights that fit in a few bits.

    Each connection's weights become whole multiples of one step. Weights of both signs take 2^bits - 1 levels around
    zero, or with one bit their sign. Weights of one sign take 2^bits levels from zero. A weight of zero stays zero. The
    step is the one with the least squared error, so a few large weights are clipped where that serves the rest.

    Args:
        network: Such as `trainer.network()`. Its thresholds, delays and potentials keep their precision.
        bits: From 1 to 16.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 1), net.population("out", 3, IF()), ss.Dense([[0.75, -0.25, 0.5]]))
        >>> quantise(net, 1).connections[0].chain[0].weights.tolist()
        [[0.5, -0.5, 0.5]]
    """
    if not isinstance(network, Network):
        raise InputError(f"quantise takes a Network, such as trainer.network(); got {type(network).__name__}")
    if checks.count(bits, "bits") > MOST_BITS:
        raise InputError(f"bits must be from 1 to {MOST_BITS}, got {bits}")
    steps = {link: link.wiring().weighted for link in network.connections}
    return network.updated({link: _rounded(step.weights, bits) for link, step in steps.items() if step is not None})


def _rounded(weights: Array, bits: int) -> Array:
    if not weights.any():
        return weights
    sizes = np.abs(weights, dtype=np.float64)
    top = 2 ** (bits - (weights.min() < 0 < weights.max())) - 1  # the highest multiple; a sign takes one bit
    if top:
        step = _best_step(np.sort(sizes, axis=None), int(top))
        sizes = np.minimum(np.rint(sizes / step) * step, min(top * step, sizes.max()))
    else:
        sizes = np.asarray(sizes[sizes > 0].mean())
    return np.asarray(np.sign(weights) * sizes, np.result_type(weights, np.float32))


def _best_step(sizes: Array, top: int) -> float:
    """The step s with the least sum of (w - k s)^2, where k is the multiple nearest to w, and at most `top`.

    `sizes` are sorted, so the weights of each k are one run, whose sum is a difference of two running sums.
    """
    sums, multiples = np.append(0, np.cumsum(sizes)), np.arange(1, top + 1)

    def error(step: float) -> float:  # less the sum of w^2, which is the same for every step
        edges = np.append(sizes.searchsorted((multiples - 0.5) * step), len(sizes))
        return float((multiples * step * (multiples * step * np.diff(edges) - 2 * np.diff(sums[edges]))).sum())

    # Without clipping, no weight is off by over half a step. A clip that costs the largest more than that cannot win.
    clips = _CLIPS[np.square(1 - _CLIPS) <= len(sizes) / (2 * top) ** 2]
    return float(min(clips * sizes[-1] / top, key=error))


@dataclass(frozen=True)
class Energy:
    """An estimate of what one sample takes on a chip, as `Evaluation.energy` returns it.

    Attributes:
        synapses: The joules spent on synaptic operations.
        neurons: The joules spent on updating neurons.
        spikes: The joules spent on sending spikes and input events.

    Examples:
        >>> Chip().energy(synaptic_operations=1e6, neuron_updates=1e5, spikes=1e4)
        <Energy: 31.7 uJ a sample (synapses 23.6, neurons 8.1, spikes 0.017)>
    """

    synapses: float
    neurons: float
    spikes: float

    @property
    def total(self) -> float:
        """The sum of the three, in joules."""
        return self.synapses + self.neurons + self.spikes

    def __repr__(self) -> str:
        parts = ", ".join(f"{name} {joules * 1e6:.3g}" for name, joules in vars(self).items())
        return f"<Energy: {self.total * 1e6:.3g} uJ a sample ({parts})>"


@dataclass(frozen=True)
class Chip(Parameters):
    """The energy of each operation on a neuromorphic chip, for `Evaluation.energy`.

        energy = synaptic operations x synaptic_operation_pj + neurons x steps x neuron_update_pj + spikes x spike_pj

    The defaults are those published for Loihi (Davies et al. 2018, table 2).

    Args:
        synaptic_operation_pj: Of one spike at one synapse, in picojoules. Loihi's figure is its least.
        neuron_update_pj: Of one neuron in one time step. This is an active neuron's; an inactive one takes 52.
        spike_pj: Of sending one spike or input event, within a tile.
        step: The time step of neurons that have no grid of their own.

    Examples:
        >>> chip = Chip(synaptic_operation_pj=0.9, neuron_update_pj=0, spike_pj=0)
        >>> chip.energy(synaptic_operations=1e6, neuron_updates=1e5, spikes=1e4)
        <Energy: 0.9 uJ a sample (synapses 0.9, neurons 0, spikes 0)>
    """

    synaptic_operation_pj: float = 23.6
    neuron_update_pj: float = 81.0
    spike_pj: float = 1.7
    step: timedelta = 1 * ms

    def validate(self) -> None:
        self.require_non_negative("synaptic_operation_pj", "neuron_update_pj", "spike_pj")

    def neuron_updates(self, populations: Iterable[Population], duration: timedelta) -> float:
        """A clocked chip updates every neuron in every step."""
        return sum(each.size * (duration / (each.grid or self.step)) for each in populations)

    def energy(self, synaptic_operations: float, neuron_updates: float, spikes: float) -> Energy:
        """What these numbers of operations take."""
        return Energy(
            synaptic_operations * self.synaptic_operation_pj * 1e-12,
            neuron_updates * self.neuron_update_pj * 1e-12,
            spikes * self.spike_pj * 1e-12,
        )

    def summary(self) -> dict[str, Any]:
        """The constants, ready for JSON."""
        return {f"{name}_ms" if name == "step" else name: float(value) for name, value in self.constants().items()}
