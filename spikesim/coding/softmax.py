"""The softmax of each row of a matrix. numpy is slow along a short last axis, and would take a dozen calls."""

import math
from typing import Any

import numpy as np

from spikesim.jit import compiled
from spikesim.jit.intrinsics import simd
from spikesim.support.checks import Array


def mean_softmax(values: Array) -> Array:
    """The mean over the rows, as [1, column]."""
    values = _reals(values)
    mean = np.zeros((1, values.shape[1]), values.dtype)
    _mean(values, np.empty_like(values), mean)
    return mean


def cross_entropy(values: Array, target: Array, sharpness: float) -> tuple[float, Array]:
    """-sum(target log softmax(sharpness values)), and softmax - target."""
    values, loss = _reals(values), np.empty(1)
    if np.shape(target) != values.shape:
        target = np.broadcast_to(target, values.shape)
    slope = np.empty_like(values)
    _cross_entropy(values, np.ascontiguousarray(target), slope, loss, values.shape[-1], values.dtype.type(sharpness))
    return float(loss[0]), slope


def _reals(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)


def _exponentiate(k: int, values: Array) -> None:
    values[k] = math.exp(values[k])


def _logits(values: Array, logits: Array, width: int, sharpness: Any) -> None:
    """The highest of each row is 0."""
    for first in range(0, len(values), width):
        highest = values[first]
        for k in range(first + 1, first + width):
            highest = max(highest, values[k])
        for k in range(first, first + width):
            logits[k] = sharpness * (values[k] - highest)


def _sum(values: Array, first: int, width: int) -> float:
    total: float = values[first]
    for k in range(first + 1, first + width):
        total += values[k]
    return total


@compiled
def _mean(values: Array, powers: Array, mean: Array) -> int:
    width = len(mean)
    _logits(values, powers, width, np.float32(1))
    simd(_exponentiate, 0, len(powers), (powers,))
    for first in range(0, len(values), width):
        factor = np.float32(width) / (np.float32(len(values)) * _sum(powers, first, width))
        for k in range(width):
            mean[k] += factor * powers[first + k]
    return 0


@compiled
def _cross_entropy(values: Array, target: Array, slope: Array, loss: Array, width: int, sharpness: float) -> int:
    _logits(values, slope, width, sharpness)
    total = 0.0
    for k in range(len(values)):
        if target[k]:
            total -= target[k] * slope[k]
    simd(_exponentiate, 0, len(slope), (slope,))
    for first in range(0, len(values), width):
        powers, wanted = _sum(slope, first, width), 0.0
        factor = np.float32(1) / powers
        for k in range(first, first + width):
            if target[k]:
                wanted += target[k]
            slope[k] = factor * slope[k] - target[k]
        total += wanted * math.log(powers)
    loss[0] = total
    return 0
