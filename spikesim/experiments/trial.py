"""Runs one trial from its settings: data, network, training, test, and the files that record it."""

import json
from dataclasses import asdict, dataclass
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spikesim.connectivity import Conv2d, Dense
from spikesim.dataset import Dataset
from spikesim.errors import InputError
from spikesim.experiments.classifier import Evaluation
from spikesim.experiments.history import History
from spikesim.experiments.kinds import build_classifier
from spikesim.experiments.samples import Purpose, stream
from spikesim.experiments.settings import Settings
from spikesim.experiments.trainer import Progress, Trainer
from spikesim.io.datasets import load_dataset
from spikesim.io.network import load_network, save_network
from spikesim.io.output import FilePath, check_output, replacing
from spikesim.network import Network
from spikesim.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULT_VERSION = 1
CHECKPOINT = "checkpoint.h5"
PICTURES = ("learning-curves.png", "confusion.png", "receptive-fields.png")


@dataclass(frozen=True, eq=False)
class Result:
    settings: Settings
    network: Network
    history: History
    test: Evaluation

    def summary(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        last = self.history.points[-1]
        return {
            "rule": self.settings.rule,
            "dataset": self.settings.dataset,
            "seed": self.settings.seed,
            "layers": {g.name: g.shape for g in (*self.network.inputs.values(), *self.network.populations.values())},
            "epochs": round(last.epoch),
            "train_samples": last.samples,
            "train_seconds": last.seconds,
            "validation_accuracy": None if isnan(last.validation_accuracy) else last.validation_accuracy,
            **self.test.summary(),
        }

    def figures(self) -> dict[str, "Figure"]:
        """Learning curves, the confusion matrix and, for an input with sides, the first layer's receptive fields."""
        from spikesim import plots

        title = f"{self.settings.rule} on {self.settings.dataset}"
        figures = {
            "learning-curves": self.history.plot(title),
            "confusion": plots.plot_confusion(self.test.confusion, title=title),
        }
        first = next(link for link in self.network.connections if link.pre.name in self.network.inputs)
        wiring = first.wiring()
        if isinstance(wiring.weighted, Conv2d | Dense) and len(wiring.pooled_shape) in (2, 3):
            figures["receptive-fields"] = plots.plot_receptive_fields(
                wiring.weighted.weights, wiring.pooled_shape, title=f"{title}: {first.post.name}"
            )
        return figures

    def save(self, folder: FilePath, overwrite: bool = False, pictures: bool = True) -> None:
        """Write the network first, then the figures as JSON and as pictures."""
        save_network(self.network, Path(folder, "network.h5"), overwrite)
        record = {"format_version": RESULT_VERSION, "spikesim_version": __version__, **self.summary()}
        record |= {"settings": asdict(self.settings), "history": self.history.rows()}
        with replacing(Path(folder, "result.json"), overwrite) as draft:
            draft.write_text(json.dumps(record, default=str) + "\n", encoding="utf-8")
        for name in PICTURES if overwrite else ():  # those of the run that is replaced
            Path(folder, name).unlink(missing_ok=True)
        for name, figure in self.figures().items() if pictures else ():
            with replacing(Path(folder, f"{name}.png"), overwrite) as draft:
                figure.savefig(draft)


def load_split(name: str, folder: FilePath | None, split: str, limit: int | None = None) -> Dataset:
    """A split, or `limit` samples from all over it: the same ones whatever the seed."""
    data = load_dataset(name, folder, split)
    if limit is None or limit >= len(data):
        return data
    return data.subset(np.sort(stream(0, Purpose.SPLIT, 0).permutation(len(data))[:limit]))


def run_trial(
    settings: Settings,
    folder: FilePath | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    pictures: bool = True,
    progress: Progress | None = None,
    watch_test: bool = False,
) -> Result:
    """Train and test. Given a `folder`, keep a checkpoint there, and save the result.

    With `watch_test` and no validation split, the history has the test accuracy of each epoch in its place.
    """
    recipe, checkpoint = settings.recipe(), None if folder is None else Path(folder, CHECKPOINT)
    if checkpoint is not None:
        overwrite = overwrite or (resume and checkpoint.exists())
        _check_folder(checkpoint.parent, overwrite, settings.start_from)
    train = load_split(settings.dataset, settings.data, "train", settings.train_limit)
    test = load_split(settings.dataset, settings.data, "test", settings.test_limit)
    if settings.start_from:
        network = load_network(settings.start_from, settings.plugins)
    else:
        network = build_classifier(
            recipe.rule, train, **asdict(recipe.architecture), encoder=recipe.encoder, seed=settings.seed
        )
    trainer = Trainer(
        network,
        recipe.rule,
        recipe.encoder,
        settings.seed,
        decoder=recipe.decoder,
        frozen=settings.frozen,
        threads=settings.threads,
    )
    if test.shape != train.shape or test.labels.max(initial=0) >= train.classes:
        raise InputError(f"the test split, {test}, does not match the training split, {train}")
    if checkpoint is not None:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    history = trainer.fit(
        train,
        recipe.epochs,
        batch=settings.batch,
        validation=settings.validation or (test if watch_test else None),
        augment=recipe.augment,
        progress=progress,
        checkpoint=checkpoint,
        resume=resume,
        overwrite=overwrite,
    )
    result = Result(settings, trainer.network(), history, trainer.evaluate(test))
    if folder is not None:
        result.save(folder, overwrite, pictures)
    return result


def _check_folder(folder: Path, overwrite: bool, start_from: str | None) -> None:
    """Refuse, before any work, what could not be written at the end."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file: the output must be a folder")
    for name in ("network.h5", "result.json", *PICTURES):
        check_output(folder / name, overwrite, [start_from])
    if (folder / CHECKPOINT).exists() and not overwrite:
        raise InputError(f"{folder} holds an unfinished run: give --resume to go on with it, or --force to start anew")
