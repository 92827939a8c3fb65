"""The parameters of a plugin: a frozen dataclass whose fields are checked and handed to kernels as data."""

import dataclasses
from collections.abc import Callable, KeysView, Sequence
from datetime import timedelta
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, Union, get_args, get_origin, get_type_hints

import numpy as np

from spikesim.errors import InputError
from spikesim.support import checks
from spikesim.support.checks import Array
from spikesim.units import to_us

PerNeuron = float | Sequence[float] | Array
"""The type of a model's number: one for all neurons, or an array that broadcasts to the population's shape."""
Duration = timedelta | Sequence[timedelta] | Array
"""The type of a model's duration: one for all neurons, or a list or `timedelta64` array. Hooks read it in ms."""

_SINGLE = (bool, int, float, timedelta, NoneType)

_type_hints = cache(partial(get_type_hints, localns={"timedelta": timedelta, "Duration": Duration}))


def durations_us(value: Any, name: str, *, minimum: int = 0) -> Array:
    """One duration, or an array of `timedelta` or `timedelta64`, as int64 microseconds."""
    array = np.asarray(value)
    if array.dtype.kind == "m" and array.size:
        array = array.astype("timedelta64[us]")
        to_us(array.min().item(), name, minimum=minimum)
        return array.astype(np.int64)
    return np.array([to_us(item, name, minimum=minimum) for item in array.ravel().tolist()]).reshape(array.shape)


def union_members(hint: Any) -> tuple[Any, ...]:
    """The types that an annotation allows: one, unless it is a union."""
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def field_types(cls: Any) -> dict[str, tuple[Any, ...]]:
    """For each field of a dataclass, the types that its annotation allows."""
    try:
        hints = _type_hints(cls)
    except NameError as error:
        raise InputError(
            f"{cls.__name__}: import {error.name}, which an annotation names, at the top of the file"
        ) from None
    return {field.name: union_members(hints[field.name]) for field in dataclasses.fields(cls)}


_field_types: Callable[[Any], dict[str, tuple[Any, ...]]] = cache(field_types)


def parameter_names(plugin: Parameters) -> KeysView[str]:
    return _field_types(type(plugin)).keys()


@cache
def _takes_durations(kinds: tuple[Any, ...]) -> bool:
    return any(timedelta in (kind, *get_args(kind)) for kind in kinds)


def _frozen(value: Any) -> Any:
    """A read-only copy of an array or a list; anything else as it is."""
    if isinstance(value, np.ndarray | list):
        value = np.array(value)
        value.flags.writeable = False
    return value


def _require_one_shape(owner: Parameters) -> None:
    shapes = {name: value.shape for name, value in Parameters.constants(owner).items() if value.ndim}
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise InputError(f"{type(owner).__name__}: per-neuron parameters differ in shape: {shapes}") from None


def _require_single_values(owner: Parameters) -> None:
    for name, kinds in _field_types(type(owner)).items():
        value = getattr(owner, name)
        if isinstance(value, np.ndarray) and value.ndim and all(kind in _SINGLE for kind in kinds):
            raise InputError(f"{type(owner).__name__}: {name} must be one value, got {value.size} of them")


@dataclasses.dataclass(frozen=True)
class Parameters:
    """Fields annotated `timedelta` or `Duration` must be durations, and the others finite numbers or text."""

    _zero_durations: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _frozen(getattr(self, field.name)))
        if type(self).__module__.startswith("spikesim."):  # a user's own class may take arrays for a `float`
            _require_single_values(self)
        try:
            _require_one_shape(self)
            self.validate()
        except (ValueError, TypeError) as error:
            if not isinstance(error, InputError):
                _require_single_values(self)
            raise

    def with_value(self, name: str, value: Any) -> Self:
        """As `dataclasses.replace`, but quick enough for a closed loop: it checks only what a value can break."""
        if not type(self).__post_init__.__module__.startswith("spikesim.plugins."):
            return dataclasses.replace(self, **{name: value})
        other, value, known = object.__new__(type(self)), _frozen(value), vars(self)["_numbers"]
        number = self._number(name, value, _field_types(type(self))[name])
        vars(other).update(vars(self), _numbers=known | {name: (value, number)})
        vars(other)[name] = value
        if number is not None and number.shape not in ((), getattr(known[name][1], "shape", ())):
            _require_one_shape(other)
        other.validate()
        other._check_change(name)
        return other

    def _check_change(self, name: str) -> None:
        """A contract's own checks that a new value of `name` could fail."""

    def validate(self) -> None:
        """Override to refuse values that make no sense, with `self.require`."""

    def require(self, condition: Any, name: str, bound: str) -> None:
        """Refuse the parameter `name` unless `condition` holds for every neuron."""
        if condition is not True and condition is not np.True_ and not np.all(condition):  # np.all takes 4 us
            raise InputError(f"{type(self).__name__}: {name} must be {bound}, got {getattr(self, name)!r}")

    def require_positive(self, *names: str) -> None:
        """Refuse any of these parameters that is set and not above 0."""
        for name in names:
            self.require((value := getattr(self, name)) is None or np.greater(value, 0), name, "above 0")

    def require_non_negative(self, *names: str) -> None:
        """Refuse any of these parameters that is set and below 0."""
        for name in names:
            self.require((value := getattr(self, name)) is None or np.greater_equal(value, 0), name, "at least 0")

    def constants(self) -> dict[str, Any]:
        """What hooks can read: each numeric field, with durations in ms. Extend it to add derived values."""
        constants, known = {}, vars(self).setdefault("_numbers", {})
        for name, kinds in _field_types(type(self)).items():
            value = getattr(self, name)
            if name not in known or known[name][0] is not value:
                known[name] = value, self._number(name, value, kinds)
            if (number := known[name][1]) is not None:
                constants[name] = number
        return constants

    def _number(self, name: str, value: Any, kinds: tuple[Any, ...]) -> Any:
        """A field as a numpy scalar or array; None if hooks cannot read it."""
        label = f"{type(self).__name__}: {name}"
        if value is None and NoneType in kinds:
            return None
        if isinstance(value, timedelta) or _takes_durations(kinds):
            return _frozen(durations_us(value, label, minimum=0 if name in self._zero_durations else 1) / 1000)
        if isinstance(value, str) and any(kind is str or get_origin(kind) is Literal for kind in kinds):
            return None
        return checks.finite(value, label)[()]
