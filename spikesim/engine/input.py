"""Takes input, in any of its forms, into a circuit."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from spikesim.data.events import Events
from spikesim.data.spikes import Spikes
from spikesim.engine.circuit import Circuit
from spikesim.engine.queue import NEVER
from spikesim.errors import InputError
from spikesim.jit import compiled
from spikesim.jit.intrinsics import simd
from spikesim.network.population import Input
from spikesim.support import checks
from spikesim.support.checks import Array

Chunk = Events | Spikes | Array  # an array is a structured one, with the fields t, x, y and p
Stream = Chunk | Iterable[Chunk]


def by_name(given: Any, inputs: Mapping[str, Input]) -> dict[str, Any]:
    """What a user gave for each input. A network with one input needs no name."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(inputs) != 1:
            raise InputError(f"give the input by name, as {{name: events}}; this network's inputs are {list(inputs)}")
        return dict.fromkeys(inputs, given)
    named = {key.name if isinstance(key, Input) else key: value for key, value in given.items()}
    if unknown := [name for name in named if name not in inputs]:
        raise InputError(f"this network has no input {unknown[0]!r}; its inputs are {list(inputs)}")
    return named


def is_chunk(stream: object) -> bool:
    return isinstance(stream, Events | Spikes | np.ndarray | str | bytes) or not isinstance(stream, Iterable)


def _columns(chunk: Chunk, target: Input) -> tuple[Array, Array]:
    """The times of `chunk`, and its neurons in `target`."""
    if isinstance(chunk, np.ndarray) and chunk.dtype.names:
        if len(target.shape) != 3:
            raise InputError(f"to take an event array, {target.name!r} needs a shape (polarities, height, width)")
        chunk = Events.from_array(chunk, target.shape)
    if isinstance(chunk, Events):
        if target.shape not in (chunk.shape, (prod(chunk.shape),)):
            raise InputError(f"the events have shape {chunk.shape}, but the input {target.name!r} has {target.shape}")
        return chunk.t, chunk.address
    if isinstance(chunk, Spikes):
        return np.asarray(chunk.t), np.asarray(chunk.index)
    raise InputError(
        f"the input for {target.name!r} must be Events, Spikes, a structured event array or an iterable of "
        f"those, got {type(chunk).__name__}; for a file, use read_events(path)"
    )


def _is_astray(spike: int, t: Array, index: Array, size: int) -> bool:
    before = spike - 1
    out_of_order = (t[spike] < t[before]) | ((t[spike] == t[before]) & (index[spike] < index[before]))
    return out_of_order | (index[spike] < 0) | (index[spike] >= size)


def any_astray(t: Array, index: Array, count: int, size: int) -> int:
    """Whether any of the first `count` spikes is out of order, or not of one of `size` neurons."""
    return (count > 0 and not 0 <= index[0] < size) or simd(_is_astray, 1, count, (t, index, size))


def _suit_kernels(t: Array, index: Array) -> bool:
    return t.dtype == np.int64 and index.dtype == np.int32 and t.ndim == 1 and t.shape == index.shape


def is_plain(chunk: Chunk) -> bool:
    """Whether it is `Spikes` whose arrays a kernel can read, and check, as they are."""
    if type(chunk) is not Spikes or not (type(chunk.t) is type(chunk.index) is np.ndarray):
        return False
    return _suit_kernels(chunk.t, chunk.index) and chunk.t.flags.c_contiguous and chunk.index.flags.c_contiguous


def as_spikes(chunk: Chunk, target: Input) -> Spikes:
    """A chunk, checked and sorted. Even `Spikes` are looked at, as their arrays may have been changed."""
    t, index = _columns(chunk, target)
    if _suit_kernels(t, index):
        t, index = np.ascontiguousarray(t), np.ascontiguousarray(index)
        if not compiled(any_astray)(t, index, len(t), target.size):
            return Spikes.presorted(t, index)
    checks.same_length(f"the input {target.name!r}", t=t, index=index)
    return Spikes(t, checks.whole_numbers(index, f"the input {target.name!r}: index", 0, target.size))


class InputQueue:
    """Takes input into a circuit's spike buffers, and starts its clock."""

    def __init__(self, circuit: Circuit, inputs: Mapping[str, Input]) -> None:
        self._circuit, self.inputs = circuit, inputs
        self.clear()

    def clear(self) -> None:
        self._streams: dict[str, Iterator[Chunk]] = {}  # those that have more to give
        self.last: dict[str, int] = {}  # each input's latest time

    def offer(self, given: Mapping[str, Stream], start: int | None) -> None:
        """Take whole chunks at once, and of each stream as much as shows where it begins."""
        chunks: dict[str, Any] = {name: stream for name, stream in given.items() if is_chunk(stream)}
        streams: dict[str, Any] = {name: stream for name, stream in given.items() if name not in chunks}
        streams = {name: chain(self._streams.get(name, ()), stream) for name, stream in streams.items()}
        heads = {name: head for name in streams if (head := self._next_chunk(streams[name])) is not None}
        self.add(chunks | heads, start)
        self._streams |= {name: streams[name] for name in heads}

    def add(self, chunks: Mapping[str, Chunk], start: int | None = None) -> None:
        """Take all of `chunks` or, if one is refused, none."""
        circuit = self._circuit
        converted = {name: as_spikes(chunk, self.inputs[name]) for name, chunk in chunks.items()}
        converted = {name: spikes for name, spikes in converted.items() if len(spikes)}
        if circuit.started and start not in (None, circuit.start):
            raise InputError(f"the clock has already started, at {circuit.start} us; call reset() to start anew")
        if not circuit.started and start is None and converted:
            cameras = any(not isinstance(chunks[name], Spikes) for name in converted)
            start = min(int(spikes.t[0]) for spikes in converted.values()) if cameras else 0
        clock = circuit.frontier if circuit.started else start
        for name, spikes in converted.items():
            if clock is not None and spikes.t[0] < clock:
                raise InputError(
                    f"the input {name!r} has an event at {spikes.t[0]} us, earlier than the clock, at {clock} us; "
                    + ("for a new recording, call reset() first" if circuit.started else "give an earlier start")
                )
        if not circuit.started and start is not None:
            circuit.begin(start)
        for name, spikes in converted.items():
            circuit.spike_buffers[name].insert(spikes)
            self.last[name] = max(int(spikes.t[-1]), self.last.get(name, -NEVER))

    @property
    def streaming(self) -> list[str]:
        """The inputs whose iterators are not used up."""
        return list(self._streams)

    @property
    def horizon(self) -> int:
        """All input before this time is in."""
        return min((self.last[name] for name in self._streams), default=NEVER)

    def pull(self) -> None:
        """Read on in the stream that is furthest behind."""
        name = min(self._streams, key=self.last.__getitem__)
        if (chunk := self._next_chunk(self._streams[name])) is None:
            del self._streams[name]
        else:
            self.add({name: chunk})

    @staticmethod
    def _next_chunk(stream: Iterator[Any]) -> Any:
        """The next that is not empty. What is no chunk at all is passed on, to be refused."""
        return next((c for c in stream if not (isinstance(c, Events | Spikes | np.ndarray) and not len(c))), None)
