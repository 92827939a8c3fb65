"""A folder of a user's recordings: read once, checked, and split."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from spikesim.data.events import Events
from spikesim.dataset import Dataset
from spikesim.errors import FormatError, InputError, located
from spikesim.io.datasets.cache import SampleCache
from spikesim.io.datasets.own.decoding import Contents, DecodedRecordings, options_for, read_whole, survey
from spikesim.io.datasets.own.files import loose_key, natural_key
from spikesim.io.datasets.own.label_table import Label
from spikesim.io.datasets.own.label_times import CLOCKS, MICROSECONDS, read_times
from spikesim.io.datasets.own.layout import find_layout
from spikesim.io.datasets.splitting import hold_out
from spikesim.io.recordings import ReadOptions
from spikesim.io.recordings.options import Options, choice
from spikesim.io.recordings.source import Block
from spikesim.support.checks import Array
from spikesim.transforms.base import Sensor
from spikesim.units import format_us

_TEST_SHARE = 0.2
_MOST_LISTED = 50


class FolderOptions(ReadOptions, total=False):
    """The keyword arguments of `RecordingFolder`; None is the same as leaving one out."""

    labels: str | PathLike[str] | None
    label_unit: str | None
    label_clock: str | None
    test_share: float | None
    skip_unusable: bool | None
    trained: tuple[Any, Mapping[str, Any] | None] | None


class Clip(NamedTuple):
    """One sample: the events of `label.file` with start <= t < stop."""

    label: Label
    start: int
    stop: int
    events: int


class RecordingSet(Dataset):
    """A data set of a user's recordings. Its `groups` are what may be held out: people, say, or else recordings."""

    balance = True  # asks a trainer to show each class equally often
    reading: dict[str, dict[str, Any]]  # the options that its files were read with, by their extension


