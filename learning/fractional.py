"""Fractional gradient descent, for any window rule."""

from dataclasses import dataclass
from math import exp, gamma, log
from typing import Any

import numpy as np

from spikesim.window_rule import Optimiser

_ROOT_HALF_BITS, _MANTISSA_BITS = 0x3F3504F3, 23
_ONE, _LN2 = np.float32(1), np.float32(log(2))
_SERIES = tuple(np.float32(2 / power) for power in (1, 3, 5, 7))
_LONG_STEP = 0.05  # on weights of about 1


def _log(x: float) -> Any:
    """To float32's precision, as plain arithmetic: a call into the C library would stop the loop from vectorising.

    With x = 2^k m and m near 1, log x = k log 2 + 2 atanh((m - 1) / (m + 1)).
    """
    bits = np.float32(x).view(np.int32)
    k = np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    m = np.int32(bits - (k << _MANTISSA_BITS)).view(np.float32)
    z = (m - _ONE) / (m + _ONE)
    z2 = z * z
    return np.float32(np.int32(k)) * _LN2 + z * (_SERIES[0] + z2 * (_SERIES[1] + z2 * (_SERIES[2] + z2 * _SERIES[3])))


@dataclass(frozen=True, kw_only=True)
class Fractional(Optimiser):
    """dw = -rate g (|the previous dw| + epsilon)^(1 - alpha) / Gamma(2 - alpha). Alpha 1 is plain descent."""

    alpha: float = 1.9
    epsilon: float = 1e-5

    state = ("previous",)
    idle = "forgets"

    @staticmethod
    def step(g: float, s: Any) -> Any:
        s.previous = -s.rate * s.factor * g * exp(s.exponent * _log(abs(s.previous) + s.epsilon))
        return s.previous

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"exponent": 1 - self.alpha, "factor": 1 / gamma(2 - self.alpha)}

    def rate_for(self, gain: float) -> float:
        """The rate at which a long step is that of plain descent, whatever alpha is."""
        return float(gain * gamma(2 - self.alpha) * (_LONG_STEP + self.epsilon) ** (self.alpha - 1))

    def validate(self) -> None:
        self.require(0 < self.alpha < 2, "alpha", "above 0 and below 2")
        self.require(self.epsilon >= 1e-30, "epsilon", "at least 1e-30")
