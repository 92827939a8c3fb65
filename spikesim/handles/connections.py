"""A connection as a window rule sees it. Each kind of connectivity says once how errors cross it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikesim.checks import Array
from spikesim.connectivity import Conv2d, Dense, Sparse, Wiring
from spikesim.errors import InputError
from spikesim.handles import kernels
from spikesim.native import Struct, aligned_zeros, compile_kernel
from spikesim.network import Connection
from spikesim.simulator import Simulator
from spikesim.sorting import first_positions

# Reports without an error are left out if, of the first few, fewer than this share have one.
_GLANCE, _WORTH_DROPPING = 256, 0.75


@dataclass(frozen=True, eq=False)
class Gradient:
    """The gradient of `handle.weights[rows]`. The other rows have none."""

    handle: "Handle"
    rows: Array
    values: Array

    def full(self) -> Array:
        """In the shape of `handle.weights`."""
        full = np.zeros_like(self.handle.weights)
        full[self.rows] = self.values
        return full

    def as_given(self) -> Array:
        """In the form that the connection's weights were given in."""
        return self.handle.as_given(self.full())


class Handle(ABC):
    """Arrays that go in and out are [report, neuron], with neurons numbered flat. Delays play no part.

    `weights` are live, as a matrix in a layout of the handle's own. After changing them, call `commit`.
    """

    weights: Array
    owners: Array  # for each weight, by broadcasting: the neuron or filter that it feeds; -1 for padding
    shares_weights = False

    def __init__(self, sim: Simulator, connection: Connection, wiring: Wiring, **tables: Any) -> None:
        self.connection, self.wiring, self._port = connection, wiring, sim.port(connection)
        self.frozen = wiring.weighted is None
        self._dtype, self._sources = sim.net.dtype, prod(wiring.pooled_shape)
        self._pooled = wiring.pooled_sources()
        blank = np.empty(0, self._dtype)
        self._job: Any = Struct(
            weights=self.weights,
            pre=blank,
            wanted=np.empty(0, np.uint8),
            error=blank,
            result=blank,
            zero=self._dtype.type(0),
            sources=np.int64(self._sources),
            targets=np.int64(connection.post.size),
            width=np.int64(self.weights.shape[1]),
            **tables,
        )
        self._kernels: dict[object, Any] = {}
        self.count = int(np.count_nonzero(np.broadcast_to(self.owners >= 0, self.weights.shape)))
        self.scale = self.magnitude() or 1.0  # of the weights that training began with

    def gradient(self, pre: ArrayLike, error: ArrayLike) -> Gradient:
        """The sum over reports of each synapse's `pre` activity times the `error` at its target."""
        pre, error = self._checked(np.asarray(pre, self._dtype), error)
        if np.count_nonzero(error[:_GLANCE].any(axis=1)) < _WORTH_DROPPING * min(len(error), _GLANCE):
            erring = error.any(axis=1)
            pre, error = pre[erring], error[erring]
        return self._gradient(self._pool(pre), error)

    def backward(self, error: ArrayLike, where: ArrayLike | None = None) -> Array:
        """For each source, its targets' errors summed by weight. Outside `where` it is 0, and costs nothing."""
        shape = (len(np.atleast_2d(error)), self.connection.pre.size)
        wanted, error = self._checked(np.ones(shape, bool) if where is None else np.asarray(where, bool), error)
        wanted = wanted & error.any(axis=1, keepdims=True)
        result = self._backward(self._pool(wanted), error)
        if self._pooled is None:
            return result
        wanted &= self._pooled >= 0
        result = result.take(self._pooled, axis=1, mode="clip")
        result *= wanted
        return result

    def magnitude(self) -> float:
        """The root mean square of the weights."""
        with np.errstate(over="ignore"):
            return float(np.sqrt(np.square(self.weights).sum(dtype=np.float64) / max(self.count, 1)))

    def commit(self) -> None:  # noqa: B027
        """Let the engine see `weights`, where they are not its own."""

    @abstractmethod
    def as_given(self, values: Array) -> Array:
        """An array like `weights`, in the form that they were given in."""

    @abstractmethod
    def _gradient(self, pre: Array, error: Array) -> Gradient: ...

    @abstractmethod
    def _backward(self, wanted: Array, error: Array) -> Array: ...

    def _checked(self, pre: Array, error: ArrayLike) -> tuple[Array, Array]:
        error, link = np.asarray(error, self._dtype), self.connection
        if error.shape[1:] != (link.post.size,) or pre.shape != (len(error), link.pre.size):
            raise InputError(
                f"{link}: a rule must give [reports, {link.pre.size}] for the source and [reports, {link.post.size}] "
                f"for the error, got {pre.shape} and {error.shape}"
            )
        return pre, error

    def _pool(self, values: Array) -> Array:
        """The sum of each tile; for booleans, whether any is true."""
        if self._pooled is None:
            return values
        (channels, height, width), (tall, wide) = self.wiring.pooled_shape, self.wiring.pool_before
        maps = values.reshape(len(values), channels, *self.wiring.source_shape[-2:])
        lines = reduce(np.add, (maps[:, :, y : height * tall : tall] for y in range(tall)))
        tiles = reduce(np.add, (lines[..., x : width * wide : wide] for x in range(wide)))
        return np.asarray(tiles.reshape(len(values), self._sources))

    def _run(self, loop: Callable[[Any, int], int], reports: int, pre: Array, error: Array, *shape: int) -> Array:
        job = self._job
        result = aligned_zeros(prod(shape), self._dtype).reshape(shape)
        job.error, job.result = np.ascontiguousarray(error), result
        if pre.dtype == bool:
            job.wanted = np.ascontiguousarray(pre).view(np.uint8)
        else:
            job.pre = np.ascontiguousarray(pre)
        if loop not in self._kernels:
            self._kernels[loop] = compile_kernel(loop, job, {})
        self._kernels[loop](job, reports)
        return result