class RecordingFolder:
    """A folder of your own recordings, read once and split for training and testing.

    The labels come from a folder for each class, or from a table of file, start, stop and label.

    Args:
        path: The folder.
        **options: Those of `ReadOptions`, and the following.

    Other Parameters:
        labels: The label table, if it is elsewhere or there are several.
        label_unit: "min", "s", "ms", "us" or "ns", for times in the table that state no unit.
        label_clock: "camera" if those times are the events' own timestamps, or "start" if they count from the first
            event. By default, the one that fits the recordings.
        test_share: How much to hold out, where the folder has no test split. By default 0.2.
        skip_unusable: Go on without the files and rows in `problems`.
        trained: A network's `preprocessing.sensor` and `.reading`, as a pair, for files that leave those open.

    Attributes:
        class_names: The classes that were found.
        labels: Each sample's class.
        splits: Each sample's split.
        shape: The sensor, as (2, height, width).
        problems: Each file or row that cannot be used, with the cause.
        ignored: The files that are no recordings, or have no label.

    Examples:
        >>> folder = RecordingFolder("my-recordings")  # doctest: +SKIP
        >>> train, test = folder.dataset("train"), folder.dataset("test")  # doctest: +SKIP
    """

    def __init__(self, path: str | PathLike[str], **options: Unpack[FolderOptions]) -> None:
        rest: Any = {name: value for name, value in options.items() if value is not None}
        table, share = rest.pop("labels", None), rest.pop("test_share", _TEST_SHARE)
        self._unit = choice(rest.pop("label_unit", None), "label_unit", tuple(MICROSECONDS))
        self._clock = choice(rest.pop("label_clock", None), "label_clock", tuple(CLOCKS))
        self._skips, (self._usual_sensor, usual) = rest.pop("skip_unusable", False), rest.pop("trained", (None, None))
        self._reading = partial(options_for, usual or {}, rest)
        Options(rest)
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise InputError(f"test_share must be a share below 1, such as 0.2; got {share!r}")
        self.path = Path(path).expanduser()
        if not self.path.is_dir():
            raise InputError(f"there is no folder {path}: give the one that holds the recordings")
        layout = find_layout(self.path, table and Path(table))
        self.ignored, self.problems = layout.ignored, layout.problems
        self.contents: dict[Path, Contents] = {}
        self.tables: dict[Path, str] = {}  # how the times of each were read
        self._decode([label for labels in layout.labels.values() for label in labels])
        self.shape = self._common_sensor()
        self.clips = [clip for table, labels in layout.labels.items() for clip in self._clips(table, labels)]
        self.labels = np.array([clip.label.name for clip in self.clips], str)
        self.class_names = sorted({*self.labels.tolist()}, key=natural_key)
        self._require_one_spelling()
        self.has_own_test = any(clip.label.split in ("test", "validation") for clip in self.clips)
        self.groups, self.splits, self.held_out = self._split(share)

    def dataset(self, split: str = "train") -> RecordingSet:
        """The "train", "validation" or "test" samples, or "all". Labels are names."""
        if self.problems and not (self._skips and self.clips):
            raise FormatError(f"{listing(self.problems)}\n  Mend or remove them, or give --skip-unusable")
        if split != "all" and split not in self.splits:
            cause = f" ({self.held_out})" if split == "test" else ""
            raise InputError(f"{self.path} has no {split} samples{cause}")
        places = {path: place for place, path in enumerate(self._whole_files)}
        load = partial(_load, self.clips, self.shape, self._long, self._whole, places)
        data = RecordingSet(load, self.labels, self.shape, self.class_names, self.groups)
        data.reading = {path.suffix.lower(): self._reading(path) for path in self.contents}
        return data if split == "all" else data.subset(self.splits == split)  # type: ignore[return-value]

    @property
    def digests(self) -> Array:
        """Of each sample's recording."""
        return np.array([self.contents[clip.label.file].digest for clip in self.clips], str)

    def _decode(self, labels: Sequence[Label]) -> None:
        self._whole_files = [*dict.fromkeys(label.file for label in labels if not label.times)]
        self._whole = SampleCache(partial(read_whole, self._whole_files, self._reading))
        self._long = DecodedRecordings(self._reading)
        for place, path in enumerate(self._whole_files):
            self._try(path, partial(survey, options=self._reading(path), take=partial(self._keep, place)))
        for path in dict.fromkeys(label.file for label in labels if label.times):
            self._try(path, self._long.add)

    def _keep(self, place: int, blocks: Iterable[Block]) -> None:
        self._whole.keep(place, Events.unchecked(*Block.join(list(blocks)), (2, 1, 1)))  # `_load` sets the sensor

    def _try(self, path: Path, decode: Callable[[Path], Contents]) -> None:
        try:
            self.contents[path] = decode(path)
        except InputError as error:
            self.problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
        except OSError as error:
            if error.filename is None:  # not about this file, but about room for the decoded events
                raise
            self.problems.append(f"{path}: {error.strerror}")

    def _common_sensor(self) -> Sensor:
        """The one that most files state or, if none does, the least that holds every event."""
        shapes = [each.shape for each in self.contents.values()] or [(2, 1, 1)]
        stated = Counter(each.shape for each in self.contents.values() if each.is_stated)
        _, tallest, widest = np.max(shapes, axis=0).tolist()
        common = stated.most_common(1)[0][0] if stated else self._usual_sensor or (2, tallest, widest)
        for path, each in list(self.contents.items()):
            if each.shape != common and (each.is_stated or np.greater(each.shape, common).any()):
                del self.contents[path]
                self.problems.append(
                    f"{path}: its sensor is {size_of(each.shape)}, and not {size_of(common)}"
                    + (f"; --shape {widest}x{tallest} would put all in the top left of one" if stated else "")
                )
        return common

    def _clips(self, table: Path | None, labels: Sequence[Label]) -> list[Clip]:
        labels = [label for label in labels if label.file in self.contents]
        recordings = [self.contents[label.file] for label in labels]
        if table and labels and labels[0].times:
            recorded = [(each.first, each.last) for each in recordings]
            self.tables[table], spans = place_labels(table, labels, recorded, self._unit, self._clock, self.problems)
            clips = [Clip(label, *span, len(self._long.between(label.file, *span))) for label, span in spans]
        else:
            self.tables |= {table: "whole recordings"} if table else {}
            clips = [Clip(label, r.first, r.last + 1, r.events) for label, r in zip(labels, recordings, strict=True)]
        distinct: dict[tuple[Path, int, int], Clip] = {}
        for clip in clips:
            if not clip.events:
                self.problems.append(f"{clip.label.where}: {clip.label.file.name} has no events in that time")
                continue
            label, first = clip.label, distinct.setdefault((clip.label.file, clip.start, clip.stop), clip).label
            if label.name != first.name:
                self.problems.append(f"{label.where} calls {label.name!r} what {first.where} calls {first.name!r}")
        return list(distinct.values())

    def _require_one_spelling(self) -> None:
        """Wave and wave may be one class or two. The letters A and a are two."""
        spellings: dict[str, Label] = {}
        for label in (clip.label for clip in self.clips if len(clip.label.name) > 1):
            if (first := spellings.setdefault(loose_key(label.name), label)).name != label.name:
                raise FormatError(
                    f"the classes {first.name!r} ({first.where}) and {label.name!r} ({label.where}) differ only in "
                    "case or punctuation: spell them alike, or name them apart"
                )

    def _split(self, share: float) -> tuple[Array, Array, str]:
        """Each sample's group and split, and how the test split came about."""
        splits = np.array([clip.label.split or "train" for clip in self.clips], "U10")
        if "test" not in splits:
            splits[splits == "validation"] = "test"
        files = [clip.label.file.relative_to(self.path).as_posix() for clip in self.clips]
        choices = {"recordings": _joined(files, self.digests)}
        if any(clip.label.group for clip in self.clips):
            named = [loose_key(clip.label.group or "") or file for clip, file in zip(self.clips, files, strict=True)]
            choices = {"groups": _joined(named, self.digests)} | choices
        first = next(iter(choices.values()))
        if self.has_own_test:
            return first, splits, "as given"
        if not (share and self.clips):
            return first, splits, "the test share is 0" if self.clips else "there are no usable samples"
        for kind, groups in choices.items():
            if (held := hold_out(self.labels, groups, share)).any():
                return groups, np.where(held, "test", "train"), f"whole {kind} held out"
        return first, splits, "no whole recording can be held out without taking a class from training"


