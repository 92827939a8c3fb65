"""Takes in the input of a microsecond in which few neurons have any."""

from spikesim.engine.neurons.decay import DECAYS, add_input
from spikesim.engine.neurons.input_buffer import block_of, touch
from spikesim.engine.neurons.state import NeuronState
from spikesim.jit import hook
from spikesim.jit.intrinsics import prefetch

LINEAR = hook("LINEAR")


def take_listed(neurons: NeuronState, t: int, ahead: int, gain: float) -> None:
    """A linear neuron that stays under threshold is dealt with here, alone. Any other has its block updated."""
    buffer, all_current = neurons.buffer, not DECAYS or neurons.swept_at == t - ahead
    sums, potentials, listed = buffer.sums, neurons.potentials, buffer.listed
    for position in range(buffer.listed_count):
        slot = listed[position]
        if LINEAR and (all_current or neurons.clocks[block_of(buffer, slot)] == t - ahead):
            v, threshold, released = add_input(neurons, slot, sums[slot], ahead, gain)
            if (v < threshold) & (not released):
                potentials[slot], sums[slot] = v, 0
                continue
        prefetch(potentials, slot)
        touch(buffer, block_of(buffer, slot))
