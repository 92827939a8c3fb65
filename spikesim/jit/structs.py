"""Named fields in memory that Python and kernels share, so that a kernel takes one pointer."""

import struct
from ctypes import addressof, c_char
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from spikesim.support.checks import Array

# For each field: its name, its kind, and its dtype or, for a nested struct, that one's layout.
Layout = tuple[tuple[str, str, Any], ...]

WORDS_PER_FIELD = 2  # an array is a pointer and a length
_FIELD, _FLOAT_FIELD = struct.Struct("=qq"), struct.Struct("=d8x")
_CACHE_LINE, _HUGE_PAGE = 64, 2**21
_BYTE, _WORD, _DOUBLE = np.dtype(np.uint8), np.dtype(np.int64), np.dtype(np.float64)


class Struct:
    """The keyword arguments become fields; any other attribute is Python's alone.

    A kernel may change a field that holds a Python `int`, and the items of an array, which it sees as flat.
    Floats, numpy scalars and the places of arrays and nested structs change only between kernel calls.
    """

    _places: dict[str, int]
    _words: memoryview
    _bytes: memoryview
    address: int

    def __init__(self, **fields: Any) -> None:
        memory = aligned_zeros(WORDS_PER_FIELD * len(fields), np.int64)
        places = {name: WORDS_PER_FIELD * number for number, name in enumerate(fields)}
        self.__dict__.update(
            _places=places, _words=memory.data, _bytes=memory.view(np.uint8).data, address=memory.ctypes.data
        )
        for name, value in fields.items():
            if isinstance(value, int) and not hasattr(type(self), name):
                setattr(type(self), name, _Variable(name))
            setattr(self, name, value)

    def _set(self, name: str, value: Any) -> None:
        place = self._places.get(name)
        if place is None:
            self.__dict__[name] = value
        elif isinstance(value, int):
            self._words[place] = value
        else:
            self._bytes[8 * place : 8 * (place + WORDS_PER_FIELD)] = field_bytes(value)
            self.__dict__[name] = value  # also keeps the memory alive

    if not TYPE_CHECKING:  # so that mypy still finds misspelt fields
        __setattr__ = _set

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._places}

    def word(self, name: str, number: int = 0) -> Array:
        """A view of the field in memory: of an int, or of an array's address (0) or length (1)."""
        place = self._places[name] + number
        return np.asarray(self._words[place : place + 1])

    def sibling(self, **changes: Any) -> Self:
        """A struct that shares this one's arrays and nested structs, but for `changes`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        Struct.__init__(other, **(self.fields() | changes))
        return other

    def layout(self) -> Layout:
        return tuple((name, *kind_of(value)) for name, value in self.fields().items())

    def __reduce__(self) -> str:
        raise TypeError("a running simulation holds raw pointers and cannot be copied; copy its Network")


class _Variable:
    """Reads an int field, which a kernel may have changed. Unlike `__getattr__`, it slows no other attribute."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Struct | None, owner: type) -> Any:
        try:
            return self if instance is None else instance._words[instance._places[self._name]]
        except KeyError:
            raise AttributeError(self._name) from None


def kind_of(value: Any) -> tuple[str, Any]:
    """What a kernel is compiled for. It sees booleans as bytes."""
    if isinstance(value, np.ndarray):
        return "array", _BYTE if value.dtype.kind == "b" else value.dtype
    if isinstance(value, int):
        return "variable", _WORD
    if isinstance(value, Struct):
        return "struct", value.layout()
    return "constant", _DOUBLE if isinstance(value, float) else kind_of(np.asarray(value))[1]


def pointer(array: Array) -> int:
    try:
        return addressof(c_char.from_buffer(array))  # type: ignore[arg-type, unused-ignore]
    except TypeError, ValueError:  # it is read-only, empty or scattered. `ctypes.data` takes four times as long
        if not array.flags.c_contiguous:
            raise ValueError("a kernel's arrays must be contiguous") from None
        return array.ctypes.data


def field_bytes(value: Any) -> bytes:
    """A value as it lies in a struct."""
    if isinstance(value, np.ndarray):
        return _FIELD.pack(pointer(value), value.size)
    if isinstance(value, int):
        return _FIELD.pack(value, 0)
    if isinstance(value, float):
        return _FLOAT_FIELD.pack(value)
    if isinstance(value, Struct):
        return _FIELD.pack(value.address, 0)
    return np.asarray(value).tobytes().ljust(_FIELD.size, b"\0")


def aligned_zeros(size: int, dtype: DTypeLike) -> Array:
    """Zeros on cache lines of their own, so that no vector load straddles two and no threads contend for one."""
    size_in_bytes = size * np.dtype(dtype).itemsize
    # On Linux, numpy asks for huge pages from 4 MiB on. They spare scattered reads most of their page-table walks.
    unit = _HUGE_PAGE if size_in_bytes >= _HUGE_PAGE // 2 else _CACHE_LINE
    memory = np.zeros((-(-size_in_bytes // unit) + 1) * unit, np.uint8)
    skip = -memory.ctypes.data % unit
    return memory[skip : skip + size_in_bytes].view(dtype)


def aligned_copy(values: Array) -> Array:
    copy = aligned_zeros(values.size, values.dtype)
    copy[:] = values
    return copy
