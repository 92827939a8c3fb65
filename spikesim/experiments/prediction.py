"""Labels for recordings: one for each, or one at regular times."""

import csv
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial
from itertools import chain, starmap
from math import isnan, nan
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from spikesim.coding import NO_ANSWER
from spikesim.data.events import Events
from spikesim.data.spikes import Spikes
from spikesim.errors import InputError
from spikesim.experiments.classifier import Classifier
from spikesim.experiments.samples.presentation import fits
from spikesim.experiments.samples.scene import Scene, suited_memory_us
from spikesim.experiments.samples.windows import Windows
from spikesim.experiments.streaming import LiveClassifier, Prediction
from spikesim.experiments.training.factory import load_classifier
from spikesim.io.datasets.own.decoding import options_for
from spikesim.io.datasets.own.folder import size_of
from spikesim.io.datasets.spreadsheet import escape_formula
from spikesim.io.output import FilePath, replacing
from spikesim.io.recordings import ReadOptions, Recording
from spikesim.network import Network
from spikesim.units import to_us, us

_MOST_EVENTS_AT_ONCE, _LONGEST_AT_ONCE_US = 4_000_000, 120_000_000
_OTHER_CAMERA = "use recordings from the camera that it was trained on, or train again on these"


class Predictor:
    """Labels recordings of any length with a trained network, as `spikesim predict` does.

    A recording is a file, `Events`, `Spikes`, or chunks of those. Memory does not grow with its length.

    Args:
        network: A network, a classifier, a saved network, or the folder that `spikesim train` wrote.
        threads: The most cores that `label_each` uses. By default all. A classifier keeps its own number.
        **options: For reading files, as in `ReadOptions`. By default a file is read as the training files with its
            extension were.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> recording = ss.Spikes([1000, 2000, 15_000], [0, 0, 1])
        >>> Predictor(net).label(recording).label
        0
        >>> [answer.label for answer in Predictor(net).follow(recording, 10 * ms, memory=10 * ms, causal=True)]
        [0, 1]
    """

    def __init__(
        self, network: Network | Classifier | FilePath, *, threads: int | None = None, **options: Unpack[ReadOptions]
    ) -> None:
        self.classifier = network if isinstance(network, Classifier) else load_classifier(network, threads=threads)
        self._options = {name: value for name, value in options.items() if value is not None}

    def label(self, recording: Any) -> Prediction:
        """Give one answer for a whole recording, as `evaluate` would. Its time is that of the last event.

        Past two minutes or 4 million events, it is the answer of a `LiveClassifier` that forgets nothing.
        """
        return self._label(self.classifier, recording)

    def label_each(self, recordings: Iterable[Any]) -> Iterator[Prediction]:
        """`label` for each of many recordings, in order. Each is read and run by one of several threads."""
        return self.classifier.map(self._label, recordings)

    def _label(self, classifier: Classifier, recording: Any) -> Prediction:
        chunks, held, count = self._chunks(recording), list[Any](), 0
        if classifier.over_time:
            raise InputError("this network answers at each time: say how often, as in --every 250ms")
        for chunk in filter(len, chunks):
            held.append(chunk)
            if (count := count + len(chunk)) > _MOST_EVENTS_AT_ONCE or chunk.t[-1] - held[0].t[0] > _LONGEST_AT_ONCE_US:
                *_, answer = LiveClassifier(classifier, None).follow(chain(held, chunks), None)
                return answer
        scene = Scene(classifier.preprocessing, may_rest=classifier.has_classes)
        shown, last = [scene.add(chunk) for chunk in held], int(held[-1].t[-1]) if held else 0
        if not any(map(len, shown)) or not scene.has_moved(last + 1):
            return _prediction(classifier, last, None)
        return _prediction(classifier, last, classifier.preprocessing.timed(type(shown[0]).concatenate(shown)))

    def follow(
        self, recording: Any, every: timedelta, memory: timedelta | None = None, causal: bool = False
    ) -> Iterator[Prediction]:
        """Give answers at regular times through a recording. For each, a stretch is shown from rest, as in training.

        A network that answers over time, or has learnt on a stream, is read as it runs instead, and is always causal.

        Args:
            recording: A file, `Events`, `Spikes`, or chunks of those.
            every: There is an answer at each multiple of this, on the recording's clock.
            memory: The length of the stretch. By default it suits the length of the training samples.
            causal: An answer sees only the time before it, and so comes late at each change. By default the stretch is
                centred on it.
        """
        classifier, chunks, step_us = self.classifier, self._chunks(recording), to_us(every, "every", minimum=1)
        length_us = suited_memory_us(classifier.preprocessing) if memory is None else to_us(memory, "memory", minimum=1)
        if self.reads_continuously:
            return LiveClassifier(classifier, length_us * us).follow(chunks, every)
        windows = Windows(Scene(classifier.preprocessing, length_us, classifier.has_classes), length_us, causal)
        return starmap(partial(_prediction, classifier), windows.every(step_us, chunks))

    @property
    def reads_continuously(self) -> bool:
        """Whether the network was trained to be read as it runs."""
        return self.classifier.over_time or bool(self.classifier.notes.get("streamed"))

    def open(self, path: FilePath) -> Recording:
        """The file, with the sensor that the network was trained on. One from another camera is refused."""
        preprocessing, taken = self.classifier.preprocessing, self.classifier.input.shape
        options = options_for(preprocessing.reading or {}, self._options, Path(path))
        wanted: Any = preprocessing.sensor or taken
        recording = Recording(path, where_needed=True, **options)
        if recording.stated_shape is None and len(wanted) == 3:
            recording = Recording(path, where_needed=True, **options, shape=wanted[1:])
        if not fits(recording.shape, wanted) or (preprocessing.transforms and recording.shape != wanted):
            shape = recording.shape
            is_larger = len(wanted) == 3 and wanted[0] == 2 and np.greater_equal(wanted, shape).all()
            takes = size_of(wanted) if len(wanted) == 3 and wanted[0] == 2 else f"the shape {wanted}"
            advice = f"--shape {takes} would put it in the top left" if is_larger else _OTHER_CAMERA
            raise InputError(f"{path}: its sensor is {size_of(shape)}, but the network takes {takes}: {advice}")
        return recording

    def write(
        self, path: FilePath, rows: Iterable[tuple[str, Prediction]], timed: bool, overwrite: bool = False
    ) -> None:
        """Save pairs of a file's name and a prediction as CSV. With `timed`, the table has a column `t_us`."""
        classifier = self.classifier
        answers = (
            ["label", "confidence"] if classifier.has_classes else [f"value{k}" for k in range(classifier.classes)]
        )
        with (
            replacing(path, overwrite) as draft,
            draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(["file", *["t_us"] * timed, *answers])
            for name, (t_us, label, confidence) in rows:
                if classifier.has_classes:
                    cells = ["", ""] if isnan(confidence) else [escape_formula(label), f"{confidence:.3f}"]
                else:
                    cells = ["" if isnan(value) else f"{value:.6g}" for value in np.ravel(label)]
                writer.writerow([escape_formula(name), *[t_us] * timed, *cells])

    def _chunks(self, recording: Any) -> Iterator[Any]:
        if isinstance(recording, Events | Spikes):
            return iter([recording])
        return iter(self.open(recording) if isinstance(recording, str | PathLike) else recording)


def _prediction(classifier: Classifier, t_us: int, sample: Events | Spikes | None) -> Prediction:
    if sample is None:
        answer, confidence = NO_ANSWER if classifier.has_classes else np.full(classifier.classes, nan), nan
    else:  # without a measure of motion, silent neurons are the only sign that nothing is happening
        answer, confidence = classifier.classify(sample, unless_silent=classifier.preprocessing.activity is None)
    return Prediction(t_us, classifier.label_of(answer), confidence)
