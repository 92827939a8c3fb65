"""The background filter's loop. It is apart so that only its users import numba."""

import numpy as np

from spikesim.checks import Array
from spikesim.compiled import compiled


@compiled
def supported(t: Array, x: Array, y: Array, supported_until: Array, window: int) -> Array:
    keep = np.empty(len(t), np.bool_)
    for event in range(len(t)):
        top, left = np.uint16(y[event]), np.uint16(x[event])
        own = supported_until[top + 1, left + 1]
        keep[event] = t[event] < own
        for row in range(3):
            for column in range(3):
                supported_until[top + row, left + column] = t[event] + window
        supported_until[top + 1, left + 1] = own  # a pixel is no support to itself
    return keep
