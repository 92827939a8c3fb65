"""Learning rules, losses and optimisers."""

from spikesim.learning.probabilistic_stdp import ProbabilisticSTDP
from spikesim.learning.stdp import STDP

__all__ = ["STDP", "ProbabilisticSTDP"]
