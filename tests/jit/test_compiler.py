"""The compiler layer by itself."""

import math
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikesim import InputError
from spikesim.jit import Struct, compile_kernel, compiled, compiler, hook
from spikesim.jit.compiler import KernelError
from spikesim.jit.division import divide, reciprocal
from spikesim.jit.intrinsics import bit_count, fail, load, lowest_bit, nonzero_bits, simd, simd_filter, store

function = hook("function")


def _apply(k, x, y):
    y[k] = function(x[k])


def _map(x, y):
    return simd(_apply, 0, len(x), (x, y))


def mapped(f, x):
    compiled(_map, function=f)(x, y := np.empty_like(x))
    return y


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 87), (np.float64, 708)])
@pytest.mark.parametrize("name", ["exp", "expm1", "log"])
def test_elementary_functions_are_within_two_units_in_the_last_place(name, dtype, limit):
    wider = np.longdouble if np.finfo(np.longdouble).eps < np.finfo(dtype).eps else dtype
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(-limit, limit, 10**5), rng.normal(size=10**5) * 10 ** rng.uniform(-12, 0, 10**5))
    x = (np.exp(x - 15 * (x < -10)) if name == "log" else x).astype(dtype)  # down to subnormal numbers
    exact = getattr(np, name)(x.astype(wider))
    error = np.abs(mapped(getattr(math, name), x) - exact) / np.spacing(np.abs(exact).astype(dtype))
    assert error.max() <= 2 + (wider is dtype)  # Windows has no wider type, so there `exact` has an error of its own


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_at_their_ends(dtype):
    x = np.array([0, -1e4, 1e4, -np.inf, np.inf, np.nan], dtype)
    np.testing.assert_array_equal(mapped(math.exp, x), [1, 0, np.inf, 0, np.inf, np.nan])
    np.testing.assert_array_equal(mapped(math.expm1, x), [0, -1, np.inf, -1, np.inf, np.nan])
    np.testing.assert_array_equal(mapped(math.log, x[[0, 1, 3, 4, 5]]), [-np.inf, np.nan, np.nan, np.inf, np.nan])


@pytest.mark.parametrize("name", ["tanh", "atan", "log1p", "erf", "gamma", "sqrt", "sin", "cos", "log"])
def test_the_rest_of_math_works(name):
    x = np.linspace(0.1, 5, 37)
    np.testing.assert_allclose(mapped(getattr(math, name), x), list(map(getattr(math, name), x)), rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: math.sin(x) + math.cos(x),
        lambda x: math.hypot(x, x),
        lambda x: 2 ** np.float32(int(x)),
    ],
    ids=["sincos", "hypot", "ldexp"],
)
def test_calls_that_not_every_c_library_has(f, dtype):
    """LLVM may turn these into functions that Windows lacks, and it ends the process if it cannot find one."""
    x = np.linspace(0.1, 2, 37, dtype=dtype)
    np.testing.assert_allclose(mapped(f, x), list(map(f, x)), rtol=1e-5)


@compiled
def _bits(flags, count):
    bits = nonzero_bits(flags, 0, count)
    return 100 * bit_count(bits) + lowest_bit(bits)


@given(st.lists(st.booleans(), max_size=64))
def test_bits_of_flags(flags):
    padded = np.array(flags + [True] * (64 - len(flags)))
    assert _bits(padded, len(flags)) == 100 * sum(flags) + (flags.index(True) if any(flags) else 64)


def _grow(k, job):
    n = load(job.columns, k)
    n.v += n.step
    store(job.state, k, n)


def _grow_all(job, count):
    job.calls += 1
    simd(_grow, 0, count, (job,))
    return job.calls


@pytest.mark.parametrize("step", [np.float32(2), np.arange(21, dtype=np.float32)])
def test_a_struct_is_shared_with_python_and_a_column_may_be_one_number(step):
    v = np.ones(21, np.float32)
    job = Struct(columns=Struct(v=v, step=step), state=Struct(v=v), calls=5)
    assert compile_kernel(_grow_all, job, {})(job, 21) == job.calls == 6
    np.testing.assert_array_equal(v, np.ones(21) + step)


def test_a_failure_is_raised_in_python():
    def picky(number):
        if number < 0:
            fail()
        return number

    assert compiled(picky)(3) == 3
    with pytest.raises(KernelError):
        compiled(picky)(-3)


Pair = namedtuple("Pair", "low high")


@pytest.mark.parametrize("make", [lambda k: k, lambda k: np.array([0, k]), lambda k: (0, k), lambda k: Pair(0, k)])
def test_another_constant_gives_other_code(make):
    for k in 2, 3:
        constant = make(k)
        kernel = (lambda: constant) if constant is k else (lambda: constant[1])  # noqa: B023
        assert compiled(kernel)() == k


def test_recursion_is_refused():
    def countdown(k):
        return countdown(k - 1) if k else 0

    with pytest.raises(InputError, match="countdown calls itself"):
        compiled(countdown)(3)


@pytest.mark.parametrize("package", ["numba", "llvmlite"])
def test_another_version_of_the_compiler_gives_another_cache_key(package, monkeypatch):
    from importlib.metadata import version

    monkeypatch.setattr("importlib.metadata.version", lambda name: "next" if name == package else version(name))
    assert compiler.toolchain.__wrapped__() != compiler.toolchain()


def _is_set(k, flags):
    return flags[k] != 0


@compiled
def _filtered(flags, first, chosen):
    return simd_filter(_is_set, first, len(flags), (flags,), chosen, 1)


@given(st.binary(max_size=150), st.integers(0, 20))
def test_a_filter_lists_in_order_what_is_true(noise, first):
    flags = np.frombuffer(bytes(first) + noise, np.uint8) % 3
    flags[:first], chosen = 1, np.full(len(noise) + 2, -1, np.int32)
    count = _filtered(flags, first, chosen)
    assert chosen[:count].tolist() == [-1, *(first + np.flatnonzero(flags[first:]))]


@given(st.integers(0, 2**31 - 1), st.integers(1, 2**31 - 1), st.integers(-1, 1))
def test_dividing_by_a_reciprocal_is_exact(number, divisor, offset):
    for each in number, min(max(number // divisor * divisor + offset, 0), 2**31 - 1):
        assert divide(each, reciprocal(divisor)) == each // divisor
