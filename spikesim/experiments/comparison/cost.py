"""The cost of learning: equation 23 of Yang, Voyles, Zhang and Nawrocki (2025)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LEVELS = 7
_PAPER_BOUNDS = {"mnist": (0.05, 0.08), "dvsgesture": (0.4, 0.7), "dvs128gesture": (0.4, 0.7)}
_OTHER_BOUNDS = (0.1, 0.3)

Point = Mapping[str, Any]  # a row of a training history


@dataclass(frozen=True)
class Cost:
    """Means over the error levels of what it took to first reach each. They are None unless all were reached."""

    levels_reached: int
    epochs: float | None = None
    cost: float | None = None  # those epochs times the rule's weight operations, O(n)
    synaptic_operations: float | None = None  # counted in the forward passes
    seconds: float | None = None


def default_bounds(dataset: str) -> tuple[float, float]:
    return _PAPER_BOUNDS.get("".join(filter(str.isalnum, dataset.lower())), _OTHER_BOUNDS)


def unseen_curve(history: Sequence[Point]) -> list[tuple[Point, float]]:
    """Accuracy on samples that had not been learned from.

    Held-out data is tested after each epoch. Within the first, where fast rules cross every level, each training
    sample is still new when it is classified, so the running training accuracy serves.
    """
    names = ("train_accuracy" if point["epoch"] < 1 else "validation_accuracy" for point in history)
    return [(point, point[name]) for point, name in zip(history, names, strict=True) if point[name] is not None]


def cost_of(history: Sequence[Point], weight_operations: int, bounds: tuple[float, float]) -> Cost:
    curve = unseen_curve(history)
    firsts = [
        next((point for point, accuracy in curve if 1 - accuracy <= level + 1e-12), None)
        for level in np.linspace(*bounds, LEVELS)
    ]
    reached = [point for point in firsts if point is not None]
    if len(reached) < LEVELS:
        return Cost(len(reached))
    epochs, operations, seconds = (
        float(np.mean([point[name] for point in reached])) for name in ("epoch", "synaptic_operations", "seconds")
    )
    return Cost(LEVELS, epochs, epochs * weight_operations, operations, seconds)
