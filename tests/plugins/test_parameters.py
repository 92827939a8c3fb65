"""A list where a plugin takes one value."""

from dataclasses import dataclass

import numpy as np
import pytest

import spikesim as ss
from spikesim import ms
from spikesim.coding import Rate
from spikesim.learning import STDP, Adam, RewardSTDP
from spikesim.models import DiscreteLIF


@dataclass(frozen=True)
class Own(ss.Model):
    threshold: float = 1.0
    gain: float = 1.0

    def validate(self):
        self.require(0 < self.gain < 5, "gain", "between 0 and 5")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (STDP, "a_plus", 1),
        (RewardSTDP, "tau_reward", ms),
        (Adam, "beta1", 0.5),
        (Rate, "duration", ms),
        (DiscreteLIF, "step", ms),
        (Own, "gain", 1),
    ],
)
def test_the_error_names_the_parameter(kind, name, value):
    with pytest.raises(ss.InputError, match=f"{kind.__name__}: {name} must be one value"):
        kind(**{name: [value, value]})


def test_a_model_of_ones_own_still_takes_an_array_for_a_float():
    assert np.array_equal(Own(threshold=[1, 2]).constants()["threshold"], [1, 2])
