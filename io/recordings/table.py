"""Turns columns of numbers into events. Text, NumPy and HDF5 files all come through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spikesim.checks import Array
from spikesim.errors import FormatError
from spikesim.events import MAX_SIDE
from spikesim.io.recordings.columns import Roles, role_of, roles_by_name, roles_by_value, unit_of_column
from spikesim.io.recordings.options import GIVE_COLUMNS, GIVE_TIME_UNIT, NANOSECONDS, Options
from spikesim.io.recordings.source import Block, Decoded
from spikesim.units import MAX_TIME

SAMPLE_ROWS = 1000
MAX_COLUMNS = 64

Rows = Iterator[tuple[Sequence[Array], float]]  # the columns of some rows, and how far into the file they end


class Table(NamedTuple):
    """`sample` is the first rows of each column, and `rows` reads them all."""

    names: Sequence[str] | None
    sample: Sequence[Array]
    rows: Callable[[], Rows]


def columns_of(array: Array) -> list[Array]:
    """The columns of a structured, two-dimensional or one-dimensional array."""
    if array.dtype.names:
        return [array[name] for name in array.dtype.names]
    return list(array.T) if array.ndim == 2 else [array]


def check_layout(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse an array that is not a row of numbers for each event."""
    if dtype.names:
        fits = len(shape) == 1 and all(dtype[name].kind in "biuf" for name in dtype.names)
    else:
        fits = len(shape) == 2 and 3 <= shape[1] <= MAX_COLUMNS and dtype.kind in "iuf"
    if not fits:
        raise FormatError(
            f"an array of shape {shape} and type {dtype} is not events, "
            "which are one row each, with numbers for t, x, y and optionally p"
        )


def event_columns(arrays: Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]]) -> list[str]:
    """Of arrays stored side by side, given by shape and type, those that have one number for each event."""
    shapes = {name: shape for name, (shape, _) in arrays.items() if role_of(name) != "_" and shape}
    wanted = max(shapes.values() or [shape for shape, _ in arrays.values()])
    names = [name for name, (shape, dtype) in arrays.items() if shape == wanted and dtype.kind in "biuf"]
    if len(wanted) != 1 or not names or not shapes.keys() <= set(names):
        found = ", ".join(f"{name!r} is {dtype} {shape}" for name, (shape, dtype) in arrays.items())
        raise FormatError(f"its columns must be one-dimensional arrays of numbers, of one length, but {found}")
    return names


def find_roles(names: Sequence[str] | None, sample: Sequence[Array], options: Options, usual: str | None) -> Roles:
    if options.columns is None:
        return roles_by_name(names, sample) if names else roles_by_value(sample, usual)
    if len(options.columns) != len(sample):
        listed = f" ({', '.join(map(repr, names))})" if names else ""
        raise FormatError(f"it has {len(sample)} columns{listed}, not {len(options.columns)}: {GIVE_COLUMNS}")
    return options.columns


def table_decoder(table: Table, roles: Roles, unit: str | None) -> Callable[[], Iterator[Decoded]]:
    """Without a `unit` here or in the time column's name, times must be whole, and are microseconds."""
    if unit is None and table.names:
        unit = unit_of_column(table.names[roles.index("t")])

    def decode() -> Iterator[Decoded]:
        seen = 0
        for columns, progress in table.rows():
            values = dict(zip(roles, columns, strict=True))
            t = _microseconds(values["t"], unit, seen)
            x, y = (_whole(values[axis], axis, 0, MAX_SIDE - 1, seen) for axis in "xy")
            on = _whole(values["p"], "polarity", -1, 1, seen) > 0 if "p" in values else np.ones(len(t), bool)
            seen += len(t)
            yield Decoded(Block(t, x, y, on.view(np.int8)), 0, progress)

    return decode


def _within(values: Array, low: int, high: int) -> bool:
    return not len(values) or bool(low <= values.min().item() and values.max().item() <= high)


def _whole(values: Array, name: str, low: int, high: int, seen: int) -> Array:
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.int16)
    if _within(narrow, low, high) and (narrow == values).all():
        return narrow
    first = int(((narrow != values) | (narrow < low) | (narrow > high)).argmax())
    raise FormatError(
        f"event {seen + first} has {name} = {values[first]}, not a whole number from {low} to {high}; "
        f"if the columns are mistaken, {GIVE_COLUMNS}"
    )


def _microseconds(times: Array, unit: str | None, seen: int) -> Array:
    nanoseconds = NANOSECONDS[unit or "us"]
    times = np.ascontiguousarray(times, np.float64 if times.dtype.kind == "f" else None)
    limit = min(MAX_TIME * 1000 // nanoseconds, 2**63 - 1000) - 1
    if not _within(times, -limit, limit):
        first = int((~(np.abs(times.astype(np.float64)) < limit)).argmax())
        raise FormatError(f"event {seen + first} has the time {times[first]}, which is not within 2^61 us of 0")
    if times.dtype.kind != "f":
        whole = times.astype(np.int64)
        return (whole + 500) // 1000 if unit == "ns" else whole * (nanoseconds // 1000)
    rounded = np.rint(times * (nanoseconds / 1000))
    if unit is None and (fractional := rounded != times).any():
        first = int(fractional.argmax())
        raise FormatError(f"event {seen + first} has the time {times[first]}, in no stated unit: {GIVE_TIME_UNIT}")
    microseconds: Array = rounded.astype(np.int64)
    return microseconds
