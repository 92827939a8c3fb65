"""Copies a kernel with everything it calls, fills in its hooks, and takes a digest of it all.

The digest names the machine code in the cache, so an edit anywhere, in any file, gives a new compilation. Whatever a
digest could not cover is refused.
"""

import dis
import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from spikesim.errors import InputError
from spikesim.jit import intrinsics
from spikesim.jit.formula import Formula

# numba refers to a large array by its address, which is good for one process only.
MAX_EMBEDDED_BYTES = 10**6

_VECTORISED = [getattr(module, name) for name in ("exp", "expm1", "log", "sqrt", "sin", "cos") for module in (math, np)]
_LIBRARIES = ("builtins", "math", "cmath", "_operator", "numpy")  # whose functions numba implements itself
_DECORATED = ("CPUDispatcher", "DUFunc", "CFunc")  # what numba's njit, vectorize and cfunc make of a function
_CONSTANTS = (int, float, complex, str, bytes, np.generic, np.dtype, Enum, type(None))

_inlined: dict[str, Any] = {}


@dataclass(frozen=True)
class _Hook:
    name: str
    narrows: bool


def hook(name: str, narrows: bool = False) -> Any:
    """A global that `compile_kernel` replaces with the function or constant given under this name.

    If it `narrows`, a plain number in that function, or in those it calls, does not widen float32 arithmetic.
    """
    return _Hook(name, narrows)


@dataclass(frozen=True, eq=False)
class _WithHooks:
    function: Callable[..., Any]
    hooks: Mapping[str, Any]


def with_hooks(function: Callable[..., Any], **hooks: Any) -> Any:
    """The value of a hook: `function`, with hooks of its own. So one kernel can hold it for several plugins."""
    return _WithHooks(function, hooks)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


class Linked(NamedTuple):
    digest: str
    make: Callable[[Any], Any]  # given the frontend, what numba should see; a cache hit never calls it


class _Code(NamedTuple):
    digest: str
    paths: frozenset[tuple[str, ...]]  # each outside name that it loads, with the attributes it takes: ("np", "exp")
    raises: bool


