"""Division by a fixed number as a multiplication and a shift (Granlund and Montgomery, 1994), which is far faster."""

import numpy as np


def reciprocal(divisor: int) -> np.int64:
    """The multiplier, with the shift in its lowest six bits."""
    shift = 31 + (int(divisor) - 1).bit_length()
    return np.int64(-(-(1 << shift) // int(divisor)) << 6 | shift)


def divide(number: int, by: int) -> int:
    """`number // divisor`, for 0 <= number < 2**31, where `by` is `reciprocal(divisor)`."""
    return number * (by >> 6) >> (by & 63)
