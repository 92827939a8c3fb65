"""Compiles a function of plain arrays, which reaches no plugin."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Machine code that releases the GIL, cached on disk wherever a cache folder is writable."""
    try:
        return cast(_Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # numba found no such folder
        return cast(_Function, numba.njit(function, nogil=True, error_model="numpy"))
