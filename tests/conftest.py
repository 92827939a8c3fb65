import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "agg")
# A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def no_bounds_checks():
    if os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0":
        pytest.skip("a kernel that checks bounds may raise, and is not cached")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and data sets."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SPIKESIM_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real data in {folder}: set SPIKESIM_TEST_DATA")
    return folder
