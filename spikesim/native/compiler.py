"""Compiles a kernel together with the plugin hooks and helpers it reaches, through numba's disk cache.

Numba's cache notices an edit only in the kernel's own file. So each function is copied with its hooks filled
in, and named after a digest of all it reaches: an edit anywhere gives a new name, and so a new compilation.
"""

import ctypes
import dis
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from spikesim.errors import InputError
from spikesim.native import exponential
from spikesim.native.cache import through_cache
from spikesim.native.lowering import StructType
from spikesim.native.structs import Struct

# Kernels never allocate, so they need no reference counting; numpy's error model lets division vectorise.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INLINED = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
_VECTORISED = {
    id(math.exp): exponential.exp,
    id(np.exp): exponential.exp,
    id(math.expm1): exponential.expm1,
    id(np.expm1): exponential.expm1,
}
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)  # releases the GIL

_helpers: dict[str, Any] = {}
_kernels: dict[str, "Kernel"] = {}


@dataclass(frozen=True)
class _Hook:
    name: str


def hook(name: str) -> Any:
    """A global that `compile_kernel` replaces with the function or constant given under this name."""
    return _Hook(name)


class Kernel:
    """Machine code for `function(struct, argument: int) -> int`."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.address: int = compiled.address
        self._call = _PROTOTYPE(self.address)

    def __call__(self, struct: Struct, argument: int) -> int:
        return self._call(struct.address, argument)


def compile_kernel(
    function: Callable[[Any, int], int], struct: Struct, hooks: Mapping[str, Any], owner: str = "a kernel"
) -> Kernel:
    """`function` for structs laid out like `struct`. `owner` is what an error in a hook is blamed on."""
    layout = struct.layout()
    salt = f"{layout} {_own_source()} {numba.config.BOUNDSCHECK}"
    digest, make_copy = _Linker(hooks, owner).copy(function, salt)
    if digest not in _kernels:
        try:
            _kernels[digest] = Kernel(_compile(make_copy(), numba.int64(StructType(layout), numba.int64)))
        except numba.core.errors.NumbaError as error:
            raise InputError(f"{owner} cannot be compiled: {_first_cause(error)}") from error
        except KeyError as error:  # how numba says that a record has no such field
            raise InputError(f"{owner} cannot be compiled: a hook uses {error}, no parameter or variable") from error
    return _kernels[digest]


def _compile(function: FunctionType, signature: Any) -> Any:
    return through_cache(function, lambda cache: numba.cfunc(signature, cache=cache, **_OPTIONS)(function))


def _first_cause(error: Exception) -> str:
    """Numba wraps the cause in a report for each function above it; keep the cause and its line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    place = next((line for line in lines if line.startswith('File "')), "")
    causes = [after for before, after in pairwise(lines) if "Failed in nopython" in before]
    return f"{(causes or lines)[-1]} {place}".rstrip(": ")


@cache
def _own_source() -> str:
    return _digest(*(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _read(code: CodeType) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """A digest of `code`, the globals it loads, and every name in it."""
    nested = [_read(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    loaded = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return (
        _digest(code.co_code, code.co_names, code.co_varnames, constants, nested),
        tuple(sorted(set(loaded).union(*(inner[1] for inner in nested)))),
        tuple(sorted(set(code.co_names).union(*(inner[2] for inner in nested)))),
    )


# A digest, and a way to make what numba should see. Making is put off, as a cache hit needs none of it.
_Linked = tuple[str, Callable[[], Any]]


class _Linker:
    def __init__(self, hooks: Mapping[str, Any], owner: str) -> None:
        self._hooks, self._owner = hooks, owner
        self._functions: dict[FunctionType, _Linked | None] = {}

    def copy(self, function: Any, salt: str = "") -> _Linked:
        code_digest, loaded, names = _read(function.__code__)
        scope = function.__globals__
        used = {name: self._link(scope[name], names) for name in loaded if name in scope}
        cells = [self._link(cell.cell_contents, names) for cell in function.__closure__ or ()]
        defaults = self._link(function.__defaults__, names)
        digest = _digest(salt, code_digest, [linked[0] for linked in (*used.values(), *cells, defaults)])

        def make() -> FunctionType:
            new_scope = {name: linked[1]() for name, linked in used.items()} | {"__name__": __name__}
            closure = tuple(CellType(linked[1]()) for linked in cells)
            copy = FunctionType(function.__code__, new_scope, None, function.__defaults__, closure)
            copy.__qualname__ = f"{function.__name__}_{digest}"
            return copy

        return digest, make

    def _link(self, value: Any, names: tuple[str, ...], inside: tuple[ModuleType, ...] = ()) -> _Linked:
        """`names` are the attributes that the function which uses `value` may read from it."""
        if isinstance(value, _Hook):
            return self._link(self._hooks[value.name], names)
        value = _VECTORISED.get(id(value), value)
        if numba.extending.is_jitted(value):
            value = value.py_func
        if isinstance(value, FunctionType) and not value.__module__.startswith(("numpy", "numba")):
            return self._link_function(value)
        if isinstance(value, ModuleType) and value not in inside:
            return self._link_module(value, names, (*inside, value))
        if isinstance(value, tuple):
            items = [self._link(item, names)[0] for item in value]
            return _digest(getattr(value, "_fields", ()), items), lambda: value
        if isinstance(value, np.ndarray):
            return _digest(value.dtype, value.shape, value.tobytes()), lambda: value
        if isinstance(value, type):  # a named tuple's fields and defaults, or an enum's members
            details = [getattr(value, name, None) for name in ("_fields", "_field_defaults", "__members__")]
            return _digest(value, details), lambda: value
        return getattr(value, "__name__", None) or repr(value), lambda: value

    def _link_function(self, function: FunctionType) -> _Linked:
        if function not in self._functions:
            self._functions[function] = None
            digest, make_copy = self.copy(function)

            def make() -> Any:
                if digest not in _helpers:
                    _helpers[digest] = numba.njit(**_INLINED)(make_copy())
                return _helpers[digest]

            self._functions[function] = digest, make
        linked = self._functions[function]
        if linked is None:
            raise InputError(f"{self._owner} cannot be compiled: {function.__name__} calls itself; use a loop")
        return linked

    def _link_module(self, module: ModuleType, names: tuple[str, ...], inside: tuple[ModuleType, ...]) -> _Linked:
        used = {name: self._link(vars(module)[name], names, inside) for name in names if name in vars(module)}

        def make() -> ModuleType:
            copy = ModuleType(module.__name__)
            vars(copy).update({name: linked[1]() for name, linked in used.items()})
            return copy

        return _digest(module.__name__, [linked[0] for linked in used.values()]), make
