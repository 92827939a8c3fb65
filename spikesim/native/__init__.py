"""Turns plain Python functions over `Struct`s into machine code. Nothing here knows about neurons."""

from spikesim.native.compiler import compile_kernel, hook
from spikesim.native.intrinsics import at, bit_count, call, load, lowest_bit, nonzero_bits, prefetch, scale, simd, store
from spikesim.native.structs import Struct, aligned_zeros

__all__ = [
    "Struct",
    "aligned_zeros",
    "at",
    "bit_count",
    "call",
    "compile_kernel",
    "hook",
    "load",
    "lowest_bit",
    "nonzero_bits",
    "prefetch",
    "scale",
    "simd",
    "store",
]
