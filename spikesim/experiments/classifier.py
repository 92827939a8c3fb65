"""Shows samples to a network that no longer learns, and names their classes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import batched, starmap
from math import nan
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from spikesim.coding import NO_ANSWER, Decoder, Encoder, Readout, SpikeCount, decoder_from_dict, encoder_from_dict
from spikesim.coding.readouts import SoftmaxVote
from spikesim.data.events import Events
from spikesim.data.labels import class_numbers, labels_of, listed
from spikesim.data.raster import Raster
from spikesim.data.spikes import Spikes
from spikesim.data.targets import Timeline, values_of
from spikesim.dataset import Dataset, Sample, as_dataset
from spikesim.engine.sample_kernel import MOST_SAMPLES
from spikesim.engine.sample_runner import Request, Response, SampleRunner
from spikesim.errors import InputError
from spikesim.experiments.evaluation import Evaluation, Regression, time_of_decision
from spikesim.experiments.samples.preprocessing import Preprocessing
from spikesim.experiments.samples.presentation import (
    SAMPLES_AT_ONCE,
    Presentation,
    require_fit,
    run_length,
    span_of,
    stimulus,
    turns,
)
from spikesim.network import Network
from spikesim.network.monitors import Trace
from spikesim.network.population import Input, Population
from spikesim.simulator import Simulator, Stats
from spikesim.support import checks
from spikesim.support.checks import Array, Shape
from spikesim.support.limits import thread_count
from spikesim.support.threads import Workers
from spikesim.units import us

READOUT = "readout"  # the name of its monitor
_NO_SPIKES = Spikes.presorted(np.empty(0, np.int64), np.empty(0, np.int32))


def notes_of(network: Network) -> dict[str, Any]:
    """What a trainer wrote into `network.about`."""
    if not isinstance(network, Network):
        raise InputError(f"a classifier must be a Network, got {type(network).__name__}")
    notes = network.about.get("classifier", {})
    if not isinstance(notes, dict):
        raise InputError(f'the network\'s about["classifier"] must be a dict, got {notes!r}')
    return notes


def preprocessing_of(network: Network) -> Preprocessing:
    """What the network was trained with. Without a note of it, samples go in as they are."""
    notes = notes_of(network)
    return Preprocessing.from_dict(notes["preprocessing"]) if "preprocessing" in notes else Preprocessing()


def encoder_of(network: Network) -> Encoder | None:
    """The one that the network was built or trained with, if any."""
    return encoder_from_dict(stored) if (stored := notes_of(network).get("encoder")) else None


def decoder_of(network: Network) -> Decoder:
    """The one that the network was built or trained with, or else the count of spikes."""
    return decoder_from_dict(stored) if (stored := notes_of(network).get("decoder")) else SpikeCount()


def ends_of(network: Network) -> tuple[Input, Population]:
    """The one input, and the output: the population named in the notes, or else the last that feeds no other."""
    notes = notes_of(network)
    if len(network.inputs) != 1 or not network.populations:
        raise InputError(
            f"a classifier needs one input and an output population; this network has the inputs "
            f"{list(network.inputs)} and the populations {list(network.populations)}"
        )
    sources = {link.pre.name for link in network.connections if link.pre is not link.post}
    sinks = [name for name in network.populations if name not in sources] or list(network.populations)
    return next(iter(network.inputs.values())), network.neurons(notes.get("output", sinks[-1]))


def with_readout_monitor(sim: Simulator, output: Population, decoder: Decoder) -> Simulator:
    """`sim`, with the monitor that a `Readout` reads."""
    if isinstance(decoder, Readout):
        sim.monitor(output.name, Trace("v", decoder.period), READOUT)
    return sim


class Classifier:
    """A network that no longer learns, ready to label samples. Each sample is run from rest.

    For a trained network, use `load_classifier` or `trainer.classifier()`, which choose the right kind of classifier.

    Args:
        network: A network with one input. Its output is the last population that feeds no other, unless
            `about["classifier"]["output"]` names one.
        encoder: Turns arrays into spikes. By default, the one that the network was trained with.
        decoder: Reads the class from the output. By default, the one that it was trained with, or else `SpikeCount`.
        seed: Of a random encoder. By default training's, or else 0.
        threads: The most cores to use. By default all. The answers are the same with any number.

    Attributes:
        class_names: The label that each output stands for.
        preprocessing: What is done to each sample first, as in training.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> Classifier(net).predict([ss.Spikes([10, 20], [1, 1]), ss.Spikes([10], [0])]).tolist()
        [1, 0]
    """

    kind: ClassVar[str] = "supervised"

    def __init__(
        self,
        network: Network,
        encoder: Encoder | None = None,
        decoder: Decoder | None = None,
        *,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.network, self._threads = network, threads
        self.notes = notes = notes_of(network)
        self.input, self.output = ends_of(network)
        self.encoder = encoder or encoder_of(network)
        self.decoder = decoder or decoder_of(network)
        self.seed = checks.count(notes.get("seed", 0) if seed is None else seed, "seed", minimum=0)
        self.preprocessing = preprocessing_of(network)
        self.classes = self.output.size
        self.votes: Array = np.arange(self.output.size)  # each output neuron's class, or -1
        sim = Simulator(network, threads=1)
        sim.learning = False
        self._rest = sim.get(self.output.name, "v")
        watch = partial(with_readout_monitor, output=self.output, decoder=self.decoder)
        self._workers = Workers(watch(sim), lambda: watch(sim.twin()), threads)
        self._runners: dict[Simulator, SampleRunner] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has all but the simulators, which are built anew."""
        state = {name: value for name, value in vars(self).items() if name not in ("_workers", "_runners")}
        return partial(type(self), threads=self._threads), (self.network, self.encoder, self.decoder), state

    @property
    def has_classes(self) -> bool:
        """Whether it answers with a class, and not with real values."""
        return not isinstance(self.decoder, Readout) or self.decoder.scale is None

    @property
    def over_time(self) -> bool:
        """Whether it answers at each time, and not once for a sample."""
        return isinstance(self.decoder, Readout) and self.decoder.over_time

    def named(self, answers: Array, names: Array | None = None) -> Array:
        """The labels of these classes' numbers. Real values stay as they are."""
        return labels_of(answers, self.class_names if names is None else names) if self.has_classes else answers

    @cached_property
    def class_names(self) -> Array:
        """Each class's label, as the training data gave it."""
        names = self.preprocessing.class_names
        if names is not None and len(names) != self.classes:
            raise InputError(f"the network has {self.classes} classes, but {len(names)} class names")
        return np.arange(self.classes) if names is None else np.asarray(names)

    def present(self, sim: Simulator, sample: Sample, rng: Generator) -> Raster:
        """Run one preprocessed sample on `sim`, from rest, and keep the output's spikes."""
        spikes, duration = stimulus(sample, self.encoder, rng)
        sim.reset()
        return sim.run(spikes, duration=run_length(sample, duration), keep=[self.output.name])

    def decide(self, sim: Simulator, spikes: Spikes) -> int:
        """The number of the class that the output's spikes stand for, or -1."""
        return self.decoder.decode(spikes, self.output.size, sim.get(self.output.name, "v"))

    def classify(self, sample: Events | Spikes, unless_silent: bool = False) -> tuple[Any, float]:
        """Answer for one sample that needs no preprocessing.

        Args:
            sample: The input's events or spikes.
            unless_silent: Name no class if no neuron fires.

        Returns:
            The class's number (-1 for none) or the real values, and the confidence.
        """
        shown = Presentation(sample, None, np.random.default_rng(self.seed))
        ((answer, response),) = self._respond(self._workers.all[0], [shown])
        if unless_silent and self.has_classes and not any(response.stats.spikes.values()):
            return NO_ANSWER, nan
        if isinstance(self.decoder, Readout):
            return answer, self.confidence(answer, self.decoder.outputs(response.readings[0])[-1])
        votes, rest = self.votes[response.spikes[self.output.name].index], self._rest
        counts = np.bincount(votes[votes >= 0], minlength=self.classes)
        return answer, self.confidence(answer, self.drive(counts, (response.potentials - rest) / self.gap(rest)))

    def map[Item, Result](self, work: Callable[[Self, Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work(classifier, item)` for each item, in order. Threads share them, each with a copy of this classifier."""

        def on_copy(sim: Simulator, item: Item) -> Result:
            own = object.__new__(type(self))
            vars(own).update(vars(self), _workers=Workers(sim, sim.twin, 1))
            return work(own, item)

        for turn in batched(items, MOST_SAMPLES * thread_count(self._threads), strict=False):
            yield from self._workers.map(on_copy, turn)

    def gap(self, rest: Array) -> Array:
        """How far each output neuron's threshold is above its potential at `rest`."""
        threshold = self.output.per_neuron(self.output.model.constants()["threshold"], "threshold")
        return np.asarray(np.maximum(threshold - rest, np.finfo(np.float32).tiny))

    def drive(self, counts: Array, rise: Array) -> Array:
        """Each class's spikes, plus the largest `rise` of potential among its neurons, in units of their `gap`."""
        highest, voting = np.full(len(counts), -np.inf), self.votes != NO_ANSWER
        np.maximum.at(highest, self.votes[voting], rise[voting])
        return np.asarray(counts + highest)

    def confidence(self, answer: Any, evidence: Array) -> float:
        """The answer's share of the `evidence`, which is each class's `drive` or a `Readout`'s outputs; or NaN.

        One more spike is spread over the classes, so that a few spikes never make a certainty.
        """
        if not self.has_classes or answer == NO_ANSWER:
            return nan
        if not isinstance(self.decoder, Readout):
            evidence = np.maximum(evidence, 0) + 1 / len(evidence)
        elif not isinstance(self.decoder, SoftmaxVote):
            evidence = np.exp(evidence - evidence.max())
        return float(evidence[answer] / evidence.sum())

    def label_of(self, answer: Any) -> Any:
        """`named`, for one answer."""
        (label,) = self.named(np.array([answer]))
        return label if label.ndim else label.item()

    def predict(self, samples: Any) -> Array:
        """Label each sample.

        Args:
            samples: A sequence of arrays, `Events` or `Spikes`; or a `Dataset`.

        Returns:
            Each sample's label, as training had it. No answer is -1; among names it is "", and among negative classes
                one below the lowest. Real values come as [sample, value], and answers over time as a `Timeline` for
                each sample.
        """
        if not isinstance(samples, Dataset):
            if isinstance(samples, Events | Spikes) or not hasattr(samples, "__len__"):
                raise InputError("predict takes a sequence of samples: for one, write predict([sample])")
            samples = self._fitted((samples, np.zeros(len(samples), int))) if len(samples) else None
        answers = [answer for answer, _ in self._answers(samples)] if samples else []
        if self.over_time:
            return np.fromiter((Timeline(each.t, self.named(each.values)) for each in answers), object)
        return self.named(np.array(answers, np.int64 if self.has_classes else None))

    def evaluate(self, data: Any, progress: Callable[[int], object] | None = None) -> Evaluation:
        """Test the network on labelled samples.

        Args:
            data: A `Dataset`, a pair `(X, y)`, or a sequence of `(sample, label)`.
            progress: Called with the number of samples done.

        Returns:
            The accuracy, the confusion matrix and the costs. For real-valued targets it is a `Regression`.
        """
        data = self._fitted(data)
        if not len(data):
            raise InputError("there are no samples to evaluate")
        if (data.over_time, data.has_classes) != (self.over_time, self.has_classes):
            raise InputError(f"{data} has another kind of target than the network was trained for")
        names = self._classes_with(data) if self.has_classes else self.class_names
        answers, times, stats, lengths = zip(*starmap(self._figures, self._answers(data, progress)), strict=True)
        labels, decided = data.labels, [time for time in times if time is not None]
        if data.over_time:
            known, wanted = zip(*(target.at(each.t) for target, each in zip(labels, answers, strict=True)), strict=True)
            labels = np.concatenate(wanted)
            answers = tuple(np.concatenate([each.values[kept] for each, kept in zip(answers, known, strict=True)]))
        kind: Callable[..., Evaluation] = Evaluation
        if isinstance(self.decoder, Readout) and not self.has_classes:
            kind = partial(Regression, guess=np.asarray(self.decoder.offset))
        return kind(
            labels=labels,
            predictions=self.named(np.array(answers), names),
            class_names=names,
            spikes={name: sum(each.spikes[name] for each in stats) / len(data) for name in stats[0].spikes},
            input_events=sum(each.events for each in stats) / len(data),
            synaptic_operations=sum(each.synaptic_operations for each in stats) / len(data),
            time_to_decision=sum(decided) // len(decided) * us if decided else None,
            samples=len(data),
            duration=sum(lengths) / len(data) * us,
            populations=tuple(self.network.populations.values()),
        )

    def _fitted(self, given: Any) -> Dataset:
        data = fitted_dataset(given, self.preprocessing.sensor or self.input)
        names = data.class_names.tolist()
        numbers = [int(name) for name in names if isinstance(name, str) and name.isdecimal() and len(name) < 18]
        if self.class_names.dtype.kind != "U" and len({*numbers}) == len(names) and not data.over_time:
            data = copy(data)  # folders named 0 to 9 are the classes 0 to 9
            data.labels, data.class_names = data.labels.astype(np.int64), np.array(numbers)
        return data

    def _classes_with(self, data: Dataset) -> Array:
        """The network's classes, and then those of `data` that training lacked. Labels of another kind are refused."""
        names = self.class_names
        if self.preprocessing.class_names is None and data.class_names.dtype.kind == "U" and data.classes == len(names):
            return data.class_names  # a network that has only numbers counts names in their order
        labels = np.unique(values_of(data.labels))
        unknown = labels[class_numbers(labels, names) < 0]
        if len(unknown) and (class_numbers(names, data.class_names) < 0).any():
            raise InputError(
                f"the data has the class {unknown[0].item()!r}, but the network knows only {listed(names)}: "
                "label it as the training data was labelled"
            )
        return np.append(names, unknown) if len(unknown) else names

    def _answers(
        self, data: Dataset, progress: Callable[[int], object] | None = None
    ) -> Iterator[tuple[Any, Response]]:
        require_fit(self.preprocessing.dataset(data), self.encoder, self.input.shape)
        done, most = 0, max(SAMPLES_AT_ONCE, MOST_SAMPLES * thread_count(self._threads))
        for turn in turns(data, self.seed, most, lambda sample, _: self.preprocessing(sample)):
            yield from self._workers.map_groups(self._respond, turn)
            if progress:
                progress(done := done + len(turn))

    def _figures(self, answer: Any, response: Response) -> tuple[Any, int | None, Stats, int]:
        """The answer, the time until it led, the counts, and the length of the run."""
        spikes, lead = response.spikes[self.output.name], None
        if len(spikes) and not isinstance(self.decoder, Readout):
            lead = time_of_decision(self.votes.take(spikes.index), spikes.t, answer)
        return answer, None if lead is None else lead - response.start, response.stats, response.stop - response.start

    def _respond(self, sim: Simulator, shown: Sequence[Presentation]) -> list[tuple[Any, Response]]:
        """The answer to each sample, and what the network did."""
        name, decoder, own = self.output.name, self.decoder, type(self)
        if not isinstance(decoder, Readout) and (own.present, own.decide) != (Classifier.present, Classifier.decide):
            return [self._respond_in_own_way(sim, each) for each in shown]
        if sim not in self._runners:
            self._runners[sim] = sim.sample_runner([name], None if isinstance(decoder, Readout) else name)
        responses = self._runners[sim].run([self._request(each) for each in shown])
        if isinstance(decoder, Readout):
            return [(_read_out(decoder, each), each) for each in responses]
        return [(decoder.decode(each.spikes[name], self.output.size, each.potentials), each) for each in responses]

    def _request(self, presentation: Presentation) -> Request:
        sample, rng = presentation.draw()
        spikes, duration = stimulus(sample, self.encoder, rng)
        if isinstance(self.decoder, Readout):
            start, duration = span_of(spikes, duration, self.decoder, presentation.label)
            return Request(spikes, start // us, duration // us)
        return Request(spikes, None, None if run_length(sample, duration) is None else duration // us)

    def _respond_in_own_way(self, sim: Simulator, presentation: Presentation) -> tuple[Any, Response]:
        """For a subclass whose `present` or `decide` works on the simulator."""
        raster, name = self.present(sim, *presentation.draw()), self.output.name
        answer, spikes = self.decide(sim, raster[name]), {name: raster[name]}
        return answer, Response(_NO_SPIKES, raster.start, raster.stop, spikes, [], sim.get(name, "v"), sim.stats, [])


def _read_out(readout: Readout, response: Response) -> Any:
    answers = readout.answers(readout.outputs(response.readings[0]))
    if readout.over_time:
        return Timeline(np.arange(response.start, response.stop, readout.period // us), answers)
    return answers[0]


def fitted_dataset(data: Any, target: Input | Shape) -> Dataset:
    """`data` as a `Dataset` for this input, or sensor. Event arrays that state no sensor take that."""
    dataset, shape = as_dataset(data), target.shape if isinstance(target, Input) else target
    if dataset is not data and len(dataset.shape) == len(shape) == 3:
        smaller = dataset.shape != shape and np.less_equal(dataset.shape, shape).all()
        if smaller and isinstance(dataset.sample(0, 0), Events):
            dataset = as_dataset(data, shape)
    return dataset
