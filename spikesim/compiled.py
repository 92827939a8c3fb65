"""Compiles a function of plain arrays, which reaches no plugin and nothing outside its own file."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from spikesim.interrupts import heeding_ctrl_c
from spikesim.native import cache

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Machine code that releases the GIL, kept in the kernel cache."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _KernelCache(function)
    dispatcher.compile = heeding_ctrl_c()(dispatcher.compile)
    return cast(_Function, dispatcher)


class _KernelCache(NullCache):  # type: ignore[misc]
    """In place of numba's own cache, which runs damaged machine code, and fails on a full or read-only disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename).read_bytes()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (entry := cache.read(self._name(signature, context.codegen()))) is None:
            return None
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(entry))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            cache.write(self._name(signature, result.codegen), serialize.dumps(result._reduce()))

    def _name(self, signature: Any, codegen: Any) -> str:
        tools = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple()
        digest = hashlib.sha256(self._source + repr((signature, tools)).encode())
        return f"{self._function.__name__}-{digest.hexdigest()[:24]}"
