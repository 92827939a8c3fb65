"""Hands functions to numba. This is imported only when a kernel is not in the cache."""

from itertools import pairwise
from types import FunctionType
from typing import Any

import numba

from spikesim.errors import InputError
from spikesim.jit import codegen, elementary, loops, struct_types
from spikesim.jit.formula_code import callable_of as callable_of
from spikesim.jit.intrinsics import FAILED
from spikesim.jit.literals import NarrowingCompiler
from spikesim.jit.private_api import NO_WRAPPERS, InliningCompiler
from spikesim.jit.struct_types import StructType
from spikesim.jit.structs import Layout


def intrinsic(name: str) -> Any:
    modules = elementary, loops, codegen, struct_types
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def inlined(function: FunctionType, narrows: bool = False) -> Any:
    """numpy's error model lets division vectorise. Bounds are checked on numpy arrays, which are a hook's tables."""
    options: dict[str, Any] = NO_WRAPPERS | {"pipeline_class": NarrowingCompiler if narrows else InliningCompiler}
    return numba.njit(forceinline=True, error_model="numpy", boundscheck=True, **options)(function)


def kernel(function: Any, layout: Layout, owner: str) -> Any:
    def entry(struct: Any, argument: int) -> int:
        try:
            return function(struct, argument)
        except Exception:
            return FAILED

    try:
        return numba.cfunc(numba.int64(StructType(layout), numba.int64))(entry)
    except numba.core.errors.NumbaError as error:
        raise InputError(f"{owner} cannot be compiled: {_first_cause(error)}") from error
    except KeyError as error:  # how numba says that a record has no such field
        raise InputError(f"{owner} cannot be compiled: a hook uses {error}, no parameter or variable") from error


def _first_cause(error: Exception) -> str:
    """Numba wraps the cause in a report for each function above it; keep the cause and its line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    place = next((line for line in lines if line.startswith('File "')), "")
    causes = [after for before, after in pairwise(lines) if "Failed in nopython" in before]
    return f"{(causes or lines)[-1]} {place}".rstrip(": ")
