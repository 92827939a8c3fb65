"""Turns plain Python functions into machine code. Nothing here knows about neurons.

A *kernel* takes arrays, which it sees as flat, numbers and `Struct`s, and returns an int. It allocates nothing, and
releases the interpreter lock. It must avoid `:=`, which numba mistranslates in the test of a loop.
"""

from spikesim.jit.compiler import compile_kernel, compiled
from spikesim.jit.linker import hook, with_hooks
from spikesim.jit.structs import Struct, aligned_copy, aligned_zeros

__all__ = ["Struct", "aligned_copy", "aligned_zeros", "compile_kernel", "compiled", "hook", "with_hooks"]
