import numpy as np
import pytest

from spikesim.experiments.samples.streams import random_streams


@pytest.mark.parametrize("seed", [0, 7, 2**40, 2**127, 2**130])
@pytest.mark.parametrize("numbers", [[], [0, 5, 59_999, 2**32 - 1], [3, 2**32]])
def test_they_are_the_streams_of_numpy(seed, numbers):
    for rng, number in zip(random_streams(seed, (1, 12), numbers), numbers, strict=True):
        plain = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, 12, number)))
        assert rng.random(3).tolist() == plain.random(3).tolist()
        assert [rng.spawn(1)[0].random() for _ in range(2)] == [plain.spawn(1)[0].random() for _ in range(2)]
