"""Learning rules, losses and optimisers."""

from spikesim.learning.stdp import STDP

__all__ = ["STDP"]
