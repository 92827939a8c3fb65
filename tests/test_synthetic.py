import numpy as np
import pytest

from spikesim import InputError, ms, second
from spikesim.synthetic import moving_shape


def test_the_stream_is_seeded_and_as_busy_as_a_gesture_clip():
    events = moving_shape(3 * second)
    assert 25_000 < len(events) / 3 < 40_000
    assert events.p.mean() == pytest.approx(0.5, abs=0.02)
    assert np.array_equal(events.to_array(), moving_shape(3 * second, seed=0).to_array())
    assert not np.array_equal(events.x[:100], moving_shape(3 * second, seed=1).x[:100])


def test_on_events_lead_the_motion():
    events = moving_shape(300 * ms)
    assert events.x[events.t > 200_000].mean() < events.x[events.t < 100_000].mean() - 5
    assert events.x[events.p == 1].mean() < events.x[events.p == 0].mean() - 2


def test_other_sensors_and_the_limit():
    events = moving_shape(1 * second, (1, 20, 50))
    assert (events.shape, events.p.max(), events.x.max()) == ((1, 20, 50), 0, 49)
    with pytest.raises(InputError, match="limit"):
        moving_shape(10**6 * second)
