"""Numba's disk cache, with a checksum beside each entry: numba itself would run damaged machine code."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import TypeVar

from numba.core.caching import FunctionCache

_Compiled = TypeVar("_Compiled")


def through_cache(function: FunctionType, compile_it: Callable[[bool], _Compiled]) -> _Compiled:
    """`compile_it(cache)`, with `cache` true unless there is no folder to keep one in."""
    try:
        folder = Path(FunctionCache(function).cache_path)
    except RuntimeError:
        return compile_it(False)
    entry = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}-{function.__code__.co_firstlineno}"
    seal = folder / f"{entry}.sha256"

    def files() -> list[Path]:
        return sorted(folder.glob(f"{entry}.*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(file.read_bytes() for file in files())).digest()

    sealed = b""
    with suppress(OSError):
        sealed = seal.read_bytes()
    try:
        if sealed != checksum():
            for file in files():
                file.unlink(missing_ok=True)
        compiled = compile_it(True)
        if sealed != (latest := checksum()):
            seal.write_bytes(latest)
    except OSError:  # a full disk, or another process at work on this entry
        return compile_it(False)
    return compiled
