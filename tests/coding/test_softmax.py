import numpy as np
import pytest
from scipy.special import log_softmax

from spikesim.learning import CrossEntropy


@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 3, 5)])
def test_cross_entropy_is_taken_along_the_last_axis(shape):
    rng, rule = np.random.default_rng(0), CrossEntropy()
    output, target = rng.normal(size=shape), np.eye(5)[rng.integers(5, size=shape[:-1])]
    logs = log_softmax(rule.sharpness * output, axis=-1)
    loss, slope = rule(output, target)
    assert loss == pytest.approx(-(logs * target).sum() / rule.sharpness)
    np.testing.assert_allclose(slope, np.exp(logs) - target, atol=1e-12)
