"""What the formats that faery decodes have in common. faery is imported only when one of them is opened."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from spikesim.checks import Array
from spikesim.errors import FormatError
from spikesim.io.recordings.source import Block
from spikesim.units import MAX_TIME

PACKET_BYTES = 2**16  # of an EVT or Event Stream file, for each packet that faery yields; only progress uses it


@contextmanager
def using_faery() -> Iterator[Any]:
    """faery, which reports a bad file as a RuntimeError, or as a Rust panic that is no Exception."""
    try:
        yield importlib.import_module("faery")
    except BaseException as error:
        if not isinstance(error, RuntimeError) and type(error).__name__ != "PanicException":
            raise
        raise FormatError(f"truncated or damaged: {' '.join(str(error).split())}") from error


def as_block(packet: Array, polarity: str = "on") -> Block:
    t = packet["t"].astype(np.uint64)
    if t.max(initial=0) >= MAX_TIME:
        raise FormatError(f"damaged: an event has the time {t.max()} us, beyond 2^61")
    x, y = packet["x"].astype(np.int16), packet["y"].astype(np.int16)
    return Block(t.view(np.int64), x, y, (packet[polarity].view(np.uint8) != 0).view(np.int8))
