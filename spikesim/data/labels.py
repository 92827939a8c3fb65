"""Class labels: any whole numbers, or names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spikesim.errors import InputError
from spikesim.support import checks
from spikesim.support.checks import Array

Span = tuple[int, int, object]  # start, stop and label

MAX_CLASSES = 100_000


def as_labels(labels: Any, name: str = "labels") -> Array:
    """A list or a column of labels, or one-hot rows, as int64 or as text."""
    try:
        array = np.asarray(labels)
    except ValueError:
        raise InputError(f"{name} must be one number or name each, or one-hot rows of one length") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 1 and array.dtype.kind in "OSTU":
        items = [item.decode() if isinstance(item, bytes) else item for item in array.tolist()]
        named = [isinstance(item, str) and bool(item) for item in items]
        if all(named):
            return np.array(items, str)
        if any(named):
            raise InputError(f"{name}[{named.index(False)}] is {items[named.index(False)]!r}, where others are names")
        array = np.array(items)
    array = checks.finite(array, name)
    if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    return checks.whole_numbers(array, name, -(2**62), 2**62).astype(np.int64)


def as_class_names(classes: Any) -> Array:
    """Each class's label, from a list of them. A count n stands for 0 to n - 1."""
    counted = not np.ndim(classes)
    if (count := checks.count(classes, "classes") if counted else len(classes)) > MAX_CLASSES:
        raise InputError(f"{count:,} classes are too many: the limit is {MAX_CLASSES:,}")
    names = np.arange(count) if counted else as_labels(classes, "classes")
    if len(np.unique(names)) < count:
        raise InputError(f"each class must be listed once, got {listed(names)}")
    return names


def class_numbers(labels: Array, class_names: Array) -> Array:
    """Each label's place among `class_names`, or -1."""
    places = {name: place for place, name in enumerate(class_names.tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.int64)


def no_answer(class_names: Array) -> int | str:
    """A label that is no class: -1, or one below the lowest of negative classes, or "" among names."""
    return "" if class_names.dtype.kind == "U" else int(class_names.min(initial=0)) - 1


def labels_of(numbers: Array, class_names: Array) -> Array:
    """The reverse of `class_numbers`, with `no_answer` for -1."""
    return np.asarray(np.append(class_names, no_answer(class_names))[numbers])


def true_labels(t_us: Array, truth: Sequence[Span]) -> Array:
    """The label, as text, of the instant before each of these rising times; "" where there is none."""
    labels = np.full(len(t_us), "", object)
    for start, stop, label in truth:
        labels[slice(*t_us.searchsorted([start, stop], "right"))] = str(label)
    return labels.astype(str)


def listed(class_names: Array) -> str:
    """For a message."""
    names = list(map(repr, class_names.tolist()))
    return ", ".join(names if len(names) <= 12 else [*names[:10], "...", names[-1]])
