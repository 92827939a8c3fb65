"""A running modulator: its spikes make a connection's third factor jump."""

import numpy as np

from spikesim.engine.neurons.state import NeuronState
from spikesim.engine.spike_buffer import SpikeBuffer
from spikesim.engine.synapses.plasticity import Plasticity, settle
from spikesim.engine.synapses.projection import Projection
from spikesim.engine.synapses.spike_input import SpikeInput, next_arrival
from spikesim.jit import compile_kernel
from spikesim.jit.compiler import Kernel
from spikesim.network.modulators import Modulator
from spikesim.support.checks import Array


class Modulation(SpikeInput):
    amounts: Array  # what a spike of each neuron adds
    plasticity: Plasticity

    def __init__(self, modulator: Modulator, source: SpikeBuffer, projection: Projection, target: NeuronState) -> None:
        amounts = np.zeros(modulator.group.size)
        amounts[modulator.neurons] = modulator.weight
        super().__init__(source, modulator.delay_us, target, amounts=amounts, plasticity=projection.plasticity)
        self.projection, self.failure = projection, projection.failure

    def delivery_kernel(self) -> Kernel:
        return compile_kernel(_modulate, self, self.plasticity.hooks(), self.plasticity.name)


def _modulate(modulation: Modulation, t: int) -> int:
    jump = 0.0
    while next_arrival(modulation) <= t:
        jump += modulation.amounts[modulation.source.index[modulation.cursor]]
        modulation.cursor += 1
    if jump:
        modulation.buffer.counter.work += settle(modulation.plasticity, t)
        modulation.plasticity.reward[0] += jump
    return next_arrival(modulation)
