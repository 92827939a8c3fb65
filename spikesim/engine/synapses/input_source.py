"""What connections and drives have in common: each adds to one input buffer, and threads can share it."""

from collections.abc import Sequence
from typing import Self

from spikesim.engine.neurons.input_buffer import InputBuffer
from spikesim.engine.neurons.state import NeuronState
from spikesim.jit import Struct
from spikesim.support.checks import Array


class InputSource(Struct):
    buffer: InputBuffer
    sums: Array  # the buffer's, for its receptor
    operations: int  # synapses that a spike has crossed

    @property
    def partition_work(self) -> int:
        """About how long `partition` takes, in nanoseconds."""
        return 0

    def restart(self, start: int) -> None:
        """Begin a simulation at `start`."""

    def reserve(self) -> None:
        """Make room for what the next kernel call may bring."""

    def partition(self, neurons: NeuronState) -> Self:
        """A copy for one thread, whose part of the population is `neurons`."""
        return self.sibling(buffer=neurons.buffer)

    def take_counts(self, copies: Sequence[Self]) -> None:
        """Follow the copies, after each kernel call."""
        for copy in copies:
            self.operations, copy.operations = self.operations + copy.operations, 0

    def take_over(self, copies: Sequence[Self]) -> None:
        """Go on from where the copies have all come to."""
