"""The parameters of a plugin: a frozen dataclass whose fields are checked and handed to kernels as data."""

import dataclasses
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, ClassVar

import numpy as np

from spikesim import checks
from spikesim.checks import Array
from spikesim.errors import InputError
from spikesim.units import to_us

# One value for all neurons, or an array that broadcasts to the population's shape.
PerNeuron = float | Sequence[float] | Array
Duration = timedelta | Sequence[timedelta] | Array


def durations_us(value: Any, name: str, *, minimum: int = 0) -> Array:
    """One duration, or an array of `timedelta` or `timedelta64`, as int64 microseconds."""
    array = np.asarray(value)
    if array.dtype.kind == "m":
        array = array.astype("timedelta64[us]")
        to_us(array.min().item(), name, minimum=minimum)
        return array.astype(np.int64)
    return np.array([to_us(item, name, minimum=minimum) for item in array.ravel().tolist()]).reshape(array.shape)


@dataclasses.dataclass(frozen=True)
class Parameters:
    """Fields annotated `timedelta` or `Duration` must be durations, and the others finite numbers or text."""

    _zero_durations: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray | list):
                frozen = np.array(value)
                frozen.flags.writeable = False
                object.__setattr__(self, field.name, frozen)
        shapes = {name: np.shape(value) for name, value in Parameters.constants(self).items() if np.ndim(value)}
        try:
            np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise InputError(f"{type(self).__name__}: per-neuron parameters differ in shape: {shapes}") from None
        self.validate()

    def validate(self) -> None:
        """Override to refuse values that make no sense, with `self.require`."""

    def require(self, condition: Any, name: str, bound: str) -> None:
        """Refuse the parameter `name` unless `condition` holds for every neuron."""
        if not np.all(condition):
            raise InputError(f"{type(self).__name__}: {name} must be {bound}, got {getattr(self, name)!r}")

    def constants(self) -> dict[str, Any]:
        """What hooks can read: each numeric field, with durations in ms. Extend it to add derived values."""
        constants = {}
        for field in dataclasses.fields(self):
            value, name = getattr(self, field.name), f"{type(self).__name__}: {field.name}"
            annotation = str(field.type)
            if value is None and "None" in annotation:
                continue
            if "timedelta" in annotation or "Duration" in annotation or isinstance(value, timedelta):
                minimum = 0 if field.name in self._zero_durations else 1
                constants[field.name] = durations_us(value, name, minimum=minimum) / 1000
            elif not (isinstance(value, str) and ("str" in annotation or "Literal" in annotation)):
                constants[field.name] = checks.finite(value, name)
        return constants
