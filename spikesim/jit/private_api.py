"""All that we use of numba and llvmlite beyond their documented interfaces, but for the pass in `literals`.

Each stays for a gain that docs/architecture.md states. tests/jit/test_private_api.py fails if one of them changes.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr

# An inlined function is never called from Python or from C, so those two wrappers need not be compiled.
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_INT = ir.IntType(32)


class _InlinedLibrary(JITCodeLibrary):
    """LLVM's code of a function that is only ever inlined.

    It needs no machine code, and is optimised as part of its kernel. Only a `simd` loop is vectorised before that.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)
    _has_simd = False

    def add_ir_module(self, module: Any) -> None:
        self._has_simd |= any(isinstance(each, _Distinct) for each in module.metadata)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        if self._has_simd:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class InliningCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _InlinedLibrary(target.codegen(), "inlined"), *others)


def declare_attributes(kind: type, type_of: Any) -> None:
    """Tell numba that attribute `name` of a value of the type `instance` has the type `type_of(instance, name)`."""

    @infer_getattr
    class Attributes(AttributeTemplate):
        key = kind

        def generic_resolve(self, instance: Any, name: str) -> Any:
            return type_of(instance, name)


class _Distinct(ir.MDValue):
    """Metadata with an identity of its own, which llvmlite has no way to write."""

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def mark_independent(module: Any, blocks: list[Any], latch: Any, width: int = 0) -> None:
    """What `#pragma omp simd` tells LLVM: no iteration reads what another writes. A `width` of 0 is its choice."""
    accesses, loop = _Distinct(module), _Distinct(module)
    for block in blocks:
        for instruction in block.instructions:
            if instruction.opname in ("call", "load", "store"):
                instruction.set_metadata("llvm.access.group", accesses)
    loop.operands = (
        loop,
        module.add_metadata(["llvm.loop.parallel_accesses", accesses]),
        module.add_metadata(["llvm.loop.interleave.count", _INT(1)]),  # most loops are one vector long
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.vectorize.width", _INT(width)]),
    )
    latch.set_metadata("llvm.loop", loop)