@cache
def _read(code: CodeType) -> _Code:
    nested = [_read(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    paths, raises = {path for inner in nested for path in inner.paths}, any(inner.raises for inner in nested)
    path: tuple[str, ...] = ()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            path = (step.argval,)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and path:
            path = (*path, step.argval)
        elif step.opname != "EXTENDED_ARG":
            path = ()
        paths.add(path)
        raises |= step.opname == "RAISE_VARARGS"
    text = code.co_code, code.co_names, code.co_varnames, constants, [inner.digest for inner in nested]
    return _Code(digest(*text), frozenset(paths - {()}), raises)


def _after(name: str, paths: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return [path[1:] for path in paths if path[0] == name and path[1:]]


class Linker:
    """`owner` is what an error is blamed on."""

    def __init__(self, hooks: Mapping[str, Any], owner: str, narrows: bool = False) -> None:
        self._hooks, self._owner, self._narrows = hooks, owner, narrows
        self._functions: dict[FunctionType, Linked | None] = {}
        self.cacheable = True

    def function(self, function: Any) -> Linked:
        """A copy of `function`, for numba to inline."""
        if function not in self._functions:
            self._functions[function] = None
            self._functions[function] = self._copy(function)
        linked = self._functions[function]
        if linked is None:
            raise self._refusal(f"{function.__name__} calls itself; use a loop")
        return linked

    def _copy(self, function: FunctionType) -> Linked:
        code, scope = _read(function.__code__), function.__globals__
        if code.raises:
            raise self._refusal("a hook must not raise or assert; check in validate()")
        names = sorted({path[0] for path in code.paths if path[0] in scope} - set(function.__code__.co_freevars))
        used = {name: self._link(scope[name], name, _after(name, code.paths)) for name in names}
        closure = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        cells = [self._link(cell.cell_contents, name, _after(name, code.paths)) for name, cell in closure]
        defaults = self._link((function.__defaults__, *(function.__kwdefaults__ or {}).values()), "a default")
        name = digest(code.digest, self._narrows, [linked.digest for linked in (*used.values(), *cells, defaults)])

        def make(frontend: Any) -> Any:
            if name not in _inlined:
                new_scope = {key: linked.make(frontend) for key, linked in used.items()} | {"__name__": __name__}
                new_cells = tuple(CellType(linked.make(frontend)) for linked in cells)
                copy = FunctionType(function.__code__, new_scope, None, function.__defaults__, new_cells)
                copy.__qualname__, copy.__kwdefaults__ = f"{function.__name__}_{name}", function.__kwdefaults__
                _inlined[name] = frontend.inlined(copy, self._narrows)
            return _inlined[name]

        return Linked(name, make)

    def _link(self, value: Any, name: str, attributes: Iterable[tuple[str, ...]] = ()) -> Linked:
        if isinstance(value, _Hook):
            linker = Linker(self._hooks, self._owner, narrows=True) if value.narrows else self
            return self._link_by(linker, self._hooks[value.name], value.name)
        if isinstance(value, _WithHooks):
            return self._link_by(Linker(value.hooks, self._owner), value.function, name)
        if isinstance(value, _CONSTANTS):
            return Linked(digest(type(value).__name__, value), lambda _: value)
        if isinstance(value, Formula):
            return Linked(digest(value), lambda frontend: frontend.callable_of(value))
        if isinstance(value, ModuleType):
            return self._link_module(value, name, list(attributes))
        if isinstance(value, np.ndarray):
            self.cacheable &= value.nbytes <= MAX_EMBEDDED_BYTES
            return Linked(
                digest(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()), lambda _: value.copy()
            )
        if isinstance(value, tuple):
            items, kind = [self._link(item, name) for item in value], getattr(value, "_make", tuple)
            parts = getattr(value, "_fields", ()), [item.digest for item in items]
            return Linked(digest(*parts), lambda frontend: kind(item.make(frontend) for item in items))
        return self._link_callable(value, name)

    def _link_by(self, linker: Linker, value: Any, name: str) -> Linked:
        linked = linker._link(value, name)
        self.cacheable &= linker.cacheable
        return linked

    def _link_callable(self, value: Any, name: str) -> Linked:
        home = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
        if "random" in home.split(".") and home.startswith(("numpy", "random")):
            raise self._refusal(f"{name} would ignore the network's seed; draw with ss.normal(n) or ss.uniform(n)")
        if any(value is exact for exact in _VECTORISED) or home == intrinsics.__name__:
            return Linked(f"intrinsic {value.__name__}", lambda frontend: frontend.intrinsic(value.__name__))
        if type(value).__module__.startswith("numba.") and type(value).__name__ in _DECORATED:
            return self.function(value.__wrapped__)
        if isinstance(value, type) and issubclass(value, tuple | Enum):
            details = [getattr(value, part, None) for part in ("_fields", "_field_defaults", "__members__")]
            return Linked(digest(value, details), lambda _: value)
        if callable(value) and hasattr(value, "__name__") and home.split(".")[0] in (*_LIBRARIES, "numba"):
            return Linked(f"{home}.{value.__name__}", lambda _: value)
        if isinstance(value, FunctionType):
            return self.function(value)
        raise self._refusal(
            f"{name} is of type {type(value).__name__}; a hook can use numbers, tuples, numpy arrays, "
            "functions written in Python, and those of math and numpy"
        )

    def _link_module(self, module: ModuleType, name: str, paths: list[tuple[str, ...]]) -> Linked:
        names = sorted({path[0] for path in paths if hasattr(module, path[0])})
        used = {key: self._link(getattr(module, key), f"{name}.{key}", _after(key, paths)) for key in names}

        def make(frontend: Any) -> ModuleType:
            copy = ModuleType(module.__name__)
            vars(copy).update({key: linked.make(frontend) for key, linked in used.items()})
            return copy

        return Linked(digest(module.__name__, [linked.digest for linked in used.values()]), make)

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._owner} cannot be compiled: {cause}")
