"""Samples on their way into a network: loaded, given a random stream, and turned into spikes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator

from spikesim.coding import Encoder, Readout
from spikesim.data.events import Events
from spikesim.data.spikes import Spikes
from spikesim.data.targets import Timeline
from spikesim.dataset import Dataset, Sample
from spikesim.errors import InputError
from spikesim.support.checks import Array, Shape
from spikesim.units import us
from spikesim.window_rule import Task

Augment = Callable[[Sample, Generator], Sample]
Stimulus = Events | Spikes

_SURVEYED = 32
LONGEST_LATENCY_US = 1_000_000  # spikes that begin later than this were cut from a long recording
SAMPLES_AT_ONCE = 64  # loaded together, to be shared among threads
_VALUES_AT_ONCE = 2**24  # events or intensities


class Purpose(IntEnum):
    """Keeps the random streams of one seed apart."""

    TRAINING = 0
    TESTING = 1
    ORDER = 2
    SPLIT = 3
    WEIGHTS = 4


def random_stream(seed: int, purpose: Purpose, *key: int) -> Generator:
    return Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(purpose, *key))))


@dataclass(frozen=True)
class Presentation:
    """One presentation of one sample. Its randomness depends on the seed, the epoch and the sample alone."""

    sample: Sample
    label: Any  # a class's number, real values, or a Timeline of either
    rng: Generator
    augment: Augment | None = None

    def draw(self) -> tuple[Sample, Generator]:
        """The sample, augmented, and a generator to encode it with. Call it once."""
        return self.sample if self.augment is None else self.augment(self.sample, self.rng), self.rng


def presentations(
    data: Dataset, indices: Iterable[int], seed: int, epoch: int | None = None, augment: Augment | None = None
) -> list[Presentation]:
    """Load samples for training in `epoch` or, without one, for testing. A user's loader only ever sees one thread."""
    purpose, number = (Purpose.TESTING, 0) if epoch is None else (Purpose.TRAINING, epoch)
    return [
        Presentation(
            data.sample(index, number), data.label(index), random_stream(seed, purpose, number, index), augment
        )
        for index in map(int, indices)
    ]


def turns(data: Dataset, seed: int, most: int, prepare: Augment) -> Iterator[list[Presentation]]:
    """All of `data` for testing, in turns of up to `most` samples. Large samples come fewer at a time."""
    first, count = 0, SAMPLES_AT_ONCE
    while first < len(data):
        turn = presentations(data, range(first, min(first + count, len(data))), seed, augment=prepare)
        size = sum(len(each.sample) if isinstance(each.sample, Stimulus) else np.size(each.sample) for each in turn)
        first, count = first + count, most if size * most < _VALUES_AT_ONCE * len(turn) else SAMPLES_AT_ONCE
        yield turn


def stimulus(sample: Sample, encoder: Encoder | None, rng: Generator) -> tuple[Stimulus, timedelta]:
    """What to run, and for how long. Events keep their own timing."""
    if isinstance(sample, Events | Spikes):
        start = int(sample.t[0]) if len(sample) and isinstance(sample, Events) else 0
        return sample, (int(sample.t[-1]) - start + 1 if len(sample) else 1) * us
    if encoder is None:
        raise InputError("these samples are arrays, and need an encoder such as Rate(100 * ms) to become spikes")
    return encoder.encode(sample, rng), encoder.duration


def run_length(sample: Sample, duration: timedelta) -> timedelta | None:
    """For `Simulator.run`. An encoded array lasts its `duration`; events run until they have crossed the network."""
    return None if isinstance(sample, Events | Spikes) and len(sample) else duration


def span_of(spikes: Stimulus, duration: timedelta, readout: Readout, label: Any = None) -> tuple[timedelta, timedelta]:
    """When a run into a readout starts, and how long it lasts: past its input, and to the end of its target."""
    first = int(spikes.t[0]) if len(spikes) else 0
    if isinstance(spikes, Spikes):  # on a clock of their own, unless they were cut from a long recording
        first *= first > max(duration // us - first, LONGEST_LATENCY_US)
        duration -= first * us
    if isinstance(label, Timeline):
        first = first if len(spikes) else int(label.t[0])
        duration = max(duration, (int(label.t[-1]) - first + 1) * us)
    return first * us, duration + (readout.wait or 0 * us)


def surveyed_indices(data: Dataset, seed: int) -> Array:
    """A few samples from all over `data`, to fit defaults to."""
    if not len(data):
        raise InputError("the data set has no samples")
    return random_stream(seed, Purpose.WEIGHTS).permutation(len(data))[:_SURVEYED]


def survey(data: Dataset, encoder: Encoder | None, seed: int) -> list[tuple[Stimulus, timedelta]]:
    indices = surveyed_indices(data, seed)
    return [
        stimulus(sample, encoder, rng) for sample, rng in map(Presentation.draw, presentations(data, indices, seed))
    ]


def task_of(surveyed: list[tuple[Stimulus, timedelta]], batch: int) -> Task:
    """Its duration is one that nine in ten samples fit."""
    duration = sorted(duration for _, duration in surveyed)[len(surveyed) * 9 // 10]
    instants = np.median([np.count_nonzero(np.diff(spikes.t)) + 1 for spikes, _ in surveyed])
    addresses = [spikes.address if isinstance(spikes, Events) else spikes.index for spikes, _ in surveyed]
    power = sum(float(np.square(np.bincount(each)).sum()) for each in addresses)
    shared = float(np.square(np.bincount(np.concatenate(addresses))).sum()) / len(surveyed)
    times = [spikes.t - (spikes.t[:1] if isinstance(spikes, Events) else 0) for spikes, _ in surveyed]
    resolution = int(np.gcd.reduce(np.concatenate(times))) or 1000
    return Task(duration, batch, float(instants), shared / max(power, 1), resolution * us)


def holds_arrays(data: Dataset) -> bool:
    return bool(len(data)) and not isinstance(data.sample(0, 0), Events | Spikes)


def encoded_shape(data: Dataset, encoder: Encoder | None) -> Shape:
    """The shape of the input that these samples make."""
    return encoder.input_shape(data.shape) if encoder and holds_arrays(data) else data.shape


def fits(given: Shape, shape: Shape) -> bool:
    """Whether an input of `shape` can take this one. Either may be flat."""
    sides, wanted = ([size for size in sizes if size > 1] for sizes in (given, shape))
    return prod(given) == prod(shape) and (min(len(sides), len(wanted)) <= 1 or sides == wanted)


def require_fit(data: Dataset, encoder: Encoder | None, shape: Shape) -> None:
    """Refuse samples that are not of the shape that a network takes."""
    given = encoded_shape(data, encoder)
    fewer_neurons = len(given) == 1 and given[0] <= prod(shape) and len(data) and isinstance(data.sample(0, 0), Spikes)
    if not (fits(given, shape) or fewer_neurons):
        raise InputError(f"the samples make an input of shape {given}, but the network takes {shape}")
