"""The loops behind handles. They skip silent neurons and sum in a fixed order, so no BLAS or thread changes a bit.

Each takes a struct with `weights`, `pre[report, source]`, `error[report, slot]` and a `result`. Going backward,
`wanted[report, source]` takes the place of `pre`.
"""

from typing import Any

from spikesim.checks import Array
from spikesim.native.fours import four_at, four_from, plus_products
from spikesim.native.intrinsics import add_in_any_order, simd

REPORTS_IN_CACHE = 64


def _dot(a: Array, first_a: int, b: Array, first_b: int, length: int, zero: float) -> float:
    total = zero
    for k in range(length):
        total = add_in_any_order(total, a[first_a + k] * b[first_b + k])
    return total


def _add_scaled(k: int, result: Array, first: int, error: Array, start: int, factor: float) -> None:
    result[first + k] += factor * error[start + k]


def _add_four_twice(k: int, job: Any, first: int, second: int, starts: Any, ones: Any, others: Any) -> None:
    errors, one, other = four_at(job.error, starts, k), job.result[first + k], job.result[second + k]
    job.result[first + k] = plus_products(one, ones, errors)
    job.result[second + k] = plus_products(other, others, errors)


def dense_gradient(job: Any, reports: int) -> int:
    """result[n] = sum over reports of pre[report, rows[n]] * error[report].

    Neighbouring sources tend to be active together, so two share each reading of the errors.
    """
    pre, found, sources, width = job.pre, job.found, job.sources, job.width
    for block in range(0, reports, REPORTS_IN_CACHE):
        for n in range(0, len(job.rows), 2):
            m, count = min(n + 1, len(job.rows) - 1), 0
            one, other = job.rows[n], job.rows[m]
            for report in range(block, min(block + REPORTS_IN_CACHE, reports)):
                found[count] = report
                count += (pre[report * sources + one] != 0) | (pre[report * sources + other] != 0)
            for k in range(0, count - 3, 4):
                a, b, c, d = four_from(found, k)
                lines = a * sources, b * sources, c * sources, d * sources
                ones, others = four_at(pre, lines, one), four_at(pre, lines, other)
                starts = a * width, b * width, c * width, d * width
                simd(_add_four_twice, 0, width, (job, n * width, m * width, starts, ones, others))
            for k in range(count - count % 4, count):
                for row in range(n, m + 1):
                    factor = pre[found[k] * sources + job.rows[row]]
                    if factor != 0:
                        simd(_add_scaled, 0, width, (job.result, row * width, job.error, found[k] * width, factor))
    return 0


def dense_backward(job: Any, reports: int) -> int:
    """result[report, source] = weights[source] . error[report]."""
    found, sources, width = job.found, job.sources, job.width
    for report in range(reports):
        count = 0
        for source in range(sources):
            found[count] = source
            count += job.wanted[report * sources + source]
        for k in range(count):
            job.result[report * sources + found[k]] = _dot(
                job.weights, found[k] * width, job.error, report * width, job.targets, job.zero
            )
    return 0


def conv_gradient(job: Any, reports: int) -> int:
    """A place of the source meets `place[k]` of the target through the kernel's `tap[k]`, for k in its range."""
    places, filters = len(job.first) - 1, job.width
    for report in range(reports):
        for channel in range(job.sources // places):
            for place in range(places):
                factor = job.pre[report * job.sources + channel * places + place]
                if factor != 0:
                    for k in range(job.first[place], job.first[place + 1]):
                        row = (channel * job.taps + job.tap[k]) * filters
                        start = report * job.targets + job.place[k] * filters
                        simd(_add_scaled, 0, filters, (job.result, row, job.error, start, factor))
    return 0


def conv_backward(job: Any, reports: int) -> int:
    places, filters = len(job.first) - 1, job.width
    for report in range(reports):
        for channel in range(job.sources // places):
            for place in range(places):
                source = report * job.sources + channel * places + place
                if job.wanted[source]:
                    for k in range(job.first[place], job.first[place + 1]):
                        row = (channel * job.taps + job.tap[k]) * filters
                        start = report * job.targets + job.place[k] * filters
                        job.result[source] += _dot(job.weights, row, job.error, start, filters, job.zero)
    return 0


def sparse_gradient(job: Any, reports: int) -> int:
    """Here `pre` and `error` are transposed, so that each synapse reads two contiguous rows."""
    for k in range(len(job.origin)):
        job.result[k] = _dot(job.pre, job.origin[k] * reports, job.error, job.end[k] * reports, reports, job.zero)
    return 0


def sparse_backward(job: Any, reports: int) -> int:
    """Here `result` and `error` are transposed."""
    for k in range(len(job.origin)):
        simd(
            _add_scaled,
            0,
            reports,
            (job.result, job.origin[k] * reports, job.error, job.end[k] * reports, job.weights[k]),
        )
    return 0
