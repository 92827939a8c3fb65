"""How wrong an output is. Outputs are [report, class], scaled so that the wanted rate is 1."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from spikesim.coding.softmax import cross_entropy
from spikesim.plugins.parameters import Parameters
from spikesim.support.checks import Array


@dataclass(frozen=True)
class Loss(Parameters):
    """The base of losses. Subclass it as a frozen dataclass, and write `__call__`.

    Examples:
        >>> class AbsoluteError(Loss):
        ...     def __call__(self, output, target):
        ...         return float(abs(output - target).sum()), np.sign(output - target)
        >>> rule = FOSTDGD(loss=AbsoluteError())
    """

    @abstractmethod
    def __call__(self, output: Array, target: Array) -> tuple[float, Array]:
        """The loss summed over reports, and its derivative by each output.

        Args:
            output: [report, class], scaled so that the wanted value is 1.
            target: Of the same shape: true at the right class, or the real values.
        """


@dataclass(frozen=True)
class SquaredError(Loss):
    """The sum of (output - target)^2.

    Examples:
        >>> SquaredError()(np.array([[0.5, 0.25]]), np.array([[True, False]]))
        (0.3125, array([[-1. ,  0.5]]))
    """

    def __call__(self, output: Array, target: Array) -> tuple[float, Array]:
        difference = output - target
        return float(np.square(difference).sum()), 2 * difference


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """The cross-entropy of the outputs' softmax.

        L = -log softmax(sharpness output)[target] / sharpness

    Args:
        sharpness: The inverse temperature of the softmax.

    Examples:
        >>> CrossEntropy(sharpness=1.0)(np.zeros((1, 2)), np.array([[True, False]]))
        (0.693..., array([[-0.5,  0.5]]))
    """

    sharpness: float = 8.0

    def __call__(self, output: Array, target: Array) -> tuple[float, Array]:
        loss, slope = cross_entropy(output, target, self.sharpness)
        return loss / self.sharpness, slope

    def validate(self) -> None:
        self.require_positive("sharpness")


@dataclass(frozen=True)
class Margin(Loss):
    """The hinge loss.

        L = the sum over wrong classes of max(0, margin + their output - the target's output)

    Args:
        margin: The lead beyond which the right class gains nothing.

    Examples:
        >>> Margin(0.5)(np.array([[0.5, 0.25]]), np.array([[True, False]]))
        (0.25, array([[-1.,  1.]]))
    """

    margin: float = 0.5

    def __call__(self, output: Array, target: Array) -> tuple[float, Array]:
        excess = np.where(target, 0, np.maximum(self.margin + output - (output * target).sum(axis=1)[:, None], 0))
        too_close = (excess > 0).astype(output.dtype)
        return float(excess.sum()), too_close - target * too_close.sum(axis=1, keepdims=True)

    def validate(self) -> None:
        self.require_positive("margin")
