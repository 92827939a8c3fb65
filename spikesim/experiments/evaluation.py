"""How a network did on labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from spikesim.coding import NO_ANSWER
from spikesim.data.display import Displayed, Table, text_of
from spikesim.data.labels import class_numbers, no_answer
from spikesim.data.tables import data_frame
from spikesim.experiments.hardware import Chip, Energy
from spikesim.jit import compiled
from spikesim.network.population import Population
from spikesim.support import limits
from spikesim.support.checks import Array
from spikesim.units import us


@dataclass(frozen=True, eq=False)
class Evaluation(Displayed):
    """How a classifier did on labelled samples, as `evaluate` returns it. Costs are means over the samples.

    Attributes:
        labels: Each sample's true label. For targets over time, there is one for each step.
        predictions: As `Classifier.predict` gives them. No answer counts as wrong.
        class_names: In the order of the confusion matrix.
        spikes: Of each population, in a sample.
        input_events: In a sample.
        synaptic_operations: In a sample.
        time_to_decision: From a sample's start until the answer took the lead in spikes for good. It is None if
            that never happened, and for a readout of potentials.
        samples: How many were tested.
        duration: How long the network ran for a sample.
        populations: Those of the network, for the energy estimate.

    Examples:
        >>> from spikesim.models import IF
        >>> net = ss.Network()
        >>> link = net.connect(net.input("in", 2), net.population("out", 2, IF()), ss.Dense(np.eye(2)))
        >>> samples = [ss.Spikes([10], [0]), ss.Spikes([10], [1])]
        >>> result = Classifier(net).evaluate((samples, [0, 0]))
        >>> result.accuracy, result.confusion.tolist()
        (0.5, [[1, 1], [0, 0]])
    """

    labels: Array
    predictions: Array
    class_names: Array
    spikes: Mapping[str, float]
    input_events: float
    synaptic_operations: float
    time_to_decision: timedelta | None
    samples: int
    duration: timedelta = field(default=timedelta(0), kw_only=True)
    populations: Sequence[Population] = field(default=(), kw_only=True)

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.class_names)

    @property
    def accuracy(self) -> float:
        """The share of the answers that are right, from 0 to 1."""
        return float(np.mean(self.predictions == self.labels))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have samples. Always naming the commonest class scores only chance."""
        return float(np.mean([each["recall"] for each in self.by_class() if each["samples"]]))

    def by_class(self) -> list[dict[str, Any]]:
        """Each class's `name`, `samples`, `recall` and `precision`. A share of nothing is None."""
        true, said = (class_numbers(labels, self.class_names) for labels in (self.labels, self.predictions))
        counts = (
            np.bincount(each[each >= 0], minlength=self.classes).tolist() for each in (true, said, true[true == said])
        )
        return [
            {"name": name, "samples": n, "recall": right / n if n else None, "precision": right / m if m else None}
            for name, n, m, right in zip(self.class_names.tolist(), *counts, strict=True)
        ]

    @property
    def unanswered(self) -> int:
        """How many answers named no class."""
        return int(np.count_nonzero(self.predictions == no_answer(self.class_names)))

    @property
    def confusion(self) -> Array:
        """Counts as [true, predicted], of the samples that were answered."""
        limits.require_memory(8 * self.classes**2, "the confusion matrix", "use `labels` and `predictions`")
        true, predicted = (class_numbers(labels, self.class_names) for labels in (self.labels, self.predictions))
        pairs = (true * self.classes + predicted)[predicted != NO_ANSWER]
        return np.bincount(pairs, minlength=self.classes**2).reshape(self.classes, self.classes)

    def energy(self, chip: Chip | None = None) -> Energy:
        """An estimate of what one sample would take on `chip`: by default, with Loihi's published figures."""
        chip = chip or Chip()
        updates = chip.neuron_updates(self.populations, self.duration)
        return chip.energy(self.synaptic_operations, updates, self.input_events + sum(self.spikes.values()))

    def summary(self, chip: Chip | None = None) -> dict[str, Any]:
        """The figures, ready for JSON. The energy is an estimate for `chip`."""
        decided, chip = self.time_to_decision, chip or Chip()
        return {
            "test_accuracy": self.accuracy,
            "test_samples": self.samples,
            "spikes_per_sample": sum(self.spikes.values()),
            "spikes_per_sample_by_population": dict(self.spikes),
            "input_events_per_sample": self.input_events,
            "synaptic_operations_per_sample": self.synaptic_operations,
            "neuron_updates_per_sample": chip.neuron_updates(self.populations, self.duration),
            "energy_per_sample_uj": self.energy(chip).total * 1e6,
            "energy_constants": chip.summary(),
            "time_to_decision_ms": None if decided is None else decided / us / 1000,
            **self._details(),
        }

    def to_pandas(self) -> Any:
        """A data frame with a row for each sample, or each step: its label, the prediction, and whether it is right."""
        return data_frame(
            {"label": self.labels, "prediction": self.predictions, "right": self.predictions == self.labels}
        )

    def _tables(self) -> list[Table]:
        rows = [
            [str(name), count, *("" if share is None else f"{share:.2%}" for share in shares)]
            for name, count, *shares in (each.values() for each in self.by_class())
        ]
        return [Table(["class", "labels", "recall", "precision"], rows), self._costs()]

    def _costs(self) -> Table:
        rows = [[f"spikes of {name}", f"{count:,.1f}"] for name, count in self.spikes.items()]
        rows += [["synaptic operations", f"{self.synaptic_operations:,.0f}"]]
        rows += [["estimated energy (uJ)", text_of(self.energy().total * 1e6)]]
        return Table(["in a sample", "mean"], rows)

    def _details(self) -> dict[str, Any]:
        names, confusion = self.class_names.tolist(), self.confusion.tolist()
        classes = {"balanced_accuracy": self.balanced_accuracy, "by_class": self.by_class()}
        return {"unanswered": self.unanswered, "class_names": names, "confusion": confusion, **classes}

    def __repr__(self) -> str:
        return f"<Evaluation: {self.accuracy:.2%} of {self.samples:,} samples>"


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Evaluation):
    """How a network did on real-valued targets, as `evaluate` returns it. It is an `Evaluation`, with the same costs.

        error = sqrt(mean |prediction - label|^2)
        accuracy = 1 - (error / constant_error)^2

    Attributes:
        labels: The targets, as [sample or step, value].
        predictions: The answers, in the same form.
        guess: The mean of the training targets, which `constant_error` is measured for.
        class_names: The numbers of the outputs.
        spikes: Of each population, in a sample.
        input_events: In a sample.
        synaptic_operations: In a sample.
        time_to_decision: None, since no class takes the lead.
        samples: How many were tested.
        duration: How long the network ran for a sample.
        populations: Those of the network, for the energy estimate.

    Examples:
        >>> result = trainer.evaluate((samples, positions))  # doctest: +SKIP
        >>> print(result.error, result.constant_error)  # doctest: +SKIP
    """

    guess: Array

    @property
    def error(self) -> float:
        """The root mean square distance from the target."""
        return float(np.sqrt(np.square(self.predictions - self.labels).sum(axis=1).mean()))

    @property
    def constant_error(self) -> float:
        """The same, for always answering `guess`."""
        return float(np.sqrt(np.square(self.guess - self.labels).sum(axis=1).mean()))

    @property
    def accuracy(self) -> float:
        """The share of the constant guess's squared error that is gone: 1 is perfect, and 0 no better."""
        return 1 - (self.error / self.constant_error) ** 2 if self.constant_error else float("nan")

    def to_pandas(self) -> Any:
        """A data frame with the columns label_0, prediction_0, label_1 and so on."""
        both = {"label": self.labels, "prediction": self.predictions}
        return data_frame({f"{name}_{k}": both[name][:, k] for k in range(self.labels.shape[1]) for name in both})

    def _tables(self) -> list[Table]:
        return [self._costs()]

    def _details(self) -> dict[str, Any]:
        return {"error": self.error, "constant_error": self.constant_error}

    def __repr__(self) -> str:
        return f"<Regression: an error of {self.error:.3g}, where a constant guess has {self.constant_error:.3g}>"


def time_of_decision(votes: Array, t: Array, answer: int) -> int | None:
    """The time from which `answer` leads in spikes to the end. `votes` are the spikes' classes."""
    if answer == NO_ANSWER or not len(t):
        return None
    counts = np.zeros(max(int(votes.max()), answer) + 1, np.int64)
    spike = _decisive_spike(votes.astype(np.int32), t, int(answer), counts)
    return None if spike < 0 else int(t[spike])


@compiled
def _decisive_spike(votes: Array, t: Array, answer: int, counts: Array) -> int:
    """The lead is looked at after each microsecond's spikes."""
    since, rival = -1, 0
    for spike in range(len(t)):
        if votes[spike] >= 0:
            counts[votes[spike]] += 1
            rival = rival if votes[spike] == answer else max(rival, counts[votes[spike]])
        if spike + 1 == len(t) or t[spike + 1] > t[spike]:
            since = -1 if counts[answer] <= rival else spike if since < 0 else since
    return since
