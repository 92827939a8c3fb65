"""`spikesim predict`: label recordings with a saved network."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from spikesim.cli import options
from spikesim.cli.networks import read_network
from spikesim.cli.plot import check_picture
from spikesim.cli.printing import print_facts, print_table, progress_bar
from spikesim.data.labels import true_labels
from spikesim.errors import FormatError, InputError
from spikesim.units import format_us, to_us

if TYPE_CHECKING:
    from spikesim.experiments.prediction import Predictor
    from spikesim.experiments.streaming import Prediction
    from spikesim.io import Recording

Answers = Callable[[Iterable[Iterator[Any]]], Iterable[Iterable["Prediction"]]]  # for each recording
Truth = dict[Path, list[tuple[int, int, str]]]


def predict(
    network: Annotated[
        Path, typer.Argument(metavar="NETWORK", help="A saved network, the folder that train wrote, or a NIR graph.")
    ],
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Recordings, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.csv", help="The table to write.")],
    every: Annotated[
        timedelta | None,
        options.duration_option("Answer this often, as in 250ms. By default, once for each recording."),
    ] = None,
    memory: Annotated[
        timedelta | None,
        options.duration_option("How much of the recording each answer sees. By default it suits the training clips."),
    ] = None,
    causal: Annotated[
        bool, options.switch("Let each answer see only the time before it, as it would live.", "--causal")
    ] = False,
    plot: Annotated[Path | None, options.flag("FILE.png", "Draw the answers over time, for one recording.")] = None,
    labelling: options.Labelling = None,
    plugin: options.Plugin = None,
    nir_options: options.Nir = None,
    threads: options.Threads = None,
    force: options.Force = False,
    as_json: options.Json = False,
    reading: options.Reading = None,
) -> None:
    """Label recordings with a saved network: each as a whole, or over time.

    With --labels, the answers are scored against those true labels.

    Example: spikesim predict model recording.aedat --every 250ms -o labels.csv --plot labels.png
    """
    from spikesim.experiments.prediction import Predictor
    from spikesim.experiments.samples.scene import suited_memory_us
    from spikesim.io.datasets.own.truth import TrueLabels
    from spikesim.io.network.description import network_file
    from spikesim.io.output import check_output

    table = labelling["labels"] and Path(labelling["labels"])
    files = _recordings(inputs)
    sources = [network_file(network), table, *files, *(plugin or [])]
    check_output(output, force, sources)
    for flag, is_given in {"--plot": plot, "--memory": memory is not None, "--causal": causal}.items():
        if is_given and every is None:
            raise InputError(f"{flag} is for answers over time: add --every, as in --every 250ms")
    if plot is not None:
        check_picture(plot, force, sources, beside=output)
        if len(files) > 1:
            raise InputError(f"--plot draws one recording, and there are {len(files)}")
    predictor = Predictor(read_network(network, plugin or [], **nir_options), threads=threads, **reading)
    truth = table and TrueLabels(table, files, labelling["label_unit"], labelling["label_clock"])
    if truth and not predictor.classifier.has_classes:
        raise InputError("--labels has classes, but this network answers with real values")
    if truth and truth.has_times and every is None:
        raise InputError(f"{table} labels stretches of time: add --every, as in --every 250ms")

    def answers(recordings: Iterable[Iterator[Any]]) -> Iterable[Iterable[Prediction]]:
        if every is None:
            return ([each] for each in predictor.label_each(recordings))
        return (predictor.follow(chunks, every, memory, causal) for chunks in recordings)

    run = _Run(_opened(predictor, files), answers, keeps=bool(truth or plot))
    summary: dict[str, Any] = {"network": str(network), "recordings": len(files)}

    def rows(bar: Callable[..., None]) -> Iterator[tuple[str, Prediction]]:
        yield from run.rows(bar)
        spans = truth.spans(run.recorded) if truth else {}  # a failure from here on still leaves any old table
        summary.update(_score(run, spans))
        if plot is not None:
            _draw(run, files[0], spans, plot, force)

    with progress_bar("predicting") as bar:
        predictor.write(output, rows(bar), every is not None, force)
    if every is not None:
        suited = suited_memory_us(predictor.classifier.preprocessing)
        summary |= {"every_us": to_us(every, "every"), "memory_us": to_us(memory, "memory") if memory else suited}
        summary |= {"causal": causal or predictor.reads_continuously}
    summary |= {"answers": run.counts.total()}
    if predictor.classifier.has_classes:
        summary |= {"no_class": run.counts.pop(None, 0), "by_class": dict(run.counts.most_common())}
        summary |= {"tells_noise": predictor.classifier.preprocessing.activity is not None}
    summary |= {"output": str(output), "plot": plot and str(plot)}
    if as_json:
        print(json.dumps(summary))
    else:
        _print(summary)


class _Run:
    """The answers for each file in turn. They are kept only if they are to be scored or drawn."""

    def __init__(self, recordings: dict[Path, Recording], answers: Answers, keeps: bool) -> None:
        self._recordings, self._answers, self._keeps = recordings, answers, keeps
        self.counts: Counter[str | None] = Counter()
        self.kept: dict[Path, list[Prediction]] = {}
        self.recorded: dict[Path, tuple[int, int]] = {}  # each file's first and last time

    def rows(self, bar: Callable[..., None]) -> Iterator[tuple[str, Prediction]]:
        chunks = (self._chunks(path, recording, bar) for path, recording in self._recordings.items())
        for path, predictions in zip(self._recordings, self._answers(chunks), strict=True):
            for prediction in predictions:
                self.counts[None if isnan(prediction.confidence) else str(prediction.label)] += 1
                if self._keeps:
                    self.kept.setdefault(path, []).append(prediction)
                yield str(path), prediction

    def _chunks(self, path: Path, recording: Recording, bar: Callable[..., None]) -> Iterator[Any]:
        done = len(self.recorded)
        for chunk in recording:
            self.recorded[path] = self.recorded.get(path, [int(chunk.t[0])])[0], int(chunk.t[-1])
            bar(completed=done + recording.progress, total=len(self._recordings))
            yield chunk


def _recordings(inputs: list[Path]) -> list[Path]:
    from spikesim.io.datasets.own.files import files_below, is_recording
    from spikesim.io.datasets.own.label_table import headings_of

    files = []
    for path in inputs:
        found = [path]
        if path.is_dir():
            found = [file for file in files_below(path) if is_recording(file) and not headings_of(file)]
        if not found:
            raise InputError(f"{path} holds no recordings")
        files += found
    return list(dict.fromkeys(files))


def _opened(predictor: Predictor, files: list[Path]) -> dict[Path, Recording]:
    """All that cannot be opened are named at once, before any work."""
    from spikesim.io.datasets.own.folder import listing

    recordings, problems = {}, []
    for path in files:
        try:
            recordings[path] = predictor.open(path)
        except InputError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
    if problems:
        raise FormatError(listing(problems) if len(files) > 1 else problems[0])
    return recordings


def _score(run: _Run, truth: Truth) -> dict[str, int]:
    score: Counter[str] = Counter()
    for path, spans in truth.items():
        t, labels, confidence = map(np.array, zip(*run.kept[path], strict=True))
        true = true_labels(t, spans)
        is_right = np.where(np.isnan(confidence), "", labels.astype(str)) == true
        for name, rows in (("labelled", true != ""), ("unlabelled", true == "")):
            score.update({name: int(rows.sum()), f"right_{name}": int(is_right[rows].sum())})
    return dict(score)


def _draw(run: _Run, path: Path, truth: Truth, picture: Path, force: bool) -> None:
    from spikesim.io.output import replacing
    from spikesim.plots import plot_timeline

    if path not in run.kept:
        raise InputError(f"{path} holds no events, so there is nothing to plot")
    t, labels, confidence = zip(*run.kept[path], strict=True)
    with replacing(picture, force) as draft:
        plot_timeline(t, labels, confidence, truth.get(path, ()), path.name).savefig(draft)


def _print(summary: dict[str, Any]) -> None:
    def share(kind: str) -> str:
        right, count = summary[f"right_{kind}"], summary[kind]
        return f"{right:,} of {count:,}, {right / count:.1%}"

    unnamed = f", of which {summary['no_class']:,} name no class" if "no_class" in summary else ""
    rows = [("answers", f"{summary['answers']:,}{unnamed}")]
    if "every_us" in summary:
        every, memory = format_us(summary["every_us"]), format_us(summary["memory_us"])
        rows.append(("timing", f"every {every}, from the {memory} {'before' if summary['causal'] else 'around'} it"))
    if not summary.get("tells_noise", True):
        rows.append(("noise", "may be given a class: the network has no measure of the motion in its training clips"))
    if summary.get("labelled"):
        rows.append(("right where labelled", share("labelled")))
    if summary.get("unlabelled"):
        rows.append(("no class elsewhere", share("unlabelled")))
    rows.append(("wrote", ", ".join(filter(None, [summary["output"], summary["plot"]]))))
    count = summary["recordings"]
    print_facts(f"{summary['network']} on {count:,} recording{'s' * (count != 1)}", rows)
    if summary.get("by_class"):
        print_table(["class", "answers"], ((name, f"{count:,}") for name, count in summary["by_class"].items()))
