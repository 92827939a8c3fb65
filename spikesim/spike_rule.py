"""The contract of a learning rule that acts at each spike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from spikesim.parameters import Parameters

# Inside a hook: the traces of one side of a synapse, by name, and `elapsed`, the ms since its last spike.
Side = Any
# Inside a hook: the rule's parameters as scalar attributes. Durations are in ms.
Constants = Any


@dataclass(frozen=True)
class SpikeTrace:
    """Decays with the time constant in the parameter `tau`. A spike adds 1 or, if `nearest`, sets it to 1."""

    tau: str
    nearest: bool = False


@dataclass(frozen=True)
class SpikeRule(Parameters):
    """Subclass this as a frozen dataclass, and say what happens to one weight.

    Hooks are static methods, compiled by numba, that return the new weight. `pre` follows the spikes that have
    *arrived* at the synapse and `post` those of its target. Neither includes the spike being handled, but
    `on_post` sees the arrivals of its own microsecond.
    """

    pre_traces: ClassVar[Mapping[str, SpikeTrace]] = {}
    post_traces: ClassVar[Mapping[str, SpikeTrace]] = {}

    @staticmethod
    def on_arrival(w: float, pre: Side, post: Side, rule: Constants) -> float:
        """A spike has arrived, and `w` has been delivered."""
        return w

    @staticmethod
    def on_post(w: float, pre: Side, post: Side, rule: Constants) -> float:
        """The target has fired."""
        return w

    def check_weights(self, lowest: float, highest: float) -> None:
        """Override to refuse starting weights that the rule cannot work with."""