def place_labels(
    table: Path,
    labels: Sequence[Label],
    recorded: Sequence[tuple[int, int]],
    unit: str | None,
    clock: str | None,
    problems: list[str],
) -> tuple[str, list[tuple[Label, tuple[int, int]]]]:
    """How the table's times are read, and each label's span on its recording's clock."""
    with located(table, FormatError):
        reading = read_times([label.times for label in labels if label.times], np.array(recorded), unit, clock)
    spans = []
    for label, span, inside, (first, last) in zip(labels, reading.spans, reading.inside, recorded, strict=True):
        start, stop = span.tolist()
        origin = first * (reading.clock == "start")
        if inside:
            spans.append((label, (start, stop)))
        elif stop <= start:
            problems.append(f"{label.where}: it does not stop after it starts")
        else:
            problems.append(
                f"{label.where}: {format_us(start - origin)} to {format_us(stop - origin)} is mostly outside "
                f"{label.file.name}, which runs from {format_us(first - origin)} to {format_us(last - origin)}"
            )
    return str(reading), spans


def listing(problems: Sequence[str]) -> str:
    more = [f"and {len(problems) - _MOST_LISTED:,} more"] * (len(problems) > _MOST_LISTED)
    title = "1 file or row" if len(problems) == 1 else f"{len(problems):,} files or rows"
    return "\n  ".join([f"{title} cannot be used:", *problems[:_MOST_LISTED], *more])


def size_of(shape: Sequence[int]) -> str:
    return f"{shape[-1]}x{shape[-2]}"


def _joined(names: Sequence[str], digests: Array) -> Array:
    """`names`, with those that share a recording, or a copy of one, made one."""
    if len({*zip(names, digests.tolist(), strict=True)}) == len({*digests.tolist()}):  # none do
        return np.array(names, str)
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    distinct, rows = np.unique(np.array(names, str), return_inverse=True)
    columns = len(distinct) + np.unique(digests, return_inverse=True)[1]
    size = len(distinct) + len(names) + 1
    _, components = connected_components(coo_array((np.ones(len(rows)), (rows, columns)), (size, size)))
    _, firsts, places = np.unique(components[: len(distinct)], return_index=True, return_inverse=True)
    return np.asarray(distinct[firsts][places][rows])


def _load(
    clips: Sequence[Clip],
    shape: Sensor,
    long: DecodedRecordings,
    whole: SampleCache,
    places: dict[Path, int],
    index: int,
) -> Events:
    label, start, stop, _ = clips[index]
    if label.times is None:
        events = whole(places[label.file])
        return Events.unchecked(events.t, events.x, events.y, events.p, shape)
    rows = long.between(label.file, start, stop)
    return Events.unchecked(rows["t"] - start, rows["x"].copy(), rows["y"].copy(), rows["p"].copy(), shape)
