"""Compiles a kernel together with the plugin hooks and helpers it reaches, through a disk cache.

Each function is copied with its hooks filled in, and named after a digest of all it reaches: an edit anywhere, in any
file, gives a new name, and so a new compilation.
"""

import ctypes
import dis
import hashlib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from spikesim.errors import InputError
from spikesim.interrupts import heeding_ctrl_c
from spikesim.native import cache as disk
from spikesim.native import intrinsics
from spikesim.native.structs import Struct

_VECTORISED = (math.exp, np.exp, math.expm1, np.expm1)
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

    def __init__(self, address: int, owner: object) -> None:
        self.address, self._owner = address, owner
        self._call = _PROTOTYPE(self.address)

    def __call__(self, struct: Struct, argument: int) -> int:
        return self._call(struct.address, argument)


def compile_kernel(
    function: Callable[[Any, int], int], struct: Struct, hooks: Mapping[str, Any], owner: str = "a kernel"
) -> Kernel:
    """`function` for structs laid out like `struct`. `owner` is what an error in a hook is blamed on."""
    from spikesim.native import machine

    layout, checks_bounds = struct.layout(), os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
    salt = f"{layout} {_own_source()} {machine.processor()} {checks_bounds}"
    digest, make_copy = _Linker(hooks, owner).copy(function, salt)
    if digest not in _kernels:
        name = f"{function.__name__}-{digest}"
        if (code := disk.read(name)) is None:
            with heeding_ctrl_c():
                compiled = _translation().kernel(make_copy(), layout, owner)
                code, can_raise = machine.object_code(compiled.inspect_llvm(), compiled.native_name)
            if can_raise and not checks_bounds:  # there would be no one to catch it
                raise InputError(f"{owner} cannot be compiled: a hook must not raise or assert; check in validate()")
            if code is None:
                _kernels[digest] = Kernel(compiled.address, compiled)
            else:
                disk.write(name, code)
        if code is not None:
            _kernels[digest] = Kernel(*machine.load(code))
    return _kernels[digest]


def _translation() -> Any:
    from spikesim.native import translation

    return translation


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
        if any(value is exact for exact in _VECTORISED) or getattr(value, "__module__", "") == intrinsics.__name__:
            return f"intrinsic {value.__name__}", lambda: _translation().intrinsic(value.__name__)
        if type(value).__module__.startswith("numba"):
            value = getattr(value, "py_func", value)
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
                    _helpers[digest] = _translation().inlined(make_copy())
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