class DenseHandle(Handle):
    """Its weights are [source, slot], padded with zeros."""

    def __init__(self, sim: Simulator, connection: Connection, wiring: Wiring) -> None:
        port, size = sim.port(connection), connection.post.size
        self.weights, self._errors = port.weights, port.weights[:0]
        self.owners = np.full(self.weights.shape[1], -1)
        self.owners[:size] = port.inbox.to_slots(np.arange(size))
        found = np.empty(len(self.weights) + kernels.REPORTS_IN_CACHE, np.int64)
        super().__init__(sim, connection, wiring, rows=np.empty(0, np.int64), found=found)

    def as_given(self, values: Array) -> Array:
        return self._port.inbox.from_slots(values[:, : self.connection.post.size])

    def _gradient(self, pre: Array, error: Array) -> Gradient:
        self._job.rows = rows = np.flatnonzero((pre != 0).any(axis=0))
        shape = len(rows), self.weights.shape[1]
        return Gradient(self, rows, self._run(kernels.dense_gradient, len(pre), pre, self._padded(error), *shape))

    def _backward(self, wanted: Array, error: Array) -> Array:
        return self._run(kernels.dense_backward, len(error), wanted, self._padded(error), *wanted.shape)

    def _padded(self, error: Array) -> Array:
        """Good until the next call: fresh memory would cost as much as the copy."""
        if len(self._errors) < len(error):
            width = self.weights.shape[1]
            self._errors = aligned_zeros(len(error) * width, self._dtype).reshape(-1, width)
        self._errors[: len(error), : error.shape[1]] = self._port.inbox.to_slots(error)
        return self._errors[: len(error)]


class ConvHandle(Handle):
    """Its weights are [(in, height, width), out]."""

    shares_weights = True

    def __init__(self, sim: Simulator, connection: Connection, wiring: Wiring, conv: Conv2d) -> None:
        filters, _, height, width = self._shape = conv.kernel.shape
        self.weights, self.owners = sim.port(connection).weights.reshape(-1, filters), np.arange(filters)
        down, across = (self._taps(conv, wiring, axis) for axis in (-2, -1))
        widths = np.array([wiring.pooled_shape[-1], width, wiring.output_shape[-1]])[:, None, None]
        source, tap, place = (down[:, :, None] * widths + across[:, None, :]).reshape(3, -1)
        order = np.argsort(source, kind="stable")
        first = first_positions(source[order], prod(wiring.pooled_shape[-2:]))
        super().__init__(
            sim, connection, wiring, first=first, tap=tap[order], place=place[order], taps=np.int64(height * width)
        )

    @staticmethod
    def _taps(conv: Conv2d, wiring: Wiring, axis: int) -> Array:
        """Along one axis, each (source, kernel position, target) that meet."""
        pool = wiring.pool_after[axis]
        place, tap = np.indices((wiring.output_shape[axis] * pool, conv.kernel.shape[axis])).reshape(2, -1)
        source = place * conv.stride[axis] - conv.padding[axis] + tap
        return np.asarray(
            np.stack([source, tap, place // pool])[:, (source >= 0) & (source < wiring.pooled_shape[axis])]
        )

    def as_given(self, values: Array) -> Array:
        return values.T.reshape(self._shape)

    def _gradient(self, pre: Array, error: Array) -> Gradient:
        slots = self._port.inbox.to_slots(error)
        values = self._run(kernels.conv_gradient, len(pre), pre, slots, *self.weights.shape)
        return Gradient(self, np.arange(len(values)), values)

    def _backward(self, wanted: Array, error: Array) -> Array:
        return self._run(kernels.conv_backward, len(error), wanted, self._port.inbox.to_slots(error), *wanted.shape)


class SparseHandle(Handle):
    """Its weights are one row, in the order they were given. Pooling alone is one too, and is always frozen."""

    def __init__(self, sim: Simulator, connection: Connection, wiring: Wiring, sparse: Sparse) -> None:
        if wiring.weighted is not None:  # one weight for all must become one for each
            sim.set_weights(connection, sim.weights(connection))
        self.weights, self.owners = sim.weights(connection)[None], sparse.post.astype(np.int64)
        super().__init__(sim, connection, wiring, origin=sparse.pre.astype(np.int64), end=self.owners)

    def commit(self) -> None:
        self._port.write_weights(self.weights[0])

    def as_given(self, values: Array) -> Array:
        return values.ravel()

    def _gradient(self, pre: Array, error: Array) -> Gradient:
        values = self._run(kernels.sparse_gradient, len(pre), pre.T, error.T, *self.weights.shape)
        return Gradient(self, np.arange(1), values)

    def _backward(self, wanted: Array, error: Array) -> Array:
        sums = self._run(kernels.sparse_backward, len(error), wanted[:0], error.T, *wanted.shape[::-1])
        return np.where(wanted, sums.T, 0)


def handle_of(sim: Simulator, connection: Connection) -> Handle:
    """The handle on a connection of `sim`. Take it before making twins."""
    wiring = connection.wiring()
    if isinstance(wiring.weighted, Dense):
        return DenseHandle(sim, connection, wiring)
    if isinstance(wiring.weighted, Conv2d):
        return ConvHandle(sim, connection, wiring, wiring.weighted)
    tiles = np.arange(prod(wiring.pooled_shape))
    return SparseHandle(sim, connection, wiring, wiring.weighted or Sparse(tiles, tiles, 1.0))
