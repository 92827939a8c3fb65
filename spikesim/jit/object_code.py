"""Object code for this processor: makes it from LLVM's text, and loads it."""

import os
import sys
from functools import cache
from typing import Any

from llvmlite import binding as llvm

YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_ENTRY = "kernel"
# What a cached kernel may call, beside LLVM's intrinsics: these are in every process.
_C_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil cosh erf erfc exp2 floor fmod hypot lgamma log10 log1p log2 pow "
    "sinh tan tanh trunc"
)
_C_LIBRARY = {name + suffix for name in _C_MATH.split() for suffix in ("", "f")} | {YIELD}


@cache
def processor() -> tuple[str, str]:
    """Its name and its features, unless numba's own variables name another to compile for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    name = os.environ.get("NUMBA_CPU_NAME", name)
    return name, os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else features)


def _target() -> Any:
    """With llvmlite's default code model, objects are ELF on Windows too: LLVM does not load COFF reliably."""
    name, features = processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


def emit(assembly: str, entry: str) -> bytes | None:
    """The function `entry` and all it calls, or None if that needs numba's runtime."""
    module, target = llvm.parse_assembly(assembly), _target()
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != entry:
            symbol.linkage = "internal"
    module.get_function(entry).name = _ENTRY
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()  # drops numba's code for exceptions, where none can arise
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
    needed = [symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration]
    return target.emit_object(module) if all(n.startswith("llvm.") or n in _C_LIBRARY for n in needed) else None


def load(code: bytes) -> tuple[int, object]:
    """The address of the code's function, and what keeps it there."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_ENTRY), engine
