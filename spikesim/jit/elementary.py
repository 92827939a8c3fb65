"""`exp`, `expm1`, `log`, `sqrt`, `sin` and `cos` as plain arithmetic, good to 2 units in the last place.

A call into the C library would stop a loop from vectorising, so kernels get these in its place.
With x = k ln 2 + r and |r| <= ln 2 / 2, exp(x) = 2^k (1 + expm1(r)), and expm1(r) is its Taylor series.
With x = 2^k (1 + f) and s = f / (2 + f), log(x) = k ln 2 + 2 atanh(s), and |s| < 0.18 for the series of atanh.
"""

import math
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from spikesim.jit.codegen import fuse, intrinsic


class _Format(NamedTuple):
    bits: int
    mantissa_bits: int
    terms: int  # of the series of expm1; the others need fewer
    limit: float  # 2^k is a normal number for |x| up to this
    ln2_high: float  # ends in zeros, so that k * ln2_high is exact
    ln2_low: float
    half_pi: tuple[float, ...]  # in parts, of which the first end in zeros


_FORMATS = {
    types.float32: _Format(
        32, 23, 7, 87.0, 0.693359375, -2.1219444005469057e-4, (1.5703125, 4.837512969970703e-4, 7.549789948768648e-8)
    ),
    types.float64: _Format(
        64,
        52,
        13,
        708.0,
        0.6931471803691238,
        1.9082149292705877e-10,
        (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21),
    ),
}


def _polynomial(builder: Any, coefficients: list[Any], x: Any) -> Any:
    """By Estrin's scheme, whose steps wait less for one another than Horner's. The constant comes first."""
    while len(coefficients) > 1:
        pairs = batched(coefficients, 2, strict=False)
        coefficients = [fuse(builder, pair[1], x, pair[0]) if pair[1:] else pair[0] for pair in pairs]
        x = builder.fmul(x, x)
    return coefficients[0]


def _exponential(argument: Any, minus_one: bool) -> Any:
    kind = argument if argument in _FORMATS else types.float64
    form = _FORMATS[kind]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, real, whole = args[0], args[0].type, ir.IntType(form.bits)
        multiply_add = partial(fuse, builder)

        # Adding this rounds to a whole number and leaves 2^k's exponent field in the low bits.
        rounder = real(1.5 * 2**form.mantissa_bits + 2 ** (form.bits - form.mantissa_bits - 2) - 1)
        shifted = multiply_add(x, real(1 / math.log(2)), rounder)
        k = builder.fsub(shifted, rounder)
        power = builder.bitcast(builder.shl(builder.bitcast(shifted, whole), whole(form.mantissa_bits)), real)
        r = multiply_add(k, real(-form.ln2_low), multiply_add(k, real(-form.ln2_high), x))
        series = _polynomial(builder, [real(1 / math.factorial(term)) for term in range(2, form.terms + 1)], r)
        series = multiply_add(series, builder.fmul(r, r), r)
        result = multiply_add(power, series, builder.fsub(power, real(1)) if minus_one else power)
        result = builder.select(builder.fcmp_ordered("<", x, real(-form.limit)), real(-int(minus_one)), result)
        return builder.select(builder.fcmp_ordered(">", x, real(form.limit)), real(math.inf), result)

    return kind(kind), generate


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    return _exponential(x, minus_one=False)


@intrinsic
def expm1(typing: Any, x: Any) -> Any:
    return _exponential(x, minus_one=True)


@intrinsic
def log(typing: Any, argument: Any) -> Any:
    kind = argument if argument in _FORMATS else types.float64
    form = _FORMATS[kind]
    terms = form.terms * 3 // 4

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, real, whole = args[0], args[0].type, ir.IntType(form.bits)
        multiply_add, shift = partial(fuse, builder), whole(form.mantissa_bits)

        tiny = builder.fcmp_ordered("<", x, real(math.exp(-form.limit)))  # it may be subnormal, so it is scaled up
        bits = builder.bitcast(builder.select(tiny, builder.fmul(x, real(2.0**form.mantissa_bits)), x), whole)
        exponent = builder.ashr(builder.sub(bits, builder.bitcast(real(math.sqrt(0.5)), whole)), shift)
        f = builder.fsub(builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), real), real(1))
        k = builder.sitofp(builder.sub(exponent, builder.select(tiny, shift, whole(0))), real)
        s = builder.fdiv(f, builder.fadd(f, real(2)))
        square, series = builder.fmul(s, s), real(2 / (2 * terms + 1))
        for term in range(terms - 1, 0, -1):
            series = multiply_add(series, square, real(2 / (2 * term + 1)))
        rest = builder.fmul(s, builder.fsub(builder.fmul(series, square), f))  # 2 s = f - s f
        result = multiply_add(k, real(form.ln2_high), builder.fadd(f, multiply_add(k, real(form.ln2_low), rest)))
        result = builder.select(builder.fcmp_ordered("<", x, real(math.inf)), result, x)
        result = builder.select(builder.fcmp_ordered("==", x, real(0)), real(-math.inf), result)
        return builder.select(builder.fcmp_ordered("<", x, real(0)), real(math.nan), result)

    return kind(kind), generate


@intrinsic
def sqrt(typing: Any, argument: Any) -> Any:
    kind = argument if argument in _FORMATS else types.float64

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [args[0].type]), args)

    return kind(kind), generate


def _sine(argument: Any, quarter_turns: int) -> Any:
    """sin(x + quarter_turns pi / 2). With x = k pi / 2 + r, it is +- the Taylor series of sin(r) or of cos(r)."""
    kind = argument if argument in _FORMATS else types.float64
    form = _FORMATS[kind]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, real, whole = args[0], args[0].type, ir.IntType(form.bits)
        multiply_add = partial(fuse, builder)
        rounder = real(1.5 * 2**form.mantissa_bits)
        shifted = multiply_add(x, real(2 / math.pi), rounder)
        k, r = builder.fsub(shifted, rounder), x
        for part in form.half_pi:
            r = multiply_add(k, real(-part), r)
        square, series = builder.fmul(r, r), []
        for odd in (0, 1):
            total = real(0)
            for term in range(form.terms // 2 + 2, -1, -1):
                total = multiply_add(total, square, real((-1) ** term / math.factorial(2 * term + odd)))
            series.append(builder.fmul(total, r) if odd else total)
        quadrant = builder.add(builder.bitcast(shifted, whole), whole(quarter_turns))
        is_cosine, is_negative = (builder.icmp_signed("!=", builder.and_(quadrant, whole(b)), whole(0)) for b in (1, 2))
        result = builder.select(is_cosine, *series)
        return builder.select(is_negative, builder.fneg(result), result)

    return kind(kind), generate


@intrinsic
def sin(typing: Any, x: Any) -> Any:
    return _sine(x, quarter_turns=0)


@intrinsic
def cos(typing: Any, x: Any) -> Any:
    return _sine(x, quarter_turns=1)
