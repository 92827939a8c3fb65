"""Compiles a kernel together with the plugin hooks and helpers it reaches, through a disk cache."""

import ctypes
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np

from spikesim.errors import RunError
from spikesim.jit import cache as disk
from spikesim.jit.intrinsics import FAILED, values_of
from spikesim.jit.linker import Linker, digest, hook
from spikesim.jit.structs import Layout, Struct, field_bytes, kind_of
from spikesim.support.interrupts import heeding_ctrl_c

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)  # releases the GIL

_kernels: dict[str, Kernel] = {}


class KernelError(RunError):
    """A kernel has called `fail`, or has read past the end of an array."""


class Kernel:
    """Machine code for `function(struct, argument: int) -> int`."""

    def __init__(self, address: int, code: object, owner: str) -> None:
        self.address, self._code, self._owner = address, code, owner
        self._call = _PROTOTYPE(self.address)

    def __call__(self, struct: Struct | bytes, argument: int = 0) -> int:
        if (result := self._call(struct if isinstance(struct, bytes) else struct.address, argument)) == FAILED:
            raise KernelError(f"{self._owner} has used an index past the end of an array")
        return result


def compile_kernel(
    function: Callable[[Any, int], int], struct: Struct | Layout, hooks: Mapping[str, Any], owner: str = "a kernel"
) -> Kernel:
    """`function` for structs laid out like `struct`. `owner` is what an error in a hook is blamed on."""
    from spikesim.jit import object_code

    layout, linker = struct.layout() if isinstance(struct, Struct) else struct, Linker(hooks, owner)
    linked = linker.function(function)
    name = f"{function.__name__}-{digest(linked.digest, layout, toolchain())}"
    if name not in _kernels:
        if (code := disk.read(name)) is None:
            from spikesim.jit import frontend

            with heeding_ctrl_c():
                cfunc = frontend.kernel(linked.make(frontend), layout, owner)
                code = object_code.emit(cfunc.inspect_llvm(), cfunc.native_name) if linker.cacheable else None
            if code is None:
                _kernels[name] = Kernel(cfunc.address, cfunc, owner)
            else:
                disk.write(name, code)
        if code is not None:
            _kernels[name] = Kernel(*object_code.load(code), owner)
    return _kernels[name]


_called = hook("called")


def _unpack(arguments: Struct, _: int) -> int:
    return _called(*values_of(arguments))


@cache
def compiled(function: Callable[..., int], /, **hooks: Any) -> Callable[..., int]:
    """A kernel with any arguments. It is compiled at the first call with each set of types."""
    kernels: dict[Any, Kernel] = {}

    @wraps(function)
    def call(*arguments: Any) -> int:
        types = tuple([each.dtype if type(each) is np.ndarray else _type_of(each) for each in arguments])
        if (kernel := kernels.get(types)) is None:
            layout = tuple((f"argument{number}", *kind_of(each)) for number, each in enumerate(arguments))
            kernel = kernels[types] = compile_kernel(_unpack, layout, hooks | {"called": function})
        return kernel(b"".join(map(field_bytes, arguments)))

    return call


def _type_of(value: Any) -> Any:
    """What tells kernels apart. It is quicker to find than `kind_of`."""
    return (type(value),) if isinstance(value, (int, float, np.generic)) else kind_of(value)


@cache
def toolchain() -> str:
    """A digest of all else that the machine code depends on."""
    from importlib.metadata import version

    from spikesim.jit import object_code

    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    versions = sys.version, np.__version__, version("numba"), version("llvmlite")
    return digest(sources, versions, object_code.processor(), os.environ.get("NUMBA_BOUNDSCHECK", "0"))
