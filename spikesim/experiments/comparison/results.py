"""What a comparison found."""

from dataclasses import asdict, dataclass
from itertools import combinations
from math import prod
from statistics import fmean, stdev
from typing import Any

import numpy as np

from spikesim.experiments.comparison.cost import Cost, cost_of, default_bounds
from spikesim.experiments.comparison.experiment import Experiment
from spikesim.experiments.comparison.noise import Difference, difference
from spikesim.experiments.comparison.planning import Variant, shown
from spikesim.experiments.comparison.trials import Record, Trial

_ALL_PAIRS_UP_TO = 5  # variants
_SENTENCES = {
    "within noise": "Its lead over {} is within noise.",
    "needs more seeds": "It takes more seeds to judge its lead over {}.",
    "beyond noise": "Its lead over {} is beyond noise.",
}
_FIGURES = (
    "test_accuracy",
    "validation_accuracy",
    "epochs",
    "train_samples",
    "train_seconds",
    "test_samples",
    "unanswered",
    "spikes_per_sample",
    "synaptic_operations_per_sample",
    "time_to_decision_ms",
)


@dataclass(frozen=True)
class Group:
    """The trials of one variant, a seed each."""

    variant: Variant
    tuned: dict[str, Any]  # the candidate that did best on the validation split
    tuning: list[tuple[dict[str, Any], Record]]
    trials: list[Trial]
    records: list[Record]

    @property
    def label(self) -> str:
        return self.variant.label

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if not record.error]

    @property
    def layers(self) -> str:
        """As in 784-1000-10."""
        shapes = self.finished[0].figures["layers"].values() if self.finished else ()
        return "-".join(str(prod(shape)) for shape in shapes)

    def values(self, figure: str) -> list[float]:
        """A figure of each trial that has it."""
        return [record.figures[figure] for record in self.finished if record.figures[figure] is not None]

    def mean(self, figure: str = "test_accuracy") -> float | None:
        return fmean(values) if (values := self.values(figure)) else None

    def spread(self, figure: str = "test_accuracy") -> float | None:
        """The standard deviation over seeds."""
        return stdev(values) if len(values := self.values(figure)) > 1 else None

    def accuracy_text(self, sign: str = "±") -> str:
        mean, spread = self.mean(), self.spread()
        return "failed" if mean is None else f"{mean:.2%}" + ("" if spread is None else f" {sign} {100 * spread:.2f}")


@dataclass(frozen=True, repr=False)
class Comparison:
    experiment: Experiment
    groups: list[Group]
    command: str | None = None

    @property
    def failures(self) -> list[tuple[str, str]]:
        """Each failed trial's label and cause."""
        pairs = (pair for group in self.groups for pair in zip(group.trials, group.records, strict=True))
        return [(trial.label, record.error) for trial, record in pairs if record.error]

    def ranked(self) -> list[Group]:
        """The variants with a finished trial, most accurate first."""
        return sorted((group for group in self.groups if group.finished), key=lambda group: -(group.mean() or 0))

    def differences(self) -> list[Difference]:
        """Between all pairs with the same test set or, where there are many, between the best and each other."""
        found, ranked = [], self.ranked()
        for test in dict.fromkeys(group.trials[0].data.test for group in ranked):
            same = [group for group in ranked if group.trials[0].data.test == test]
            pairs = combinations(same, 2) if len(same) <= _ALL_PAIRS_UP_TO else ((same[0], each) for each in same[1:])
            for better, worse in pairs:
                first, second = (np.array([record.hits() for record in each.finished]) for each in (better, worse))
                found.append(difference(better.label, worse.label, first, second))
        return found

    def conclusion(self) -> str:
        """Which variant leads, and whether that means anything."""
        if not (ranked := self.ranked()):
            return "No trial finished."
        best = ranked[0]
        text = f"{best.label} has {'the highest' if ranked[1:] else 'a'} mean test accuracy, {best.mean():.2%}."
        leads = [each for each in self.differences() if each.better == best.label]
        for verdict, sentence in _SENTENCES.items():
            if names := [each.worse for each in leads if each.verdict == verdict]:
                text += " " + sentence.format(" and ".join(names) if len(names) < 4 else f"{len(names)} other variants")
        return text

    def error_levels(self, group: Group) -> tuple[float, float]:
        return self.experiment.error_levels or default_bounds(group.trials[0].settings.dataset)

    def costs(self, group: Group) -> list[Cost]:
        """Equation 23, for each finished trial."""
        bounds = self.error_levels(group)
        return [cost_of(record.history, record.figures["weight_operations"], bounds) for record in group.finished]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each trial, as in results.csv. None is "not measured"."""
        varied = dict.fromkeys(key for group in self.groups for key in (*group.variant.distinctive, *group.tuned))
        rows = []
        for group in self.groups:
            values, costs = group.variant.values | group.tuned, iter(self.costs(group))
            for trial, record in zip(group.trials, group.records, strict=True):
                cost = asdict(Cost(0) if record.error else next(costs))
                row = {"rule": group.variant.rule, "seed": trial.settings.seed, "variant": group.label}
                row |= {"dataset": trial.settings.dataset, "layers": group.layers or None}
                row |= {name: record.figures.get(name) for name in _FIGURES} | {"epochs": trial.settings.epochs}
                row |= {f"cost_{name}".removesuffix("_cost"): None if record.error else cost[name] for name in cost}
                row |= {key: _cell(values[key]) if key in values else None for key in varied if key not in row}
                rows.append(row | {"error": record.error})
        return rows

    def tuning_rows(self) -> list[dict[str, Any]]:
        """A row for each candidate, as in tuning.csv."""
        keys = dict.fromkeys(key for group in self.groups for values, _ in group.tuning for key in values)
        return [
            {"rule": group.variant.rule, "variant": group.label}
            | {key: _cell(values[key]) if key in values else None for key in keys}
            | {name: record.figures.get(name) for name in ("validation_accuracy", "train_seconds")}
            | {"chosen": values is group.tuned, "error": record.error}
            for group in self.groups
            for values, record in group.tuning
        ]

    def summary(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        variants = [
            {
                "variant": group.label,
                "rule": group.variant.rule,
                "seeds": len(group.finished),
                "test_accuracy": group.mean(),
                "test_accuracy_sd": group.spread(),
                "train_seconds": group.mean("train_seconds"),
                "tuned": {key: _cell(value) for key, value in group.tuned.items()},
            }
            for group in self.groups
        ]
        return {
            "trials": sum(len(group.trials) for group in self.groups),
            "failed": len(self.failures),
            "variants": variants,
            "differences": [asdict(each) | {"verdict": each.verdict} for each in self.differences()],
            "failures": [{"trial": label, "error": error} for label, error in self.failures],
        }

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(f'{group.label} {group.mean():.2%}' for group in self.ranked()) or 'failed'}>"


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | float) else shown(value)
